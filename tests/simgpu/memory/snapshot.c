/* Writes snapshots to the trace. */
#include "tests/simgpu/memory/snapshot.h"

#include <inttypes.h>
#include <string.h>

#include "common/checksum.h"
#include "common/util.h"
#include "tests/simgpu/base/settings.h"
#include "tests/simgpu/base/trace.h"
#include "tests/simgpu/memory/space.h"

static void trace_region(struct region *region)
{
    static const char *const kinds[] = {
        [REGION_ALLOCATED] = "allocated", [REGION_VARIABLE] = "variable",
        [REGION_POOLED] = "pooled",       [REGION_IMPORTED] = "imported",
        [REGION_MAPPED] = "mapped",       [REGION_MANAGED] = "managed"};
    trace_batched("region %" PRIx64 " %" PRIu64 " %d %s", region->range.start, region->range.bytes,
                  region->device, kinds[region->kind]);
}

static void trace_changed_pages(struct region *region)
{
    struct backing *backing = region->backing;
    uint64_t first = round_down(region->range.start, PAGE_BYTES);
    for (uint64_t page = first; page < range_end(&region->range); page += PAGE_BYTES) {
        uint64_t offset = page - first;
        if (region->in_snapshot && !backing->written[offset / PAGE_BYTES])
            continue;
        backing_touch(backing, offset, PAGE_BYTES);
        trace_batched("page %" PRIx64 " %016" PRIx64, page,
                      checksum(backing->host + offset, PAGE_BYTES, 0));
    }
}

static void forget_changes(struct region *region)
{
    region->in_snapshot = true;
    memset(region->backing->written, 0, region->backing->bytes / PAGE_BYTES);
}

static void visit_device_memory(void (*visit)(struct region *))
{
    const struct range_table *table = space_regions();
    for (size_t i = 0; i < table->ranges.count; i++) {
        struct region *region = (struct region *)table->ranges.items[i];
        if (region->backing && region->kind != REGION_WORKSPACE)
            visit(region);
    }
}

void snapshot_take(void)
{
    static unsigned count;
    trace("snapshot %u", ++count);
    if (settings.traces_regions)
        visit_device_memory(trace_region);
    /* Two passes, because memory that is mapped twice has changed at both addresses. */
    visit_device_memory(trace_changed_pages);
    visit_device_memory(forget_changes);
    trace("snapshot-end %u", count);
}
