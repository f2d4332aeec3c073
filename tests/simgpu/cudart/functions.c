/* A kernel's attributes and occupancy on the current device. */
#include "tests/simgpu/cudart/registry.h"

static cudaError_t find_function(const void *host, CUfunction *function)
{
    CUkernel kernel;
    TRY(registry_kernel(host, &kernel));
    return DRIVER(cuKernelGetFunction, function, kernel);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    CUfunction function = NULL;
    TRY(valid_if(attr));
    TRY(find_function(func, &function));

    int values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT + 1];
    for (int i = 0; i <= CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT; i++)
        TRY(DRIVER(cuFuncGetAttribute, &values[i], (CUfunction_attribute)i, function));
    *attr = (struct cudaFuncAttributes){
        .sharedSizeBytes = (size_t)values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = (size_t)values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = (size_t)values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .maxThreadsPerBlock = values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .numRegs = values[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = values[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = values[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .cacheModeCA = values[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA],
        .maxDynamicSharedSizeBytes = values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
    };
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value)
{
    CUkernel kernel;
    int device;
    TRY(registry_kernel(func, &kernel));
    TRY(cudaGetDevice(&device));
    return DRIVER(cuKernelSetAttribute, (CUfunction_attribute)attr, value, kernel, device);
}

cudaError_t cudaFuncSetCacheConfig(const void *func, enum cudaFuncCache cacheConfig)
{
    CUkernel kernel;
    int device;
    TRY(registry_kernel(func, &kernel));
    TRY(cudaGetDevice(&device));
    return DRIVER(cuKernelSetCacheConfig, kernel, (CUfunc_cache)cacheConfig, device);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, const void *func,
                                                                   int blockSize,
                                                                   size_t dynamicSMemSize,
                                                                   unsigned flags)
{
    CUfunction function = NULL;
    TRY(find_function(func, &function));
    return DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, numBlocks, function,
                  blockSize, dynamicSMemSize, flags);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, const void *func,
                                                          int blockSize, size_t dynamicSMemSize)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        numBlocks, func, blockSize, dynamicSMemSize, cudaOccupancyDefault);
}
