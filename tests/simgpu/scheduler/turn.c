/* Runs a block's warps in a seeded order, and tells work from waiting. */
#include "tests/simgpu/scheduler/turn.h"

#include <errno.h>
#include <stdlib.h>

#include "common/array.h"
#include "common/util.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"

#define NEVER UINT64_MAX

enum {
    TURN_INSTRUCTIONS = 32768,
    WARP_INSTRUCTIONS = 8192,
    SHORT_WARP_INSTRUCTIONS = 32
};

/* Last in, first out: the block that has just finished is still in the CPU's cache. */
static ARRAY(struct interp_block *) spare_blocks;
static struct dice dice;

/* Its text is too large to be cleared for every run. */
static struct interp_outcome outcome;

static void start(struct resident *resident)
{
    const struct interp_launch *launch = &resident->grid->launch;
    uint64_t row = resident->number / launch->grid_dim[0];
    struct interp_block_place place = {
        .index = {(uint32_t)(resident->number % launch->grid_dim[0]),
                  (uint32_t)(row % launch->grid_dim[1]), (uint32_t)(row / launch->grid_dim[1])},
        .sm = resident->sm,
        .owner = &resident->writer,
    };
    resident->block =
        spare_blocks.count ? spare_blocks.items[--spare_blocks.count] : interp_block_new();
    must(resident->block ? interp_block_start(resident->block, launch, &place) : -ENOMEM);
}

void resident_free(struct resident *resident)
{
    if (resident->block)
        must(ARRAY_PUSH(&spare_blocks, resident->block));
    free(resident);
}

static void run_warp(struct resident *resident, unsigned warp, uint64_t budget, uint64_t now_ns,
                     struct slice *slice)
{
    switch (interp_warp_run(resident->block, warp, budget, &outcome)) {
    case INTERP_DONE:
        resident->wake_ns[warp] = NEVER;
        slice->progressed = true;
        break;
    case INTERP_BUDGET:
        slice->progressed = true;
        break;
    case INTERP_SLEEPING:
        resident->wake_ns[warp] = max_u64(outcome.wake_ns, now_ns + 1);
        break;
    case INTERP_SPINNING:
        resident->wake_ns[warp] = now_ns + 1;
        break;
    case INTERP_FAULT:
        report("error %d: %s", outcome.fault_code, outcome.fault.text);
        slice->fault = outcome.fault_code;
        break;
    case INTERP_BARRIER:
        break;
    }
}

/* Returns whether any warp executed anything. */
static bool run_each_warp(struct resident *resident, uint64_t budget, uint64_t now_ns,
                          struct slice *slice)
{
    uint64_t before = outcome.instructions;
    unsigned count = interp_block_warp_count(resident->block);
    unsigned order = count > 1 ? (unsigned)dice_throw(&dice, 2 * count) : 0;
    for (unsigned i = 0; i < count && !slice->fault; i++) {
        unsigned warp = (order < count ? order + i : order - i) % count;
        if (resident->wake_ns[warp] <= now_ns)
            run_warp(resident, warp, budget, now_ns, slice);
    }
    return outcome.instructions > before;
}

static void note_waiting(const struct resident *resident, uint64_t now_ns, struct slice *slice)
{
    uint64_t first_ns = NEVER;
    for (unsigned warp = 0; warp < interp_block_warp_count(resident->block); warp++)
        if (resident->wake_ns[warp] > now_ns)
            first_ns = min_u64(first_ns, resident->wake_ns[warp]);

    struct error why;
    if (first_ns == NEVER && interp_block_is_deadlocked(resident->block, &why)) {
        report("deadlock in kernel %s: %s", resident->grid->launch.kernel->name, why.text);
        give_up();
    }
    slice->wake_ns = min_u64(slice->wake_ns, first_ns == NEVER ? now_ns : first_ns);
}

/* Long turns are fast. Some are one very short run of each warp, so that races show. A poll
 * cannot be recognised in so few instructions, so those runs do not count as progress. */
static bool run_warps(struct resident *resident, uint64_t now_ns, struct slice *slice)
{
    if (dice_throw(&dice, 8) == 0) {
        struct slice glimpse = {0};
        run_each_warp(resident, 1 + dice_throw(&dice, SHORT_WARP_INSTRUCTIONS), now_ns, &glimpse);
        slice->fault = glimpse.fault;
        slice->wake_ns = now_ns;
        return false;
    }
    while (run_each_warp(resident, WARP_INSTRUCTIONS, now_ns, slice) && !slice->fault)
        if (outcome.instructions >= TURN_INSTRUCTIONS)
            return true;
    return false;
}

bool turn_take(struct resident *resident, uint64_t now_ns, struct slice *slice)
{
    if (!resident->block)
        start(resident);

    outcome.instructions = outcome.bytes_read = outcome.bytes_written = 0;
    bool was_cut_short = run_warps(resident, now_ns, slice);
    resident->grid->instructions += outcome.instructions;
    resident->grid->bytes_read += outcome.bytes_read;
    slice->progressed |= was_cut_short || outcome.bytes_written > 0;
    if (slice->fault)
        return false;
    if (interp_block_is_done(resident->block))
        return true;
    note_waiting(resident, now_ns, slice);
    return false;
}
