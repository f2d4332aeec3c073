/* Runs one program in the foreground, as if this process were not there: it gets the same files,
 * terminal and signals, and if this process is killed, so are it and all of its descendants. */
#ifndef PKFT_RESTORE_CHILD_H
#define PKFT_RESTORE_CHILD_H

#include <stdbool.h>

#include "common/error.h"

/* The statuses that shells give. */
enum {
    SHELL_CANNOT_RUN = 126,
    SHELL_NOT_FOUND = 127,
    SHELL_SIGNALLED = 128, /* plus the signal */
};

struct child_end {
    bool started;    /* if not, the reason has been printed */
    int status;      /* as a shell gives it */
    int signal;      /* the one that killed it, or 0 */
    int stop_signal; /* the last request to stop that reached this process meanwhile, or 0 */
};

/* The forwarded signals stay blocked afterwards, so that a second request to stop does not cut
 * short the bounded wait for the log. */
int child_run(char *const *command, struct child_end *end, struct error *error);

#endif
