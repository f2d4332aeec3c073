/* Graphs as the program builds them. */
#ifndef PKFT_SIMGPU_GRAPH_H
#define PKFT_SIMGPU_GRAPH_H

#include "tests/simgpu/api/action.h"

struct node {
    CUgraphNode handle;
    struct graph *graph;
    size_t index;
    struct action action;
    void **argument_pointers; /* as last handed to the program */
};

struct edge {
    size_t from, to;
};

struct graph {
    uint64_t id;
    ARRAY(struct node *) nodes;
    ARRAY(struct edge) edges;
};

CUresult graph_find(CUgraph handle, struct graph **graph);
CUresult node_find(CUgraphNode handle, struct node **node);

#endif
