/* What some work may have written: nothing, known ranges, whatever its cards say, or everything.
 * The layers that know the work fill it in; only the epoch layer acts on it. */
#ifndef PKFT_SHIM_MEMORY_WRITE_SET_H
#define PKFT_SHIM_MEMORY_WRITE_SET_H

#include "common/ranges.h"

struct write_set {
    struct ranges ranges;
    bool cards;
    bool everything;   /* that has no promise, */
    bool declared_too; /* and the declared extents, whose promise rests on cards that are missing */
};

static inline void write_set_add(struct write_set *set, struct range range)
{
    if (ranges_add(&set->ranges, range) < 0)
        set->everything = set->declared_too = true;
}

static inline bool write_set_needs_fold(const struct write_set *writes)
{
    return writes->everything || writes->declared_too || writes->cards;
}

static inline void write_set_clear(struct write_set *set)
{
    set->ranges.list.count = 0;
    set->cards = set->everything = set->declared_too = false;
}

#endif
