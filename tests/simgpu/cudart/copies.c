/* Copies and memsets, by address and by the name of a device variable. */
#include "tests/simgpu/cudart/registry.h"

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    if (count == 0)
        return cudaSuccess;
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return IN_CONTEXT(cuMemcpyHtoD, (CUdeviceptr)dst, src, count);
    case cudaMemcpyDeviceToHost:
        return IN_CONTEXT(cuMemcpyDtoH, dst, (CUdeviceptr)src, count);
    case cudaMemcpyDeviceToDevice:
        return IN_CONTEXT(cuMemcpyDtoD, (CUdeviceptr)dst, (CUdeviceptr)src, count);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return IN_CONTEXT(cuMemcpy, (CUdeviceptr)dst, (CUdeviceptr)src, count);
    }
    return error_keep(cudaErrorInvalidMemcpyDirection);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    if (count == 0)
        return cudaSuccess;
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return IN_CONTEXT(cuMemcpyHtoDAsync, (CUdeviceptr)dst, src, count, stream);
    case cudaMemcpyDeviceToHost:
        return IN_CONTEXT(cuMemcpyDtoHAsync, dst, (CUdeviceptr)src, count, stream);
    case cudaMemcpyDeviceToDevice:
        return IN_CONTEXT(cuMemcpyDtoDAsync, (CUdeviceptr)dst, (CUdeviceptr)src, count, stream);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return IN_CONTEXT(cuMemcpyAsync, (CUdeviceptr)dst, (CUdeviceptr)src, count, stream);
    }
    return error_keep(cudaErrorInvalidMemcpyDirection);
}

/* The driver tells host from device by the address. */
static cudaError_t describe_rows(CUDA_MEMCPY2D *copy, void *dst, size_t dpitch, const void *src,
                                 size_t spitch, size_t width, size_t height,
                                 enum cudaMemcpyKind kind)
{
    *copy = (CUDA_MEMCPY2D){
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = (CUdeviceptr)src,
        .srcPitch = spitch,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = (CUdeviceptr)dst,
        .dstPitch = dpitch,
        .WidthInBytes = width,
        .Height = height,
    };
    return kind <= cudaMemcpyDefault ? cudaSuccess : cudaErrorInvalidMemcpyDirection;
}

cudaError_t cudaMemcpy2D(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                         size_t height, enum cudaMemcpyKind kind)
{
    CUDA_MEMCPY2D copy;
    TRY(describe_rows(&copy, dst, dpitch, src, spitch, width, height, kind));
    return IN_CONTEXT(cuMemcpy2DUnaligned, &copy);
}

cudaError_t cudaMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    CUDA_MEMCPY2D copy;
    TRY(describe_rows(&copy, dst, dpitch, src, spitch, width, height, kind));
    return IN_CONTEXT(cuMemcpy2DAsync, &copy, stream);
}

/* `host_kind` is the one direction between host and device that makes sense for the call. */
static cudaError_t locate(void **address, const void *symbol, size_t count, size_t offset,
                          enum cudaMemcpyKind kind, enum cudaMemcpyKind host_kind)
{
    if (kind != host_kind && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    CUdeviceptr start;
    size_t bytes;
    TRY(registry_variable(symbol, &start, &bytes));
    *address = (void *)(start + offset);
    return valid_if(offset <= bytes && count <= bytes - offset);
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *src, size_t count, size_t offset,
                               enum cudaMemcpyKind kind)
{
    void *dst = NULL;
    TRY(locate(&dst, symbol, count, offset, kind, cudaMemcpyHostToDevice));
    return cudaMemcpy(dst, src, count, kind);
}

cudaError_t cudaMemcpyFromSymbol(void *dst, const void *symbol, size_t count, size_t offset,
                                 enum cudaMemcpyKind kind)
{
    void *src = NULL;
    TRY(locate(&src, symbol, count, offset, kind, cudaMemcpyDeviceToHost));
    return cudaMemcpy(dst, src, count, kind);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *src, size_t count,
                                    size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *dst = NULL;
    TRY(locate(&dst, symbol, count, offset, kind, cudaMemcpyHostToDevice));
    return cudaMemcpyAsync(dst, src, count, kind, stream);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *dst, const void *symbol, size_t count, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *src = NULL;
    TRY(locate(&src, symbol, count, offset, kind, cudaMemcpyDeviceToHost));
    return cudaMemcpyAsync(dst, src, count, kind, stream);
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count)
{
    return IN_CONTEXT(cuMemsetD8, (CUdeviceptr)devPtr, (unsigned char)value, count);
}

cudaError_t cudaMemset2D(void *devPtr, size_t pitch, int value, size_t width, size_t height)
{
    return IN_CONTEXT(cuMemsetD2D8, (CUdeviceptr)devPtr, pitch, (unsigned char)value, width,
                      height);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    return IN_CONTEXT(cuMemsetD8Async, (CUdeviceptr)devPtr, (unsigned char)value, count, stream);
}

cudaError_t cudaMemset2DAsync(void *devPtr, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream)
{
    return IN_CONTEXT(cuMemsetD2D8Async, (CUdeviceptr)devPtr, pitch, (unsigned char)value, width,
                      height, stream);
}
