/* Questions about pointers. */
#include "tests/simgpu/api/memory.h"

#include <string.h>

#include "common/util.h"
#include "tests/simgpu/api/pool.h"

/* For mapped memory this is the one mapping, whatever the program thinks of as its allocation. */
CUresult api_address_range(CUdeviceptr *start, size_t *bytes, CUdeviceptr address)
{
    const struct region *region = space_find(address, 1);
    if (!region || region->is_freed)
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = region->range.start;
    if (bytes)
        *bytes = region->range.bytes;
    return CUDA_SUCCESS;
}

struct region *pointer_find(uint64_t pointer, uint64_t *address)
{
    struct region *region = space_find_registered(pointer, 1);
    *address = region ? region->range.start + (pointer - region->registered.start) : pointer;
    if (!region)
        region = space_find(pointer, 1);
    return region && !region->is_freed ? region : NULL;
}

/* The pointer attribute has the same values as CUmemAccess_flags. */
static uint64_t access_flags(const struct region *region)
{
    struct context *context;
    bool has_context = context_find(NULL, &context) == CUDA_SUCCESS;
    CUdevice device = has_context ? context->device : region->device;
    return region->kind == REGION_POOLED ? pool_access(region, device)
                                         : access_of(region->readers, region->writers, device);
}

/* For mapped memory this is the whole reservation. */
static const struct range *range_of(const struct region *region, uint64_t pointer)
{
    if (region->kind == REGION_MAPPED)
        return reservation_find(pointer);
    return range_holds(&region->range, pointer, 1) ? &region->range : &region->registered;
}

static uint64_t attribute_value(CUpointer_attribute attribute, const struct region *region,
                                uint64_t pointer, uint64_t address)
{
    const struct context *owner = region->owner;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return owner ? (uint64_t)owner->handle : 0;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return region_is_on_host(region) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return address;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return region_is_host_visible(region) ? (uint64_t)region_byte(region, address) : 0;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return region->id;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return region->kind == REGION_MANAGED;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return (uint64_t)region->device;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return range_of(region, pointer)->start;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return range_of(region, pointer)->bytes;
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return 1;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return access_flags(region);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return region->syncs_copies;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return region->kind == REGION_ALLOCATED;
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        return region->kind == REGION_MAPPED
                   ? mapping_properties(region)->allocFlags.gpuDirectRDMACapable
                   : region->kind == REGION_ALLOCATED;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return region->kind == REGION_MAPPED ? mapping_properties(region)->requestedHandleTypes : 0;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return region->kind == REGION_POOLED ? (uint64_t)pool_handle(region) : 0;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return region->range.start;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return region->range.bytes;
    default:
        return 0;
    }
}

/* 0 for an attribute that is not offered. */
static size_t attribute_bytes(CUpointer_attribute attribute)
{
    static const uint8_t sizes[] = {
        [CU_POINTER_ATTRIBUTE_CONTEXT] = 8,
        [CU_POINTER_ATTRIBUTE_MEMORY_TYPE] = 4,
        [CU_POINTER_ATTRIBUTE_DEVICE_POINTER] = 8,
        [CU_POINTER_ATTRIBUTE_HOST_POINTER] = 8,
        [CU_POINTER_ATTRIBUTE_SYNC_MEMOPS] = 4,
        [CU_POINTER_ATTRIBUTE_BUFFER_ID] = 8,
        [CU_POINTER_ATTRIBUTE_IS_MANAGED] = 4,
        [CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL] = 4,
        [CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE] = 4,
        [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR] = 8,
        [CU_POINTER_ATTRIBUTE_RANGE_SIZE] = 8,
        [CU_POINTER_ATTRIBUTE_MAPPED] = 4,
        [CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE] = 4,
        [CU_POINTER_ATTRIBUTE_ACCESS_FLAGS] = 4,
        [CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE] = 8,
        [CU_POINTER_ATTRIBUTE_MAPPING_SIZE] = 8,
        [CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR] = 8,
        [CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES] = 8,
        [CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID] = 8,
        [CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE] = 4,
    };
    return (size_t)attribute < COUNT_OF(sizes) ? sizes[attribute] : 0;
}

/* Unlike the single form, this one answers an unknown pointer with zeros. */
CUresult api_pointer_attributes(unsigned count, CUpointer_attribute *attributes, void **answers,
                                CUdeviceptr pointer)
{
    TRY(valid_if(attributes && answers));
    uint64_t address;
    const struct region *region = pointer_find(pointer, &address);
    for (unsigned i = 0; i < count; i++) {
        TRY(valid_if(answers[i] && attribute_bytes(attributes[i]) > 0));
        uint64_t value = region ? attribute_value(attributes[i], region, pointer, address) : 0;
        memcpy(answers[i], &value, attribute_bytes(attributes[i]));
    }
    return CUDA_SUCCESS;
}

CUresult api_pointer_attribute(void *answer, CUpointer_attribute attribute, CUdeviceptr pointer)
{
    uint64_t address;
    const struct region *region = pointer_find(pointer, &address);
    TRY(valid_if(region && (attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER ||
                            region_is_host_visible(region))));
    return api_pointer_attributes(1, &attribute, &answer, pointer);
}

CUresult api_pointer_set_attribute(const void *value, CUpointer_attribute attribute,
                                   CUdeviceptr pointer)
{
    uint64_t address;
    struct region *region = pointer_find(pointer, &address);
    TRY(valid_if(region && value && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS));
    if (region->kind == REGION_MAPPED || region->kind == REGION_POOLED)
        return CUDA_ERROR_NOT_SUPPORTED;
    region->syncs_copies = *(const unsigned *)value;
    return CUDA_SUCCESS;
}
