/* Wrappers for kernel launches. */
#include "shim/api/wrapper.h"

static inline void start_launch(struct call *call, CUfunction function, struct geometry geometry,
                                struct arguments arguments, CUstream stream)
{
    call_start_on(call, &launch_call, stream);
    call->launch.function = function;
    call->launch.geometry = geometry;
    call->launch.arguments = arguments;
}

CUresult wrap_launch(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                     unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                     CUstream stream, void **pointers, void **extra)
{
    struct geometry geometry = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    struct call call;
    start_launch(&call, function, geometry, (struct arguments){pointers, extra}, stream);
    return FORWARD(&call, wrap_launch, call.launch.function, grid_x, grid_y, grid_z, block_x,
                   block_y, block_z, shared_bytes, stream, pointers, extra);
}

CUresult wrap_launch_cooperative(CUfunction function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, CUstream stream,
                                 void **pointers)
{
    struct geometry geometry = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    struct call call;
    start_launch(&call, function, geometry, (struct arguments){pointers, NULL}, stream);
    call.launch.is_cooperative = true;
    return FORWARD(&call, wrap_launch_cooperative, call.launch.function, grid_x, grid_y, grid_z,
                   block_x, block_y, block_z, shared_bytes, stream, pointers);
}

CUresult wrap_launch_with_config(const CUlaunchConfig *config, CUfunction function, void **pointers,
                                 void **extra)
{
    CUlaunchConfig shape = config ? *config : (CUlaunchConfig){0};
    struct geometry geometry = {{shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                                {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                                shape.sharedMemBytes};
    struct call call;
    start_launch(&call, function, geometry, (struct arguments){pointers, extra}, shape.hStream);
    call.launch.config = config;
    return FORWARD(&call, wrap_launch_with_config, config, call.launch.function, pointers, extra);
}
