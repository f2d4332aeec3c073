/* Virtual memory management: reserved addresses, physical memory, and mappings between the two.
 * None of them belongs to a context. */
#include "tests/simgpu/api/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

#define GRANULARITY (2 * MIB)

/* It stays for as long as it is mapped, and so does its handle, which the program can retain again.
 */
struct physical {
    void *handle;
    struct backing *backing;
    CUmemAllocationProp properties;
    unsigned retain_count, mapping_count;
};

static struct range_table reservations;

const struct range *reservation_find(uint64_t address)
{
    return range_table_find(&reservations, address, 1);
}

CUresult location_check(const CUmemLocation *location)
{
    TRY(valid_if(location));
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE)
        return location->type ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_INVALID_VALUE;
    return device_check(location->id);
}

static CUresult check_properties(const CUmemAllocationProp *properties)
{
    TRY(valid_if(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED));
    if (properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_NOT_SUPPORTED;
    return location_check(&properties->location);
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

static CUresult adopt(struct backing *backing, const CUmemAllocationProp *properties,
                      CUmemGenericAllocationHandle *handle)
{
    if (!backing)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct physical *physical = must_allocate(sizeof *physical);
    *physical = (struct physical){handle_new(HANDLE_PHYSICAL, physical, NULL, free), backing,
                                  *properties, 1, 0};
    *handle = (uint64_t)physical->handle;
    return CUDA_SUCCESS;
}

static void free_if_unused(struct physical *physical)
{
    if (physical->retain_count > 0 || physical->mapping_count > 0)
        return;
    backing_release(physical->backing);
    handle_destroy(physical->handle);
}

static void forget_mapping(void *details)
{
    struct physical *physical = details;
    physical->mapping_count--;
    free_if_unused(physical);
}

static CUresult find_physical(CUmemGenericAllocationHandle handle, struct physical **physical)
{
    *physical = handle_find((void *)handle, HANDLE_PHYSICAL);
    return valid_if(*physical && (*physical)->retain_count > 0);
}

CUresult api_physical_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                             const CUmemAllocationProp *properties, unsigned long long flags)
{
    TRY(check_properties(properties));
    TRY(valid_if(handle && flags == 0 && bytes > 0 && bytes % GRANULARITY == 0));
    return adopt(backing_new(properties->location.id, bytes), properties, handle);
}

CUresult api_physical_release(CUmemGenericAllocationHandle handle)
{
    struct physical *physical;
    TRY(find_physical(handle, &physical));
    physical->retain_count--;
    free_if_unused(physical);
    return CUDA_SUCCESS;
}

CUresult api_physical_retain(CUmemGenericAllocationHandle *handle, void *address)
{
    const struct region *region = space_find((uint64_t)address, 1);
    TRY(valid_if(handle && region && region->kind == REGION_MAPPED));
    struct physical *physical = region->details;
    physical->retain_count++;
    *handle = (uint64_t)physical->handle;
    return CUDA_SUCCESS;
}

CUresult api_physical_properties(CUmemAllocationProp *properties,
                                 CUmemGenericAllocationHandle handle)
{
    struct physical *physical;
    TRY(find_physical(handle, &physical));
    return ANSWER(properties, physical->properties);
}

const CUmemAllocationProp *mapping_properties(const struct region *region)
{
    return &((const struct physical *)region->details)->properties;
}

#define LABEL_MAGIC UINT64_C(0x7570676d6973)

/* Follows the bytes in an exported file. Its device is the number in the machine. */
struct label {
    uint64_t magic;
    CUmemAllocationProp properties;
};

CUresult api_physical_export(void *answer, CUmemGenericAllocationHandle handle,
                             CUmemAllocationHandleType type, unsigned long long flags)
{
    struct physical *physical;
    TRY(find_physical(handle, &physical));
    TRY(valid_if(answer && flags == 0 && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
                 physical->properties.requestedHandleTypes == type));
    struct backing *backing = physical->backing;
    struct label label = {LABEL_MAGIC, physical->properties};
    label.properties.location.id = settings.physical[backing->device];
    space_lock();
    int shared = backing_share(backing);
    space_unlock();
    if (shared < 0 ||
        pwrite(backing->fd, &label, sizeof label, (off_t)backing->bytes) != sizeof label)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *(int *)answer = fcntl(backing->fd, F_DUPFD_CLOEXEC, 0);
    return *(int *)answer < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

CUresult api_physical_import(CUmemGenericAllocationHandle *handle, void *descriptor,
                             CUmemAllocationHandleType type)
{
    TRY(valid_if(handle));
    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_NOT_SUPPORTED;
    int fd = (int)(intptr_t)descriptor;
    struct stat file;
    struct label label;
    TRY(valid_if(fstat(fd, &file) == 0));
    off_t bytes = file.st_size - (off_t)sizeof label;
    TRY(valid_if(pread(fd, &label, sizeof label, bytes) == sizeof label &&
                 label.magic == LABEL_MAGIC));
    CUdevice *device = &label.properties.location.id;
    TRY(device_of_physical(*device, device));
    fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    return adopt(backing_import(*device, fd, (uint64_t)bytes), &label.properties, handle);
}

CUresult api_map(CUdeviceptr address, size_t bytes, size_t offset,
                 CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct physical *physical;
    TRY(find_physical(handle, &physical));
    const struct range *reserved = reservation_find(address);
    TRY(valid_if(reserved && flags == 0 && address % GRANULARITY == 0 && bytes > 0 &&
                 bytes % GRANULARITY == 0 && bytes <= physical->backing->bytes &&
                 range_holds(reserved, address, bytes) && !space_find(address, bytes)));
    if (offset != 0 || bytes != physical->backing->bytes)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct region *region = space_map(address, bytes, physical->backing);
    region->details = physical;
    region->release_details = forget_mapping;
    physical->mapping_count++;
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

CUresult accesses_check(const CUmemAccessDesc *accesses, size_t count)
{
    TRY(valid_if(accesses && count > 0));
    for (const CUmemAccessDesc *each = accesses; each < accesses + count; each++) {
        TRY(location_check(&each->location));
        TRY(valid_if(each->flags == CU_MEM_ACCESS_FLAGS_PROT_NONE ||
                     each->flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
                     each->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    }
    return CUDA_SUCCESS;
}

void accesses_apply(const CUmemAccessDesc *accesses, size_t count, unsigned *readers,
                    unsigned *writers)
{
    for (const CUmemAccessDesc *each = accesses; each < accesses + count; each++) {
        unsigned bit = 1U << each->location.id;
        *readers = each->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE ? *readers | bit : *readers & ~bit;
        *writers =
            each->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? *writers | bit : *writers & ~bit;
    }
}

CUmemAccess_flags access_of(unsigned readers, unsigned writers, CUdevice device)
{
    if (writers & 1U << device)
        return CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return readers & 1U << device ? CU_MEM_ACCESS_FLAGS_PROT_READ : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

CUresult api_set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *accesses,
                        size_t count)
{
    TRY(accesses_check(accesses, count));
    struct context *context;
    if (context_find(NULL, &context) == CUDA_SUCCESS)
        TRY(stream_set_drain(&context->streams));

    TRY(valid_if(is_whole_mappings(address, bytes)));
    for (uint64_t at = address; at < address + bytes;) {
        struct region *region = space_find(at, 1);
        unsigned readers = region->readers, writers = region->writers;
        accesses_apply(accesses, count, &readers, &writers);
        space_set_access(region, readers, writers);
        at = range_end(&region->range);
    }
    return CUDA_SUCCESS;
}

CUresult api_get_access(unsigned long long *flags, const CUmemLocation *location,
                        CUdeviceptr address)
{
    TRY(location_check(location));
    const struct region *region = space_find(address, 1);
    TRY(valid_if(region && region->kind == REGION_MAPPED));
    return ANSWER(flags, access_of(region->readers, region->writers, location->id));
}
