/* Reserves, maps and opens device memory for the probes. */
#include "tests/gpu/probes/mapping.h"

CUdeviceptr reserve(CUdeviceptr wanted, size_t bytes)
{
    CUdeviceptr given;
    CHECK(cuMemAddressReserve(&given, bytes, 0, wanted, 0));
    return given;
}

CUmemAllocationProp arena_properties(CUdevice device)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, device},
        .allocFlags.gpuDirectRDMACapable =
            attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0,
    };
    if (attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED))
        properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    return properties;
}

void map(CUdeviceptr address, size_t bytes, CUdevice device)
{
    CUmemGenericAllocationHandle memory;
    CUmemAllocationProp properties = arena_properties(device);
    CHECK(cuMemCreate(&memory, bytes, &properties, 0));
    CHECK(cuMemMap(address, bytes, 0, memory, 0));
    CHECK(cuMemRelease(memory));
}

CUresult allow(CUdeviceptr address, size_t bytes, CUdevice device)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return cuMemSetAccess(address, bytes, &access, 1);
}

bool has_access(CUdeviceptr address, CUdevice device)
{
    unsigned long long flags = 0;
    CHECK(cuMemGetAccess(&flags, &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device}, address));
    return flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

CUdeviceptr new_mapping(CUdevice device)
{
    CUdeviceptr address = reserve(0, GRANULE_BYTES);
    map(address, GRANULE_BYTES, device);
    CHECK(allow(address, GRANULE_BYTES, device));
    return address;
}
