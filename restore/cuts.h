/* Asks a run's programs for an epoch now, and waits until each is durable. */
#ifndef PKFT_RESTORE_CUTS_H
#define PKFT_RESTORE_CUTS_H

#include "logger/catalog.h"

struct cut_wait {
    uint64_t limit_ns;
    /* Sleeps for about that long; false ends the wait. NULL only sleeps. */
    bool (*pause)(void *context, uint64_t pause_ns);
    /* For each member that is running: its epoch, or 0 and why there is none. */
    void (*report)(const char *member, uint64_t epoch, const char *problem);
    void *context;
};

/* 0, or the first failure: -ETIMEDOUT, -ESRCH if a program ended first, -ENOTSUP if one is not
 * protected, or as the log's reader does. */
int cuts_take(const struct catalog_run *run, const struct cut_wait *wait);

#endif
