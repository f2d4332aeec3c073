/* One attempt at a run: starts the program under the shim, waits for it and for its log, judges the
 * result, and marks the run finished if it is. */
#ifndef PKFT_RESTORE_SUPERVISE_H
#define PKFT_RESTORE_SUPERVISE_H

#include "restore/attempt.h"

struct ending {
    int exit_status;   /* what the tool should end with */
    bool has_failed;   /* see attempt_has_failed() */
    bool has_diverged; /* it may be set after a failure too */
    struct board board;
};

/* Each leaves this process's environment changed, and returns 0 or a negative errno. */
int supervise_new(const struct plan *plan, const char *absolute_dir, const char *name,
                  struct ending *ending, struct error *error);

/* A NULL command means the recorded one, in the recorded directory. Fails with -ENOTSUP if that
 * cannot be trusted, or as verdict_on_resume() does. */
int supervise_resume(const struct plan *plan, const struct choice *choice, struct ending *ending,
                     struct error *error);

#endif
