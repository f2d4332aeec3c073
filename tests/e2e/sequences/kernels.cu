/* The kernels of the call sequences. model.c says the same in C. */
#include <stdint.h>

#include "tests/e2e/sequences/kernels.h"

__device__ uint32_t state[STATE_WORDS] = {1, 2, 3};
__device__ uint32_t *cursor = &state[CURSOR_WORD];
__constant__ uint32_t factors[FACTOR_WORDS] = {4, 5, 6};

#define KERNEL(name)                                                                               \
    extern "C" __global__ void name(                                                               \
        [[maybe_unused]] uint32_t *out, [[maybe_unused]] const uint32_t *in, uint32_t count,       \
        [[maybe_unused]] uint32_t stride, [[maybe_unused]] uint32_t value)
#define FOR_EACH(i)                                                                                \
    _Pragma("unroll 1") for (uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; (i) < count;      \
                             (i) += gridDim.x * blockDim.x)

KERNEL(blend)
{
    FOR_EACH(i) out[i * stride] = out[i * stride] * 3 + in[i] + value;
}

KERNEL(toggle)
{
    FOR_EACH(i) out[i * stride] ^= value;
}

KERNEL(scatter)
{
    FOR_EACH(i) atomicAdd(&out[(i * SCATTER_STEP + value) % count / 2 * stride], in[i]);
}

/* `out` is where a pointer is kept. */
KERNEL(follow)
{
    uint32_t *target = *reinterpret_cast<uint32_t **>(out);
    FOR_EACH(i) target[i * stride] += value;
}

KERNEL(point)
{
    auto **slot = reinterpret_cast<const uint32_t **>(out);
    FOR_EACH(i) slot[i] = in;
}

KERNEL(absorb)
{
    FOR_EACH(i)
    atomicAdd(&state[(i + value % 4096) % STATE_WORDS], in[i] * factors[i % FACTOR_WORDS]);
}

KERNEL(emit)
{
    FOR_EACH(i) out[i * stride] += state[i % STATE_WORDS] + factors[i % FACTOR_WORDS] + *cursor;
}
