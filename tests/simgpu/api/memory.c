/* Allocating and freeing device memory, and questions about pointers. */
#include "tests/simgpu/api/memory.h"

#include <string.h>

#include "common/util.h"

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

CUresult api_free(CUdeviceptr address)
{
    if (!address)
        return CUDA_SUCCESS;
    struct region *region = space_find(address, 1);
    TRY(valid_if(region && region->owner && region->range.start == address &&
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

/* For mapped memory this is the one mapping, whatever the program thinks of as its allocation. */
CUresult api_address_range(CUdeviceptr *start, size_t *bytes, CUdeviceptr address)
{
    const struct region *region = space_find(address, 1);
    if (!region)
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
    return region ? region : space_find(pointer, 1);
}

CUmemAccess_flags region_access(const struct region *region, CUdevice device)
{
    if (region->writers & 1U << device)
        return CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return region->readers & 1U << device ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                          : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

/* The pointer attribute has the same values as CUmemAccess_flags. */
static uint64_t access_flags(const struct region *region)
{
    struct context *context;
    bool has_context = context_find(NULL, &context) == CUDA_SUCCESS;
    return region_access(region, has_context ? context->device : region->device);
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
