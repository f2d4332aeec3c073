/* Remembers the pools that the program makes, and passes their peers on to the arena. */
#include "shim/runtime/pools.h"

#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"

/* For a private pool of device memory, its device plus 1. */
static struct map private_pools;

bool pools_serve_device(CUmemoryPool pool, CUdevice device)
{
    CUmemoryPool standard = NULL;
    driver.cuDeviceGetDefaultMemPool(&standard, device);
    if (!pool && driver.cuDeviceGetMemPool(&pool, device) != CUDA_SUCCESS)
        return true;
    return pool == standard ||
           (uintptr_t)map_get(&private_pools, (uintptr_t)pool) == (uintptr_t)device + 1;
}

static void after_create(struct call *call)
{
    if (!succeeded(call))
        return;
    const CUmemPoolProps *properties = call->pool.properties;
    uintptr_t key = (uintptr_t)*call->pool.given;
    map_remove(&private_pools, key);
    if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
        properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
        properties->handleTypes == CU_MEM_HANDLE_TYPE_NONE)
        keep_protection_if_stored(
            map_put(&private_pools, key, (void *)((uintptr_t)properties->location.id + 1)));
}

const struct call_kind pool_create_call = {.flags = CALL_ALWAYS, .after = after_create};

/* The arena is opened as a whole, so access is never taken back. */
static void open_arena(struct context *context, const struct call *call)
{
    for (size_t i = 0; i < call->access.count; i++) {
        const CUmemAccessDesc *grant = &call->access.grants[i];
        if (grant->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
            grant->flags == CU_MEM_ACCESS_FLAGS_PROT_NONE)
            continue;
        struct error error;
        runtime.epochs.is_aliased |= grant->location.id != context->device;
        runtime_unlock();
        int status = arena_set_peer(&context->arena, grant->location.id, true, &error);
        runtime_lock();
        keep_protection(status, &error);
    }
}

static void after_access(struct call *call)
{
    bool is_served = false;
    if (!succeeded(call))
        return;
    context_get(current_handle());
    FOR_EACH_CONTEXT (context)
        if (pools_serve_device(call->access.pool, context->device)) {
            open_arena(context, call);
            is_served = true;
        }
    if (!is_served)
        lose_to_unrestorable("the program", "shares a pool of a GPU that it has not used yet");
}

const struct call_kind pool_access_call = {.flags = CALL_WAITS | CALL_ALWAYS,
                                           .after = after_access};
