/* Bounded waiting for the GPU. The driver's own waits have no timeout, so pkft polls. */
#ifndef PKFT_SHIM_DRIVER_WAIT_H
#define PKFT_SHIM_DRIVER_WAIT_H

#include <stdint.h>

#include "common/clock.h"
#include "shim/driver/driver.h"

/* How long pkft's own kernels, or its daemon, may make no progress before it gives up. */
#define STUCK_NS (60 * SECOND)

struct patience {
    uint64_t started_ns, limit_ns;
};

static inline struct patience patience_for(uint64_t limit_ns)
{
    return (struct patience){clock_now_ns(), limit_ns};
}

/* Pauses between two polls, longer as the wait grows; false once the limit has passed. */
bool patience_pause(const struct patience *patience);

/* Waits for a stream of pkft's own; -ETIMEDOUT after STUCK_NS. */
int wait_for_stream(CUstream stream, struct error *error);

#endif
