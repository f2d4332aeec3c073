/* Kernels as nvcc writes them, one for each verdict and each common shape of code. They are
 * rewritten and assembled, and never run. */
#ifdef __NVCC__
#include <assert.h>
#include <stdio.h>
#else /* clang-tidy cannot read the toolkit's headers */
typedef unsigned long long cudaSurfaceObject_t;
__device__ void assert(bool), surf1Dwrite(int, cudaSurfaceObject_t, int);
__device__ int printf(const char *, int);
__device__ float sinf(float);
#endif

__device__ int counter;
__constant__ float scales[4];

struct __align__(16) settings
{
    char tag;
    double weights[3];
};

static __device__ __attribute__((noinline)) void put(float *place, float value)
{
    *place = sinf(value);
}

static __device__ __attribute__((noinline)) void count(void)
{
    counter++;
}

static __device__ __attribute__((noinline)) void put_twice(float *place, float value)
{
    place[0] = place[1] = value;
}

extern "C" {

__global__ void __launch_bounds__(256) tiles(float4 *out, const short *in, int rows)
{
    __shared__ float tile[256];
    tile[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    for (int row = 0; row < rows; row++) {
        float value = __shfl_xor_sync(~0U, tile[row % 256], 1);
        out[row * 300 + threadIdx.x] = {value, value * 2, value * value + 1, 0};
    }
}

__global__ void atomics(unsigned long long *words, char flag, settings chosen)
{
    atomicAdd(&words[chosen.tag], atomicCAS(words, 0ULL, flag));
}

__global__ void calls(float *out)
{
    put(out + threadIdx.x, out[0]);
}

__global__ void talks(int *out)
{
    assert(out);
    *out = printf("%d\n", *out);
}

__global__ void counts(void)
{
    count();
}

__global__ void scaled(float *out)
{
    *out *= scales[threadIdx.x];
}

__global__ void allocates(void **out)
{
    *out = malloc(16);
}

__global__ void paints(cudaSurfaceObject_t surface)
{
    surf1Dwrite(1, surface, 0);
}

__global__ void chooses(float *out, int which)
{
    (which ? put : put_twice)(out, 1);
}
}
