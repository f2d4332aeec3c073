/* Turns a graph into work, in a seeded order that respects its edges. */
#ifndef PKFT_SIMGPU_UNFOLD_H
#define PKFT_SIMGPU_UNFOLD_H

#include "tests/simgpu/api/graph.h"

/* Looks into child graphs too. */
bool graph_has_cycle(const struct graph *graph);

/* Submits all of its work after `start`, and has `end`, which the caller submits next, follow it.
 * Needs a successful action_load() of each node under the same hold of the lock. */
void graph_unfold(const struct graph *graph, struct stream *stream, bool uses_node_priority,
                  struct work *start, struct work *end);

#endif
