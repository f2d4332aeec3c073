/* Wraps the Driver API. */
#include "examples/persistent/gpu.h"

#include <stdio.h>
#include <stdlib.h>

static CUdevice device;

void gpu_check(CUresult result, const char *call)
{
    const char *name = "an unknown error";
    if (result == CUDA_SUCCESS)
        return;
    cuGetErrorName(result, &name);
    fprintf(stderr, "%s gave %s\n", call, name);
    exit(1);
}

void gpu_open(void)
{
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
}

CUfunction gpu_load(const char *ptx, const char *name)
{
    CUmodule module;
    CUfunction kernel;
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

unsigned gpu_multiprocessors(void)
{
    int count;
    CHECK(cuDeviceGetAttribute(&count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    return (unsigned)count;
}

unsigned gpu_resident_blocks(CUfunction kernel, unsigned threads)
{
    int count;
    CHECK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, (int)threads, 0));
    return (unsigned)count * gpu_multiprocessors();
}

void *gpu_host_bytes(size_t bytes)
{
    void *memory = calloc(1, bytes);
    CHECK(memory ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
    return memory;
}

void *gpu_upload(const void *contents, size_t bytes)
{
    CUdeviceptr address;
    CHECK(cuMemAlloc(&address, bytes));
    CHECK(contents ? cuMemcpyHtoD(address, contents, bytes) : cuMemsetD8(address, 0, bytes));
    return (void *)address;
}

void gpu_download(void *to, const void *from, size_t bytes)
{
    CHECK(cuMemcpyDtoH(to, (CUdeviceptr)from, bytes));
}

uint64_t gpu_hash(const void *from, size_t bytes)
{
    unsigned char *copy = gpu_host_bytes(bytes);
    uint64_t hash = 0xcbf29ce484222325;
    gpu_download(copy, from, bytes);
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ copy[i]) * 0x100000001b3;
    free(copy);
    return hash;
}
