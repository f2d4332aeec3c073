/* Decides which run to continue, and from which epoch each of its members continues. */
#ifndef PKFT_RESTORE_CHOOSE_H
#define PKFT_RESTORE_CHOOSE_H

#include "restore/runs.h"

/* Zeroed before use. */
struct choice {
    struct runs runs;
    const struct catalog_run *run; /* the one unfinished run, if there is one; also on failure */
    struct resume_offer *offers;   /* one for each of its members */
    uint64_t *epoch_wall_ns;       /* likewise */
};

/* `epoch` 0 means each unfinished member's newest restorable one. Fails with -ENOENT if there is
 * nothing to restore, -EINVAL if several runs could be meant or `epoch` could be several members',
 * -EBUSY if the run is in use, -ENOTSUP if its members cannot be told apart, or as the log's reader
 * does. */
int choose(const struct run_filter *filter, uint64_t epoch, struct choice *choice,
           struct error *error);
void choice_release(struct choice *choice);

#endif
