/* The parameters and attributes of a graph's nodes. */
#include "tests/simgpu/api/graph.h"

#include <stdlib.h>
#include <string.h>

#include "tests/simgpu/base/report.h"

CUresult api_graph_add(CUgraphNode *node, CUgraph handle, const CUgraphNode *dependencies,
                       const CUgraphEdgeData *data, size_t count, CUgraphNodeParams *given)
{
    struct graph *graph;
    struct action action;
    TRY(edges_check(data, count));
    TRY(graph_find(handle, &graph));
    TRY(action_describe(given, &action));
    return graph_add(graph, dependencies, count, &action, node);
}

CUresult api_graph_add_v1(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                          size_t count, CUgraphNodeParams *given)
{
    return api_graph_add(node, graph, dependencies, NULL, count, given);
}

CUresult api_node_type(CUgraphNode handle, CUgraphNodeType *type)
{
    struct node *node;
    TRY(node_find(handle, &node));
    return ANSWER(type, node->action.given.type);
}

static CUresult find_node_of_type(CUgraphNode handle, CUgraphNodeType type, struct node **node)
{
    TRY(node_find(handle, node));
    return valid_if((*node)->action.given.type == type);
}

static void **point_at_arguments(struct launch *launch, bool as_extra,
                                 const struct interp_kernel *kernel)
{
    if (as_extra) {
        void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, launch->arguments,
                         CU_LAUNCH_PARAM_BUFFER_SIZE, &launch->argument_bytes, CU_LAUNCH_PARAM_END};
        return must_copy(extra, sizeof extra);
    }
    void **pointers = must_allocate(kernel->parameter_count * sizeof *pointers);
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        pointers[i] = (char *)launch->arguments + kernel->parameters[i].offset;
    return pointers;
}

/* Arguments come back in the form in which they were given, so a caller must expect either. */
CUresult api_node_get_kernel(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS *answer)
{
    struct node *node;
    struct function *function;
    TRY(find_node_of_type(handle, CU_GRAPH_NODE_TYPE_KERNEL, &node));
    struct action *action = &node->action;
    TRY(launch_function(&action->launch, &function));
    TRY(ANSWER(answer, action->launch.shape));
    if (!node->argument_pointers)
        node->argument_pointers =
            point_at_arguments(&action->launch, action->came_in_extra, function->kernel);
    *(action->came_in_extra ? &answer->extra : &answer->kernelParams) = node->argument_pointers;
    return CUDA_SUCCESS;
}

CUresult api_node_get_kernel_v1(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS_v1 *answer)
{
    CUDA_KERNEL_NODE_PARAMS wide;
    TRY(valid_if(answer));
    TRY(api_node_get_kernel(handle, &wide));
    if (!wide.func)
        wide.func = (CUfunction)wide.kern;
    memcpy(answer, &wide, sizeof *answer);
    return CUDA_SUCCESS;
}

/* The new parameters may point into the old ones, so those go last. */
CUresult api_node_set(CUgraphNode handle, CUgraphNodeParams *given)
{
    struct node *node;
    struct action action;
    TRY(valid_if(given));
    TRY(find_node_of_type(handle, given->type, &node));
    TRY(action_describe(given, &action));
    action_replace(&node->action, &action);
    free(node->argument_pointers);
    node->argument_pointers = NULL;
    return CUDA_SUCCESS;
}

CUresult api_node_get_copy(CUgraphNode handle, CUDA_MEMCPY3D *copy)
{
    struct node *node;
    TRY(find_node_of_type(handle, CU_GRAPH_NODE_TYPE_MEMCPY, &node));
    return ANSWER(copy, node->action.given.memcpy.copyParams);
}

/* For the types whose own structure is the start of their part of CUgraphNodeParams. */
static CUresult read_given(CUgraphNode handle, CUgraphNodeType type, void *answer, size_t bytes)
{
    struct node *node;
    TRY(find_node_of_type(handle, type, &node));
    TRY(valid_if(answer));
    memcpy(answer, node->action.given.reserved1, bytes);
    return CUDA_SUCCESS;
}

CUresult api_node_get_memset(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *set)
{
    return read_given(node, CU_GRAPH_NODE_TYPE_MEMSET, set, sizeof *set);
}

CUresult api_node_get_host(CUgraphNode node, CUDA_HOST_NODE_PARAMS *host)
{
    return read_given(node, CU_GRAPH_NODE_TYPE_HOST, host, sizeof *host);
}

CUresult api_node_get_values(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    return read_given(node, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, batch, sizeof *batch);
}

CUresult api_node_get_record(CUgraphNode node, CUevent *event)
{
    return read_given(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event, sizeof(CUevent));
}

CUresult api_node_get_wait(CUgraphNode node, CUevent *event)
{
    return read_given(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event, sizeof(CUevent));
}

/* The node's own graph: a change to it is a change to the node. */
CUresult api_node_get_child(CUgraphNode handle, CUgraph *child)
{
    struct node *node;
    TRY(find_node_of_type(handle, CU_GRAPH_NODE_TYPE_GRAPH, &node));
    return ANSWER(child, graph_handle(node->action.child));
}

CUresult api_node_get_attribute(CUgraphNode handle, CUkernelNodeAttrID id,
                                CUkernelNodeAttrValue *value)
{
    struct node *node;
    TRY(find_node_of_type(handle, CU_GRAPH_NODE_TYPE_KERNEL, &node));
    TRY(attribute_check(id));
    return ANSWER(value, attribute_get(&node->action.launch.attributes, id));
}

CUresult api_node_set_attribute(CUgraphNode handle, CUkernelNodeAttrID id,
                                const CUkernelNodeAttrValue *value)
{
    struct node *node;
    TRY(find_node_of_type(handle, CU_GRAPH_NODE_TYPE_KERNEL, &node));
    return attribute_set(&node->action.launch.attributes, id, value);
}

CUresult api_node_copy_attributes(CUgraphNode to_handle, CUgraphNode from_handle)
{
    struct node *to, *from;
    TRY(find_node_of_type(to_handle, CU_GRAPH_NODE_TYPE_KERNEL, &to));
    TRY(find_node_of_type(from_handle, CU_GRAPH_NODE_TYPE_KERNEL, &from));
    attributes_copy(&to->action.launch.attributes, &from->action.launch.attributes);
    return CUDA_SUCCESS;
}
