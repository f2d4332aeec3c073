/* Kernels for the awkward cases. */
#include <cooperative_groups.h>

#include "shim/pkft_device.h"
#include "tests/e2e/persistent/mailbox.h"

namespace cg = cooperative_groups;

constexpr unsigned SPRAWL_REGISTERS = 24;

__device__ unsigned history[8];

static __device__ unsigned mix(unsigned state, unsigned more)
{
    return (state ^ state >> 15) * 2654435761U + more;
}

/* The group goes by reference, so the workspace's address lies in local memory. */
static __device__ __noinline__ unsigned exchange(const cg::grid_group &grid, unsigned *words,
                                                 unsigned *recent, unsigned own)
{
    words[grid.thread_rank()] = own;
    grid.sync();
    own = mix(own, words[(grid.thread_rank() + 33) % grid.size()] + recent[own % 4]);
    recent[own % 4] = own;
    grid.sync();
    return own;
}

extern "C" __global__ void stir(unsigned *words, unsigned rounds)
{
    cg::grid_group grid = cg::this_grid();
    unsigned own = words[grid.thread_rank()] + grid.thread_rank(), recent[4] = {};
#pragma unroll 1
    for (unsigned round = 0; round < rounds; round++) {
        own = exchange(grid, words, recent, own);
        if (grid.thread_rank() == 0)
            history[round % 8] += own;
    }
    words[grid.thread_rank()] = own + history[0] * (grid.thread_rank() == 0);
}

extern "C" __global__ void triple(unsigned *words)
{
    unsigned *own = &words[blockIdx.x * blockDim.x + threadIdx.x];
    *own = 3 * *own + 1;
}

static __device__ bool is_released(const volatile unsigned *flag)
{
    __nanosleep(1000000);
    return __syncthreads_or(static_cast<int>(*flag));
}

/* Block `absent` reaches no safepoint, for a reason that no analysis can see. */
static __device__ void await_release(unsigned *words, const unsigned *flag, unsigned absent)
{
    __shared__ unsigned kept[64];
    unsigned own = mix(threadIdx.x, blockIdx.x);
    kept[threadIdx.x] = own;
    bool is_absent = __syncthreads_or(blockIdx.x == absent);
    for (unsigned round = 0; !is_released(flag) || round < 4; round++) {
        own = round < 4 ? mix(own, kept[(threadIdx.x + round) % 64]) : own;
        if (!is_absent)
            pkft_safepoint();
    }
    words[blockIdx.x * blockDim.x + threadIdx.x] = own + kept[63 - threadIdx.x];
}

extern "C" __global__ void linger(unsigned *words, const unsigned *flag, unsigned absent)
{
    await_release(words, flag, absent);
}

/* pkft sets no limit on the twin's registers where the kernel has one of its own. This one needs so
 * many that any more cost it blocks. */
extern "C" __global__ __maxnreg__(255) void sprawl(unsigned *words, const unsigned *flag,
                                                   unsigned absent)
{
    unsigned *own = &words[blockIdx.x * blockDim.x + threadIdx.x], kept[SPRAWL_REGISTERS];
#pragma unroll
    for (unsigned &each : kept)
        each = *static_cast<volatile unsigned *>(own);
    await_release(words, flag, absent);
#pragma unroll
    for (unsigned each : kept)
        *own = mix(*own, each);
}

extern "C" __global__ void spin(unsigned *words, const unsigned *flag, unsigned value)
{
    while (!is_released(flag))
        continue;
    words[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

/* Its answers depend on all earlier requests: through a register, shared memory and two buffers
 * that change places. */
extern "C" __global__ void serve(volatile mailbox *box, request *current, unsigned *from,
                                 unsigned *to)
{
    __shared__ unsigned sums[MAILBOX_THREADS];
    cg::grid_group grid = cg::this_grid();
    unsigned rank = grid.thread_rank(), own = rank;
    sums[threadIdx.x] = 0;
    for (unsigned served = 0;;) {
        if (rank == 0) {
            current->number = box->asked.number;
            __threadfence_system();
            current->value = box->asked.value;
        }
        grid.sync();
        request asked = *current;
        if (asked.number == MAILBOX_QUIT)
            return;
        if (asked.number == served) {
            __nanosleep(200000);
            grid.sync();
            continue;
        }
        own = mix(own, asked.value + from[(rank + 1) % grid.size()]);
        to[rank] = sums[threadIdx.x] += own;
        unsigned *written = to;
        to = from;
        from = written;
        served = asked.number;
        grid.sync();
        if (rank == 0) {
            box->answered.value = from[asked.value % grid.size()];
            __threadfence_system();
            box->answered.number = served;
        }
    }
}
