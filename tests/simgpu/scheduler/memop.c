/* Executes waits for and writes of words. */
#include "tests/simgpu/scheduler/memop.h"

#include <cuda.h>
#include <inttypes.h>

#include "common/util.h"
#include "tests/simgpu/base/report.h"
#include "tests/simgpu/base/trace.h"
#include "tests/simgpu/memory/held.h"
#include "tests/simgpu/memory/space.h"

static uint8_t *reach(const struct memop *memop)
{
    bool writes = memop->kind == MEMOP_WRITE;
    const struct region *region = space_find(memop->address, 1);
    if (!region || !((writes ? region->writers : region->readers) & 1U << memop->device)) {
        report("error 700: a stream cannot %s address 0x%" PRIx64, writes ? "write" : "watch",
               memop->address);
        return NULL;
    }
    if (region->backing)
        backing_touch(region->backing, region_backing_offset(region, memop->address), memop->bytes);
    if (region->backing && writes) {
        region->backing->written[region_backing_offset(region, memop->address) / PAGE_BYTES] = 1;
        trace_device(region->device);
        trace("memset %" PRIx64 " %u", memop->address, memop->bytes);
    }
    return region_byte(region, memop->address);
}

/* The comparison is cyclic, so that a counter may wrap. */
static bool is_satisfied(const struct memop *memop, uint64_t word)
{
    unsigned unused_bits = 64 - 8 * memop->bytes;
    switch (memop->kind) {
    case MEMOP_WAIT_AT_LEAST:
        return (int64_t)((word - memop->value) << unused_bits) >= 0;
    case MEMOP_WAIT_EQUAL:
        return word == memop->value;
    case MEMOP_WAIT_AND:
        return word & memop->value;
    default:
        return ~(word | memop->value) << unused_bits;
    }
}

/* A release, which pairs with the acquire of a host that polls the word. */
static void write_word(const struct memop *memop, void *host)
{
    if (memop->bytes == sizeof(uint32_t))
        __atomic_store_n((uint32_t *)host, (uint32_t)memop->value, __ATOMIC_RELEASE);
    else
        __atomic_store_n((uint64_t *)host, memop->value, __ATOMIC_RELEASE);
}

void memop_run(struct memop *memop, struct slice *slice)
{
    uint8_t *host = memop->is_private ? (uint8_t *)memop->address : reach(memop);
    if (!host) {
        slice->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        return;
    }
    uint64_t word = 0;
    held_load(host, &word, memop->bytes);
    if (memop->kind == MEMOP_WRITE || (memop->kind == MEMOP_RAISE && memop->value > word))
        write_word(memop, host);
    memop->is_done = memop->kind >= MEMOP_WRITE || is_satisfied(memop, word);
    slice->progressed |= memop->is_done;
}
