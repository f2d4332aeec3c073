/* Address ranges: sorted tables of them, and ranges of the host's address space that are kept
 * inaccessible so that they can serve as device addresses. */
#ifndef PKFT_SIMGPU_RANGES_H
#define PKFT_SIMGPU_RANGES_H

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"

struct range {
    uint64_t start, bytes;
};

static inline uint64_t range_end(const struct range *range)
{
    return range->start + range->bytes;
}

static inline bool range_holds(const struct range *range, uint64_t start, uint64_t bytes)
{
    uint64_t offset = start - range->start;
    return offset < range->bytes && bytes <= range->bytes - offset;
}

/* Disjoint ranges, in order, which the caller owns. A zeroed table is empty. */
struct range_table {
    ARRAY(struct range *) ranges;
};

void range_table_insert(struct range_table *table, struct range *range);
void range_table_remove(struct range_table *table, const struct range *range);
/* The first range that overlaps the given one, or NULL. */
struct range *range_table_find(const struct range_table *table, uint64_t start, uint64_t bytes);

/* Reserves whole pages at `hint` if they are free, else anywhere; 0 or -ENOMEM. Without a hint the
 * place differs between runs, and addresses that were just given up come back, as on hardware. */
int addresses_reserve(uint64_t hint, uint64_t bytes, uint64_t alignment, struct range *reserved);
void addresses_release(const struct range *reserved);

#endif
