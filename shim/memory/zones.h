/* Which gigabytes of the address space have ever held pinned memory or a variable, whose addresses
 * move between runs. It says, without the runtime's lock, that a word points at neither. */
#ifndef PKFT_SHIM_MEMORY_ZONES_H
#define PKFT_SHIM_MEMORY_ZONES_H

#include <stdbool.h>

#include "common/ranges.h"

/* One zone for each gigabyte of a 47-bit address space. Higher words share them. */
enum {
    ZONE_SHIFT = 30,
    ZONE_COUNT = 1 << 17
};

extern uint64_t marked_zones[ZONE_COUNT / 64];

void zones_mark(struct range range);

/* A thread learns an address only after the call that marked it, which orders the two. */
static inline bool zones_may_hold(uint64_t address)
{
    uint64_t zone = (address >> ZONE_SHIFT) % ZONE_COUNT;
    return __atomic_load_n(&marked_zones[zone / 64], __ATOMIC_RELAXED) >> zone % 64 & 1;
}

#endif
