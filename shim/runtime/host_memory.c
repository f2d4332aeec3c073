/* The calls that pin and unpin host memory. */
#include "shim/runtime/contexts.h"
#include "shim/runtime/loss.h"

static void after_pin(struct call *call)
{
    if (!succeeded(call) || !is_protected() || !*call->pin.host)
        return;
    uint64_t host = (uintptr_t)*call->pin.host;
    CUdeviceptr device;
    if (driver.cuMemHostGetDevicePointer_v2(&device, *call->pin.host, 0) != CUDA_SUCCESS)
        device = host;
    struct pinned_buffer buffer = {
        .host = host, .device = device, .length = call->pin.bytes, .context = current_handle()};
    keep_protection_if_stored(pinned_add(&runtime.pinned, buffer));
    runtime.has_untaped_facts = true;
}

/* Before the driver's call, after which another thread could be given the same address. */
static bool before_unpin(struct call *call)
{
    uint64_t host = (uintptr_t)*call->pin.host;
    const struct pinned_buffer *buffer = pinned_find(&runtime.pinned, host);
    if (buffer && buffer->host == host) {
        call->pin.removed = *buffer;
        pinned_remove(&runtime.pinned, buffer);
    }
    runtime.has_untaped_facts = true;
    return true;
}

static void after_unpin(struct call *call)
{
    if (!succeeded(call) && call->pin.removed.host)
        keep_protection_if_stored(pinned_add(&runtime.pinned, call->pin.removed));
}

const struct call_kind pin_call = {.flags = CALL_WAITS, .after = after_pin};
const struct call_kind unpin_call = {
    .flags = CALL_WAITS, .before = before_unpin, .after = after_unpin};
