/* Sets contexts up and tears them down, and handles the calls that act on a whole context. */
#include "shim/runtime/contexts.h"

#include <errno.h>
#include <stdlib.h>

#include "shim/driver/wait.h"
#include "shim/memory/ipc.h"
#include "shim/runtime/code.h"
#include "shim/runtime/faults.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/resumable_flights.h"
#include "shim/runtime/stream_calls.h"
#include "shim/runtime/taping.h"

#define KEEPS_POOLED_MEMORY "keeps pooled memory beyond its context"

struct context *context_after(struct context *previous)
{
    for (struct context *context = previous ? previous + 1 : runtime.contexts;
         context < runtime.contexts + MAX_CONTEXTS; context++)
        if (context->handle)
            return context;
    return NULL;
}

CUcontext current_handle(void)
{
    CUcontext handle = NULL;
    return driver.cuCtxGetCurrent(&handle) == CUDA_SUCCESS ? handle : NULL;
}

/* With NULL, a free slot. */
static struct context *find(CUcontext handle)
{
    for (unsigned slot = 0; slot < MAX_CONTEXTS; slot++)
        if (runtime.contexts[slot].handle == handle)
            return &runtime.contexts[slot];
    return NULL;
}

/* Memory from a pool outlives its context. The next context takes that slot over, with its arena.
 */
static struct context *find_inheritance(void)
{
    for (size_t i = 0; i < runtime.extents.list.count; i++) {
        const struct extent *extent = &runtime.extents.list.items[i];
        if (extent->is_pooled && !runtime.contexts[extent->context].handle)
            return &runtime.contexts[extent->context];
    }
    return NULL;
}

static int set_up(struct context *context, CUcontext handle, struct error *error)
{
    unsigned slot = (unsigned)(context - runtime.contexts);
    CUdevice device = 0;
    int major = 0, minor = 0;
    int status = DRIVER(error, cuCtxGetDevice, &device)
        ?: DRIVER(error, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
        ?: DRIVER(error, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
        ?: tracker_init(&runtime.epochs.trackers[slot], slot, handle, runtime.settings.staging_bytes, error);
    if (status < 0)
        return error_set(error, status, "cannot set pkft up on GPU %d: %s", device, error->text);

    /* Contexts of one GPU can write each other's memory, but mark only their own cards. */
    FOR_EACH_CONTEXT (other)
        runtime.epochs.is_aliased |= other->device == device;
    if (context != find_inheritance()) {
        arena_release(&context->arena);
        arena_init(&context->arena, device);
    }
    context->handle = handle;
    context->device = device;
    context->slot = slot;
    context->compute_capability = (unsigned)(major * 10 + minor);
    faults_meet_context(device);
    return 0;
}

static bool is_on_other_device(CUcontext handle, CUdevice device)
{
    CUdevice own = device;
    driver_enter(handle);
    driver.cuCtxGetDevice(&own);
    driver_leave();
    return own != device;
}

struct context *context_get(CUcontext handle)
{
    struct context *context = handle && is_protected() ? find(handle) : NULL;
    if (context || !handle || !is_protected())
        return context;

    context = find_inheritance();
    if (context && is_on_other_device(handle, context->device)) {
        lose_to_unrestorable("the program", KEEPS_POOLED_MEMORY);
        return NULL;
    }
    context = context ?: find(NULL);
    if (!context) {
        lose_protection(-ENOTSUP, "the program has more than %d contexts", MAX_CONTEXTS);
        return NULL;
    }
    struct error error;
    driver_enter(handle);
    int status = set_up(context, handle, &error);
    driver_leave();
    if (status < 0)
        restore_meet_no_gpu(error.text);
    return keep_protection(status, &error) ? context : NULL;
}

CUcontext handle_of_stream(CUstream stream)
{
    CUcontext handle;
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return current_handle();
    return driver.cuStreamGetCtx(stream, &handle) == CUDA_SUCCESS ? handle : NULL;
}

struct context *context_of_stream(CUstream stream)
{
    return context_get(handle_of_stream(stream));
}

struct context *context_on(CUdevice device)
{
    struct context *current = context_get(current_handle());
    if (current && current->device == device)
        return current;
    FOR_EACH_CONTEXT (context)
        if (context->device == device)
            return context;
    return NULL;
}

int contexts_poll(struct error *error)
{
    int status = 0;
    FOR_EACH_CONTEXT (context) {
        if (status < 0 || !context->streams.busy.count)
            continue;
        driver_enter(context->handle);
        status = streams_poll(&context->streams, error);
        driver_leave();
    }
    return status;
}

void contexts_await_lease_end(void)
{
    struct patience patience = patience_for(STUCK_NS);
    while (epochs_is_leased(&runtime.epochs) && runtime_pause(&patience))
        continue;
}

void context_drop_extent(struct extent *extent)
{
    keep_protection_if_stored(epochs_forget(&runtime.epochs, extent));
    ipc_withdraw(extent->address);
    extents_remove(&runtime.extents, extent);
}

/* The executor must leave for the driver's wait, and some programs spend nearly all their time in
 * it. So while an epoch drains, pkft does most of the waiting itself. */
static void prepare_sync(struct call *call)
{
    (void)call;
    struct patience patience = patience_for(STUCK_NS);
    while (is_recording() && epochs_has_tasks(&runtime.epochs) && !runtime.captures.count &&
           !runtime.epochs.pauses && contexts_poll(NULL) == -EAGAIN && runtime_pause(&patience))
        continue;
}

const struct call_kind context_sync_call = {.flags = CALL_WAITS | CALL_SYNCS,
                                            .prepare = prepare_sync};

static bool is_primary_active(CUdevice device)
{
    unsigned flags;
    int is_active = 0;
    return driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active) == CUDA_SUCCESS &&
           is_active;
}

/* For each context, how many calls of cuCtxDetach it will survive. */
static struct map attachments;

static void after_attach(struct call *call)
{
    uintptr_t key = (uintptr_t)current_handle();
    if (succeeded(call))
        keep_protection_if_stored(
            map_put(&attachments, key, (void *)((uintptr_t)map_get(&attachments, key) + 1)));
}

const struct call_kind context_attach_call = {.flags = CALL_ALWAYS, .after = after_attach};

/* Only the current context can be detached. */
static bool take_attachment(CUcontext handle)
{
    uintptr_t key = (uintptr_t)handle;
    uintptr_t count =
        handle && handle == current_handle() ? (uintptr_t)map_remove(&attachments, key) : 0;
    if (count > 1)
        keep_protection_if_stored(map_put(&attachments, key, (void *)(count - 1)));
    return count > 0;
}

/* After a sticky error this fails, and may be the last call that shows it. */
static void find_primary(CUdevice device, CUcontext *handle)
{
    CUresult result = driver.cuDevicePrimaryCtxRetain(handle, device);
    if (result == CUDA_SUCCESS)
        driver.cuDevicePrimaryCtxRelease_v2(device);
    else
        faults_note(result);
}

static bool end_applies(struct call *call)
{
    if (call->scope.is_detach && take_attachment(call->scope.handle))
        return false;

    CUdevice device = call->scope.primary_of;
    if (call->scope.handle)
        call->scope.primary_of = CU_DEVICE_INVALID;
    else if (is_primary_active(device))
        find_primary(device, &call->scope.handle);
    if (!call->scope.handle)
        return false;
    if (!find(call->scope.handle))
        call->flags &= ~CALL_TAPED;
    return true;
}

/* The staging buffer, and the registration of the ring, may go with the context. */
static void prepare_end(struct call *call)
{
    struct error error;
    if (!(call->flags & CALL_TAPED) || !runtime.is_logging || runtime.is_exiting)
        return;
    struct patience patience = patience_for(STUCK_NS);
    while (runtime.epochs.pauses && runtime_pause(&patience))
        continue;
    gate_await_open();
    if (!keep_protection(epochs_wait(&runtime.epochs, epochs_is_drained, &error), &error) &&
        is_recording())
        daemon_hang_up(&runtime.daemon, error.text);
}

static bool before_end(struct call *call)
{
    const struct context *context = find(call->scope.handle);
    if (context)
        faults_check_context(context->slot);
    if (call->flags & CALL_TAPED)
        taping_match(call);
    return true;
}

/* Gives whether the context leaves pooled memory behind. */
static bool drop_memory(struct context *context)
{
    bool leaves_memory = false;
    for (size_t i = runtime.extents.list.count; i-- > 0;) {
        struct extent *extent = &runtime.extents.list.items[i];
        if (extent->context != context->slot)
            continue;
        if (extent->is_pooled) {
            keep_protection_if_stored(epochs_forget(&runtime.epochs, extent));
            leaves_memory = true;
            continue;
        }
        if (extent->kind == EXTENT_MAPPING)
            lose_to_unrestorable("the program", "keeps mapped memory beyond its context");
        if (is_arena_address(extent->address))
            arena_free(&context->arena, extent->address, extent->size);
        context_drop_extent(extent);
    }
    for (size_t i = 0; i < context->retired.count; i++)
        arena_free(&context->arena, context->retired.items[i].address,
                   context->retired.items[i].size);
    return leaves_memory;
}

static void tear_down(struct context *context)
{
    bool leaves_memory = drop_memory(context);
    /* Mappings outlive their context, so the arena's and the cards' must be undone. */
    if (!leaves_memory)
        arena_release(&context->arena);
    flights_forget_context(context);
    epochs_drop_context(&runtime.epochs, context->slot);
    streams_release(&context->streams);
    free(context->retired.items);
    *context = (struct context){.device = context->device, .arena = context->arena};

    /* The epochs of the remaining contexts would lack that memory. */
    if (leaves_memory && context_after(NULL))
        lose_to_unrestorable("the program", KEEPS_POOLED_MEMORY);
    runtime.awaits_heir |= leaves_memory;
}

static void after_end(struct call *call)
{
    CUdevice device = call->scope.primary_of;
    if (!succeeded(call) || (device != CU_DEVICE_INVALID && is_primary_active(device)))
        return;

    map_remove(&attachments, (uintptr_t)call->scope.handle);
    code_forget_context(call->scope.handle);
    captures_forget_context(call->scope.handle);
    for (size_t i = runtime.pinned.buffers.count; i-- > 0;)
        if (runtime.pinned.buffers.items[i].context == call->scope.handle)
            pinned_remove(&runtime.pinned, &runtime.pinned.buffers.items[i]);
    runtime.has_untaped_facts = true;
    struct context *context = find(call->scope.handle);
    if (context)
        tear_down(context);
}

const struct call_kind context_end_call = {
    .flags = CALL_TAPED | CALL_WAITS | CALL_ALWAYS,
    .applies = end_applies,
    .prepare = prepare_end,
    .before = before_end,
    .after = after_end,
};

/* The driver's peer access does not reach mapped memory, so the arena is opened by hand. */
static void after_peer(struct call *call)
{
    CUdevice device;
    if (!succeeded(call) || driver.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return;
    struct context *owner = context_get(call->scope.handle) ?: find(call->scope.handle);
    if (!owner)
        return;

    struct error error;
    runtime.epochs.is_aliased = true;
    runtime_unlock();
    int status = arena_set_peer(&owner->arena, device, call->scope.is_peer, &error);
    runtime_lock();
    if (!keep_protection(status, &error))
        call->result = CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
}

const struct call_kind peer_call = {.flags = CALL_WAITS | CALL_ALWAYS, .after = after_peer};

const struct call_kind waiting_call = {.flags = CALL_WAITS};
