/* The exports that `nvcc --default-stream per-thread` calls. Each is its namesake, run with the
 * driver's entry points for which the null stream is the thread's own. */
#include "tests/simgpu/cudart/compiler.h"

#define VARIANT(name, suffix, parameters, ...)                                                     \
    EXPORTED __typeof__(name) name##suffix;                                                        \
    cudaError_t name##suffix parameters                                                            \
    {                                                                                              \
        is_per_thread_call = true;                                                                 \
        cudaError_t result = name(__VA_ARGS__);                                                    \
        is_per_thread_call = false;                                                                \
        return result;                                                                             \
    }

/* clang-format off */
VARIANT(cudaMemcpy, _ptds, (void *dst, const void *src, size_t count, enum cudaMemcpyKind kind),
        dst, src, count, kind)
VARIANT(cudaMemcpy2D, _ptds, (void *dst, size_t dpitch, const void *src, size_t spitch,
        size_t width, size_t height, enum cudaMemcpyKind kind),
        dst, dpitch, src, spitch, width, height, kind)
VARIANT(cudaMemcpyToSymbol, _ptds, (const void *symbol, const void *src, size_t count,
        size_t offset, enum cudaMemcpyKind kind), symbol, src, count, offset, kind)
VARIANT(cudaMemcpyFromSymbol, _ptds, (void *dst, const void *symbol, size_t count, size_t offset,
        enum cudaMemcpyKind kind), dst, symbol, count, offset, kind)
VARIANT(cudaMemset, _ptds, (void *devPtr, int value, size_t count), devPtr, value, count)
VARIANT(cudaMemset2D, _ptds, (void *devPtr, size_t pitch, int value, size_t width, size_t height),
        devPtr, pitch, value, width, height)
VARIANT(cudaMemcpyAsync, _ptsz, (void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
        cudaStream_t stream), dst, src, count, kind, stream)
VARIANT(cudaMemcpy2DAsync, _ptsz, (void *dst, size_t dpitch, const void *src, size_t spitch,
        size_t width, size_t height, enum cudaMemcpyKind kind, cudaStream_t stream),
        dst, dpitch, src, spitch, width, height, kind, stream)
VARIANT(cudaMemcpyToSymbolAsync, _ptsz, (const void *symbol, const void *src, size_t count,
        size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream),
        symbol, src, count, offset, kind, stream)
VARIANT(cudaMemcpyFromSymbolAsync, _ptsz, (void *dst, const void *symbol, size_t count,
        size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream),
        dst, symbol, count, offset, kind, stream)
VARIANT(cudaMemsetAsync, _ptsz, (void *devPtr, int value, size_t count, cudaStream_t stream),
        devPtr, value, count, stream)
VARIANT(cudaMemset2DAsync, _ptsz, (void *devPtr, size_t pitch, int value, size_t width,
        size_t height, cudaStream_t stream), devPtr, pitch, value, width, height, stream)
VARIANT(cudaMallocAsync, _ptsz, (void **devPtr, size_t size, cudaStream_t hStream),
        devPtr, size, hStream)
VARIANT(cudaFreeAsync, _ptsz, (void *devPtr, cudaStream_t hStream), devPtr, hStream)
VARIANT(cudaStreamQuery, _ptsz, (cudaStream_t stream), stream)
VARIANT(cudaStreamSynchronize, _ptsz, (cudaStream_t stream), stream)
VARIANT(cudaStreamWaitEvent, _ptsz, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
        stream, event, flags)
VARIANT(cudaEventRecord, _ptsz, (cudaEvent_t event, cudaStream_t stream), event, stream)
VARIANT(cudaLaunchHostFunc, _ptsz, (cudaStream_t stream, cudaHostFn_t fn, void *userData),
        stream, fn, userData)
VARIANT(cudaStreamBeginCapture, _ptsz, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
        stream, mode)
VARIANT(cudaStreamEndCapture, _ptsz, (cudaStream_t stream, cudaGraph_t *pGraph), stream, pGraph)
VARIANT(cudaStreamIsCapturing, _ptsz, (cudaStream_t stream,
        enum cudaStreamCaptureStatus *pCaptureStatus), stream, pCaptureStatus)
VARIANT(cudaGraphLaunch, _ptsz, (cudaGraphExec_t graphExec, cudaStream_t stream), graphExec, stream)
VARIANT(cudaLaunchKernel, _ptsz, (const void *func, dim3 gridDim, dim3 blockDim, void **args,
        size_t sharedMem, cudaStream_t stream), func, gridDim, blockDim, args, sharedMem, stream)
VARIANT(cudaLaunchKernelExC, _ptsz, (const cudaLaunchConfig_t *config, const void *func,
        void **args), config, func, args)
VARIANT(cudaLaunchCooperativeKernel, _ptsz, (const void *func, dim3 gridDim, dim3 blockDim,
        void **args, size_t sharedMem, cudaStream_t stream),
        func, gridDim, blockDim, args, sharedMem, stream)
VARIANT(__cudaLaunchKernel, _ptsz, (cudaKernel_t kernel, dim3 gridDim, dim3 blockDim, void **args,
        size_t sharedMem, cudaStream_t stream), kernel, gridDim, blockDim, args, sharedMem, stream)
/* clang-format on */
