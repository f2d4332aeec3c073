/* Virtual memory management: reserved addresses, physical memory, and mappings between the two.
 * None of them belongs to a context. */
#include "tests/simgpu/api/memory.h"

#include <stdlib.h>

#include "common/util.h"
#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

#define GRANULARITY (2 * MIB)

static struct range_table reservations;

const struct range *reservation_find(uint64_t address)
{
    return range_table_find(&reservations, address, 1);
}

static CUresult check_location(const CUmemLocation *location)
{
    TRY(valid_if(location));
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE)
        return location->type ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_INVALID_VALUE;
    return device_check(location->id);
}

static CUresult check_properties(const CUmemAllocationProp *properties)
{
    TRY(valid_if(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED));
    if (properties->requestedHandleTypes || properties->allocFlags.gpuDirectRDMACapable)
        return CUDA_ERROR_NOT_SUPPORTED;
    return check_location(&properties->location);
}

CUresult api_mapping_granularity(size_t *bytes, const CUmemAllocationProp *properties,
                                 CUmemAllocationGranularity_flags option)
{
    TRY(check_properties(properties));
    TRY(valid_if(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    return ANSWER(bytes, GRANULARITY);
}

/* The address is only a hint: where it is taken, the call succeeds elsewhere. */
CUresult api_addresses_reserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                               CUdeviceptr hint, unsigned long long flags)
{
    TRY(valid_if(address && flags == 0 && bytes > 0 && bytes % GRANULARITY == 0 &&
                 hint % PAGE_BYTES == 0 && (alignment & (alignment - 1)) == 0));
    struct range reserved;
    if (addresses_reserve(hint, bytes, max_u64(alignment, GRANULARITY), &reserved) < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    range_table_insert(&reservations, must_copy(&reserved, sizeof reserved));
    *address = reserved.start;
    return CUDA_SUCCESS;
}

CUresult api_addresses_free(CUdeviceptr address, size_t bytes)
{
    struct range *reserved = range_table_find(&reservations, address, 1);
    TRY(valid_if(reserved && reserved->start == address && reserved->bytes == bytes &&
                 !space_find(address, bytes)));
    range_table_remove(&reservations, reserved);
    addresses_release(reserved);
    free(reserved);
    return CUDA_SUCCESS;
}

static void release_backing(void *backing)
{
    backing_release(backing);
}

CUresult api_physical_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                             const CUmemAllocationProp *properties, unsigned long long flags)
{
    TRY(check_properties(properties));
    TRY(valid_if(handle && flags == 0 && bytes > 0 && bytes % GRANULARITY == 0));
    struct backing *backing = backing_new(properties->location.id, bytes);
    if (!backing)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = (uint64_t)handle_new(HANDLE_PHYSICAL, backing, NULL, release_backing);
    return CUDA_SUCCESS;
}

/* The memory stays for as long as it is mapped. */
CUresult api_physical_release(CUmemGenericAllocationHandle handle)
{
    TRY(valid_if(handle_find((void *)handle, HANDLE_PHYSICAL)));
    handle_destroy((void *)handle);
    return CUDA_SUCCESS;
}

CUresult api_map(CUdeviceptr address, size_t bytes, size_t offset,
                 CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct backing *backing = handle_find((void *)handle, HANDLE_PHYSICAL);
    const struct range *reserved = reservation_find(address);
    TRY(valid_if(backing && reserved && flags == 0 && address % GRANULARITY == 0 && bytes > 0 &&
                 bytes % GRANULARITY == 0 && bytes <= backing->bytes &&
                 range_holds(reserved, address, bytes) && !space_find(address, bytes)));
    if (offset != 0 || bytes != backing->bytes)
        return CUDA_ERROR_NOT_SUPPORTED;
    space_map(address, bytes, backing);
    return CUDA_SUCCESS;
}

static bool is_whole_mappings(uint64_t address, uint64_t bytes)
{
    uint64_t at = address;
    while (at - address < bytes) {
        const struct region *region = space_find(at, 1);
        if (!region || region->kind != REGION_MAPPED || region->range.start != at)
            return false;
        at = range_end(&region->range);
    }
    return bytes > 0 && at - address == bytes;
}

/* It does not wait: work that is queued or running faults. */
CUresult api_unmap(CUdeviceptr address, size_t bytes)
{
    TRY(valid_if(is_whole_mappings(address, bytes)));
    for (struct region *region; (region = space_find(address, bytes));)
        space_remove(region);
    return CUDA_SUCCESS;
}

static CUresult check_access(const CUmemAccessDesc *access)
{
    TRY(check_location(&access->location));
    return valid_if(access->flags == CU_MEM_ACCESS_FLAGS_PROT_NONE ||
                    access->flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
                    access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

CUresult api_set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *accesses,
                        size_t count)
{
    TRY(valid_if(accesses && count > 0));
    for (size_t i = 0; i < count; i++)
        TRY(check_access(&accesses[i]));
    struct context *context;
    if (context_find(NULL, &context) == CUDA_SUCCESS)
        TRY(stream_set_drain(&context->streams));

    TRY(valid_if(is_whole_mappings(address, bytes)));
    for (uint64_t at = address; at < address + bytes;) {
        struct region *region = space_find(at, 1);
        for (const CUmemAccessDesc *each = accesses; each < accesses + count; each++)
            space_set_access(region, each->location.id,
                             each->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE,
                             each->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        at = range_end(&region->range);
    }
    return CUDA_SUCCESS;
}

CUresult api_get_access(unsigned long long *flags, const CUmemLocation *location,
                        CUdeviceptr address)
{
    TRY(check_location(location));
    const struct region *region = space_find(address, 1);
    TRY(valid_if(region && region->kind == REGION_MAPPED));
    return ANSWER(flags, region_access(region, location->id));
}
