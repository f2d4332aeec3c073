/* Who uses what, among a module's functions and variables. Nodes are numbered from 0. Running out
 * of memory is remembered, so a user checks `failed` once, at its end. */
#ifndef PKFT_PTXREWRITE_GRAPH_H
#define PKFT_PTXREWRITE_GRAPH_H

#include <stdbool.h>
#include <stdint.h>

#include "ptxrewrite/arena.h"

struct graph {
    struct arena *arena; /* which holds all of it */
    uint32_t count;
    struct graph_node *nodes;
    uint32_t *queue;
    bool failed;
};

/* 0 or -ENOMEM. */
int graph_start(struct graph *graph, struct arena *arena, uint32_t count);
void graph_link(struct graph *graph, uint32_t user, uint32_t used);

/* `reasons` has one for each node, or NULL. A node without one takes the nearest that it reaches.
 */
void graph_inherit(struct graph *graph, const char **reasons);
/* Adds to the set all that its members reach. */
void graph_reach(struct graph *graph, bool *reached);

/* Formats a reason into *reason, unless that has one already. */
void graph_give_reason(struct graph *graph, const char **reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
