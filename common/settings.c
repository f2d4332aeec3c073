/* One table of the settings: name, accepted forms and parser. */
#include "common/settings.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/units.h"
#include "common/util.h"

/* The index of the word that `text` spells, or -1. */
static int choose(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (spells_word(text, words[i]))
            return i;
    return -1;
}

static bool read_dir(struct settings *settings, const char *text)
{
    settings->dir = text;
    return true;
}

static bool read_name(struct settings *settings, const char *text)
{
    settings->name = text;
    for (const char *at = text; *at; at++)
        if (*at == '/' || (unsigned char)*at < ' ')
            return false;
    return text[0] != '.' && strlen(text) <= 200;
}

static bool read_mode(struct settings *settings, const char *text)
{
    int choice = choose(text, (const char *const[]){"replay", "regions", NULL});
    if (choice >= 0)
        settings->mode = (enum mode)choice;
    return choice >= 0;
}

static bool read_keep(struct settings *settings, const char *text)
{
    return parse_count(text, &settings->keep_epochs) == 0 && settings->keep_epochs > 0;
}

static bool read_tape_max(struct settings *settings, const char *text)
{
    return parse_size(text, &settings->tape_max_bytes) == 0 && settings->tape_max_bytes >= KIB;
}

static bool read_interval(struct settings *settings, const char *text)
{
    if (parse_launches(text, &settings->interval_launches) == 0)
        return settings->interval_launches > 0;
    return parse_duration(text, &settings->interval_ns) == 0;
}

static bool read_budget(struct settings *settings, const char *text)
{
    return parse_share(text, &settings->budget_millionths) == 0 &&
           settings->budget_millionths > 0 && settings->budget_millionths <= 1000000;
}

static bool read_max_interval(struct settings *settings, const char *text)
{
    return parse_duration(text, &settings->max_interval_ns) == 0;
}

static bool read_staging(struct settings *settings, const char *text)
{
    return parse_size(text, &settings->staging_bytes) == 0 && settings->staging_bytes >= 64 * KIB &&
           settings->staging_bytes <= 1024 * GIB;
}

static bool read_track(struct settings *settings, const char *text)
{
    int choice = choose(text, (const char *const[]){"auto", "scan", "audit", NULL});
    if (choice >= 0)
        settings->track = (enum track)choice;
    return choice >= 0;
}

static bool read_on_loss(struct settings *settings, const char *text)
{
    int choice = choose(text, (const char *const[]){"warn", "exit", NULL});
    if (choice >= 0)
        settings->on_loss = (enum on_loss)choice;
    return choice >= 0;
}

static const struct {
    const char *name;
    bool (*read)(struct settings *settings, const char *text);
    const char *accepted;
} table[] = {
    {"PKFT_DIR", read_dir, "a folder"},
    {"PKFT_NAME", read_name, "a name of at most 200 bytes with no slash and no leading dot"},
    {"PKFT_MODE", read_mode, "replay or regions"},
    {"PKFT_KEEP", read_keep, "a number of epochs from 1, such as 2"},
    {"PKFT_TAPE_MAX", read_tape_max, "a size from 1KiB, such as 4GiB"},
    {"PKFT_INTERVAL", read_interval, "a time such as 250ms or 2s, or a count such as 10launches"},
    {"PKFT_BUDGET", read_budget, "a share above 0% and up to 100%, such as 2%"},
    {"PKFT_MAX_INTERVAL", read_max_interval, "a time such as 30s or 10min"},
    {"PKFT_STAGING", read_staging, "a size from 64KiB to 1TiB, such as 256MiB"},
    {"PKFT_TRACK", read_track, "auto, scan or audit"},
    {"PKFT_ON_LOSS", read_on_loss, "warn or exit"},
};

int settings_read(struct settings *settings, struct error *error)
{
    *settings = (struct settings){
        .dir = SETTINGS_DEFAULT_DIR,
        .interval_ns = SECOND,
        .budget_millionths = 20000,
        .max_interval_ns = 600 * SECOND,
        .staging_bytes = 64 * MIB,
        .keep_epochs = 2,
        .tape_max_bytes = 4 * GIB,
    };

    int status = 0;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const char *text = getenv(table[i].name);
        if (text && *text && !table[i].read(settings, text) && status == 0)
            status = error_set(error, -EINVAL, "%s=\"%s\" is not accepted; give %s", table[i].name,
                               text, table[i].accepted);
    }
    return status;
}
