/* One attempt at a run: starts the program under the shim, waits for it and for its log, judges the
 * result, and marks the run finished if it is. That mark is all that the tools ever write.
 *
 * Both functions return 0 with the status that the tool should end with, or a negative errno. */
#ifndef PKFT_RESTORE_SUPERVISE_H
#define PKFT_RESTORE_SUPERVISE_H

#include "restore/choose.h"

int supervise_new(const char *absolute_dir, const char *name, char *const *command,
                  int *exit_status, struct error *error);

/* A NULL command means the recorded one, in the recorded directory. Fails with -ENOTSUP if that
 * cannot be trusted, or as verdict_on_resume() does. */
int supervise_resume(const struct choice *choice, char *const *command, int *exit_status,
                     struct error *error);

#endif
