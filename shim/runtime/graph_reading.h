/* Reads a graph, however it was built, into steps. While the driver makes an executable graph from
 * it, its kernels are exchanged for twins and its callbacks for relays; afterwards the program's
 * graph is as it was. The lock is held, and the caller is not inside the gate. */
#ifndef PKFT_SHIM_RUNTIME_GRAPH_READING_H
#define PKFT_SHIM_RUNTIME_GRAPH_READING_H

#include "shim/runtime/call.h"

struct exchange {
    CUgraphNode node;
    CUgraphNodeParams original;
};

struct graph_reading {
    struct steps steps;
    uint64_t topology; /* a digest of the edges */
    struct relays *relays;
    size_t callbacks, downloads; /* so far in the whole graph */
    ARRAY(struct exchange) exchanges;
};

int graph_read(struct graph_reading *reading, CUgraph graph, struct error *error);

/* Reads new parameters for one node, and exchanges the function in them. */
int graph_read_parameters(struct graph_reading *reading, CUgraphNode node,
                          CUgraphNodeParams *parameters, struct error *error);

/* Undoes the exchanges and frees the reading. Accepts NULL. */
void graph_reading_finish(struct graph_reading *reading);

#endif
