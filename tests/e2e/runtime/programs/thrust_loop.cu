/* An ordinary Thrust and CUB program. Each round mixes, sorts, scans and sums keys that never leave
 * the device, so every line of output depends on all rounds before it. */
#include <cstdio>
#include <vector>

#include <cub/device/device_reduce.cuh>
#include <cuda_runtime.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "tests/e2e/runtime/programs/check.h"

/* Enough keys for the sort to need several blocks. */
constexpr int KEYS = 12000;
constexpr int ROUNDS = 6;

__constant__ unsigned multiplier;
__device__ unsigned multiples_of_seven;

struct mix {
    __device__ unsigned operator()(unsigned key, unsigned sum) const
    {
        unsigned mixed = (key ^ sum >> 3) * multiplier + 1;
        if (mixed % 7 == 0)
            atomicAdd(&multiples_of_seven, 1);
        return mixed;
    }
};

static unsigned largest(const thrust::device_vector<unsigned> &values)
{
    thrust::device_vector<unsigned> result(1);
    size_t bytes = 0;
    void *scratch = nullptr;
    CHECK(cub::DeviceReduce::Max(scratch, bytes, values.data().get(), result.data().get(), KEYS));
    CHECK(cudaMallocAsync(&scratch, bytes, 0));
    CHECK(cub::DeviceReduce::Max(scratch, bytes, values.data().get(), result.data().get(), KEYS));
    CHECK(cudaFreeAsync(scratch, 0));
    return result[0];
}

int main()
{
    std::vector<unsigned> first(KEYS);
    for (int i = 0; i < KEYS; i++)
        first[i] = i;
    thrust::device_vector<unsigned> keys(first.begin(), first.end()), sums(KEYS);

    for (unsigned round = 0; round < ROUNDS; round++) {
        /* Only every other round, so that a restore must bring back the value of an earlier one. */
        unsigned factor = 2654435761U + round;
        if (round % 2 == 0)
            CHECK(cudaMemcpyToSymbol(multiplier, &factor, sizeof factor));

        thrust::transform(keys.begin(), keys.end(), sums.begin(), keys.begin(), mix());
        thrust::sort(keys.begin(), keys.end());
        thrust::inclusive_scan(keys.begin(), keys.end(), sums.begin());
        unsigned total = thrust::reduce(sums.begin(), sums.end());

        unsigned count;
        CHECK(cudaMemcpyFromSymbol(&count, multiples_of_seven, sizeof count));
        printf("round %u: total %u, largest %u, count %u\n", round, total, largest(sums), count);
        fflush(stdout);
    }
    hold_if_asked();
}
