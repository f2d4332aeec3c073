/* Wrappers for allocating and freeing device memory and pinned host memory. */
#include "shim/api/wrapper.h"

static struct call allocating(struct call call, CUdeviceptr *address, size_t bytes)
{
    call.memory.given = address;
    call.memory.bytes = bytes;
    call.memory.rows = 1;
    return call;
}

static struct call pinning(const struct call_kind *kind, void **host, size_t bytes)
{
    struct call call = call_of(kind);
    call.pin.host = host;
    call.pin.bytes = bytes;
    return call;
}

CUresult wrap_allocate(CUdeviceptr *address, size_t bytes)
{
    struct call call = allocating(call_of(&allocate_call), address, bytes);
    return FORWARD(&call, wrap_allocate, address, bytes);
}

CUresult wrap_allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t row_bytes, size_t rows,
                               unsigned element_bytes)
{
    bool is_valid = pitch && (element_bytes == 4 || element_bytes == 8 || element_bytes == 16);
    struct call call = allocating(call_of(&allocate_call), is_valid ? address : NULL, row_bytes);
    call.memory.pitch = pitch;
    call.memory.rows = rows;
    return FORWARD(&call, wrap_allocate_pitched, address, pitch, row_bytes, rows, element_bytes);
}

CUresult wrap_allocate_async(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    struct call call = allocating(call_on(&allocate_call, stream), address, bytes);
    return FORWARD(&call, wrap_allocate_async, address, bytes, stream);
}

CUresult wrap_allocate_from_pool(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    struct call call = allocating(call_on(&allocate_call, stream), pool ? address : NULL, bytes);
    call.memory.pool = pool;
    return FORWARD(&call, wrap_allocate_from_pool, address, bytes, pool, stream);
}

CUresult wrap_free(CUdeviceptr address)
{
    struct call call = call_of(&free_call);
    call.memory.address = address;
    return FORWARD(&call, wrap_free, address);
}

CUresult wrap_free_async(CUdeviceptr address, CUstream stream)
{
    struct call call = call_on(&free_call, stream);
    call.memory.address = address;
    return FORWARD(&call, wrap_free_async, address, stream);
}

CUresult wrap_memory_info(size_t *free_bytes, size_t *total_bytes)
{
    struct call call = call_of(&answer_call);
    call.answer_parts[0] = (struct answer_part){free_bytes, sizeof *free_bytes};
    call.answer_parts[1] = (struct answer_part){total_bytes, sizeof *total_bytes};
    return FORWARD(&call, wrap_memory_info, free_bytes, total_bytes);
}

CUresult wrap_create_pool(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    struct call call = call_of(&pool_create_call);
    call.pool.given = pool;
    call.pool.properties = properties;
    return FORWARD(&call, wrap_create_pool, pool, properties);
}

CUresult wrap_set_pool_access(CUmemoryPool pool, const CUmemAccessDesc *grants, size_t count)
{
    struct call call = call_of(&pool_access_call);
    call.access.pool = pool;
    call.access.grants = grants;
    call.access.count = count;
    return FORWARD(&call, wrap_set_pool_access, pool, grants, count);
}

CUresult wrap_allocate_host(void **host, size_t bytes)
{
    struct call call = pinning(&pin_call, host, bytes);
    return FORWARD(&call, wrap_allocate_host, host, bytes);
}

CUresult wrap_allocate_host_with_flags(void **host, size_t bytes, unsigned flags)
{
    struct call call = pinning(&pin_call, host, bytes);
    return FORWARD(&call, wrap_allocate_host_with_flags, host, bytes, flags);
}

CUresult wrap_register_host(void *host, size_t bytes, unsigned flags)
{
    struct call call = pinning(&pin_call, &host, bytes);
    return FORWARD(&call, wrap_register_host, host, bytes, flags);
}

CUresult wrap_unpin(void *host)
{
    struct call call = pinning(&unpin_call, &host, 0);
    return FORWARD(&call, wrap_unpin, host);
}
