/* One start of a command, from the fork until it and its survivors have gone. Meanwhile signals are
 * passed on, a SIGTERM after a last cut, and the shims' board is watched. */
#ifndef PKFT_RESTORE_ATTEMPT_H
#define PKFT_RESTORE_ATTEMPT_H

#include "common/board.h"
#include "restore/child.h"
#include "restore/choose.h"

struct plan {
    char *const *command;
    uint64_t flags;        /* enum resume_flag */
    uint64_t grace_ns;     /* for the last cut, and for a program to end after a sticky error */
    bool may_restart;      /* after a crash or a sticky error */
    bool may_start_afresh; /* after a divergence */
};

struct attempt {
    /* Set by the caller. */
    const struct plan *plan;
    const char *dir, *name;
    const struct choice *choice; /* NULL for a new run */

    char *leader; /* of the run that it resumes, or would begin; the caller frees it */
    struct child_end end;
    struct board board;  /* as it was left */
    int stop_signal;     /* the last request to stop that reached the tool, or 0 */
    bool was_terminated; /* one was SIGTERM, which the command has been given or may have had too */
    bool ended_unasked;  /* but it ended before the tool had passed that on */
};

int attempt_run(struct attempt *attempt, char *const *command, struct error *error);

/* Whether a signal that nobody meant, or a sticky error, ended it. */
bool attempt_has_failed(const struct attempt *attempt);

/* Reads the attempt's run into `runs`; NULL if it has none, or with a negative `*status`. */
const struct catalog_run *attempt_find_run(const struct attempt *attempt, bool settled,
                                           struct runs *runs, int *status, struct error *error);

#endif
