/* Allocating device and pinned memory, and asking what a pointer is. */
#include "common/util.h"
#include "tests/simgpu/cudart/runtime.h"

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    TRY(context_enter());
    TRY(valid_if(devPtr));
    *devPtr = NULL;
    return size ? DRIVER(cuMemAlloc, (CUdeviceptr *)devPtr, size) : cudaSuccess;
}

cudaError_t cudaMallocPitch(void **devPtr, size_t *pitch, size_t width, size_t height)
{
    return IN_CONTEXT(cuMemAllocPitch, (CUdeviceptr *)devPtr, pitch, width, height, sizeof(int));
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned flags)
{
    return IN_CONTEXT(cuMemAllocManaged, (CUdeviceptr *)devPtr, size, flags);
}

cudaError_t cudaFree(void *devPtr)
{
    TRY(context_enter()); /* programs call cudaFree(NULL) just for this */
    return devPtr ? DRIVER(cuMemFree, (CUdeviceptr)devPtr) : cudaSuccess;
}

cudaError_t cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream)
{
    return IN_CONTEXT(cuMemAllocAsync, (CUdeviceptr *)devPtr, size, hStream);
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream)
{
    return devPtr ? IN_CONTEXT(cuMemFreeAsync, (CUdeviceptr)devPtr, hStream) : cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    return IN_CONTEXT(cuMemGetInfo, free, total);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    return IN_CONTEXT(cuMemHostAlloc, pHost, size, flags);
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    return cudaHostAlloc(ptr, size, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *ptr)
{
    return ptr ? IN_CONTEXT(cuMemFreeHost, ptr) : cudaSuccess;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags)
{
    return IN_CONTEXT(cuMemHostRegister, ptr, size, flags);
}

cudaError_t cudaHostUnregister(void *ptr)
{
    return IN_CONTEXT(cuMemHostUnregister, ptr);
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned flags)
{
    return IN_CONTEXT(cuMemHostGetDevicePointer, (CUdeviceptr *)pDevice, pHost, flags);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    TRY(valid_if(attributes));
    *attributes = (struct cudaPointerAttributes){0};
    unsigned type = 0, is_managed = 0;
    CUpointer_attribute questions[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&type, &is_managed, &attributes->device, &attributes->devicePointer,
                       &attributes->hostPointer};
    TRY(IN_CONTEXT(cuPointerGetAttributes, COUNT_OF(questions), questions, answers,
                   (CUdeviceptr)ptr));
    attributes->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return cudaSuccess;
}
