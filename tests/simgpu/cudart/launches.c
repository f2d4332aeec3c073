/* Launches, by <<<>>> and by call. The driver is given a CUkernel, never a CUfunction. */
#include "common/util.h"
#include "tests/simgpu/cudart/compiler.h"
#include "tests/simgpu/cudart/registry.h"

/* A stack, because a launch's arguments are evaluated after its <<<>>>, and may launch too. */
static __thread struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} configurations[16];
static __thread size_t depth;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    TRY(valid_if(depth < COUNT_OF(configurations)));
    configurations[depth++] = (struct configuration){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    TRY(depth ? cudaSuccess : cudaErrorMissingConfiguration);
    const struct configuration *top = &configurations[--depth];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *stream = top->stream;
    return cudaSuccess;
}

/* nvcc's stub asks once, ignores a failure, and passes the handle only to __cudaLaunchKernel. With
 * the host address as the handle, every launch can report why its fatbin does not load. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host)
{
    *kernel = (cudaKernel_t)host;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    CUkernel kernel;
    TRY(registry_kernel(func, &kernel));
    return DRIVER(cuLaunchKernel, (CUfunction)kernel, gridDim.x, gridDim.y, gridDim.z, blockDim.x,
                  blockDim.y, blockDim.z, (unsigned)sharedMem, stream, args, NULL);
}

cudaError_t cudaLaunchCooperativeKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                                        size_t sharedMem, cudaStream_t stream)
{
    CUkernel kernel;
    TRY(registry_kernel(func, &kernel));
    return DRIVER(cuLaunchCooperativeKernel, (CUfunction)kernel, gridDim.x, gridDim.y, gridDim.z,
                  blockDim.x, blockDim.y, blockDim.z, (unsigned)sharedMem, stream, args);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args)
{
    _Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute), "one layout");
    CUkernel kernel;
    TRY(valid_if(config));
    TRY(registry_kernel(func, &kernel));
    CUlaunchConfig translated = {
        .gridDimX = config->gridDim.x,
        .gridDimY = config->gridDim.y,
        .gridDimZ = config->gridDim.z,
        .blockDimX = config->blockDim.x,
        .blockDimY = config->blockDim.y,
        .blockDimZ = config->blockDim.z,
        .sharedMemBytes = (unsigned)config->dynamicSmemBytes,
        .hStream = config->stream,
        .attrs = (CUlaunchAttribute *)config->attrs,
        .numAttrs = config->numAttrs,
    };
    return DRIVER(cuLaunchKernelEx, &translated, (CUfunction)kernel, args, NULL);
}
