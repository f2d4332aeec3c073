/* Watches from threads for the program's end, so that the daemon can sleep on its doorbell. */
#ifndef PKFT_LOGGER_WATCH_H
#define PKFT_LOGGER_WATCH_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "common/error.h"
#include "ringbuf/doorbell.h"

struct watch {
    pid_t program;
    struct doorbell *bell;
    int pidfd;   /* or -1, and then /proc is polled */
    int channel; /* from watch_reopen_channel() */
    uint64_t start_ticks, image;
    uint64_t ended, replaced;
};

/* Gives a descriptor of the channel that shares nothing with the program's, and lets go of `fd`,
 * which does. If it gives -1, `fd` is as it was, and an exec will not be seen. */
int watch_reopen_channel(int fd);

/* Rings the bell when the program has ended or unmapped the channel. The watch must last as long as
 * this process. */
int watch_start(struct watch *watch, pid_t program, int channel, struct doorbell *bell,
                struct error *error);
/* -EPERM unless the channel is this user's, and the program is one that has it mapped. */
int watch_check_sharing(const struct watch *watch, const struct stat *channel, struct error *error);
bool watch_has_ended(const struct watch *watch);
/* Once it has ended: whether that was by an exec. */
bool watch_saw_exec(const struct watch *watch);

#endif
