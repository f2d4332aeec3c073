/* Device code for the runtime's tests. It is built with the per-thread default stream. */
#include <cuda_runtime.h>

#include "tests/simgpu/cudart/tests/kernels.h"

__constant__ int factors[2] = {0, 2};
__device__ int launches = 100;

__global__ void scale(int *cells)
{
    cells[threadIdx.x] *= factors[1];
    if (threadIdx.x == 0)
        launches++;
}

const void *const scale_kernel = (const void *)scale;
const void *const factors_symbol = factors;
const void *const launches_symbol = &launches;

void launch_scale(unsigned threads, size_t shared_bytes, cudaStream_t stream, int *cells)
{
    scale<<<1, threads, shared_bytes, stream>>>(cells);
}

void launch_scale_nested(unsigned inner_threads, unsigned outer_threads, int *cells)
{
    scale<<<1, outer_threads>>>((launch_scale(inner_threads, 0, nullptr, cells), cells + 1));
}
