/* Questions about pointers, and handles for other processes. To the driver the arena is mapped
 * memory; these calls make it look like the allocations that the program asked for. */
#include <string.h>

#include "shim/memory/ipc.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"

static const struct extent *allocation_at(uint64_t address)
{
    const struct extent *extent =
        is_arena_address(address) ? extents_find(&runtime.extents, address) : NULL;
    return extent && address - extent->address < extent->size ? extent : NULL;
}

static bool pointer_applies(struct call *call)
{
    return is_arena_address(call->pointer.address) || ipc_find_opened(call->pointer.address).end;
}

static bool before_pointer(struct call *call)
{
    call->result = call->pointer.if_unallocated;
    return succeeded(call) || !is_arena_address(call->pointer.address) ||
           allocation_at(call->pointer.address);
}

static void correct(CUpointer_attribute name, void *value, struct range range,
                    const struct extent *extent)
{
    if (name == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(CUdeviceptr *)value = range.start;
    else if (name == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = range.end - range.start;
    else if (name == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)value = extent ? runtime.contexts[extent->context].handle : current_handle();
    else if (extent && name == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *(unsigned long long *)value = extent->id | UINT64_C(1) << 48; /* beyond the driver's own */
    else if (extent && name == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)
        *(bool *)value = true;
}

static void after_pointer(struct call *call)
{
    const struct extent *extent = allocation_at(call->pointer.address);
    struct range range = extent ? (struct range){extent->address, extent->address + extent->size}
                                : ipc_find_opened(call->pointer.address);
    for (unsigned i = 0; succeeded(call) && range.end && i < call->pointer.count; i++)
        if (call->pointer.values[i])
            correct(call->pointer.names[i], call->pointer.values[i], range, extent);
}

const struct call_kind pointer_call = {
    .flags = CALL_ALWAYS | CALL_NO_GATE,
    .applies = pointer_applies,
    .before = before_pointer,
    .after = after_pointer,
};

/* The one attribute that can be set, synchronous memory operations, exists for mapped memory only
 * as a flag of the whole context. */
static void after_pointer_set(struct call *call)
{
    const struct extent *extent = allocation_at(call->pointer.address);
    unsigned flags;
    if (!extent || call->result != CUDA_ERROR_NOT_SUPPORTED)
        return;
    CUcontext context = runtime.contexts[extent->context].handle ?: current_handle();
    if (!context)
        return;
    driver_enter(context);
    call->result = driver.cuCtxGetFlags(&flags) ?: driver.cuCtxSetFlags(flags | CU_CTX_SYNC_MEMOPS);
    driver_leave();
}

const struct call_kind pointer_set_call = {
    .flags = CALL_ALWAYS | CALL_NO_GATE, .applies = pointer_applies, .after = after_pointer_set};

#define SHARES "shares memory with another process"

static bool before_export(struct call *call)
{
    lose_to_unrestorable("cuIpcGetMemHandle", SHARES);
    if (!is_arena_address(call->ipc.address))
        return true;

    const struct extent *extent = allocation_at(call->ipc.address);
    call->result = CUDA_ERROR_INVALID_VALUE;
    if (!extent || !call->ipc.handle)
        return false;
    struct range allocation = {extent->address, extent->address + extent->size};
    int status = ipc_export(arena_mapping_of(extent->address, extent->size), allocation,
                            call->ipc.handle, NULL);
    call->result = status < 0 ? CUDA_ERROR_MAP_FAILED : CUDA_SUCCESS;
    return false;
}

static bool before_open(struct call *call)
{
    lose_to_unrestorable("cuIpcOpenMemHandle", SHARES);
    CUdevice device;
    if (!call->ipc.given || !ipc_is_own_handle(call->ipc.handle) ||
        driver.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return true;
    runtime_unlock();
    call->result = ipc_open(call->ipc.handle, device, call->ipc.given);
    runtime_lock();
    return false;
}

static bool close_applies(struct call *call)
{
    return ipc_find_opened(call->ipc.address).start == call->ipc.address && call->ipc.address;
}

static bool before_close(struct call *call)
{
    runtime_unlock();
    call->result = driver.cuCtxSynchronize();
    ipc_close(call->ipc.address);
    runtime_lock();
    return false;
}

/* Taped only so that, in a replay, they wait if they come after the cut. */
const struct call_kind ipc_export_call = {.flags = CALL_TAPED | CALL_ALWAYS,
                                          .before = before_export};
const struct call_kind ipc_open_call = {.flags = CALL_TAPED | CALL_ALWAYS | CALL_WAITS,
                                        .before = before_open};
const struct call_kind ipc_close_call = {
    .flags = CALL_ALWAYS | CALL_WAITS, .applies = close_applies, .before = before_close};
