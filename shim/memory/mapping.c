/* Reserves, maps and unmaps device memory. */
#include "shim/memory/mapping.h"

#include <errno.h>
#include <inttypes.h>

int mapping_reserve(uint64_t address, uint64_t bytes, struct error *error)
{
    CUdeviceptr given = 0;
    if (DRIVER(error, cuMemAddressReserve, &given, bytes, 0, address, 0) < 0)
        return -ENOTSUP;
    if (given == address)
        return 0;
    driver.cuMemAddressFree(given, bytes);
    return error_set(error, -ENOTSUP, "the addresses from %#" PRIx64 " are already in use",
                     address);
}

static CUmemLocation location_of(CUdevice device)
{
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

static bool supports(CUdevice device, CUdevice_attribute attribute)
{
    int supported = 0;
    driver.cuDeviceGetAttribute(&supported, attribute, device);
    return supported;
}

int mapping_set_access(uint64_t address, uint64_t bytes, CUdevice device, CUmemAccess_flags access,
                       struct error *error)
{
    CUmemAccessDesc description = {.location = location_of(device), .flags = access};
    return DRIVER(error, cuMemSetAccess, address, bytes, &description, 1);
}

/* Takes over the caller's reference to `memory`. */
static int map(uint64_t address, uint64_t bytes, CUmemGenericAllocationHandle memory,
               CUdevice device, struct error *error)
{
    int status = DRIVER(error, cuMemMap, address, bytes, 0, memory, 0);
    driver.cuMemRelease(memory); /* the mapping keeps it alive */
    if (status < 0)
        return status;

    status = mapping_set_access(address, bytes, device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE, error);
    if (status < 0)
        mapping_destroy(address, bytes);
    return status;
}

int mapping_create(uint64_t address, uint64_t bytes, CUdevice device, struct error *error)
{
    /* cuMemAlloc's memory can always be shared with a process or a network card; mapped memory
     * must ask for both at its creation. */
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = location_of(device),
        .allocFlags.gpuDirectRDMACapable =
            supports(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED),
    };
    if (supports(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
        properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

    CUmemGenericAllocationHandle memory;
    return DRIVER(error, cuMemCreate, &memory, bytes, &properties, 0)
               ?: map(address, bytes, memory, device, error);
}

int mapping_export(uint64_t address, int *fd, struct error *error)
{
    CUmemGenericAllocationHandle memory;
    int status = DRIVER(error, cuMemRetainAllocationHandle, &memory, (void *)address);
    if (status < 0)
        return status;
    status = DRIVER(error, cuMemExportToShareableHandle, fd, memory,
                    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    driver.cuMemRelease(memory);
    return status;
}

int mapping_import(int fd, uint64_t bytes, CUdevice device, uint64_t *address)
{
    CUdeviceptr reserved;
    int status = DRIVER(NULL, cuMemAddressReserve, &reserved, bytes, 0, 0, 0);
    if (status < 0)
        return status;

    CUmemGenericAllocationHandle memory;
    status = DRIVER(NULL, cuMemImportFromShareableHandle, &memory, (void *)(intptr_t)fd,
                    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
                 ?: map(reserved, bytes, memory, device, NULL);
    if (status < 0)
        driver.cuMemAddressFree(reserved, bytes);
    *address = reserved;
    return status;
}

void mapping_destroy(uint64_t address, uint64_t bytes)
{
    driver.cuMemUnmap(address, bytes);
}
