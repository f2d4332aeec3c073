/* Executes transfers piece by piece, and records the pages that they write. */
#include "tests/simgpu/scheduler/transfer.h"

#include <cuda.h>
#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/util.h"
#include "tests/simgpu/base/report.h"
#include "tests/simgpu/base/trace.h"
#include "tests/simgpu/memory/space.h"

#define SLICE_BYTES MIB

/* Shortens *bytes to what is contiguous. NULL if the memory has gone since the call. */
static uint8_t *reach(const struct transfer_end *end, uint64_t address, uint64_t *bytes,
                      bool writes)
{
    if (end->kind == END_PAGEABLE)
        return (uint8_t *)address;
    const struct region *region = space_find(address, 1);
    if (!region || !(writes ? region->writers : region->readers)) {
        report("error 700: a copy or memset cannot %s address 0x%" PRIx64,
               writes ? "write" : "read", address);
        return NULL;
    }
    *bytes = min_u64(*bytes, range_end(&region->range) - address);
    if (region->backing)
        backing_touch(region->backing, region_backing_offset(region, address), *bytes);
    return region_byte(region, address);
}

static void record_write(const struct transfer *transfer, uint64_t address, uint64_t bytes)
{
    const struct region *region = space_find(address, 1);
    if (transfer->to.kind == END_PAGEABLE || !region->backing || region->kind == REGION_WORKSPACE)
        return;
    trace_device(region->device);
    if (transfer->moved_bytes % transfer->width_bytes == 0)
        trace("%s %" PRIx64 " %" PRIu64, transfer->element_bytes ? "memset" : "copy", address,
              transfer->width_bytes);
    uint64_t offset = region_backing_offset(region, address);
    uint64_t first = offset / PAGE_BYTES;
    memset(&region->backing->written[first], 1, divide_up(offset + bytes, PAGE_BYTES) - first);
}

static void fill(uint8_t *to, uint64_t bytes, const struct transfer *transfer)
{
    uint64_t filled = min_u64(transfer->element_bytes, bytes);
    memcpy(to, &transfer->element, filled);
    for (; filled < bytes; filled *= 2)
        memcpy(to + filled, to, min_u64(filled, bytes - filled));
}

static bool move_piece(struct transfer *transfer)
{
    uint64_t row = transfer->moved_bytes / transfer->width_bytes;
    uint64_t column = transfer->moved_bytes % transfer->width_bytes;
    uint64_t bytes = min_u64(transfer->width_bytes - column, SLICE_BYTES);
    uint64_t address = transfer_row(transfer, &transfer->to, row) + column;
    uint8_t *to = reach(&transfer->to, address, &bytes, true);
    if (!to)
        return false;

    if (transfer->element_bytes) {
        record_write(transfer, address, bytes);
        fill(to, bytes, transfer);
    } else {
        uint64_t source = transfer_row(transfer, &transfer->from, row) + column;
        const uint8_t *from = reach(&transfer->from, source, &bytes, false);
        if (!from)
            return false;
        record_write(transfer, address, bytes);
        memmove(to, from, bytes);
    }
    transfer->moved_bytes += bytes;
    return true;
}

void transfer_run(struct transfer *transfer, struct slice *slice)
{
    if (transfer->start_ns > clock_now_ns()) {
        slice->wake_ns = min_u64(slice->wake_ns, transfer->start_ns);
        return;
    }
    slice->progressed = true;
    uint64_t goal = min_u64(transfer->moved_bytes + SLICE_BYTES, transfer_bytes(transfer));
    while (transfer->moved_bytes < goal && !slice->fault)
        if (!move_piece(transfer))
            slice->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
}
