/* A block's storage: starting it on garbage, growing its stacks, and describing what went wrong
 * in it. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/interp/machine.h"

enum {
    STORAGE_ALIGNMENT = 64
};

uint64_t moving_windows[3];

__attribute__((constructor)) static void place_windows(void)
{
    const uint64_t places = (INTERP_RESERVED_END - INTERP_RESERVED_START) / WINDOW_BYTES / 4;
    for (uint64_t i = 0; i < COUNT_OF(moving_windows); i++)
        moving_windows[i] =
            INTERP_RESERVED_START + ((i + 1) * places + entropy() % places) * WINDOW_BYTES;
}

static void *allocate_filled(size_t bytes, uint8_t fill)
{
    bytes = round_up(bytes + 1, STORAGE_ALIGNMENT);
    void *storage = aligned_alloc(STORAGE_ALIGNMENT, bytes);
    return storage ? memset(storage, fill, bytes) : NULL;
}

static int grow_frames(struct warp *warp, uint32_t slots)
{
    struct row *rows = allocate_filled(slots * sizeof *rows, warp->block->garbage);
    uint32_t *predicates = allocate_filled(slots * sizeof *predicates, warp->block->garbage);
    if (!rows || !predicates) {
        free(rows);
        free(predicates);
        return -ENOMEM;
    }
    if (warp->slot_capacity) {
        memcpy(rows, warp->all_rows, warp->slot_capacity * sizeof *rows);
        memcpy(predicates, warp->all_predicates, warp->slot_capacity * sizeof *predicates);
    }
    free(warp->all_rows);
    free(warp->all_predicates);
    warp->all_rows = rows;
    warp->all_predicates = predicates;
    warp->slot_capacity = slots;
    warp_enter_frame(warp, warp->at);
    return 0;
}

static int grow_local(struct warp *warp, uint32_t stride)
{
    uint8_t *local = allocate_filled((size_t)stride * LANES, warp->block->garbage);
    if (!local)
        return -ENOMEM;
    for (uint32_t lane = 0; lane < LANES && warp->local; lane++)
        memcpy(local + (size_t)lane * stride, lane_local(warp, lane), warp->local_stride);
    free(warp->local);
    warp->local = local;
    warp->local_stride = stride;
    return 0;
}

int warp_reserve(struct warp *warp, uint32_t slots, uint32_t local_bytes)
{
    int status = 0;
    if (slots > warp->slot_capacity)
        status = grow_frames(warp, (uint32_t)max_u64(slots, 2 * (uint64_t)warp->slot_capacity));
    if (status == 0 && local_bytes > warp->local_stride)
        status = grow_local(warp, (uint32_t)round_up(local_bytes + local_bytes / 2, 16));
    return status;
}

static int reserve_warps(struct interp_block *block, uint32_t count)
{
    if (count <= block->warp_capacity)
        return 0;
    struct warp *warps = allocate_filled(count * sizeof *warps, 0);
    if (!warps)
        return -ENOMEM;
    if (block->warps)
        memcpy(warps, block->warps, block->warp_capacity * sizeof *warps);
    free(block->warps);
    block->warps = warps;
    block->warp_capacity = count;
    return 0;
}

static int start_memory(struct interp_block *block)
{
    const struct interp_launch *launch = block->launch;
    uint32_t bytes =
        launch->dynamic_shared_bytes == 0
            ? launch->kernel->static_shared_bytes
            : launch->kernel->code->dynamic_shared_start + launch->dynamic_shared_bytes;
    if (bytes > block->shared_capacity) {
        uint8_t *shared = allocate_filled(bytes, 0);
        if (!shared)
            return -ENOMEM;
        free(block->shared.host);
        block->shared.host = shared;
        block->shared_capacity = bytes;
    }
    if (bytes)
        memset(block->shared.host, block->garbage, bytes);
    block->shared.bytes = bytes;
    block->generic_shared = block->shared;
    block->generic_shared.start = SHARED_WINDOW;
    block->parameters = (struct interp_window){.bytes = launch->kernel->parameter_bytes,
                                               .host = (uint8_t *)launch->parameters,
                                               .read_only = true};
    block->generic_parameters = block->parameters;
    block->generic_parameters.start = PARAM_WINDOW;
    return 0;
}

static void index_threads(struct interp_block *block)
{
    const uint32_t *dim = block->launch->block_dim;
    if (memcmp(block->indexed_dim, dim, sizeof block->indexed_dim) == 0)
        return;
    memcpy(block->indexed_dim, dim, sizeof block->indexed_dim);
    for (uint32_t thread = 0; thread < block->warp_count * LANES; thread++) {
        struct row *index = block->warps[thread / LANES].thread_index;
        index[0].lane[thread % LANES] = thread % dim[0];
        index[1].lane[thread % LANES] = thread / dim[0] % dim[1];
        index[2].lane[thread % LANES] = thread / dim[0] / dim[1];
    }
}

static int start_warp(struct interp_block *block, uint32_t number, uint32_t threads)
{
    struct warp *warp = &block->warps[number];
    const struct interp_function *code = block->launch->kernel->code;
    warp->block = block;
    warp->at = (struct position){block->module->ops.items + code->first_op, 0, code->local_bytes};
    int status = warp_reserve(warp, code->slot_count, code->local_bytes);
    if (status < 0)
        return status;
    warp_enter_frame(warp, warp->at);
    memset(warp->rows, block->garbage, code->slot_count * sizeof *warp->rows);
    memset(warp->predicates, block->garbage, code->slot_count * sizeof *warp->predicates);
    for (uint32_t lane = 0; lane < LANES && code->local_bytes; lane++)
        memset(lane_local(warp, lane), block->garbage, code->local_bytes);
    warp->predicates[SLOT_TRUE] = ALL_LANES;
    warp->predicates[SLOT_FALSE] = 0;
    warp->constants_end = block->module->constants + block->module->constant_count;
    warp->actor = (struct interp_actor){block->launch->device->context, block->place.owner, number};
    warp->active = warp->alive = threads >= LANES ? ALL_LANES : (1U << threads) - 1;
    warp->waiting = warp->deferred = warp->idle = warp->laps = warp->poll_count = 0;
    warp->reconverge = NULL;
    warp->barrier = NO_BARRIER;
    warp->trace = 0;
    warp->has_polled = false;
    return 0;
}

/* Never 0 or 0xff, and not the same for neighbouring blocks or launches. */
static uint8_t pick_garbage(const struct interp_block *block)
{
    const uint32_t *index = block->place.index;
    return (uint8_t)(0xc1 + (block->launch->grid_id + index[0] + index[1] + index[2]) % 29 * 2);
}

int interp_block_start(struct interp_block *block, const struct interp_launch *launch,
                       const struct interp_block_place *place)
{
    uint32_t threads = launch->block_dim[0] * launch->block_dim[1] * launch->block_dim[2];
    uint32_t warps = (uint32_t)divide_up(threads, LANES);
    block->launch = launch;
    block->module = launch->kernel->code->module;
    block->place = *place;
    block->garbage = pick_garbage(block);
    block->warp_count = block->live_warps = 0;
    memset(block->barriers, 0, sizeof block->barriers);
    int status = reserve_warps(block, warps);
    if (status == 0)
        status = start_memory(block);
    for (uint32_t number = 0; number < warps && status == 0; number++)
        status = start_warp(block, number, threads - number * LANES);
    if (status < 0)
        return status;
    block->warp_count = block->live_warps = warps;
    index_threads(block);
    return 0;
}

struct interp_block *interp_block_new(void)
{
    return calloc(1, sizeof(struct interp_block));
}

void interp_block_free(struct interp_block *block)
{
    if (!block)
        return;
    for (uint32_t number = 0; number < block->warp_capacity; number++) {
        free(block->warps[number].all_rows);
        free(block->warps[number].all_predicates);
        free(block->warps[number].local);
    }
    free(block->warps);
    free(block->shared.host);
    free(block);
}

unsigned interp_block_warp_count(const struct interp_block *block)
{
    return block->warp_count;
}

bool interp_block_is_done(const struct interp_block *block)
{
    return block->live_warps == 0;
}

static void describe_waits(const struct warp *warp, struct error *why)
{
    for (uint32_t rest = warp->waiting; rest;) {
        uint32_t lanes = warp_lanes_beside(warp, rest, first_lane(rest));
        const struct op *op = warp->parked[first_lane(rest)].op;
        error_set(why, 0, "%s; lanes 0x%08x of warp %u wait at the %s on line %u", why->text, lanes,
                  warp->actor.warp, op->kind == OP_BARRIER ? "barrier" : "warp-wide operation",
                  op->line);
        rest &= ~lanes;
    }
}

bool interp_block_is_deadlocked(const struct interp_block *block, struct error *why)
{
    if (block->live_warps == 0)
        return false;
    for (uint32_t number = 0; number < block->warp_count; number++)
        if (block->warps[number].alive != block->warps[number].waiting)
            return false;
    const uint32_t *index = block->place.index;
    error_set(why, 0, "kernel %s, block (%u,%u,%u): deadlock", block->launch->kernel->name,
              index[0], index[1], index[2]);
    for (uint32_t number = 0; number < block->warp_count && why; number++)
        describe_waits(&block->warps[number], why);
    return true;
}

bool warp_fault(struct warp *warp, const struct op *op, uint32_t lane, enum fault_code code,
                const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const uint32_t *index = warp->block->place.index;
    const struct row *thread = warp->thread_index;
    warp->outcome->fault_code = code;
    warp->outcome->fault_line = op->line;
    error_set(&warp->outcome->fault, 0,
              "kernel %s, PTX line %u, block (%u,%u,%u), thread (%u,%u,%u): %s",
              warp->block->launch->kernel->name, op->line, index[0], index[1], index[2],
              thread[0].lane[lane], thread[1].lane[lane], thread[2].lane[lane], cause);
    return false;
}
