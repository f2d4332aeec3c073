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
    bool is_of_regions;
    uint64_t progress; /* grows with the calls, or the steps, that its members' epochs hold */
};

struct wish {
    uint64_t epoch;      /* 0 means each unfinished member's newest restorable one */
    bool may_be_running; /* the run will only be read */
    bool may_be_empty; /* a run in regions mode needs no epoch, since its program joins it anyway */
};

/* Fails with -ENOENT if there is nothing to restore, -EINVAL if several runs could be meant or
 * `epoch` could be several members', -EBUSY if the run is in use, -ENOTSUP if its members cannot be
 * told apart, or as the log's reader does. */
int choose(const struct run_filter *filter, const struct wish *wish, struct choice *choice,
           struct error *error);
bool choice_has_epoch(const struct choice *choice);
void choice_release(struct choice *choice);

#endif
