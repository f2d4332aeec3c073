/* The kernels of the workloads, and the plain read that a scan is compared with. */
#include <stdint.h>

#include "tests/bench/device/shapes.h"

#define KERNEL extern "C" __global__ __launch_bounds__(THREADS) void

static __device__ uint64_t grid_thread()
{
    return static_cast<uint64_t>(blockIdx.x) * THREADS + threadIdx.x;
}

/* Each block takes 32 KiB, with all of its loads in flight at once. */
KERNEL read_all(const uint4 *from, uint32_t *never)
{
    uint32_t sum = 0;
#pragma unroll
    for (unsigned nth = 0; nth < READ_CHUNKS; nth++) {
        uint4 chunk =
            from[(static_cast<uint64_t>(blockIdx.x) * READ_CHUNKS + nth) * THREADS + threadIdx.x];
        sum |= chunk.x ^ chunk.y ^ chunk.z ^ chunk.w;
    }
    if (never)
        *never = sum;
}

KERNEL copy(const uint4 *from, uint4 *to)
{
    to[grid_thread()] = from[grid_thread()];
}

/* Each thread changes one word of a page. */
KERNEL touch_pages(uint32_t *words, uint32_t salt)
{
    words[grid_thread() * 1024] = salt;
}

KERNEL scramble(uint32_t *words, uint32_t salt)
{
    uint32_t word = (static_cast<uint32_t>(grid_thread()) + salt) * 2654435761U;
    words[grid_thread()] = (word ^ word >> 15) * 2246822519U;
}

/* Square matrices. A block computes a tile of 64 x 64, and a thread 4 x 4 of it. */
KERNEL gemm(const float *a, const float *b, float *c, uint32_t n)
{
    __shared__ float left[16][GEMM_TILE], right[16][GEMM_TILE];
    uint32_t row = blockIdx.x / (n / GEMM_TILE) * GEMM_TILE, y = threadIdx.x / 16 * 4;
    uint32_t column = blockIdx.x % (n / GEMM_TILE) * GEMM_TILE, x = threadIdx.x % 16 * 4;
    float sums[4][4] = {};
    for (uint32_t depth = 0; depth < n; depth += 16) {
        for (uint32_t i = threadIdx.x; i < 16 * GEMM_TILE; i += THREADS) {
            left[i % 16][i / 16] = a[(row + i / 16) * n + depth + i % 16];
            right[i / GEMM_TILE][i % GEMM_TILE] =
                b[(depth + i / GEMM_TILE) * n + column + i % GEMM_TILE];
        }
        __syncthreads();
        for (uint32_t k = 0; k < 16; k++)
            for (uint32_t i = 0; i < 16; i++)
                sums[i / 4][i % 4] += left[k][y + i / 4] * right[k][x + i % 4];
        __syncthreads();
    }
    for (uint32_t i = 0; i < 4; i++)
        *reinterpret_cast<float4 *>(&c[(row + y + i) * n + column + x]) = {sums[i][0], sums[i][1],
                                                                           sums[i][2], sums[i][3]};
}

/* One step of a bitonic sort, with a thread for each pair. */
KERNEL sort_step(uint32_t *keys, uint32_t run, uint32_t distance)
{
    auto pair = static_cast<uint32_t>(grid_thread());
    uint32_t low = 2 * pair - (pair & (distance - 1));
    uint32_t a = keys[low], b = keys[low + distance];
    if ((a > b) == !(low & run)) {
        keys[low] = b;
        keys[low + distance] = a;
    }
}

/* What decoding spends its time in: a warp for each row of the weights. */
KERNEL matrix_times_vector(const float4 *weights, const float4 *input, float *output,
                           uint32_t width)
{
    uint64_t row = grid_thread() / 32;
    float sum = 0;
    for (uint32_t i = threadIdx.x % 32; i < width / 4; i += 32) {
        float4 w = weights[row * (width / 4) + i], x = input[i];
        sum += w.x * x.x + w.y * x.y + w.z * x.z + w.w * x.w;
    }
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_xor_sync(~0U, sum, distance);
    if (threadIdx.x % 32 == 0)
        output[row] = sum;
}
