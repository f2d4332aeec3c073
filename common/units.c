/* Parses and formats quantities without the locale, which belongs to the host program. */
#include "common/units.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "common/util.h"

#define BLANKS " \t\r\n"

struct unit {
    const char *spellings[6]; /* the first is used for output */
    uint64_t scale;
};

static const struct unit sizes[] = {
    {{"B", "", "bytes"}, 1},   {{"KiB", "K", "KB"}, KIB},        {{"MiB", "M", "MB"}, MIB},
    {{"GiB", "G", "GB"}, GIB}, {{"TiB", "T", "TB"}, 1024 * GIB},
};
static const struct unit durations[] = {
    {{"ns"}, 1},
    {{"us"}, MICROSECOND},
    {{"ms", "msec"}, MILLISECOND},
    {{"s", "sec", "secs", "second", "seconds"}, SECOND},
    {{"min", "m", "mins", "minute", "minutes"}, 60 * SECOND},
    {{"h", "hr", "hour", "hours"}, 3600 * SECOND},
};
static const struct unit percent = {{"%"}, 10000};
static const struct unit launches = {{"launches", "launch"}, 1};
static const struct unit plain = {{""}, 1};

bool spells_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    text += strspn(text, BLANKS);
    return strncasecmp(text, word, length) == 0 &&
           text[length + strspn(text + length, BLANKS)] == '\0';
}

static bool is_spelt(const struct unit *unit, const char *text)
{
    for (size_t i = 0; i < COUNT_OF(unit->spellings) && unit->spellings[i]; i++)
        if (spells_word(text, unit->spellings[i]))
            return true;
    return false;
}

/* quantity = digits ["." digits] unit. A fraction of the smallest unit is refused. */
static int parse(const char *text, const struct unit *units, size_t unit_count, uint64_t *value)
{
    unsigned __int128 digits = 0, divisor = 1;
    unsigned digit_count = 0;
    bool in_fraction = false;

    for (text += strspn(text, BLANKS);; text++) {
        if (*text == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (*text < '0' || *text > '9')
            break;
        if (++digit_count > 20)
            return -EINVAL;
        digits = digits * 10 + (unsigned)(*text - '0');
        divisor *= in_fraction ? 10 : 1;
    }

    for (size_t i = 0; digit_count && i < unit_count; i++) {
        if (!is_spelt(&units[i], text))
            continue;
        unsigned __int128 scaled = digits * units[i].scale / divisor;
        if (scaled > UINT64_MAX || (units[i].scale == 1 && digits % divisor))
            return -EINVAL;
        *value = (uint64_t)scaled;
        return 0;
    }
    return -EINVAL;
}

int parse_size(const char *text, uint64_t *bytes)
{
    return parse(text, sizes, COUNT_OF(sizes), bytes);
}

int parse_duration(const char *text, uint64_t *ns)
{
    return parse(text, durations, COUNT_OF(durations), ns);
}

int parse_share(const char *text, uint64_t *millionths)
{
    return parse(text, &percent, 1, millionths);
}

int parse_launches(const char *text, uint64_t *count)
{
    return parse(text, &launches, 1, count);
}

int parse_count(const char *text, uint64_t *count)
{
    return parse(text, &plain, 1, count);
}

static struct quantity_text format(uint64_t value, const struct unit *units, size_t unit_count)
{
    const struct unit *unit = &units[unit_count - 1];
    while (unit > units && value < unit->scale)
        unit--;

    struct quantity_text out;
    uint64_t tenths = (uint64_t)(((unsigned __int128)value * 10 + unit->scale / 2) / unit->scale);
    if (tenths % 10)
        snprintf(out.text, sizeof out.text, "%u.%u %s", (unsigned)(tenths / 10),
                 (unsigned)(tenths % 10), unit->spellings[0]);
    else
        snprintf(out.text, sizeof out.text, "%u %s", (unsigned)(tenths / 10), unit->spellings[0]);
    return out;
}

struct quantity_text format_size(uint64_t bytes)
{
    return format(bytes, sizes, COUNT_OF(sizes));
}

struct quantity_text format_duration(uint64_t ns)
{
    return format(ns, durations, COUNT_OF(durations));
}
