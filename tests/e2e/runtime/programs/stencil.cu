/* A small CUDA C++ program: one thread runs a stencil in its default stream and from a captured
 * graph, while variables of both kinds carry state from round to round. */
#include <cuda_runtime.h>

#include "tests/e2e/runtime/programs/check.h"

constexpr unsigned CELLS = 8192, THREADS = 256, ROUNDS = 6;

__constant__ unsigned weights[3];
__device__ unsigned checksum = 17;

template <int reach> __global__ void blend(unsigned *to, const unsigned *from)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[(i - reach) % CELLS] * weights[0] + from[i] * weights[1] +
            from[(i + reach) % CELLS] * weights[2] + i;
}

__global__ void add_up(const unsigned *cells)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&checksum, cells[i] ^ cells[i] >> 7);
}

static cudaGraphExec_t capture_step(cudaStream_t stream, unsigned *to, const unsigned *from)
{
    cudaGraph_t graph;
    cudaGraphExec_t step;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    blend<5><<<CELLS / THREADS, THREADS, 0, stream>>>(to, from);
    add_up<<<CELLS / THREADS, THREADS, 0, stream>>>(to);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&step, graph));
    CHECK(cudaGraphDestroy(graph));
    return step;
}

int main()
{
    unsigned *cells, *spare, *sum;
    cudaStream_t stream;
    cudaEvent_t blended;
    CHECK(cudaMalloc(&cells, CELLS * sizeof *cells));
    CHECK(cudaMalloc(&spare, CELLS * sizeof *spare));
    CHECK(cudaMallocHost(&sum, sizeof *sum));
    CHECK(cudaMemset(cells, 1, CELLS * sizeof *cells));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&blended));
    cudaGraphExec_t step = capture_step(stream, cells, spare);

    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned weight = 2 * round + 3;
        CHECK(cudaMemcpyToSymbol(weights, &weight, sizeof weight, round % 3 * sizeof weight));
        blend<1><<<CELLS / THREADS, THREADS>>>(spare, cells);
        CHECK(cudaGetLastError());
        CHECK(cudaEventRecord(blended));
        CHECK(cudaStreamWaitEvent(stream, blended));
        CHECK(cudaGraphLaunch(step, stream));
        CHECK(cudaMemcpyFromSymbolAsync(sum, checksum, sizeof *sum, 0, cudaMemcpyDeviceToHost,
                                        stream));
        CHECK(cudaStreamSynchronize(stream));
        printf("round %u: %u\n", round, *sum);
    }
    hold_if_asked();
}
