/* Linked in front of the software GPU's objects, so that these definitions win. */
#include "tests/simgpu/api/api.h"

#include "tests/bench/shim/idle_driver.h"

#define EXPORTED __attribute__((visibility("default")))

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, CUstream stream,
                                 void **pointers, void **extra)
{
    if (grid_z == IDLE_GRID_DEPTH)
        return CUDA_SUCCESS;
    return cuLaunchKernel_ptsz(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                               shared_bytes, stream ?: CU_STREAM_LEGACY, pointers, extra);
}

/* It reads a thread-local variable, for which the software GPU would take its lock. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED CUresult cuCtxGetCurrent(CUcontext *context)
{
    return api_context_get_current(context);
}
