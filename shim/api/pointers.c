/* Wrappers for questions about pointers, and for handles that go to other processes. */
#include "shim/api/wrapper.h"

static struct call asking(CUdeviceptr address, unsigned count, const CUpointer_attribute *names,
                          void **values)
{
    struct call call = call_of(&pointer_call);
    call.pointer.address = address;
    call.pointer.count = count;
    call.pointer.names = names;
    call.pointer.values = values;
    return call;
}

CUresult wrap_address_range(CUdeviceptr *start, size_t *bytes, CUdeviceptr address)
{
    static const CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                                CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {start, bytes};
    struct call call = asking(address, 2, names, values);
    call.pointer.if_unallocated = CUDA_ERROR_NOT_FOUND;
    return FORWARD(&call, wrap_address_range, start, bytes, address);
}

CUresult wrap_pointer_attribute(void *value, CUpointer_attribute name, CUdeviceptr address)
{
    struct call call = asking(address, 1, &name, &value);
    call.pointer.if_unallocated = CUDA_ERROR_INVALID_VALUE;
    return FORWARD(&call, wrap_pointer_attribute, value, name, address);
}

CUresult wrap_pointer_attributes(unsigned count, CUpointer_attribute *names, void **values,
                                 CUdeviceptr address)
{
    struct call call = asking(address, count, names, values);
    return FORWARD(&call, wrap_pointer_attributes, count, names, values, address);
}

CUresult wrap_set_pointer_attribute(const void *value, CUpointer_attribute name,
                                    CUdeviceptr address)
{
    struct call call = call_of(&pointer_set_call);
    call.pointer.address = address;
    return FORWARD(&call, wrap_set_pointer_attribute, value, name, address);
}

CUresult wrap_export_memory(CUipcMemHandle *handle, CUdeviceptr address)
{
    struct call call = call_of(&ipc_export_call);
    call.ipc.handle = handle;
    call.ipc.address = address;
    return FORWARD(&call, wrap_export_memory, handle, address);
}

CUresult wrap_open_memory(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    struct call call = call_of(&ipc_open_call);
    call.ipc.handle = &handle;
    call.ipc.given = address;
    return FORWARD(&call, wrap_open_memory, address, handle, flags);
}

CUresult wrap_close_memory(CUdeviceptr address)
{
    struct call call = call_of(&ipc_close_call);
    call.ipc.address = address;
    return FORWARD(&call, wrap_close_memory, address);
}
