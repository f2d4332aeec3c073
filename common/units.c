/* Parses and formats quantities without the locale, which belongs to the host program. */
#include "common/units.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/util.h"

#define DIGITS "0123456789"

/* With the no-break spaces of text copied from a document, and a byte order mark. */
static const char *const blanks[] = {" ", "\t", "\r", "\n", "\u00a0", "\u2009", "\u202f", "\ufeff"};

struct unit {
    const char *spellings[7]; /* the first is used for output */
    uint64_t scale;
};

static const struct unit sizes[] = {
    {{"B", "", "byte", "bytes"}, 1},
    {{"KiB", "K", "Ki", "KB", "kilobyte", "kilobytes"}, KIB},
    {{"MiB", "M", "Mi", "MB", "megabyte", "megabytes"}, MIB},
    {{"GiB", "G", "Gi", "GB", "gigabyte", "gigabytes"}, GIB},
    {{"TiB", "T", "Ti", "TB", "terabyte", "terabytes"}, 1024 * GIB},
};
/* Days come last, and are read but not written. */
static const struct unit durations[] = {
    {{"ns", "nsec"}, 1},
    {{"us", "usec", "\u00b5s", "\u03bcs", "microsecond", "microseconds"}, MICROSECOND},
    {{"ms", "msec", "msecs", "millisecond", "milliseconds"}, MILLISECOND},
    {{"s", "sec", "secs", "second", "seconds"}, SECOND},
    {{"min", "m", "mins", "minute", "minutes"}, 60 * SECOND},
    {{"h", "hr", "hrs", "hour", "hours"}, 3600 * SECOND},
    {{"d", "day", "days"}, 86400 * SECOND},
};
static const struct unit percent = {{"%", "percent"}, 10000};
static const struct unit launches = {{"launches", "launch", "kernels", "kernel"}, 1};
static const struct unit safepoints = {{"safepoints", "safepoint"}, 1};
static const struct unit plain = {{""}, 1};

static size_t blank_length(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (strncmp(text, blanks[i], strlen(blanks[i])) == 0)
            return strlen(blanks[i]);
    return 0;
}

static const char *skip_blanks(const char *text)
{
    while (blank_length(text))
        text += blank_length(text);
    return text;
}

const char *trim_blanks(const char *text, size_t *length)
{
    text = skip_blanks(text);
    for (*length = 0; *skip_blanks(text + *length);)
        *length = (size_t)(skip_blanks(text + *length) - text) + 1;
    return text;
}

/* What follows the word and the blanks around it, or NULL. */
static const char *skip_word(const char *text, const char *word)
{
    text = skip_blanks(text);
    for (; *word; text++, word++)
        if (ascii_upper(*text) != ascii_upper(*word))
            return NULL;
    return skip_blanks(text);
}

bool spells_word(const char *text, const char *word)
{
    const char *rest = skip_word(text, word);
    return rest && !*rest;
}

/* A unit ends the text, or comes before the next number. */
static const char *skip_unit(const char *text, const struct unit *unit)
{
    for (size_t i = 0; i < COUNT_OF(unit->spellings) && unit->spellings[i]; i++) {
        const char *rest = skip_word(text, unit->spellings[i]);
        if (rest && (!*rest || strchr(DIGITS, *rest)))
            return rest;
    }
    return NULL;
}

/* "1,500" could be fifteen hundred. */
static bool is_decimal_mark(const char *text)
{
    size_t decimals = *text == ',' ? strspn(text + 1, DIGITS) : 0;
    return *text == '.' || decimals == 1 || decimals == 2;
}

struct fraction {
    unsigned __int128 digits, divisor;
};

static const char *skip_number(const char *text, struct fraction *number)
{
    unsigned digit_count = 0;
    bool in_fraction = false;
    *number = (struct fraction){0, 1};
    for (text = skip_blanks(text);; text++) {
        if (!in_fraction && is_decimal_mark(text)) {
            in_fraction = true;
            continue;
        }
        if (*text < '0' || *text > '9')
            return digit_count ? text : NULL;
        if (++digit_count > 20)
            return NULL;
        number->digits = number->digits * 10 + (unsigned)(*text - '0');
        number->divisor *= in_fraction ? 10 : 1;
    }
}

/* term = digits [mark digits] unit. It adds to `sum`, and gives the unit's index or -1. A fraction
 * of the smallest unit is refused. */
static int parse_term(const char **text, const struct unit *units, size_t unit_count, uint64_t *sum)
{
    struct fraction number;
    const char *unit_text = skip_number(*text, &number);
    for (size_t i = 0; unit_text && i < unit_count; i++) {
        *text = skip_unit(unit_text, &units[i]);
        if (!*text)
            continue;
        unsigned __int128 total = *sum + number.digits * units[i].scale / number.divisor;
        if (total > UINT64_MAX || (units[i].scale == 1 && number.digits % number.divisor))
            return -1;
        *sum = (uint64_t)total;
        return (int)i;
    }
    return -1;
}

static int parse(const char *text, const struct unit *units, size_t unit_count, uint64_t *value)
{
    uint64_t sum = 0;
    if (parse_term(&text, units, unit_count, &sum) < 0 || *text)
        return -EINVAL;
    *value = sum;
    return 0;
}

int parse_size(const char *text, uint64_t *bytes)
{
    return parse(text, sizes, COUNT_OF(sizes), bytes);
}

/* Each term has a smaller unit than the one before. */
int parse_duration(const char *text, uint64_t *ns)
{
    uint64_t sum = 0;
    int unit = COUNT_OF(durations);
    do {
        unit = parse_term(&text, durations, (size_t)unit, &sum);
        if (unit < 0)
            return -EINVAL;
    } while (*text);
    *ns = sum;
    return 0;
}

int parse_share(const char *text, uint64_t *millionths)
{
    return parse(text, &percent, 1, millionths);
}

int parse_safepoints(const char *text, uint64_t *count)
{
    return parse(text, &safepoints, 1, count);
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
    return format(ns, durations, COUNT_OF(durations) - 1);
}
