/* Decides whether a member is protected at this moment, and what that costs it. */
#ifndef PKFT_RESTORE_INSPECT_HEALTH_H
#define PKFT_RESTORE_INSPECT_HEALTH_H

#include "common/array.h"
#include "restore/inspect/view.h"

struct health {
    const struct run_view *run;
    const struct member_view *member; /* NULL stands for a run that has none */
    bool is_protected;
    bool has_finished;
    struct error reason; /* why it is not protected */

    const struct log_epoch *durable; /* what a restore would take; NULL, or the next three hold */
    uint64_t age_ns;
    double stall_share; /* of the time, over the newest epochs */
    double bytes_per_second;
};

typedef ARRAY(struct health) healths;

/* Judges the members of each name's running runs, or else of its newest. With a `max_age_ns` that
 * is not NULL, an older epoch is no protection. 0 or -ENOMEM; the caller frees all->items. */
int health_judge(const struct view *view, const uint64_t *max_age_ns, healths *all);

/* Something is protected, and so is everything that has not finished. */
bool health_is_good(const healths *all);

#endif
