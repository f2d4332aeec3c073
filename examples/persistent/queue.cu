/* A breadth-first search whose threads take vertices from a work queue, in one ordinary launch. It
 * has a grid barrier of its own, so it tells pkft where it may be paused. */
#include "examples/persistent/kernels.h"
#include "shim/pkft_device.h"

/* All blocks must be resident. */
static __device__ void grid_barrier(unsigned *arrivals, unsigned *expected)
{
    *expected += gridDim.x;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(arrivals, 1);
        while (*static_cast<volatile unsigned *>(arrivals) < *expected)
            continue;
        __threadfence();
    }
    __syncthreads();
}

extern "C" __global__ void search(queue_search graph)
{
    unsigned *frontier = graph.queues[0], *next = graph.queues[1];
    unsigned expected = 0, discovered = 0;

    for (unsigned level = 0;; level++) {
        queue_level *now = &graph.levels[level];
        unsigned length = __ldcg(&now->length);
        if (length == 0)
            break;
        for (unsigned taken; (taken = atomicAdd(&now->taken, 1)) < length;) {
            unsigned vertex = __ldcg(&frontier[taken]);
            for (unsigned edge = 0; edge < QUEUE_DEGREE; edge++) {
                unsigned neighbour = graph.edges[vertex * QUEUE_DEGREE + edge];
                if (atomicCAS(&graph.distances[neighbour], ~0U, level + 1) != ~0U)
                    continue;
                next[atomicAdd(&now[1].length, 1)] = neighbour;
                discovered++;
            }
        }
        unsigned *emptied = frontier;
        frontier = next;
        next = emptied;
        grid_barrier(&graph.counters->arrivals, &expected);
        pkft_safepoint();
    }
    atomicAdd(&graph.counters->discovered, discovered);
}
