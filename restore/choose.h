/* Decides which run to continue, and from which epoch. */
#ifndef PKFT_RESTORE_CHOOSE_H
#define PKFT_RESTORE_CHOOSE_H

#include "restore/runs.h"

/* Zeroed before use; runs_release() on `runs` releases it. */
struct choice {
    struct runs runs;
    const struct catalog_run *run; /* the one unfinished run, if there is one; also on failure */
    uint64_t epoch;
    uint64_t epoch_wall_ns;
};

/* `epoch` 0 means the newest restorable one. Fails with -ENOENT if there is nothing to restore,
 * -EINVAL if several runs could be meant, -EBUSY if the run is in use, -ENOTSUP if it has several
 * members, or as the log's reader does. */
int choose(const struct run_filter *filter, uint64_t epoch, struct choice *choice,
           struct error *error);

#endif
