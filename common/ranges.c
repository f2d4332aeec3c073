/* Range sets on a sorted array; neighbours are always merged. */
#include "common/ranges.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"

static size_t first_ending_after(const struct ranges *set, uint64_t value)
{
    size_t low = 0, high = set->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->list.items[middle].end > value)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Replaces the items from `first` up to `last`. */
static int splice(struct ranges *set, size_t first, size_t last, const struct range *with,
                  size_t count)
{
    if (ARRAY_RESERVE(&set->list, set->list.count + 1) < 0)
        return -ENOMEM;
    struct range *items = set->list.items;
    memmove(items + first + count, items + last, (set->list.count - last) * sizeof *items);
    memcpy(items + first, with, count * sizeof *items);
    set->list.count += count - (last - first);
    return 0;
}

int ranges_add(struct ranges *set, struct range range)
{
    if (range.start >= range.end)
        return 0;

    size_t first = first_ending_after(set, range.start ? range.start - 1 : 0), last = first;
    for (; last < set->list.count && set->list.items[last].start <= range.end; last++) {
        range.start = min_u64(range.start, set->list.items[last].start);
        range.end = max_u64(range.end, set->list.items[last].end);
    }
    return splice(set, first, last, &range, 1);
}

int ranges_remove(struct ranges *set, struct range range)
{
    if (!ranges_overlap(set, range))
        return 0;

    size_t first = first_ending_after(set, range.start), last = first, count = 0;
    while (last < set->list.count && set->list.items[last].start < range.end)
        last++;

    struct range kept[2];
    if (set->list.items[first].start < range.start)
        kept[count++] = (struct range){set->list.items[first].start, range.start};
    if (set->list.items[last - 1].end > range.end)
        kept[count++] = (struct range){range.end, set->list.items[last - 1].end};
    return splice(set, first, last, kept, count);
}

bool ranges_overlap(const struct ranges *set, struct range range)
{
    size_t index = first_ending_after(set, range.start);
    return range.start < range.end && index < set->list.count &&
           set->list.items[index].start < range.end;
}

uint64_t ranges_find_gap(const struct ranges *set, uint64_t from, uint64_t length)
{
    for (size_t i = first_ending_after(set, from);
         i < set->list.count && set->list.items[i].start < from + length; i++)
        from = set->list.items[i].end;
    return from;
}

void ranges_release(struct ranges *set)
{
    free(set->list.items);
    *set = (struct ranges){0};
}
