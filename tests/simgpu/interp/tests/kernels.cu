/* Ordinary CUDA C, so that the interpreter is tested on what nvcc really emits. test_compiled.c
 * checks the results against the host's own arithmetic. */
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

/* nvcc declares these by itself, and clang-tidy does not. */
#ifndef __NVCC__
__device__ float expf(float), logf(float), sinf(float), powf(float, float);
__device__ float tanhf(float), erff(float);
__device__ double exp(double), log(double), cos(double), atan(double), cbrt(double);
__device__ double fmod(double, double);
template <class... Arguments> __device__ int printf(const char *, Arguments...);
#undef assert
__device__ void assert(bool);
#endif

/* One row of 32 results for each function. The large arguments take the slow range reductions. */
extern "C" __global__ void library(double *out)
{
    float x = 0.37F * (float)threadIdx.x + 0.01F;
    double y = x;
    const double results[] = {
        expf(x), logf(x), sinf(x * 0x1p40F), powf(x, 2.5F), tanhf(x),     erff(x),
        exp(y),  log(y),  cos(y * 0x1p200),  atan(y),       fmod(1e9, y), cbrt(y)};
    for (unsigned i = 0; i < sizeof results / sizeof *results; i++)
        out[i * 32 + threadIdx.x] = results[i];
}

struct pair {
    uint64_t previous, current;
};

static __device__ __attribute__((noinline)) pair fibonacci(unsigned n)
{
    if (n == 0)
        return {1, 0};
    pair before = fibonacci(n - 1);
    return {before.current, before.previous + before.current};
}

struct shape {
    __device__ virtual uint64_t area(uint64_t side) const
    {
        return side * side;
    }
};

struct triangle : shape {
    __device__ uint64_t area(uint64_t side) const override
    {
        return side * side / 2;
    }
};

static __device__ __attribute__((noinline)) uint64_t area_of(const shape *figure, uint64_t side)
{
    return figure->area(side);
}

extern "C" __global__ void calls(uint64_t *out)
{
    shape square;
    triangle half;
    out[threadIdx.x] = fibonacci(2 * threadIdx.x).current +
                       area_of(threadIdx.x % 3 ? &square : &half, threadIdx.x);
}

/* Adds words 1 to `count` into word 0. */
extern "C" __global__ void sum(unsigned *words, unsigned count)
{
    __shared__ unsigned total;
    unsigned own = 0;
    if (threadIdx.x == 0)
        total = 0;
    __syncthreads();
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        own += words[1 + i];
    for (unsigned distance = 16; distance; distance /= 2)
        own += __shfl_down_sync(~0U, own, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&total, own);
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(words, total);
}

extern "C" __global__ void speak(int *out, const char *text)
{
    out[threadIdx.x] = printf("%u: %-4s|%5.2f|%*d|%llx|%c|100%%\n", threadIdx.x, text, 1.5, 3, -7,
                              1ULL << 40, 'z');
}

extern "C" __global__ void insist()
{
    assert(threadIdx.x != 3);
}
