/* A depth-first topological sort over each node's predecessors, with a stack of its own, since a
 * captured stream is one long chain. */
#include "shim/objects/graph_order.h"

#include <errno.h>
#include <stdlib.h>

#include "common/map.h"

struct vertex {
    CUgraphNode node;
    size_t next_edge, end_edge; /* its incoming edges that are still to be followed */
    struct vertex *waiting;     /* the successor to return to */
    size_t rank;
    bool is_seen;
};

static int by_target(const void *left, const void *right)
{
    const struct graph_edge *a = left, *b = right;
    if (a->to != b->to)
        return a->to < b->to ? -1 : 1;
    return (a->from > b->from) - (a->from < b->from);
}

static int read_edges(struct graph_order *order, CUgraph graph, struct error *error)
{
    size_t count = order->edge_count;
    CUgraphNode *ends = calloc(2 * count, sizeof(CUgraphNode));
    CUgraphEdgeData *kinds = calloc(count, sizeof *kinds);
    struct map slots = {0};
    int status = ends && kinds
                     ? DRIVER(error, cuGraphGetEdges_v2, graph, ends, ends + count, kinds, &count)
                     : error_no_memory(error);

    for (size_t i = 0; i < order->node_count && status == 0; i++)
        if (map_put(&slots, (uintptr_t)order->nodes[i], &order->nodes[i]) < 0)
            status = error_no_memory(error);
    for (size_t i = 0; ends && i < count && status == 0; i++) {
        CUgraphNode *from = map_get(&slots, (uintptr_t)ends[i]);
        CUgraphNode *to = map_get(&slots, (uintptr_t)ends[count + i]);
        order->edges[i] =
            (struct graph_edge){(size_t)(from - order->nodes), (size_t)(to - order->nodes)};
    }
    map_release(&slots, NULL);
    free(kinds);
    free(ends);
    return status;
}

static void rank_from(struct graph_order *order, struct vertex *vertices, struct vertex *vertex,
                      size_t *ranked)
{
    for (vertex->is_seen = true; vertex;) {
        if (vertex->next_edge == vertex->end_edge) {
            vertex->rank = (*ranked)++;
            vertex = vertex->waiting;
            continue;
        }
        struct vertex *predecessor = &vertices[order->edges[vertex->next_edge++].from];
        if (!predecessor->is_seen) {
            predecessor->is_seen = true;
            predecessor->waiting = vertex;
            vertex = predecessor;
        }
    }
}

static int sort(struct graph_order *order, struct error *error)
{
    struct vertex *vertices = calloc(order->node_count, sizeof *vertices);
    if (!vertices)
        return error_no_memory(error);

    qsort(order->edges, order->edge_count, sizeof *order->edges, by_target);
    for (size_t i = 0, edge = 0; i < order->node_count; i++) {
        vertices[i] = (struct vertex){.node = order->nodes[i], .next_edge = edge};
        while (edge < order->edge_count && order->edges[edge].to == i)
            edge++;
        vertices[i].end_edge = edge;
    }
    for (size_t i = 0, ranked = 0; i < order->node_count; i++)
        if (!vertices[i].is_seen)
            rank_from(order, vertices, &vertices[i], &ranked);

    for (size_t i = 0; i < order->node_count; i++)
        order->nodes[vertices[i].rank] = vertices[i].node;
    for (struct graph_edge *edge = order->edges; edge < order->edges + order->edge_count; edge++)
        *edge = (struct graph_edge){vertices[edge->from].rank, vertices[edge->to].rank};
    qsort(order->edges, order->edge_count, sizeof *order->edges, by_target);
    free(vertices);
    return 0;
}

int graph_order_read(struct graph_order *order, CUgraph graph, struct error *error)
{
    *order = (struct graph_order){0};
    int status =
        DRIVER(error, cuGraphGetNodes, graph, NULL, &order->node_count)
            ?: DRIVER(error, cuGraphGetEdges_v2, graph, NULL, NULL, NULL, &order->edge_count);
    if (status < 0 || order->node_count == 0)
        return status;

    order->nodes = calloc(order->node_count, sizeof(CUgraphNode));
    order->edges = calloc(order->edge_count + 1, sizeof *order->edges);
    if (!order->nodes || !order->edges)
        return error_no_memory(error);
    status = DRIVER(error, cuGraphGetNodes, graph, order->nodes, &order->node_count);
    if (status < 0 || order->edge_count == 0)
        return status;
    return read_edges(order, graph, error) ?: sort(order, error);
}

void graph_order_release(struct graph_order *order)
{
    free(order->nodes);
    free(order->edges);
    *order = (struct graph_order){0};
}
