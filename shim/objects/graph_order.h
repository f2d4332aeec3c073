/* Reads a graph's nodes and edges from the driver, and sorts the nodes so that each comes after
 * those it depends on. Among nodes that are ready, the driver's order is kept. */
#ifndef PKFT_SHIM_OBJECTS_GRAPH_ORDER_H
#define PKFT_SHIM_OBJECTS_GRAPH_ORDER_H

#include "shim/driver/driver.h"

struct graph_edge {
    size_t from, to; /* indexes into `nodes` */
};

struct graph_order {
    CUgraphNode *nodes;
    size_t node_count;
    struct graph_edge *edges; /* by rising `to` */
    size_t edge_count;
};

int graph_order_read(struct graph_order *order, CUgraph graph, struct error *error);
void graph_order_release(struct graph_order *order);

#endif
