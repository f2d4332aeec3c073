/* Watches for the program's end from a thread, so that the daemon can sleep on its doorbell. */
#ifndef PKFT_LOGGER_WATCH_H
#define PKFT_LOGGER_WATCH_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "ringbuf/doorbell.h"

struct watch {
    pid_t program;
    struct doorbell *bell;
    int pidfd; /* or -1, and then /proc is polled */
    uint64_t start_ticks;
    uint64_t ended;
};

/* Rings the bell when the program has ended. The watch must last as long as this process. */
int watch_start(struct watch *watch, pid_t program, struct doorbell *bell, struct error *error);
bool watch_has_ended(const struct watch *watch);

#endif
