/* Wrappers for the calls with which a program maps device memory by itself. */
#include "shim/api/wrapper.h"

CUresult wrap_reserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                      unsigned long long flags)
{
    struct call call = call_of(&reserve_call);
    call.memory.given = address;
    call.memory.address = hint;
    call.memory.bytes = bytes;
    call.memory.alignment = alignment;
    return FORWARD(&call, wrap_reserve, address, bytes, alignment, call.memory.address, flags);
}

CUresult wrap_unreserve(CUdeviceptr address, size_t bytes)
{
    struct call call = call_of(&unreserve_call);
    call.memory.address = address;
    call.memory.bytes = bytes;
    return FORWARD(&call, wrap_unreserve, address, bytes);
}

CUresult wrap_create_physical(CUmemGenericAllocationHandle *handle, size_t bytes,
                              const CUmemAllocationProp *properties, unsigned long long flags)
{
    struct call call = call_of(&physical_create_call);
    call.physical.given = handle;
    call.physical.bytes = bytes;
    if (properties)
        call.physical.location = properties->location;
    return FORWARD(&call, wrap_create_physical, handle, bytes, properties, flags);
}

CUresult wrap_retain_physical(CUmemGenericAllocationHandle *handle, void *address)
{
    struct call call = call_of(&physical_retain_call);
    call.physical.given = handle;
    call.physical.address = (uintptr_t)address;
    return FORWARD(&call, wrap_retain_physical, handle, address);
}

CUresult wrap_release_physical(CUmemGenericAllocationHandle handle)
{
    struct call call = call_of(&physical_release_call);
    call.physical.handle = handle;
    return FORWARD(&call, wrap_release_physical, handle);
}

CUresult wrap_map(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct call call = call_of(&map_call);
    call.physical.address = address;
    call.physical.bytes = bytes;
    call.physical.handle = handle;
    return FORWARD(&call, wrap_map, address, bytes, offset, handle, flags);
}

CUresult wrap_unmap(CUdeviceptr address, size_t bytes)
{
    struct call call = call_of(&unmap_call);
    call.access.address = address;
    call.access.bytes = bytes;
    return FORWARD(&call, wrap_unmap, address, bytes);
}

CUresult wrap_set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *grants,
                         size_t count)
{
    struct call call = call_of(&access_call);
    call.access.address = address;
    call.access.bytes = bytes;
    call.access.grants = grants;
    call.access.count = count;
    return FORWARD(&call, wrap_set_access, address, bytes, grants, count);
}
