/* Allocating and freeing device memory. */
#include "tests/simgpu/api/memory.h"

#include "common/util.h"
#include "tests/simgpu/api/peer.h"
#include "tests/simgpu/api/pool.h"

enum {
    ALLOCATION_ALIGNMENT = 256,
    PITCH_ALIGNMENT = 512
};

static CUresult allocate(CUdeviceptr *address, size_t bytes, enum region_kind kind)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    TRY(valid_if(address && bytes > 0));
    struct region *region =
        kind == REGION_MANAGED ? space_allocate_managed(context->device, bytes)
                               : space_allocate(kind, context->device, bytes, ALLOCATION_ALIGNMENT);
    if (!region)
        return CUDA_ERROR_OUT_OF_MEMORY;
    region->owner = context;
    peer_admit(region);
    *address = region->range.start;
    return CUDA_SUCCESS;
}

CUresult api_allocate(CUdeviceptr *address, size_t bytes)
{
    return allocate(address, bytes, REGION_ALLOCATED);
}

CUresult api_allocate_managed(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    TRY(valid_if(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
    return allocate(address, bytes, REGION_MANAGED);
}

CUresult api_allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width_bytes,
                              size_t height, unsigned element_bytes)
{
    TRY(valid_if(element_bytes == 4 || element_bytes == 8 || element_bytes == 16));
    TRY(ANSWER(pitch, round_up(width_bytes, PITCH_ALIGNMENT)));
    size_t bytes;
    if (__builtin_mul_overflow(*pitch, height, &bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return api_allocate(address, bytes);
}

CUresult region_free(struct region *region)
{
    struct context *owner = region->owner;
    uint64_t address = region->range.start, id = region->id;
    TRY(stream_set_drain(&owner->streams));
    /* Another thread may have freed it during the wait. */
    region = space_find(address, 1);
    TRY(valid_if(region && region->id == id));
    space_remove(region);
    return CUDA_SUCCESS;
}

struct region *allocation_find(uint64_t address)
{
    struct region *region = space_find(address, 1);
    return region && region->range.start == address && !region->is_freed ? region : NULL;
}

CUresult api_free(CUdeviceptr address)
{
    if (!address)
        return CUDA_SUCCESS;
    struct region *region = allocation_find(address);
    if (region && region->kind == REGION_POOLED)
        return pool_free_at_once(region);
    TRY(valid_if(region && region->owner &&
                 (region->kind == REGION_ALLOCATED || region->kind == REGION_MANAGED)));
    return region_free(region);
}

CUresult api_memory_info(size_t *free_bytes, size_t *total_bytes)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    if (free_bytes)
        *free_bytes = backing_free_bytes(context->device);
    if (total_bytes)
        *total_bytes = settings.memory_bytes;
    return CUDA_SUCCESS;
}
