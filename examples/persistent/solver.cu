/* Conjugate gradients for a Poisson problem on a square, in one cooperative launch. It knows
 * nothing of pkft. Sums are taken in a fixed order, so every run gives the same bits. */
#include <cooperative_groups.h>

#include "examples/persistent/kernels.h"

namespace cg = cooperative_groups;

/* Every thread of the grid gets the sum of all their values. */
static __device__ float grid_sum(const cg::grid_group &grid, float value, float *partials)
{
    __shared__ float warp_sums[SOLVER_THREADS / 32], total;
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    if (threadIdx.x % 32 == 0)
        warp_sums[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        float sum = 0;
        for (float each : warp_sums)
            sum += each;
        partials[blockIdx.x] = sum;
    }
    grid.sync();
    if (threadIdx.x == 0) {
        float sum = 0;
        for (unsigned block = 0; block < gridDim.x; block++)
            sum += partials[block];
        total = sum;
    }
    __syncthreads();
    return total;
}

static __device__ float laplacian(const float *u, int i, int side)
{
    int column = i % side;
    return 4 * u[i] - (column > 0 ? u[i - 1] : 0) - (column < side - 1 ? u[i + 1] : 0) -
           (i >= side ? u[i - side] : 0) - (i < side * (side - 1) ? u[i + side] : 0);
}

/* `x` starts as zeros, and `r` and `p` as the right-hand side. */
extern "C" __global__ void solve(solver_problem problem)
{
    cg::grid_group grid = cg::this_grid();
    float *x = problem.x, *r = problem.r, *p = problem.p, *q = problem.q;
    int first = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    int stride = static_cast<int>(gridDim.x * blockDim.x), size = problem.side * problem.side;

    float own = 0;
    for (int i = first; i < size; i += stride)
        own += r[i] * r[i];
    float residual = grid_sum(grid, own, problem.partials);

    for (int iteration = 0; iteration < problem.iterations; iteration++) {
        own = 0;
        for (int i = first; i < size; i += stride) {
            q[i] = laplacian(p, i, problem.side);
            own += p[i] * q[i];
        }
        float step = residual / grid_sum(grid, own, problem.partials + gridDim.x);

        own = 0;
        for (int i = first; i < size; i += stride) {
            x[i] += step * p[i];
            r[i] -= step * q[i];
            own += r[i] * r[i];
        }
        float previous = residual;
        residual = grid_sum(grid, own, problem.partials);

        for (int i = first; i < size; i += stride)
            p[i] = r[i] + residual / previous * p[i];
        grid.sync();
    }
    if (first == 0)
        problem.partials[0] = residual;
}
