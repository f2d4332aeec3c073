/* A bitmap in which nothing is ever cleared. */
#include "shim/memory/zones.h"

uint64_t marked_zones[ZONE_COUNT / 64];

void zones_mark(struct range range)
{
    for (uint64_t zone = range.start >> ZONE_SHIFT; zone <= range.end >> ZONE_SHIFT; zone++)
        __atomic_fetch_or(&marked_zones[zone % ZONE_COUNT / 64], UINT64_C(1) << zone % 64,
                          __ATOMIC_RELAXED);
}
