/* Objects of the program's whose lives graphs prolong. */
#ifndef PKFT_SIMGPU_USER_OBJECT_H
#define PKFT_SIMGPU_USER_OBJECT_H

#include "tests/simgpu/api/graph.h"

void user_objects_share(const struct graph *graph, struct graph *copy);
void user_objects_release(struct graph *graph);
/* Their destructors will wait for this work. */
void user_objects_keep_until(const struct graph *graph, struct work *end);

#endif
