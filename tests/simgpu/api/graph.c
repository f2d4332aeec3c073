/* Builds graphs node by node, and answers questions about them. */
#include "tests/simgpu/api/graph.h"

#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

CUresult graph_find(CUgraph handle, struct graph **graph)
{
    *graph = handle_find(handle, HANDLE_GRAPH);
    return valid_if(*graph);
}

CUresult node_find(CUgraphNode handle, struct node **node)
{
    *node = handle_find(handle, HANDLE_NODE);
    return valid_if(*node);
}

static void destroy_node(void *object)
{
    struct node *node = object;
    action_release(&node->action);
    free(node->argument_pointers);
    free(node);
}

static void destroy_graph(void *object)
{
    struct graph *graph = object;
    for (size_t i = 0; i < graph->nodes.count; i++)
        handle_destroy(graph->nodes.items[i]->handle);
    free(graph->nodes.items);
    free(graph->edges.items);
    free(graph);
}

CUresult api_graph_create(CUgraph *handle, unsigned flags)
{
    TRY(valid_if(handle && flags == 0));
    struct graph *graph = must_allocate(sizeof *graph);
    *handle = handle_new(HANDLE_GRAPH, graph, NULL, destroy_graph);
    graph->id = handle_id(*handle);
    return CUDA_SUCCESS;
}

CUresult api_graph_destroy(CUgraph handle)
{
    struct graph *graph;
    TRY(graph_find(handle, &graph));
    handle_destroy(handle);
    return CUDA_SUCCESS;
}

static CUresult find_index(const struct graph *graph, CUgraphNode handle, size_t *index)
{
    struct node *node;
    TRY(node_find(handle, &node));
    *index = node->index;
    return valid_if(node->graph == graph);
}

/* Only the edges from `first_suspect` on can be the same as this one. */
static CUresult add_edge(struct graph *graph, CUgraphNode from, size_t to, size_t first_suspect)
{
    struct edge edge = {.to = to};
    TRY(find_index(graph, from, &edge.from));
    for (size_t i = first_suspect; i < graph->edges.count; i++)
        TRY(valid_if(graph->edges.items[i].from != edge.from || graph->edges.items[i].to != to));
    TRY(valid_if(edge.from != to));
    must(ARRAY_PUSH(&graph->edges, edge));
    return CUDA_SUCCESS;
}

static CUresult connect_new_node(struct graph *graph, const CUgraphNode *dependencies, size_t count)
{
    TRY(valid_if(dependencies || count == 0));
    size_t old_count = graph->edges.count;
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = add_edge(graph, dependencies[i], graph->nodes.count, old_count);
    if (result != CUDA_SUCCESS)
        graph->edges.count = old_count;
    return result;
}

/* Takes the action over, even when it fails. */
static CUresult add_node(CUgraphNode *handle, CUgraph graph_handle, const CUgraphNode *dependencies,
                         size_t count, const struct action *action)
{
    struct graph *graph = handle_find(graph_handle, HANDLE_GRAPH);
    if (!handle || !graph || connect_new_node(graph, dependencies, count) != CUDA_SUCCESS) {
        action_release(action);
        return CUDA_ERROR_INVALID_VALUE;
    }
    struct node *node = must_allocate(sizeof *node);
    *node = (struct node){.handle = handle_new(HANDLE_NODE, node, NULL, destroy_node),
                          .graph = graph,
                          .index = graph->nodes.count,
                          .action = *action};
    must(ARRAY_PUSH(&graph->nodes, node));
    *handle = node->handle;
    return CUDA_SUCCESS;
}

CUresult api_graph_add_empty(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                             size_t count)
{
    struct action action = {.type = CU_GRAPH_NODE_TYPE_EMPTY};
    return add_node(node, graph, dependencies, count, &action);
}

CUresult api_graph_add_kernel(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *request)
{
    struct action action;
    TRY(action_of_kernel(request, &action));
    return add_node(node, graph, dependencies, count, &action);
}

CUresult api_graph_add_kernel_v1(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *request)
{
    struct action action;
    TRY(action_of_kernel_v1(request, &action));
    return add_node(node, graph, dependencies, count, &action);
}

CUresult api_graph_add_copy(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                            size_t count, const CUDA_MEMCPY3D *copy, CUcontext context)
{
    struct action action;
    TRY(action_of_copy(copy, context, &action));
    return add_node(node, graph, dependencies, count, &action);
}

CUresult api_graph_add_memset(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS *set, CUcontext context)
{
    struct action action;
    TRY(action_of_memset(set, context, &action));
    return add_node(node, graph, dependencies, count, &action);
}

static CUresult connect_nodes(struct graph *graph, CUgraphNode from, CUgraphNode to,
                              const CUgraphEdgeData *data)
{
    if (data && (data->type || data->from_port || data->to_port))
        return CUDA_ERROR_NOT_SUPPORTED;
    size_t index;
    TRY(find_index(graph, to, &index));
    return add_edge(graph, from, index, 0);
}

CUresult api_graph_add_edges(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                             const CUgraphEdgeData *data, size_t count)
{
    struct graph *graph;
    TRY(graph_find(handle, &graph));
    TRY(valid_if(count == 0 || (from && to)));
    size_t old_count = graph->edges.count;
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = connect_nodes(graph, from[i], to[i], data ? &data[i] : NULL);
    if (result != CUDA_SUCCESS)
        graph->edges.count = old_count;
    return result;
}

CUresult api_graph_add_edges_v1(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count)
{
    return api_graph_add_edges(handle, from, to, NULL, count);
}

CUresult api_graph_nodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    struct graph *graph;
    TRY(graph_find(handle, &graph));
    TRY(valid_if(count));
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? graph->nodes.items[i]->handle : NULL;
    *count = nodes ? min_u64(*count, graph->nodes.count) : graph->nodes.count;
    return CUDA_SUCCESS;
}

CUresult api_graph_edges(CUgraph handle, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
                         size_t *count)
{
    struct graph *graph;
    TRY(graph_find(handle, &graph));
    TRY(valid_if(count && !from == !to && (from || !data)));
    for (size_t i = 0; from && i < *count; i++) {
        const struct edge *edge = i < graph->edges.count ? &graph->edges.items[i] : NULL;
        from[i] = edge ? graph->nodes.items[edge->from]->handle : NULL;
        to[i] = edge ? graph->nodes.items[edge->to]->handle : NULL;
        if (data)
            data[i] = (CUgraphEdgeData){0};
    }
    *count = from ? min_u64(*count, graph->edges.count) : graph->edges.count;
    return CUDA_SUCCESS;
}

CUresult api_graph_edges_v1(CUgraph handle, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    return api_graph_edges(handle, from, to, NULL, count);
}

CUresult api_node_type(CUgraphNode handle, CUgraphNodeType *type)
{
    struct node *node;
    TRY(node_find(handle, &node));
    return ANSWER(type, node->action.type);
}

static CUresult find_node_of_type(CUgraphNode handle, CUgraphNodeType type, struct node **node)
{
    TRY(node_find(handle, node));
    return valid_if((*node)->action.type == type);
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

CUresult api_node_get_copy(CUgraphNode handle, CUDA_MEMCPY3D *copy)
{
    struct node *node;
    TRY(find_node_of_type(handle, CU_GRAPH_NODE_TYPE_MEMCPY, &node));
    return ANSWER(copy, node->action.copy);
}

CUresult api_node_get_memset(CUgraphNode handle, CUDA_MEMSET_NODE_PARAMS *set)
{
    struct node *node;
    TRY(find_node_of_type(handle, CU_GRAPH_NODE_TYPE_MEMSET, &node));
    return ANSWER(set, node->action.set);
}

/* Takes the action over, even when it fails. */
static CUresult replace_action(CUgraphNode handle, const struct action *action)
{
    struct node *node;
    if (find_node_of_type(handle, action->type, &node) != CUDA_SUCCESS) {
        action_release(action);
        return CUDA_ERROR_INVALID_VALUE;
    }
    action_release(&node->action);
    free(node->argument_pointers);
    node->argument_pointers = NULL;
    node->action = *action;
    return CUDA_SUCCESS;
}

CUresult api_node_set_kernel(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *request)
{
    struct action action;
    TRY(action_of_kernel(request, &action));
    return replace_action(node, &action);
}

CUresult api_node_set_kernel_v1(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *request)
{
    struct action action;
    TRY(action_of_kernel_v1(request, &action));
    return replace_action(node, &action);
}

CUresult api_node_set_copy(CUgraphNode node, const CUDA_MEMCPY3D *copy)
{
    struct action action;
    TRY(action_of_copy(copy, NULL, &action));
    return replace_action(node, &action);
}

CUresult api_node_set_memset(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *set)
{
    struct action action;
    TRY(action_of_memset(set, NULL, &action));
    return replace_action(node, &action);
}
