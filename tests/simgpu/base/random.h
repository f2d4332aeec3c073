/* Two kinds of chance. Orders and delays follow the seed. Addresses, handles and garbage come from
 * entropy(), so that they differ even between two runs with one seed. */
#ifndef PKFT_SIMGPU_RANDOM_H
#define PKFT_SIMGPU_RANDOM_H

#include <stdint.h>
#include <sys/random.h>

#include "common/checksum.h"
#include "common/clock.h"
#include "tests/simgpu/base/settings.h"

/* Each user has its own, so that one's draws do not shift another's. It starts zeroed. */
struct dice {
    uint64_t throws;
};

/* A number below `bound`. */
static inline uint64_t dice_throw(struct dice *dice, uint64_t bound)
{
    return checksum_word(dice->throws++, settings.seed) % bound;
}

static inline uint64_t entropy(void)
{
    uint64_t value;
    if (getrandom(&value, sizeof value, GRND_NONBLOCK) != sizeof value)
        value = checksum_word(clock_wall_ns(), 0);
    return value;
}

#endif
