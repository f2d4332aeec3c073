/* Changes executable graphs, a node at a time or from a whole graph. Nodes are paired by the order
 * of their creation, which is all that CUDA promises. */
#include "tests/simgpu/api/executable.h"

static bool is_one_row(const struct transfer *transfer)
{
    return transfer->height == 1 && transfer->depth == 1;
}

static bool is_same_place(const struct transfer_end *a, const struct transfer_end *b)
{
    return a->kind == b->kind && a->device == b->device;
}

static bool can_replace_transfer(const struct transfer *old, const struct transfer *new)
{
    if (!is_same_place(&old->to, &new->to) || !is_same_place(&old->from, &new->from))
        return false;
    return (is_one_row(old) && is_one_row(new)) ||
           (old->width_bytes == new->width_bytes && old->height == new->height &&
            old->depth == new->depth && old->to.pitch == new->to.pitch &&
            old->element_bytes == new->element_bytes);
}

static bool has_same_attributes(const struct executable *executable, const struct launch *old,
                                const struct launch *new)
{
    return launch_is_cooperative(old) == launch_is_cooperative(new) &&
           (!(executable->flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) ||
            launch_priority(old) == launch_priority(new));
}

static bool refuse(CUgraphExecUpdateResultInfo *why, CUgraphExecUpdateResult result,
                   struct node *node)
{
    *why = (CUgraphExecUpdateResultInfo){result, node ? node_handle(node) : NULL, NULL};
    return false;
}

static bool has_same_edges(const struct graph *old, const struct graph *new,
                           CUgraphExecUpdateResultInfo *why)
{
    for (size_t i = 0; i < new->edges.count; i++) {
        struct edge edge = new->edges.items[i];
        if (i < old->edges.count && old->edges.items[i].from == edge.from &&
            old->edges.items[i].to == edge.to)
            continue;
        refuse(why, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, new->nodes.items[edge.to]);
        why->errorFromNode = node_handle(new->nodes.items[edge.from]);
        return false;
    }
    return new->edges.count == old->edges.count ||
           refuse(why, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
                  new->nodes.items[old->edges.items[new->edges.count].to]);
}

static bool can_update(const struct executable *executable, const struct graph *old,
                       const struct graph *new, CUgraphExecUpdateResultInfo *why)
{
    if (old->nodes.count != new->nodes.count)
        return refuse(why, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, NULL);
    if (!has_same_edges(old, new, why))
        return false;
    for (size_t i = 0; i < new->nodes.count; i++) {
        struct node *node = new->nodes.items[i];
        const struct action *was = &old->nodes.items[i]->action, *is = &node->action;
        if (was->given.type != is->given.type)
            return refuse(why, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, node);
        if (!has_same_attributes(executable, &was->launch, &is->launch))
            return refuse(why, CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, node);
        if (!can_replace_transfer(&was->transfer, &is->transfer))
            return refuse(why, CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, node);
        if (is->child && !can_update(executable, was->child, is->child, why))
            return false;
        if (action_load(is, executable->context) != CUDA_SUCCESS)
            return refuse(why, CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE, node);
    }
    return true;
}

/* The executable's nodes are still named by those of the graph that it was made from. */
CUresult api_executable_update(CUgraphExec handle, CUgraph source, CUgraphExecUpdateResultInfo *why)
{
    struct executable *executable;
    struct graph *graph;
    TRY(ANSWER(why, (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR}));
    TRY(executable_find(handle, &executable));
    TRY(graph_find(source, &graph));
    if (!can_update(executable, executable->graph, graph, why))
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct action action = action_clone(&graph->nodes.items[i]->action);
        action_replace(&executable->graph->nodes.items[i]->action, &action);
    }
    why->result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult api_executable_update_v1(CUgraphExec handle, CUgraph source, CUgraphNode *culprit,
                                  CUgraphExecUpdateResult *outcome)
{
    CUgraphExecUpdateResultInfo why;
    CUresult result = api_executable_update(handle, source, &why);
    if (culprit)
        *culprit = why.errorNode;
    if (outcome)
        *outcome = why.result;
    return result;
}

/* The program's node must still exist, and a child graph's nodes do not count. */
static CUresult find_copy(CUgraphExec handle, CUgraphNode original, struct executable **executable,
                          struct node **node)
{
    TRY(executable_find(handle, executable));
    TRY(node_find(original, node));
    *node = graph_find_copy((*executable)->graph, *node);
    return valid_if(*node);
}

static CUresult check_replacement(const struct executable *executable, const struct action *old,
                                  const struct action *new)
{
    CUgraphExecUpdateResultInfo why;
    TRY(valid_if(old->given.type ==
                 new->given.type &&can_replace_transfer(&old->transfer, &new->transfer)));
    TRY(valid_if(new->given.type != CU_GRAPH_NODE_TYPE_MEMCPY || is_one_row(&new->transfer)));
    TRY(valid_if(!new->child || can_update(executable, old->child, new->child, &why)));
    return action_load(new, executable->context);
}

CUresult api_executable_set(CUgraphExec handle, CUgraphNode original, CUgraphNodeParams *given)
{
    struct executable *executable;
    struct node *node;
    struct action action;
    TRY(find_copy(handle, original, &executable, &node));
    TRY(action_describe(given, &action));
    CUresult result = check_replacement(executable, &node->action, &action);
    if (result == CUDA_SUCCESS)
        action_replace(&node->action, &action);
    else
        action_release(&action);
    return result;
}

static CUresult find_switchable(CUgraphExec handle, CUgraphNode original, struct node **node)
{
    struct executable *executable;
    TRY(find_copy(handle, original, &executable, node));
    CUgraphNodeType type = (*node)->action.given.type;
    return valid_if(type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                    type == CU_GRAPH_NODE_TYPE_MEMSET);
}

CUresult api_node_set_enabled(CUgraphExec handle, CUgraphNode original, unsigned is_enabled)
{
    struct node *node;
    TRY(find_switchable(handle, original, &node));
    node->is_disabled = !is_enabled;
    return CUDA_SUCCESS;
}

CUresult api_node_get_enabled(CUgraphExec handle, CUgraphNode original, unsigned *is_enabled)
{
    struct node *node;
    TRY(find_switchable(handle, original, &node));
    return ANSWER(is_enabled, !node->is_disabled);
}
