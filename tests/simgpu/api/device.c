/* What the devices say about themselves. */
#include "tests/simgpu/api/driver.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/api/array.h"
#include "tests/simgpu/api/launch.h"
#include "tests/simgpu/base/settings.h"
#include "tests/simgpu/scheduler/occupancy.h"

#define HAS(attribute) [CU_DEVICE_ATTRIBUTE_##attribute]

/* All others are 0: the feature is absent. That includes native atomics on host memory, and the use
 * of a host pointer for registered memory. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    HAS(MAX_THREADS_PER_BLOCK) = BLOCK_THREADS,
    HAS(MAX_BLOCK_DIM_X) = BLOCK_THREADS,
    HAS(MAX_BLOCK_DIM_Y) = BLOCK_THREADS,
    HAS(MAX_BLOCK_DIM_Z) = MAX_BLOCK_DEPTH,
    HAS(MAX_GRID_DIM_X) = INT_MAX,
    HAS(MAX_GRID_DIM_Y) = MAX_GRID_HEIGHT,
    HAS(MAX_GRID_DIM_Z) = MAX_GRID_HEIGHT,
    HAS(MAX_SHARED_MEMORY_PER_BLOCK) = BLOCK_SHARED_BYTES,
    HAS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = BLOCK_OPT_IN_SHARED_BYTES,
    HAS(RESERVED_SHARED_MEMORY_PER_BLOCK) = BLOCK_RESERVED_SHARED_BYTES,
    HAS(MAX_REGISTERS_PER_BLOCK) = SM_REGISTERS,
    HAS(MULTIPROCESSOR_COUNT) = SM_COUNT,
    HAS(MAX_BLOCKS_PER_MULTIPROCESSOR) = SM_BLOCKS,
    HAS(MAX_THREADS_PER_MULTIPROCESSOR) = SM_THREADS,
    HAS(MAX_REGISTERS_PER_MULTIPROCESSOR) = SM_REGISTERS,
    HAS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = SM_SHARED_BYTES,
    HAS(WARP_SIZE) = INTERP_WARP_LANES,
    HAS(TOTAL_CONSTANT_MEMORY) = 64 * KIB,
    HAS(MAX_PITCH) = INT_MAX,
    HAS(TEXTURE_ALIGNMENT) = 512,
    HAS(TEXTURE_PITCH_ALIGNMENT) = 32,
    HAS(CLOCK_RATE) = 1000000,
    HAS(MEMORY_CLOCK_RATE) = 1000000,
    HAS(GLOBAL_MEMORY_BUS_WIDTH) = 64,
    HAS(L2_CACHE_SIZE) = 4 * MIB,
    HAS(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO) = 2,
    HAS(ASYNC_ENGINE_COUNT) = 2,
    HAS(GPU_OVERLAP) = 1,
    HAS(CONCURRENT_KERNELS) = 1,
    HAS(CAN_MAP_HOST_MEMORY) = 1,
    HAS(HOST_REGISTER_SUPPORTED) = 1,
    HAS(UNIFIED_ADDRESSING) = 1,
    HAS(MANAGED_MEMORY) = 1,
    HAS(CONCURRENT_MANAGED_ACCESS) = 1,
    HAS(STREAM_PRIORITIES_SUPPORTED) = 1,
    HAS(GLOBAL_L1_CACHE_SUPPORTED) = 1,
    HAS(LOCAL_L1_CACHE_SUPPORTED) = 1,
    HAS(COOPERATIVE_LAUNCH) = 1,
    HAS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1,
    HAS(CAN_USE_64_BIT_STREAM_MEM_OPS) = 1,
    HAS(CAN_USE_STREAM_WAIT_VALUE_NOR) = 1,
    HAS(MEMORY_POOLS_SUPPORTED) = 1,
    HAS(IPC_EVENT_SUPPORTED) = 1,
    HAS(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) = 1,
    HAS(GPU_DIRECT_RDMA_SUPPORTED) = 1,
    HAS(GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) = 1,
    HAS(MAXIMUM_TEXTURE1D_WIDTH) = MAX_ARRAY_EXTENT,
    HAS(MAXIMUM_TEXTURE2D_WIDTH) = MAX_ARRAY_EXTENT,
    HAS(MAXIMUM_TEXTURE2D_HEIGHT) = MAX_ARRAY_EXTENT,
    HAS(MAXIMUM_TEXTURE3D_WIDTH) = MAX_ARRAY_EXTENT,
    HAS(MAXIMUM_TEXTURE3D_HEIGHT) = MAX_ARRAY_EXTENT,
    HAS(MAXIMUM_TEXTURE3D_DEPTH) = MAX_ARRAY_EXTENT,
    HAS(HOST_NUMA_ID) = -1,
};

static int attribute_value(CUdevice_attribute attribute, CUdevice device)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return (int)(settings.capability / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return (int)(settings.capability % 10);
    case CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT:
        return settings.watchdog_ns != 0;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return settings.physical[device] + 1;
    default:
        return attributes[attribute];
    }
}

CUresult device_check(CUdevice device)
{
    return (uint64_t)device < settings.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult device_of_physical(int physical, CUdevice *device)
{
    for (CUdevice each = 0; device_check(each) == CUDA_SUCCESS; each++)
        if (settings.physical[each] == physical)
            return ANSWER(device, each);
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult api_device_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    TRY(device_check(device));
    TRY(valid_if(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX));
    return ANSWER(value, attribute_value(attribute, device));
}

CUresult api_device_get(CUdevice *device, int ordinal)
{
    TRY(device_check(ordinal));
    return ANSWER(device, ordinal);
}

CUresult api_device_count(int *count)
{
    return ANSWER(count, (int)settings.devices);
}

CUresult api_device_name(char *name, int capacity, CUdevice device)
{
    TRY(device_check(device));
    TRY(valid_if(name && capacity > 0));
    snprintf(name, (size_t)capacity, "pkft simulated GPU");
    return CUDA_SUCCESS;
}

CUresult api_device_uuid(CUuuid *uuid, CUdevice device)
{
    TRY(device_check(device));
    CUuuid answer = {UUID_BYTES_PREFIX};
    answer.bytes[sizeof answer.bytes - 1] = (char)('0' + settings.physical[device]);
    return ANSWER(uuid, answer);
}

CUresult api_device_bus_id(char *text, int capacity, CUdevice device)
{
    TRY(device_check(device));
    TRY(valid_if(text && capacity > 0));
    snprintf(text, (size_t)capacity, "0000:%02X:00.0",
             attribute_value(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device));
    return CUDA_SUCCESS;
}

CUresult api_device_memory(size_t *bytes, CUdevice device)
{
    TRY(device_check(device));
    return ANSWER(bytes, settings.memory_bytes);
}

CUresult api_device_capability(int *major, int *minor, CUdevice device)
{
    TRY(api_device_attribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    return api_device_attribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

#define VALUE_OF(attribute) attributes[CU_DEVICE_ATTRIBUTE_##attribute]

CUresult api_device_properties(CUdevprop *answer, CUdevice device)
{
    TRY(device_check(device));
    CUdevprop properties = {
        .maxThreadsPerBlock = VALUE_OF(MAX_THREADS_PER_BLOCK),
        .maxThreadsDim = {VALUE_OF(MAX_BLOCK_DIM_X), VALUE_OF(MAX_BLOCK_DIM_Y),
                          VALUE_OF(MAX_BLOCK_DIM_Z)},
        .maxGridSize = {VALUE_OF(MAX_GRID_DIM_X), VALUE_OF(MAX_GRID_DIM_Y),
                        VALUE_OF(MAX_GRID_DIM_Z)},
        .sharedMemPerBlock = VALUE_OF(MAX_SHARED_MEMORY_PER_BLOCK),
        .totalConstantMemory = VALUE_OF(TOTAL_CONSTANT_MEMORY),
        .SIMDWidth = VALUE_OF(WARP_SIZE),
        .memPitch = VALUE_OF(MAX_PITCH),
        .regsPerBlock = VALUE_OF(MAX_REGISTERS_PER_BLOCK),
        .clockRate = VALUE_OF(CLOCK_RATE),
        .textureAlign = VALUE_OF(TEXTURE_ALIGNMENT),
    };
    return ANSWER(answer, properties);
}

CUresult api_device_by_bus_id(CUdevice *device, const char *wanted)
{
    TRY(valid_if(wanted));
    for (CUdevice each = 0; device_check(each) == CUDA_SUCCESS; each++) {
        char id[32];
        api_device_bus_id(id, sizeof id, each);
        if (strcasecmp(wanted, id) == 0 || strcasecmp(wanted, strchr(id, ':') + 1) == 0)
            return ANSWER(device, each);
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult api_device_affinity_support(int *is_supported, CUexecAffinityType type, CUdevice device)
{
    TRY(device_check(device));
    TRY(valid_if(type < CU_EXEC_AFFINITY_TYPE_MAX));
    return ANSWER(is_supported, 0);
}
