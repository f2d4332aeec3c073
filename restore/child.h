/* Runs one program in the foreground, as if this process were not there: it gets the same files
 * and terminal, and if this process is killed, so are it and all of its descendants. */
#ifndef PKFT_RESTORE_CHILD_H
#define PKFT_RESTORE_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* The statuses that shells give. */
enum {
    SHELL_CANNOT_RUN = 126,
    SHELL_NOT_FOUND = 127,
    SHELL_SIGNALLED = 128, /* plus the signal */
};

struct child {
    pid_t keeper; /* all of the command's processes descend from it, and a new run records it */
    const char *program;
    struct outcome *outcome;
};

struct child_end {
    bool started; /* if not, the reason has been printed */
    int status;   /* as a shell gives it */
    int signal;   /* the one that killed it, or 0 */
};

/* Holds this process's signals (signals.h), among which SIGCHLD then announces the end. After a
 * success, child_release() must follow. */
int child_start(struct child *child, char *const *command, struct error *error);
void child_signal(const struct child *child, int number);

bool child_has_ended(struct child *child, struct child_end *end);
/* Whether any of the command's processes is still there. */
bool child_has_survivors(const struct child *child);

/* With `kills`, ends whatever is left of the command first, except for pkft-logd. */
void child_release(struct child *child, bool kills);

/* The signal that ended it, or ended the program whose status it passes on as a shell does. */
int child_fatal_signal(const struct child_end *end);

#endif
