/* One table of the settings (name, parser, accepted forms), against which the environment is read.
 */
#include "common/settings.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/board.h"
#include "common/buffer.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/prefix.h"
#include "common/resume.h"
#include "common/spelling.h"
#include "common/units.h"
#include "common/util.h"

#define PREFIX "PKFT_"
#define NOT_GIVEN UINT64_MAX
#define DEFAULT_MAX_INTERVAL_NS (600 * SECOND)
#define REPORTED_VARIABLE "_PKFT_REPORTED" /* holds "NAME=" for each */

/* The index of the word that `text` spells, or -1. */
static int choose(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (spells_word(text, words[i]))
            return i;
    return -1;
}

bool settings_read_dir(struct settings *settings, const char *text)
{
    /* A file of variables with other line ends was read as one line. */
    if (strchr(text, '\r'))
        return false;
    /* Only a shell expands it, and only outside quotes. */
    const char *home = starts_with(text, "~/") || strcmp(text, "~") == 0 ? getenv("HOME") : NULL;
    settings->dir = settings->dir_text;
    return snprintf(settings->dir_text, PATH_MAX, "%s%s", home ?: "", home ? text + 1 : text) <
           PATH_MAX;
}

bool settings_is_name(const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at == '/' || (unsigned char)*at < ' ' || *at == '\x7f')
            return false;
    return *text && *text != '.' && strlen(text) < RUN_NAME_BYTES;
}

static bool read_name(struct settings *settings, const char *text)
{
    settings->name = settings->name_text;
    snprintf(settings->name_text, RUN_NAME_BYTES, "%.*s", RUN_NAME_BYTES - 1, text);
    return settings_is_name(text);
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
    if (parse_safepoints(text, &settings->interval_safepoints) == 0)
        return settings->interval_safepoints > 0;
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

static const struct setting {
    const char *name;
    bool (*read)(struct settings *settings, const char *text);
    const char *accepted;
} table[] = {
    {"PKFT_DIR", settings_read_dir, "a folder's path, on one line"},
    {"PKFT_NAME", read_name, "a name of at most 200 bytes with no slash and no leading dot"},
    {"PKFT_MODE", read_mode, "replay or regions"},
    {"PKFT_KEEP", read_keep, "a number of epochs from 1, such as 2"},
    {"PKFT_TAPE_MAX", read_tape_max, "a size from 1KiB, such as 4GiB"},
    {"PKFT_INTERVAL", read_interval,
     "a time such as 250ms or 2s, or a count such as 10launches or 10safepoints"},
    {"PKFT_BUDGET", read_budget, "a share above 0% and up to 100%, such as 2%"},
    {"PKFT_MAX_INTERVAL", read_max_interval, "a time such as 30s or 10min"},
    {"PKFT_STAGING", read_staging, "a size from 64KiB to 1TiB, such as 256MiB"},
    {"PKFT_TRACK", read_track, "auto, scan or audit"},
    {"PKFT_ON_LOSS", read_on_loss, "warn or exit"},
};

const char *settings_unwrap(const char *typed, size_t *length)
{
    const char *text = trim_blanks(typed, length);
    if (*length < 2 || !strchr("\"'", *text) || text[*length - 1] != *text)
        return text;
    *length -= 2;
    return text + 1;
}

static bool read_setting(struct settings *settings, const struct setting *setting,
                         const char *typed)
{
    size_t length;
    const char *start = settings_unwrap(typed, &length);
    char text[PATH_MAX];
    if (length >= sizeof text)
        return false;
    snprintf(text, sizeof text, "%.*s", (int)length, start);
    return length == 0 || setting->read(settings, text);
}

int settings_read(struct settings *settings, struct error *error)
{
    *settings = (struct settings){
        .dir = "pkft-log",
        .interval_ns = SECOND,
        .budget_millionths = 20000,
        .max_interval_ns = NOT_GIVEN,
        .staging_bytes = 64 * MIB,
        .keep_epochs = 2,
        .tape_max_bytes = 4 * GIB,
    };

    struct error refusals = {""};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const char *typed = getenv(table[i].name);
        if (typed && !read_setting(settings, &table[i], typed))
            error_set(&refusals, -EINVAL, "%s%s%s=\"%.256s\" is not accepted; give %s",
                      refusals.text, *refusals.text ? ". " : "", table[i].name, typed,
                      table[i].accepted);
    }
    if (settings->max_interval_ns == NOT_GIVEN)
        settings->max_interval_ns = max_u64(DEFAULT_MAX_INTERVAL_NS, settings->interval_ns);
    return *refusals.text ? error_set(error, -EINVAL, "%s", refusals.text) : 0;
}

static bool is_known(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (strcmp(name, table[i].name) == 0)
            return true;
    /* The tools pass these to the shim. */
    return strcmp(name, RESUME_VARIABLE) == 0 || strcmp(name, BOARD_VARIABLE) == 0;
}

/* Without the prefix, only one slip counts: the variable may well be another program's. */
static const struct setting *likely_setting(const char *name, bool has_prefix)
{
    const struct setting *likely = NULL;
    size_t most_slips = has_prefix ? 2 : 1;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        size_t slips = spelling_slips(name, table[i].name);
        if (slips <= most_slips && (has_prefix || strlen(name) == strlen(table[i].name))) {
            likely = &table[i];
            most_slips = slips;
        }
    }
    return likely;
}

static void report_unknown(const char *name, const struct setting *likely)
{
    if (likely) {
        message("%s is not a setting, and is ignored; did you mean %s, which takes %s?", name,
                likely->name, likely->accepted);
        return;
    }
    struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", table[i].name);
    message("%s is not a setting, and is ignored; the settings are %s", name,
            names.failed ? "in the manual" : names.bytes);
    buffer_release(&names);
}

typedef void unknown_visitor(void *context, const char *name, const struct setting *likely);

static void visit_unknown(unknown_visitor *visit, void *context)
{
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*assignment, "="), *assignment);
        bool has_prefix = starts_with(name, PREFIX);
        const struct setting *likely = likely_setting(name, has_prefix);
        if ((has_prefix || likely) && !is_known(name))
            visit(context, name, likely);
    }
}

static void report_once(void *reported, const char *name, const struct setting *likely)
{
    char entry[130];
    snprintf(entry, sizeof entry, "%s=", name);
    if (!reported || !strstr(reported, entry))
        report_unknown(name, likely);
}

void settings_report_unknown(void)
{
    visit_unknown(report_once, getenv(REPORTED_VARIABLE));
}

static void list_name(void *names, const char *name, const struct setting *likely)
{
    (void)likely;
    buffer_printf(names, "%s=", name);
}

void settings_mark_reported(void)
{
    struct buffer names = {0};
    visit_unknown(list_name, &names);
    if (names.length && !names.failed)
        setenv(REPORTED_VARIABLE, names.bytes, 1);
    buffer_release(&names);
}
