/* Kernels whose module holds state of its own. */
#include <stdint.h>

#define KERNEL extern "C" __global__ void

__device__ uint32_t history[1500];
__device__ uint32_t first_weight = 3, second_weight = 5;
__device__ uint32_t *weights[2] = {&first_weight, &second_weight};
__constant__ uint32_t bias;

KERNEL remember(uint32_t *words, uint32_t count, uint32_t salt)
{
    if (blockIdx.x || threadIdx.x)
        return;
    history[salt * 97 % 1500] += words[0];
    *weights[salt % 2] += bias;
    for (uint32_t word : history)
        words[salt % count] += word + first_weight * second_weight;
}

KERNEL store_address(uint32_t **slot, uint32_t /*count*/, uint32_t salt)
{
    *slot = &history[salt];
}
