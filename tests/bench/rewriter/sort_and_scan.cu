/* Instantiates Thrust's sort and scan for the usual types. It is compiled, and never run. */
#include <cuda_runtime.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

struct by_magnitude {
    __device__ bool operator()(float a, float b) const
    {
        return fabsf(a) < fabsf(b);
    }
};

void sort_and_scan(thrust::device_vector<int> &keys, thrust::device_vector<float> &values)
{
    /* Two radix sorts and a merge sort. */
    thrust::sort(keys.begin(), keys.end());
    thrust::sort_by_key(keys.begin(), keys.end(), values.begin());
    thrust::sort(values.begin(), values.end(), by_magnitude());
    thrust::inclusive_scan(keys.begin(), keys.end(), keys.begin());
    thrust::exclusive_scan(values.begin(), values.end(), values.begin());
}
