/* Decides whether a command that has failed is started again, and says why or why not. */
#ifndef PKFT_RESTORE_RESTARTS_H
#define PKFT_RESTORE_RESTARTS_H

#include "restore/gpus.h"
#include "restore/supervise.h"

/* Zeroed before use, except for `most`. */
struct restarts {
    uint64_t most, count;
    uint64_t furthest; /* of struct choice's `progress` */
    unsigned in_vain;  /* how many attempts in a row have ended no further on */
    struct gpus gpus;
};

/* Whether there is cause for one, and one is left. */
bool restarts_are_due(const struct restarts *restarts, const struct ending *ending);

/* With the log's progress since: false if they have stopped helping. It pauses before one that
 * follows no progress, and a request to stop then changes the ending's status. */
bool restarts_begin(struct restarts *restarts, struct ending *ending, uint64_t progress);

#endif
