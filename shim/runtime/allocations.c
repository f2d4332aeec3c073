/* Allocates and frees arena memory in the driver's stead. A stream-ordered allocation is simply
 * made at once; memory that is freed in stream order is retired until that stream has passed the
 * point. */
#include "shim/runtime/allocations.h"

#include <errno.h>
#include <string.h>

#include "common/units.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/cuts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/pools.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/stream_calls.h"
#include "shim/runtime/taping.h"

#define MAPPING_JOIN_LIMIT_NS (30 * SECOND)

/* The answer on the tape. */
struct placement {
    uint64_t address, id;
};

static struct retired take_retired(struct context *context, size_t index)
{
    struct retired retired = context->retired.items[index];
    context->retired.items[index] = context->retired.items[--context->retired.count];
    if (retired.event)
        driver.cuEventDestroy_v2(retired.event);
    return retired;
}

void allocations_reclaim_idle(void)
{
    FOR_EACH_CONTEXT (context)
        while (context->retired.count) {
            struct retired retired = take_retired(context, 0);
            arena_free(&context->arena, retired.address, retired.size);
        }
}

/* Another thread may be mapping, and so waiting for kernels, with the arena's lock held. */
static void give_back(struct context *context, uint64_t address, uint64_t size)
{
    runtime_unlock();
    arena_free(&context->arena, address, size);
    runtime_lock();
    runtime_notify();
}

static void reclaim_passed(struct context *context)
{
    for (size_t i = 0; i < context->retired.count && !epochs_is_leased(&runtime.epochs);) {
        CUevent event = context->retired.items[i].event;
        if (!event || driver.cuEventQuery(event) != CUDA_SUCCESS) {
            i++;
            continue;
        }
        struct retired retired = take_retired(context, i);
        give_back(context, retired.address, retired.size);
    }
}

static CUresult synchronise(const struct context *context)
{
    runtime.context_waits++;
    runtime_unlock();
    driver_enter(context->handle);
    CUresult result = driver.cuCtxSynchronize();
    driver_leave();
    runtime_lock();
    runtime.context_waits--;
    runtime_notify();
    return result;
}

/* Stream order makes memory that was freed in a stream safe for that stream's next allocation. */
static size_t find_reusable(const struct context *context, CUstream stream, uint64_t bytes)
{
    for (size_t i = 0; stream && stream != CU_STREAM_PER_THREAD && i < context->retired.count;
         i++) {
        const struct retired *retired = &context->retired.items[i];
        if (retired->stream == stream &&
            round_up(retired->size, PAGE_BYTES) == round_up(bytes, PAGE_BYTES))
            return i;
    }
    return SIZE_MAX;
}

static int allocate_unlocked(struct context *context, uint64_t bytes, uint64_t *address,
                             struct error *error)
{
    runtime_unlock();
    int status = arena_allocate(&context->arena, bytes, address, error);
    runtime_lock();
    return status;
}

static int place_anew(struct call *call, struct placement *placement, struct error *error)
{
    struct context *context = call->context;
    uint64_t bytes = call->entry.size;
    size_t reusable = find_reusable(context, call->stream, bytes);
    *placement = (struct placement){.id = ++runtime.last_extent_id};
    if (reusable != SIZE_MAX) {
        placement->address = take_retired(context, reusable).address;
        return 0;
    }

    if (arena_may_map(&context->arena, bytes))
        reclaim_passed(context);
    int status = allocate_unlocked(context, bytes, &placement->address, error);
    if (status != -ENOMEM || !context->retired.count || runtime.captures.count)
        return status;
    synchronise(context);
    reclaim_passed(context);
    return allocate_unlocked(context, bytes, &placement->address, error);
}

/* The address may be one that another thread has yet to free. */
static int place_as_taped(struct call *call, struct placement *placement, struct error *error)
{
    memcpy(placement, taping_answer(call, sizeof *placement), sizeof *placement);
    runtime.last_extent_id = max_u64(runtime.last_extent_id, placement->id);
    int status;
    while ((status = allocate_unlocked(call->context, call->entry.size, &placement->address,
                                       error)) == -EAGAIN)
        restore_await_others(call);
    return status;
}

static bool has_retired_memory(void)
{
    FOR_EACH_CONTEXT (context)
        if (context->retired.count)
            return true;
    return false;
}

/* Without protection the driver allocates, and no cut gives retired memory back. */
static void make_room(uint64_t bytes)
{
    FOR_EACH_CONTEXT (context) {
        size_t free_bytes, total_bytes;
        if (context->retired.count && !runtime.captures.count &&
            driver.cuMemGetInfo_v2(&free_bytes, &total_bytes) == CUDA_SUCCESS &&
            free_bytes < round_up(bytes, GRANULE_BYTES))
            synchronise(context);
        reclaim_passed(context);
    }
}

static bool allocate_applies(struct call *call)
{
    if (!call->memory.given || !call->memory.bytes || !call->memory.rows ||
        (call->stream && stream_is_capturing(call->stream)))
        return false;
    if (!is_protected())
        return has_retired_memory();
    call->context = context_of_stream(call->stream);
    if (call->context && call->stream &&
        !pools_serve_device(call->memory.pool, call->context->device))
        lose_to_unrestorable("the program",
                             "allocates from a pool that is shared or not on its stream's GPU");
    return call->context && is_protected();
}

static uint64_t pitch_for(const struct call *call)
{
    int alignment = 512;
    driver.cuDeviceGetAttribute(&alignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT,
                                call->context->device);
    return call->memory.pitch ? round_up(call->memory.bytes, (uint64_t)alignment)
                              : call->memory.bytes;
}

static uint64_t size_of(const struct call *call)
{
    uint64_t pitch = pitch_for(call), size;
    return __builtin_mul_overflow(pitch, call->memory.rows, &size) || pitch < call->memory.bytes
               ? UINT64_MAX
               : size;
}

/* Mapping may wait for running kernels, where the driver's own allocation does not, and one of them
 * may be spinning on work that comes after this call. So pkft does that waiting itself, with a
 * bound. Between its tries other threads get their work in. */
static void prepare_allocate(struct call *call)
{
    if (!is_recording() || find_reusable(call->context, call->stream, size_of(call)) != SIZE_MAX ||
        !arena_may_map(&call->context->arena, size_of(call)))
        return;

    struct patience patience = patience_for(MAPPING_JOIN_LIMIT_NS);
    while (is_recording() && !runtime.captures.count) {
        if (cuts_join(JOIN_LIMIT_NS)) {
            gate_release();
            return;
        }
        if (!runtime_pause(&patience))
            lose_protection(-ETIMEDOUT,
                            "an allocation has waited %s for the program's kernels to end",
                            format_duration(MAPPING_JOIN_LIMIT_NS).text);
    }
}

static bool before_allocate(struct call *call)
{
    if (!is_protected()) {
        make_room(call->memory.bytes * call->memory.rows);
        return true;
    }

    uint64_t size = size_of(call);
    call->entry.shape = call->entry.size = size;
    bool is_taped = taping_match(call);
    if (is_taped && !succeeded(call))
        return false;

    struct placement placement;
    struct error error;
    int status =
        is_taped ? place_as_taped(call, &placement, &error) : place_anew(call, &placement, &error);
    call->result = CUDA_ERROR_OUT_OF_MEMORY;
    if (status == -ENOMEM && !is_taped)
        return false;
    if (!keep_protection(status, &error))
        return true;

    struct extent extent = {.id = placement.id,
                            .address = placement.address,
                            .length = round_up(size, PAGE_BYTES),
                            .size = size,
                            .kind = EXTENT_ALLOCATION,
                            .is_pooled = call->stream != NULL,
                            .context = call->context->slot};
    if (extents_add(&runtime.extents, &extent) < 0) {
        give_back(call->context, extent.address, size);
        return false;
    }
    taping_put_answer(call, &placement, sizeof placement);
    *call->memory.given = call->entry.address = placement.address;
    call->entry.data = TAPE_CLAIM;
    if (call->memory.pitch)
        *call->memory.pitch = pitch_for(call);
    call->result = CUDA_SUCCESS;
    return false;
}

const struct call_kind allocate_call = {
    .flags = CALL_TAPED | CALL_WAITS | CALL_ALWAYS,
    .applies = allocate_applies,
    .prepare = prepare_allocate,
    .before = before_allocate,
};

static bool free_applies(struct call *call)
{
    return is_arena_address(call->memory.address);
}

/* If it cannot be remembered, the memory stays allocated. */
static void retire(struct context *context, struct retired retired)
{
    struct error error;
    driver_enter(context->handle);
    if (retired.stream &&
        driver.cuEventCreate(&retired.event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
        driver.cuEventRecord(retired.event, retired.stream) != CUDA_SUCCESS) {
        driver.cuEventDestroy_v2(retired.event);
        retired.event = NULL;
    }
    /* A cut reclaims it, so the cut must wait for this stream too. */
    if (retired.stream && is_recording())
        keep_protection(streams_note_work(&context->streams, retired.stream, &error), &error);
    driver_leave();
    ARRAY_PUSH(&context->retired, retired);
}

/* Its context has ended, so there is none in which to retire it. */
static CUresult release_survivor(struct context *context, struct retired freed)
{
    runtime_unlock();
    CUresult result = freed.stream ? driver.cuStreamSynchronize(freed.stream) : CUDA_SUCCESS;
    runtime_lock();
    give_back(context, freed.address, freed.size);
    return result;
}

/* The executor is paused, and forgets the extent before its next lease. */
static CUresult release(struct call *call, struct extent *extent)
{
    struct context *context = &runtime.contexts[extent->context];
    struct retired freed = {
        .address = extent->address, .size = extent->size, .stream = call->stream};
    /* The driver waits for no kernel here: the program must know that none uses the memory. */
    bool is_unused = extent->is_pooled && !call->stream;
    context_drop_extent(extent);
    if (!context->handle)
        return release_survivor(context, freed);
    if (is_unused) {
        contexts_await_lease_end();
        give_back(context, freed.address, freed.size);
        return CUDA_SUCCESS;
    }

    /* Waiting for the context would invalidate a capture. */
    bool may_wait = !call->stream && !runtime.captures.count;
    CUresult result = may_wait ? synchronise(context) : CUDA_SUCCESS;
    if (may_wait || is_replaying())
        give_back(context, freed.address, freed.size);
    else
        retire(context, freed);
    return result;
}

static bool before_free(struct call *call)
{
    struct extent *extent = extents_find(&runtime.extents, call->memory.address);
    call->entry.shape = call->entry.address = call->memory.address;
    call->entry.size = extent ? extent->size : 0;
    taping_match(call);
    bool is_valid = extent && extent->address == call->memory.address &&
                    !(call->stream && stream_is_capturing(call->stream));
    call->result = is_valid ? release(call, extent) : CUDA_ERROR_INVALID_VALUE;
    return false;
}

const struct call_kind free_call = {
    .flags = CALL_TAPED | CALL_WAITS | CALL_ALWAYS, .applies = free_applies, .before = before_free};
