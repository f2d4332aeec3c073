/* Extents in a sorted array. */
#include "shim/memory/extents.h"

#include <errno.h>
#include <string.h>

#include "shim/memory/zones.h"

size_t extents_search(const struct extents *extents, uint64_t address)
{
    size_t low = 0, high = extents->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct extent *extent = &extents->list.items[middle];
        if (extent->address + extent->length > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct extent *extents_find(const struct extents *extents, uint64_t address)
{
    size_t index = extents_search(extents, address);
    if (index == extents->list.count || extents->list.items[index].address > address)
        return NULL;
    return &extents->list.items[index];
}

int extents_add(struct extents *extents, const struct extent *extent)
{
    if (ARRAY_RESERVE(&extents->list, extents->list.count + 1) < 0)
        return -ENOMEM;
    size_t index = extents_search(extents, extent->address);
    struct extent *slot = &extents->list.items[index];
    memmove(slot + 1, slot, (extents->list.count++ - index) * sizeof *slot);
    *slot = *extent;
    if (extent->kind == EXTENT_VARIABLE)
        zones_mark((struct range){extent->address, extent->address + extent->length});
    extents->has_dormant |= extent->is_dormant;
    return 0;
}

void extents_wake(struct extents *extents)
{
    for (size_t i = 0; extents->has_dormant && i < extents->list.count; i++)
        extents->list.items[i].is_dormant = false;
    extents->has_dormant = false;
}

void extents_remove(struct extents *extents, const struct extent *extent)
{
    size_t index = (size_t)(extent - extents->list.items);
    memmove(&extents->list.items[index], extent + 1,
            (--extents->list.count - index) * sizeof *extent);
}

bool extents_have(const struct extents *extents, enum promise promise)
{
    for (size_t i = 0; i < extents->list.count; i++)
        if (extents->list.items[i].promise == promise)
            return true;
    return false;
}

bool extents_cover(const struct extents *extents, struct range range)
{
    while (range.start < range.end) {
        const struct extent *extent = extents_find(extents, range.start);
        if (!extent)
            return false;
        range.start = extent->address + extent->length;
    }
    return true;
}

uint64_t extents_stable_address(const struct extents *extents, uint64_t address)
{
    const struct extent *extent = extents_find(extents, address);
    if (extent && extent->kind == EXTENT_VARIABLE)
        return extent->id + (address - extent->address);
    return address;
}
