/* Graphs as the program builds them. */
#ifndef PKFT_SIMGPU_GRAPH_H
#define PKFT_SIMGPU_GRAPH_H

#include "tests/simgpu/api/action.h"

struct node {
    CUgraphNode handle;       /* NULL until the program needs one */
    uint64_t id, original_id; /* the second is that of the node of which this is a copy */
    struct graph *graph;
    size_t index;
    struct action action;
    bool is_disabled;         /* in an executable */
    void **argument_pointers; /* as last handed to the program */
};

struct edge {
    size_t from, to;
};

struct graph {
    CUgraph handle;   /* NULL until the program needs one */
    bool is_programs; /* and not a node's, an executable's or a capture's */
    ARRAY(struct node *) nodes;
    ARRAY(struct edge) edges;
    ARRAY(struct user_object *) user_objects;
};

struct graph *graph_new(void);
struct graph *graph_copy(const struct graph *graph);
void graph_free(struct graph *graph);
CUgraph graph_handle(struct graph *graph);
CUresult graph_find(CUgraph handle, struct graph **graph);
/* Takes the action over, even when it fails. */
CUresult graph_add(struct graph *graph, const CUgraphNode *dependencies, size_t count,
                   const struct action *action, CUgraphNode *handle);
/* Only plain edges are offered. `data` may be NULL. */
CUresult edges_check(const CUgraphEdgeData *data, size_t count);
/* The copy of `original` in this graph, or NULL. */
struct node *graph_find_copy(const struct graph *graph, const struct node *original);

CUgraphNode node_handle(struct node *node);
CUresult node_find(CUgraphNode handle, struct node **node);
CUresult node_find_in(const struct graph *graph, CUgraphNode handle, size_t *index);

#endif
