/* Makes actions from the program's descriptions. */
#include "tests/simgpu/api/action.h"

#include <stdlib.h>
#include <string.h>

#include "tests/simgpu/api/describe.h"
#include "tests/simgpu/api/graph.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/api/values.h"
#include "tests/simgpu/base/report.h"

static CUresult describe_kernel(const CUDA_KERNEL_NODE_PARAMS_v3 *given, struct action *action)
{
    CUDA_KERNEL_NODE_PARAMS request;
    _Static_assert(sizeof request == sizeof *given, "the two versions have the same fields");
    memcpy(&request, given, sizeof request);
    action->came_in_extra = request.extra;
    return launch_describe(&request, NULL, &action->launch);
}

static CUresult describe_transfer(const CUgraphNodeParams *given, struct transfer *transfer)
{
    struct context *context;
    bool is_copy = given->type == CU_GRAPH_NODE_TYPE_MEMCPY;
    TRY(context_find(is_copy ? given->memcpy.copyCtx : given->memset.ctx, &context));
    CUDA_MEMSET_NODE_PARAMS set;
    memcpy(&set, &given->memset, sizeof set);
    TRY(is_copy ? describe_copy(&given->memcpy.copyParams, transfer)
                : describe_memset(&set, transfer));
    return valid_if(transfer_bytes(transfer) > 0);
}

static CUresult describe_child(const CUDA_CHILD_GRAPH_NODE_PARAMS *given, struct action *action)
{
    struct graph *graph;
    TRY(graph_find(given->graph, &graph));
    if (given->ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE)
        return CUDA_ERROR_NOT_SUPPORTED;
    action->child = graph_copy(graph);
    return CUDA_SUCCESS;
}

static void own_batch(CUDA_BATCH_MEM_OP_NODE_PARAMS_v2 *batch)
{
    batch->paramArray = must_copy(batch->paramArray, batch->count * sizeof *batch->paramArray);
}

/* Both kinds of event node have the event as their only parameter. */
static CUevent event_of(const struct action *action)
{
    return action->given.eventWait.event;
}

CUresult action_describe(const CUgraphNodeParams *given, struct action *action)
{
    TRY(valid_if(given));
    *action = (struct action){.given = *given};
    switch (given->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return describe_kernel(&given->kernel, action);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return describe_transfer(given, &action->transfer);
    case CU_GRAPH_NODE_TYPE_HOST:
        return valid_if(given->host.fn);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return describe_child(&given->graph, action);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        action->event_id = handle_id(event_of(action));
        return valid_if(handle_find(event_of(action), HANDLE_EVENT));
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        TRY(values_check(given->memOp.paramArray, given->memOp.count, given->memOp.flags));
        own_batch(&action->given.memOp);
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

struct action action_clone(const struct action *action)
{
    struct action clone = *action;
    clone.launch.arguments = must_copy(action->launch.arguments, action->launch.argument_bytes);
    clone.launch.attributes = (attribute_list){0};
    attributes_copy(&clone.launch.attributes, &action->launch.attributes);
    if (action->child)
        clone.child = graph_copy(action->child);
    if (action->given.type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        own_batch(&clone.given.memOp);
    return clone;
}

void action_release(const struct action *action)
{
    launch_release(&action->launch);
    if (action->child)
        graph_free(action->child);
    if (action->given.type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        free(action->given.memOp.paramArray);
}

void action_replace(struct action *old, const struct action *action)
{
    struct action replaced = *old;
    *old = *action;
    attributes_copy(&old->launch.attributes, &replaced.launch.attributes);
    action_release(&replaced);
}

CUresult action_load(const struct action *action, const struct context *context)
{
    if (action->event_id)
        return valid_if(handle_id(event_of(action)) == action->event_id);
    if (action->given.type != CU_GRAPH_NODE_TYPE_KERNEL)
        return CUDA_SUCCESS;
    struct function *function;
    TRY(launch_function(&action->launch, &function));
    if (function->module->context != context)
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(launch_check_size(&action->launch, function));
    return function_load(function);
}
