/* What nvcc gives device code without an #include, declared for clang-tidy only. A kernel that
 * uses another of CUDA's built-in functions needs its declaration added here. */
#ifndef PKFT_CI_CUDA_PRELUDE_H
#define PKFT_CI_CUDA_PRELUDE_H

#pragma clang system_header

#define __CUDACC__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

#include <__clang_cuda_builtin_vars.h>

struct __align__(8) uint2
{
    unsigned x, y;
};
struct __align__(16) uint4
{
    unsigned x, y, z, w;
};
struct __align__(16) ulonglong2
{
    unsigned long long x, y;
};
struct __align__(16) float4
{
    float x, y, z, w;
};
__device__ void *malloc(__SIZE_TYPE__);
__device__ void *memcpy(void *, const void *, __SIZE_TYPE__);
__device__ __SIZE_TYPE__ __cvta_generic_to_shared(const void *);
__device__ int __syncthreads_count(int), __syncthreads_or(int);
__device__ uint4 make_uint4(unsigned, unsigned, unsigned, unsigned);

__device__ float exp2f(float), fmaxf(float, float), rsqrtf(float);
__device__ int __clz(int), __ffs(int), __ffsll(long long), __popc(unsigned);
__device__ int __popcll(unsigned long long);
__device__ unsigned __umulhi(unsigned, unsigned);
__device__ unsigned long long __umul64hi(unsigned long long, unsigned long long);
template <class T> __device__ T min(T, T);
template <class T> __device__ T max(T, T);

template <class T> __device__ T __ldcg(const T *);
template <class T> __device__ T __ldg(const T *);

__device__ void __nanosleep(unsigned), __syncwarp(unsigned = ~0U), __trap();
__device__ void __threadfence(), __threadfence_block(), __threadfence_system();
__device__ int __all_sync(unsigned, int), __any_sync(unsigned, int);
__device__ unsigned __activemask(), __ballot_sync(unsigned, int);
template <class T> __device__ T __shfl_sync(unsigned, T, int, int = 32);
template <class T> __device__ T __shfl_down_sync(unsigned, T, unsigned, int = 32);
template <class T> __device__ T __shfl_up_sync(unsigned, T, unsigned, int = 32);
template <class T> __device__ T __shfl_xor_sync(unsigned, T, int, int = 32);

template <class T, class V> __device__ T atomicAdd(T *, V);
template <class T, class V> __device__ T atomicAnd(T *, V);
template <class T, class V> __device__ T atomicExch(T *, V);
template <class T, class V> __device__ T atomicMax(T *, V);
template <class T, class V> __device__ T atomicMin(T *, V);
template <class T, class V> __device__ T atomicOr(T *, V);
template <class T, class V> __device__ T atomicSub(T *, V);
template <class T, class V> __device__ T atomicXor(T *, V);
template <class T, class V, class W> __device__ T atomicCAS(T *, V, W);

#endif
