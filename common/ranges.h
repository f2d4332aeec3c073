/* A set of integers kept as sorted, disjoint ranges: free lists and written addresses. A zeroed set
 * is empty. */
#ifndef PKFT_COMMON_RANGES_H
#define PKFT_COMMON_RANGES_H

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"

struct range {
    uint64_t start, end; /* `end` is not included */
};

struct ranges {
    ARRAY(struct range) list;
};

/* Both return 0 or -ENOMEM. */
int ranges_add(struct ranges *set, struct range range);
int ranges_remove(struct ranges *set, struct range range);

bool ranges_overlap(const struct ranges *set, struct range range);

/* The lowest start at or after `from` of `length` integers that are all outside the set. */
uint64_t ranges_find_gap(const struct ranges *set, uint64_t from, uint64_t length);

void ranges_release(struct ranges *set);

#endif
