/* A cut: finds the changed pages, and either closes the epoch or starts to pre-copy it. */
#ifndef PKFT_SHIM_EPOCH_CAPTURE_H
#define PKFT_SHIM_EPOCH_CAPTURE_H

#include "shim/epoch/epochs.h"

struct capture_request {
    bool must_close; /* stream out what staging does not hold, rather than pre-copy it */
    uint64_t calls, launches, run_ns, step;
};

struct capture_result {
    bool is_committed;
    uint64_t stall_ns; /* of all this epoch's cuts so far */
    /* If not 0, a page that has broken its extent's promise, and the epoch is left open. The newest
     * `spoiled` epochs may be wrong about that extent. */
    uint64_t broken_address, spoiled;
};

/* The work that the epoch is to hold has ended, and no epoch is in flight. The pages drain
 * afterwards, through epochs_advance(). After a failure the epochs cannot go on. */
int capture_epoch(struct epochs *epochs, struct capture_request request,
                  struct capture_result *result, struct error *error);

#endif
