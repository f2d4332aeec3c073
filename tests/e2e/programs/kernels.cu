/* The scenarios' ordinary kernels. */
#include <stdint.h>

#define KERNEL extern "C" __global__ void

/* Every result depends on all the steps before it. */
KERNEL stir(uint32_t *words, uint32_t count, uint32_t salt)
{
    for (uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        words[i] = words[i] * 1664525 + salt + i;
}

KERNEL shake(uint32_t *words, uint32_t count, uint32_t salt)
{
    for (uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        words[i] ^= (words[i] >> 7) + salt;
}

static __device__ uint64_t now_ns()
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

/* It gives up after 50 s, so that a hang cannot keep a real GPU busy. */
KERNEL await_flag(const volatile uint32_t *flag, uint32_t /*count*/, uint32_t value)
{
    for (uint64_t deadline = now_ns() + 50000000000; *flag != value; __nanosleep(20000))
        if (now_ns() > deadline)
            __trap();
}

KERNEL raise_flag(volatile uint32_t *flag, uint32_t /*count*/, uint32_t value)
{
    *flag = value;
}
