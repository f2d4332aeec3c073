/* Checks launches as the driver does, and submits them. */
#include "tests/simgpu/api/launch.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/api/capture.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

enum {
    MAX_ARGUMENT_BYTES = 32764,
    WORKSPACE_BYTES = 64
};

static uint64_t thread_count(const CUDA_KERNEL_NODE_PARAMS *shape)
{
    return (uint64_t)shape->blockDimX * shape->blockDimY * shape->blockDimZ;
}

static bool is_within(uint64_t value, uint64_t most)
{
    return value >= 1 && value <= most;
}

static bool fits_device(const CUDA_KERNEL_NODE_PARAMS *shape)
{
    return is_within(shape->gridDimX, INT_MAX) && is_within(shape->gridDimY, MAX_GRID_HEIGHT) &&
           is_within(shape->gridDimZ, MAX_GRID_HEIGHT) &&
           is_within(shape->blockDimX, BLOCK_THREADS) &&
           is_within(shape->blockDimY, BLOCK_THREADS) &&
           is_within(shape->blockDimZ, MAX_BLOCK_DEPTH) && thread_count(shape) <= BLOCK_THREADS;
}

static bool meets_launch_bounds(const CUDA_KERNEL_NODE_PARAMS *shape,
                                const struct interp_kernel *kernel)
{
    const uint32_t *required = kernel->required_dim;
    if (required[0])
        return shape->blockDimX == required[0] && shape->blockDimY == max_u64(required[1], 1) &&
               shape->blockDimZ == max_u64(required[2], 1);
    return !kernel->max_threads || thread_count(shape) <= kernel->max_threads;
}

/* How many of its blocks one empty multiprocessor holds. */
static uint64_t room_for(const CUDA_KERNEL_NODE_PARAMS *shape, const struct interp_kernel *kernel)
{
    struct resources block = occupancy_of_block(kernel, thread_count(shape), shape->sharedMemBytes);
    return occupancy_room(NULL, &block);
}

static CUresult check_shape(const CUDA_KERNEL_NODE_PARAMS *shape, const struct function *function)
{
    TRY(valid_if(fits_device(shape) && meets_launch_bounds(shape, function->kernel) &&
                 (int64_t)shape->sharedMemBytes <=
                     function_preference(function, PREFERENCE_MAX_DYNAMIC_SHARED_BYTES)));
    return room_for(shape, function->kernel) ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
}

static CUresult gather_from_extra(void **extra, const struct launch *launch)
{
    const void *buffer = NULL;
    const size_t *bytes = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            bytes = extra[1];
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    if (launch->argument_bytes == 0)
        return CUDA_SUCCESS;
    TRY(valid_if(buffer && bytes && *bytes <= MAX_ARGUMENT_BYTES));
    memcpy(launch->arguments, buffer, min_u64(*bytes, launch->argument_bytes));
    return CUDA_SUCCESS;
}

static CUresult gather_arguments(const CUDA_KERNEL_NODE_PARAMS *request,
                                 const struct interp_kernel *kernel, const struct launch *launch)
{
    if (request->extra)
        return request->kernelParams ? CUDA_ERROR_INVALID_VALUE
                                     : gather_from_extra(request->extra, launch);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        TRY(valid_if(request->kernelParams && request->kernelParams[i]));
        memcpy((char *)launch->arguments + kernel->parameters[i].offset, request->kernelParams[i],
               kernel->parameters[i].bytes);
    }
    return CUDA_SUCCESS;
}

CUresult launch_describe(const CUDA_KERNEL_NODE_PARAMS *request, struct context *context,
                         struct launch *launch)
{
    struct function *function;
    TRY(valid_if(request));
    if (!request->func && request->ctx)
        TRY(context_find(request->ctx, &context));
    TRY(function_resolve(request->func ? request->func : (CUfunction)request->kern, context,
                         &function));
    TRY(check_shape(request, function));

    *launch = (struct launch){.shape = *request,
                              .function = function->handle,
                              .function_id = handle_id(function->handle),
                              .arguments = must_allocate(function->kernel->parameter_bytes),
                              .argument_bytes = function->kernel->parameter_bytes};
    launch->shape.kernelParams = launch->shape.extra = NULL;
    CUresult result = gather_arguments(request, function->kernel, launch);
    if (result != CUDA_SUCCESS)
        free(launch->arguments);
    return result;
}

CUresult launch_function(const struct launch *launch, struct function **function)
{
    if (handle_id(launch->function) != launch->function_id)
        return CUDA_ERROR_INVALID_HANDLE;
    return function_find(launch->function, function);
}

void launch_release(const struct launch *launch)
{
    free(launch->arguments);
    free(launch->attributes.items);
}

bool launch_is_cooperative(const struct launch *launch)
{
    return attribute_get(&launch->attributes, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative;
}

int launch_priority(const struct launch *launch)
{
    return attribute_get(&launch->attributes, CU_LAUNCH_ATTRIBUTE_PRIORITY).priority;
}

CUresult launch_check_size(const struct launch *launch, const struct function *function)
{
    const CUDA_KERNEL_NODE_PARAMS *shape = &launch->shape;
    uint64_t block_count = (uint64_t)shape->gridDimX * shape->gridDimY * shape->gridDimZ;
    if (launch_is_cooperative(launch) && block_count > SM_COUNT * room_for(shape, function->kernel))
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    return CUDA_SUCCESS;
}

/* grid.sync() counts arrivals in zeroed memory whose address is in two environment registers. */
static void give_workspace(struct work *work, struct region *workspace)
{
    memset(space_expose(workspace), 0, WORKSPACE_BYTES);
    work->workspace = workspace;
    work->grid.is_cooperative = true;
    work->grid.launch.environment[1] = (uint32_t)(workspace->range.start >> 32);
    work->grid.launch.environment[2] = (uint32_t)workspace->range.start;
}

struct work *launch_make_work(const struct launch *launch, const struct function *function,
                              int priority)
{
    const CUDA_KERNEL_NODE_PARAMS *shape = &launch->shape;
    CUdevice device = function->module->context->device;
    struct region *workspace = NULL;
    if (launch_is_cooperative(launch)) {
        workspace = space_allocate(REGION_WORKSPACE, device, WORKSPACE_BYTES, WORKSPACE_BYTES);
        if (!workspace)
            return NULL;
    }
    struct work *work = work_new(WORK_KERNEL);
    work->owned = must_copy(launch->arguments, launch->argument_bytes);
    work->grid = (struct grid){
        .launch = {.kernel = function->kernel,
                   .grid_dim = {shape->gridDimX, shape->gridDimY, shape->gridDimZ},
                   .block_dim = {shape->blockDimX, shape->blockDimY, shape->blockDimZ},
                   .parameters = work->owned,
                   .dynamic_shared_bytes = shape->sharedMemBytes},
        .device = device,
        .priority = clamp_priority(priority),
    };
    if (workspace)
        give_workspace(work, workspace);
    return work;
}

static CUresult read_attributes(const CUlaunchConfig *config, const struct stream *stream,
                                struct launch *launch)
{
    if (stream->priority != 0)
        TRY(attribute_set(&launch->attributes, CU_LAUNCH_ATTRIBUTE_PRIORITY,
                          &(CUlaunchAttributeValue){.priority = stream->priority}));
    for (unsigned i = 0; i < config->numAttrs; i++)
        TRY(attribute_set(&launch->attributes, config->attrs[i].id, &config->attrs[i].value));
    return CUDA_SUCCESS;
}

static CUresult submit(struct action *action, const CUlaunchConfig *config, struct stream *stream)
{
    struct launch *launch = &action->launch;
    struct function *function;
    TRY(read_attributes(config, stream, launch));
    TRY(launch_function(launch, &function));
    if (function->module->context != context_of(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(launch_check_size(launch, function));
    if (stream->branch) {
        TRY(function_load(function));
        return capture_add(stream, action);
    }
    TRY(function_prepare_launch(function));
    struct work *work = launch_make_work(launch, function, launch_priority(launch));
    if (!work)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (settings.launch_blocking)
        return stream_submit_and_wait(stream, work);
    stream_submit(stream, work);
    return CUDA_SUCCESS;
}

CUresult api_launch_configured(const CUlaunchConfig *config, CUfunction function, void **arguments,
                               void **extra)
{
    struct stream *stream;
    TRY(valid_if(config && (config->attrs || config->numAttrs == 0)));
    TRY(stream_find_for_work(config->hStream, &stream));

    CUDA_KERNEL_NODE_PARAMS request = {.func = function,
                                       .gridDimX = config->gridDimX,
                                       .gridDimY = config->gridDimY,
                                       .gridDimZ = config->gridDimZ,
                                       .blockDimX = config->blockDimX,
                                       .blockDimY = config->blockDimY,
                                       .blockDimZ = config->blockDimZ,
                                       .sharedMemBytes = config->sharedMemBytes,
                                       .kernelParams = arguments,
                                       .extra = extra};
    struct action action = {.given.type = CU_GRAPH_NODE_TYPE_KERNEL, .came_in_extra = extra};
    TRY(launch_describe(&request, context_of(stream), &action.launch));
    CUresult result = submit(&action, config, stream);
    action_release(&action);
    return result;
}

CUresult api_launch(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                    CUstream stream, void **arguments, void **extra)
{
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                             block_z, shared_bytes, stream, NULL,    0};
    return api_launch_configured(&config, function, arguments, extra);
}

CUresult api_launch_cooperative(CUfunction function, unsigned grid_x, unsigned grid_y,
                                unsigned grid_z, unsigned block_x, unsigned block_y,
                                unsigned block_z, unsigned shared_bytes, CUstream stream,
                                void **arguments)
{
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x,      block_y,
                             block_z, shared_bytes, stream, &cooperative, 1};
    return api_launch_configured(&config, function, arguments, NULL);
}
