/* What devices there are, and what each can do. None of this needs a context. */
#include <stddef.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/cudart/runtime.h"

/* The fields of cudaDeviceProp that are not listed stay 0. */
#define PROPERTY(field, name)                                                                      \
    {                                                                                              \
        offsetof(struct cudaDeviceProp, field), CU_DEVICE_ATTRIBUTE_##name                         \
    }
static const struct property {
    size_t offset;
    CUdevice_attribute attribute;
} properties[] = {
    PROPERTY(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    PROPERTY(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    PROPERTY(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    PROPERTY(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK),
    PROPERTY(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    PROPERTY(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    PROPERTY(warpSize, WARP_SIZE),
    PROPERTY(memPitch, MAX_PITCH),
    PROPERTY(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    PROPERTY(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    PROPERTY(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    PROPERTY(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    PROPERTY(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    PROPERTY(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    PROPERTY(maxGridSize[0], MAX_GRID_DIM_X),
    PROPERTY(maxGridSize[1], MAX_GRID_DIM_Y),
    PROPERTY(maxGridSize[2], MAX_GRID_DIM_Z),
    PROPERTY(totalConstMem, TOTAL_CONSTANT_MEMORY),
    PROPERTY(major, COMPUTE_CAPABILITY_MAJOR),
    PROPERTY(minor, COMPUTE_CAPABILITY_MINOR),
    PROPERTY(multiProcessorCount, MULTIPROCESSOR_COUNT),
    PROPERTY(l2CacheSize, L2_CACHE_SIZE),
    PROPERTY(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    PROPERTY(asyncEngineCount, ASYNC_ENGINE_COUNT),
    PROPERTY(pciBusID, PCI_BUS_ID),
    PROPERTY(pciDeviceID, PCI_DEVICE_ID),
    PROPERTY(pciDomainID, PCI_DOMAIN_ID),
    PROPERTY(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    PROPERTY(concurrentKernels, CONCURRENT_KERNELS),
    PROPERTY(unifiedAddressing, UNIFIED_ADDRESSING),
    PROPERTY(managedMemory, MANAGED_MEMORY),
    PROPERTY(cooperativeLaunch, COOPERATIVE_LAUNCH),
    PROPERTY(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
};

cudaError_t cudaGetDeviceCount(int *count)
{
    TRY(valid_if(count));
    *count = 0;
    return DRIVER(cuDeviceGetCount, count);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    return DRIVER(cuDeviceGetAttribute, value, (CUdevice_attribute)attr, device);
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice)
{
    return DRIVER(cuDeviceCanAccessPeer, canAccessPeer, device, peerDevice);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    TRY(valid_if(prop));
    memset(prop, 0, sizeof *prop);
    TRY(DRIVER(cuDeviceGetName, prop->name, sizeof prop->name, device));
    TRY(DRIVER(cuDeviceGetUuid, &prop->uuid, device));
    TRY(DRIVER(cuDeviceTotalMem, &prop->totalGlobalMem, device));
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        int value = 0;
        TRY(DRIVER(cuDeviceGetAttribute, &value, properties[i].attribute, device));
        /* Of a size_t this is the low half. */
        memcpy((char *)prop + properties[i].offset, &value, sizeof value);
    }
    return cudaSuccess;
}
