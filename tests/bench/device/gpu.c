/* Thin wrappers of the Driver API. */
#include "tests/bench/device/gpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/util.h"
#include "tests/bench/device/shapes.h"

extern const char kernels_ptx[];

static CUmodule module;

void check(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s gave %d\n", call, result);
    exit(1);
}

CUcontext gpu_open(void)
{
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, kernels_ptx));
    return context;
}

CUfunction gpu_kernel(const char *name)
{
    CUfunction kernel;
    CHECK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

CUdeviceptr gpu_allocate(uint64_t bytes)
{
    CUdeviceptr address;
    CHECK(cuMemAlloc_v2(&address, bytes));
    CHECK(cuMemsetD8_v2(address, 0x39, bytes));
    CHECK(cuCtxSynchronize());
    return address;
}

void gpu_launch(CUfunction kernel, uint64_t threads, void **arguments)
{
    CHECK(cuLaunchKernel(kernel, (unsigned)divide_up(threads, THREADS), 1, 1,
                         (unsigned)min_u64(threads, THREADS), 1, 1, 0, NULL, arguments, NULL));
}
