/* Wrappers for initialisation and for contexts. */
#include "shim/api/wrapper.h"

CUresult wrap_init(unsigned flags)
{
    struct call call = call_of(&init_call);
    return FORWARD(&call, wrap_init, flags);
}

CUresult wrap_synchronize_current(void)
{
    struct call call = call_of(&context_sync_call);
    return FORWARD(&call, wrap_synchronize_current);
}

CUresult wrap_synchronize_context(CUcontext context)
{
    struct call call = call_of(&context_sync_call);
    return FORWARD(&call, wrap_synchronize_context, context);
}

static struct call ending(CUcontext context, CUdevice primary_of)
{
    struct call call = call_of(&context_end_call);
    call.scope.handle = context;
    call.scope.primary_of = primary_of;
    return call;
}

CUresult wrap_destroy_context(CUcontext context)
{
    struct call call = ending(context, CU_DEVICE_INVALID);
    return FORWARD(&call, wrap_destroy_context, context);
}

CUresult wrap_attach_context(CUcontext *context, unsigned flags)
{
    struct call call = call_of(&context_attach_call);
    return FORWARD(&call, wrap_attach_context, context, flags);
}

CUresult wrap_detach_context(CUcontext context)
{
    struct call call = ending(context, CU_DEVICE_INVALID);
    call.scope.is_detach = true;
    return FORWARD(&call, wrap_detach_context, context);
}

CUresult wrap_end_primary_context(CUdevice device)
{
    struct call call = ending(NULL, device);
    return FORWARD(&call, wrap_end_primary_context, device);
}

CUresult wrap_enable_peer(CUcontext peer, unsigned flags)
{
    struct call call = call_of(&peer_call);
    call.scope.handle = peer;
    call.scope.is_peer = true;
    return FORWARD(&call, wrap_enable_peer, peer, flags);
}

CUresult wrap_disable_peer(CUcontext peer)
{
    struct call call = call_of(&peer_call);
    call.scope.handle = peer;
    return FORWARD(&call, wrap_disable_peer, peer);
}

CUresult wrap_set_limit(CUlimit limit, size_t value)
{
    struct call call = call_of(&waiting_call);
    return FORWARD(&call, wrap_set_limit, limit, value);
}
