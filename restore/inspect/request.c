/* Checks that the options suit the verb and each other, and parses those that are numbers. */
#include "restore/inspect/request.h"

#include <stdlib.h>
#include <strings.h>

#include "common/units.h"
#include "common/util.h"

_Static_assert((int)ASK_COUNT <= (int)MAX_OWN_OPTIONS, "the command line has room for them");

const struct own_option inspect_options[ASK_COUNT] = {
    [ASK_MEMBER] = {"member", true},
    [ASK_STEP] = {"step", true},
    [ASK_FROM] = {"from", true},
    [ASK_TO] = {"to", true},
    [ASK_EXTENT] = {"extent", true},
    [ASK_REGION] = {"region", true},
    [ASK_OFFSET] = {"offset", true},
    [ASK_LENGTH] = {"length", true},
    [ASK_FORMAT] = {"format", true},
    [ASK_DTYPE] = {"dtype", true},
    [ASK_SHAPE] = {"shape", true},
    [ASK_OUTPUT] = {"output", true},
    [ASK_HTML] = {"html", true},
    [ASK_MAX_AGE] = {"max-age", true},
    [ASK_PROMETHEUS] = {"prometheus", false},
    [ASK_QUICK] = {"quick", false},
};

static int parse_ordinal(const char *text, uint64_t *number)
{
    return parse_count(text, number) == 0 && *number > 0 ? 0 : -EINVAL;
}

/* A hex dump's offsets can be typed back. */
static int parse_bytes(const char *text, uint64_t *bytes)
{
    if (strncasecmp(text, "0x", 2) != 0)
        return parse_size(text, bytes);
    char *end;
    errno = 0;
    *bytes = strtoull(text, &end, 16);
    return errno == 0 && spells_word(end, "") ? 0 : -EINVAL;
}

static const struct {
    int (*parse)(const char *text, uint64_t *value);
    const char *accepted;
} numeric[ASK_COUNT] = {
    [ASK_STEP] = {parse_count, "a whole number"},
    [ASK_FROM] = {parse_ordinal, "an epoch's number, from 1"},
    [ASK_TO] = {parse_ordinal, "an epoch's number, from 1"},
    [ASK_EXTENT] = {parse_ordinal, "an extent's number, from 1"},
    [ASK_OFFSET] = {parse_bytes, "a size such as 4096, 0x1000 or 4KiB"},
    [ASK_LENGTH] = {parse_bytes, "a size such as 4096, 0x1000 or 4KiB"},
    [ASK_MAX_AGE] = {parse_duration, "a time such as 30s or 10min"},
};

static int refuse_rivals(const struct request *request, struct error *error)
{
    const char *const *given = request->texts;
    if (request->epoch && given[ASK_STEP])
        return USAGE_ERROR(error, "give --epoch or --step, not both");
    if (given[ASK_EXTENT] && given[ASK_REGION])
        return USAGE_ERROR(error, "give --extent or --region, not both");
    if (request->json && (given[ASK_PROMETHEUS] || given[ASK_HTML]))
        return USAGE_ERROR(error, "give --json or --%s, not both",
                           inspect_options[given[ASK_HTML] ? ASK_HTML : ASK_PROMETHEUS].name);
    return 0;
}

int request_read(struct request *request, const struct command_line *line, const char *verb,
                 unsigned offered, struct error *error)
{
    *request = (struct request){.texts = line->own, .epoch = line->epoch, .json = line->json};
    if (line->epoch && !(offered & 1U << ASK_STEP))
        return USAGE_ERROR(error, "--epoch goes with show or dump, not with %s", verb);
    for (unsigned i = 0; i < ASK_COUNT; i++) {
        const char *name = inspect_options[i].name, *text = line->own[i];
        if (text && !(offered & 1U << i))
            return USAGE_ERROR(error, "--%s does not go with %s", name, verb);
        if (text && !*text && inspect_options[i].takes_value)
            return USAGE_ERROR(error, "--%s needs a value that is not empty", name);
        if (text && numeric[i].parse && numeric[i].parse(text, &request->numbers[i]) < 0)
            return USAGE_ERROR(error, "--%s needs %s, not \"%s\"", name, numeric[i].accepted, text);
    }
    return refuse_rivals(request, error);
}
