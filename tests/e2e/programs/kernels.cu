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

KERNEL await_flag(const volatile uint32_t *flag, uint32_t /*count*/, uint32_t value)
{
    while (*flag != value)
        __nanosleep(20000);
}

KERNEL raise_flag(volatile uint32_t *flag, uint32_t /*count*/, uint32_t value)
{
    *flag = value;
}
