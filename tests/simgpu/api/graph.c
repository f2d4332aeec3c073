/* The shape of graphs: adds, copies and removes nodes and edges, and answers questions about them.
 */
#include "tests/simgpu/api/graph.h"

#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/api/user_object.h"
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

CUresult node_find_in(const struct graph *graph, CUgraphNode handle, size_t *index)
{
    struct node *node;
    TRY(node_find(handle, &node));
    *index = node->index;
    return valid_if(node->graph == graph);
}

CUgraph graph_handle(struct graph *graph)
{
    if (!graph->handle)
        graph->handle = handle_new(HANDLE_GRAPH, graph, NULL, NULL);
    return graph->handle;
}

CUgraphNode node_handle(struct node *node)
{
    if (!node->handle)
        node->handle = handle_new(HANDLE_NODE, node, NULL, NULL);
    return node->handle;
}

struct graph *graph_new(void)
{
    return must_allocate(sizeof(struct graph));
}

static struct node *append_node(struct graph *graph, const struct action *action)
{
    static uint64_t last_id;
    struct node *node = must_allocate(sizeof *node);
    *node = (struct node){
        .id = ++last_id, .graph = graph, .index = graph->nodes.count, .action = *action};
    must(ARRAY_PUSH(&graph->nodes, node));
    return node;
}

struct graph *graph_copy(const struct graph *graph)
{
    struct graph *copy = graph_new();
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct action action = action_clone(&graph->nodes.items[i]->action);
        append_node(copy, &action)->original_id = graph->nodes.items[i]->id;
    }
    for (size_t i = 0; i < graph->edges.count; i++)
        must(ARRAY_PUSH(&copy->edges, graph->edges.items[i]));
    user_objects_share(graph, copy);
    return copy;
}

/* It is at the same index unless nodes have been removed. */
struct node *graph_find_copy(const struct graph *graph, const struct node *original)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[(original->index + i) % graph->nodes.count];
        if (node->original_id == original->id)
            return node;
    }
    return NULL;
}

static void free_node(struct node *node)
{
    if (node->handle)
        handle_destroy(node->handle);
    action_release(&node->action);
    free(node->argument_pointers);
    free(node);
}

void graph_free(struct graph *graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        free_node(graph->nodes.items[i]);
    if (graph->handle)
        handle_destroy(graph->handle);
    free(graph->nodes.items);
    free(graph->edges.items);
    user_objects_release(graph);
    free(graph);
}

static CUresult hand_over(CUgraph *handle, struct graph *graph)
{
    graph->is_programs = true;
    *handle = graph_handle(graph);
    return CUDA_SUCCESS;
}

CUresult api_graph_create(CUgraph *handle, unsigned flags)
{
    TRY(valid_if(handle && flags == 0));
    return hand_over(handle, graph_new());
}

CUresult api_graph_clone(CUgraph *handle, CUgraph original)
{
    struct graph *graph;
    TRY(graph_find(original, &graph));
    TRY(valid_if(handle));
    return hand_over(handle, graph_copy(graph));
}

CUresult api_node_find_in_clone(CUgraphNode *answer, CUgraphNode original, CUgraph clone)
{
    struct graph *graph;
    struct node *node;
    TRY(graph_find(clone, &graph));
    TRY(node_find(original, &node));
    node = graph_find_copy(graph, node);
    TRY(valid_if(node));
    return ANSWER(answer, node_handle(node));
}

CUresult api_graph_destroy(CUgraph handle)
{
    struct graph *graph;
    TRY(graph_find(handle, &graph));
    TRY(valid_if(graph->is_programs));
    graph_free(graph);
    return CUDA_SUCCESS;
}

/* The number of edges if there is no such edge from `first` on. */
static size_t find_edge(const struct graph *graph, struct edge edge, size_t first)
{
    while (first < graph->edges.count &&
           memcmp(&graph->edges.items[first], &edge, sizeof edge) != 0)
        first++;
    return first;
}

/* Only the edges from `first_suspect` on can be the same as this one. */
static CUresult add_edge(struct graph *graph, CUgraphNode from, size_t to, size_t first_suspect)
{
    struct edge edge = {.to = to};
    TRY(node_find_in(graph, from, &edge.from));
    TRY(valid_if(edge.from != to && find_edge(graph, edge, first_suspect) == graph->edges.count));
    must(ARRAY_PUSH(&graph->edges, edge));
    return CUDA_SUCCESS;
}

CUresult graph_add(struct graph *graph, const CUgraphNode *dependencies, size_t count,
                   const struct action *action, CUgraphNode *handle)
{
    size_t old_count = graph->edges.count;
    CUresult result = valid_if(handle && (dependencies || count == 0));
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = add_edge(graph, dependencies[i], graph->nodes.count, old_count);
    if (result == CUDA_SUCCESS) {
        *handle = node_handle(append_node(graph, action));
        return CUDA_SUCCESS;
    }
    graph->edges.count = old_count;
    action_release(action);
    return result;
}

CUresult api_node_destroy(CUgraphNode handle)
{
    struct node *node;
    TRY(node_find(handle, &node));
    struct graph *graph = node->graph;
    size_t gone = node->index, kept = 0;
    for (size_t i = 0; i < graph->edges.count; i++) {
        struct edge edge = graph->edges.items[i];
        if (edge.from != gone && edge.to != gone)
            graph->edges.items[kept++] =
                (struct edge){edge.from - (edge.from > gone), edge.to - (edge.to > gone)};
    }
    graph->edges.count = kept;
    graph->nodes.count--;
    for (size_t i = gone; i < graph->nodes.count; i++) {
        graph->nodes.items[i] = graph->nodes.items[i + 1];
        graph->nodes.items[i]->index = i;
    }
    free_node(node);
    return CUDA_SUCCESS;
}

CUresult edges_check(const CUgraphEdgeData *data, size_t count)
{
    for (size_t i = 0; data && i < count; i++)
        if (data[i].type || data[i].from_port || data[i].to_port)
            return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}

static CUresult connect_nodes(struct graph *graph, CUgraphNode from, CUgraphNode to)
{
    size_t index;
    TRY(node_find_in(graph, to, &index));
    return add_edge(graph, from, index, 0);
}

CUresult api_graph_add_edges(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                             const CUgraphEdgeData *data, size_t count)
{
    struct graph *graph;
    TRY(graph_find(handle, &graph));
    TRY(valid_if(count == 0 || (from && to)));
    size_t old_count = graph->edges.count;
    CUresult result = edges_check(data, count);
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = connect_nodes(graph, from[i], to[i]);
    if (result != CUDA_SUCCESS)
        graph->edges.count = old_count;
    return result;
}

CUresult api_graph_add_edges_v1(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count)
{
    return api_graph_add_edges(handle, from, to, NULL, count);
}

CUresult api_graph_remove_edges(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                const CUgraphEdgeData *data, size_t count)
{
    struct graph *graph;
    TRY(graph_find(handle, &graph));
    TRY(valid_if(count == 0 || (from && to)));
    TRY(edges_check(data, count));
    for (size_t i = 0; i < count; i++) {
        struct edge edge;
        TRY(node_find_in(graph, from[i], &edge.from));
        TRY(node_find_in(graph, to[i], &edge.to));
        size_t at = find_edge(graph, edge, 0);
        TRY(valid_if(at < graph->edges.count));
        memmove(&graph->edges.items[at], &graph->edges.items[at + 1],
                (--graph->edges.count - at) * sizeof edge);
    }
    return CUDA_SUCCESS;
}

CUresult api_graph_remove_edges_v1(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                   size_t count)
{
    return api_graph_remove_edges(handle, from, to, NULL, count);
}

/* The program's arrays for an answer of any length. Without `nodes`, it asks only for the count. */
struct listing {
    CUgraphNode *nodes;
    CUgraphEdgeData *data;
    size_t capacity, found;
};

static CUresult start_listing(struct listing *listing, CUgraphNode *nodes, CUgraphEdgeData *data,
                              const size_t *count)
{
    TRY(valid_if(count && (nodes || !data)));
    *listing = (struct listing){nodes, data, nodes ? *count : 0, 0};
    for (size_t i = 0; i < listing->capacity; i++) {
        nodes[i] = NULL;
        if (data)
            data[i] = (CUgraphEdgeData){0};
    }
    return CUDA_SUCCESS;
}

static void list_node(struct listing *listing, const struct graph *graph, size_t index)
{
    if (listing->found < listing->capacity)
        listing->nodes[listing->found] = node_handle(graph->nodes.items[index]);
    listing->found++;
}

static CUresult end_listing(const struct listing *listing, size_t *count)
{
    return ANSWER(count,
                  listing->nodes ? min_u64(listing->capacity, listing->found) : listing->found);
}

static bool is_root(const struct graph *graph, size_t index)
{
    for (size_t i = 0; i < graph->edges.count; i++)
        if (graph->edges.items[i].to == index)
            return false;
    return true;
}

static CUresult list_nodes(CUgraph handle, bool only_roots, CUgraphNode *nodes, size_t *count)
{
    struct graph *graph;
    struct listing listing;
    TRY(graph_find(handle, &graph));
    TRY(start_listing(&listing, nodes, NULL, count));
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!only_roots || is_root(graph, i))
            list_node(&listing, graph, i);
    return end_listing(&listing, count);
}

CUresult api_graph_nodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    return list_nodes(handle, false, nodes, count);
}

CUresult api_graph_roots(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    return list_nodes(handle, true, nodes, count);
}

CUresult api_graph_edges(CUgraph handle, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
                         size_t *count)
{
    struct graph *graph;
    struct listing tails, heads;
    TRY(graph_find(handle, &graph));
    TRY(valid_if(!from == !to));
    TRY(start_listing(&tails, from, data, count));
    TRY(start_listing(&heads, to, NULL, count));
    for (size_t i = 0; i < graph->edges.count; i++) {
        list_node(&tails, graph, graph->edges.items[i].from);
        list_node(&heads, graph, graph->edges.items[i].to);
    }
    return end_listing(&tails, count);
}

CUresult api_graph_edges_v1(CUgraph handle, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    return api_graph_edges(handle, from, to, NULL, count);
}

static CUresult list_neighbours(CUgraphNode handle, bool earlier, CUgraphNode *nodes,
                                CUgraphEdgeData *data, size_t *count)
{
    struct node *node;
    struct listing listing;
    TRY(node_find(handle, &node));
    TRY(start_listing(&listing, nodes, data, count));
    for (size_t i = 0; i < node->graph->edges.count; i++) {
        struct edge edge = node->graph->edges.items[i];
        if ((earlier ? edge.to : edge.from) == node->index)
            list_node(&listing, node->graph, earlier ? edge.from : edge.to);
    }
    return end_listing(&listing, count);
}

CUresult api_node_dependencies(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data,
                               size_t *count)
{
    return list_neighbours(node, true, nodes, data, count);
}

CUresult api_node_dependencies_v1(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return list_neighbours(node, true, nodes, NULL, count);
}

CUresult api_node_dependents(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data,
                             size_t *count)
{
    return list_neighbours(node, false, nodes, data, count);
}

CUresult api_node_dependents_v1(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return list_neighbours(node, false, nodes, NULL, count);
}
