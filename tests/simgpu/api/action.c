/* Makes actions from the program's descriptions, and work from actions. */
#include "tests/simgpu/api/action.h"

#include <stdlib.h>
#include <string.h>

#include "tests/simgpu/api/describe.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

CUresult action_of_kernel(const CUDA_KERNEL_NODE_PARAMS *request, struct action *action)
{
    TRY(valid_if(request));
    *action = (struct action){.type = CU_GRAPH_NODE_TYPE_KERNEL, .came_in_extra = request->extra};
    return launch_describe(request, NULL, &action->launch);
}

/* The second version only adds fields at the end. */
CUresult action_of_kernel_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *request, struct action *action)
{
    TRY(valid_if(request));
    CUDA_KERNEL_NODE_PARAMS widened = {0};
    memcpy(&widened, request, sizeof *request);
    return action_of_kernel(&widened, action);
}

CUresult action_of_copy(const CUDA_MEMCPY3D *copy, CUcontext context, struct action *action)
{
    struct context *found;
    TRY(context_find(context, &found));
    TRY(valid_if(copy));
    *action = (struct action){.type = CU_GRAPH_NODE_TYPE_MEMCPY, .copy = *copy};
    TRY(describe_copy(copy, &action->transfer));
    return valid_if(transfer_bytes(&action->transfer) > 0);
}

CUresult action_of_memset(const CUDA_MEMSET_NODE_PARAMS *set, CUcontext context,
                          struct action *action)
{
    struct context *found;
    TRY(context_find(context, &found));
    TRY(valid_if(set));
    *action = (struct action){.type = CU_GRAPH_NODE_TYPE_MEMSET, .set = *set};
    TRY(describe_memset(set, &action->transfer));
    return valid_if(transfer_bytes(&action->transfer) > 0);
}

struct action action_clone(const struct action *action)
{
    struct action clone = *action;
    clone.launch.arguments = must_copy(action->launch.arguments, action->launch.argument_bytes);
    return clone;
}

void action_release(const struct action *action)
{
    free(action->launch.arguments);
}

CUresult action_load(const struct action *action, const struct context *context)
{
    if (action->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return CUDA_SUCCESS;
    struct function *function;
    TRY(launch_function(&action->launch, &function));
    if (function->module->context != context)
        return CUDA_ERROR_NOT_SUPPORTED;
    return function_load(function);
}

struct work *action_make_work(const struct action *action, int priority)
{
    if (action->type == CU_GRAPH_NODE_TYPE_EMPTY)
        return work_new(WORK_MARK);
    if (action->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return launch_make_work(&action->launch,
                                handle_find(action->launch.function, HANDLE_FUNCTION), priority);
    struct work *work = work_new(WORK_TRANSFER);
    work->transfer = action->transfer;
    return work;
}
