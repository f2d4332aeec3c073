/* What the user asks of pkft-inspect: its own options, and their values once they are parsed. */
#ifndef PKFT_RESTORE_INSPECT_REQUEST_H
#define PKFT_RESTORE_INSPECT_REQUEST_H

#include "restore/command_line.h"

enum inspect_option {
    ASK_MEMBER,
    ASK_STEP,
    ASK_FROM,
    ASK_TO,
    ASK_EXTENT,
    ASK_REGION,
    ASK_OFFSET,
    ASK_LENGTH,
    ASK_FORMAT,
    ASK_DTYPE,
    ASK_SHAPE,
    ASK_OUTPUT,
    ASK_HTML,
    ASK_MAX_AGE,
    ASK_PROMETHEUS,
    ASK_QUICK,
    ASK_COUNT
};

extern const struct own_option inspect_options[ASK_COUNT];

struct request {
    const char *const *texts;    /* by option: NULL if it was not given */
    uint64_t numbers[ASK_COUNT]; /* of those that take a number, a size or a time; else 0 */
    uint64_t epoch;              /* 0 if it was not given */
    bool json;
};

/* `offered` has bit N set if the verb takes option N. */
int request_read(struct request *request, const struct command_line *line, const char *verb,
                 unsigned offered, struct error *error);

#endif
