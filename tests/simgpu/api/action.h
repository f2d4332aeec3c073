/* What a graph node does. It keeps copies of all that the program passed. */
#ifndef PKFT_SIMGPU_ACTION_H
#define PKFT_SIMGPU_ACTION_H

#include "tests/simgpu/api/launch.h"

struct action {
    /* The type, and the parameters of all but kernels and child graphs. A batch's array is owned.
     */
    CUgraphNodeParams given;
    struct launch launch;
    bool came_in_extra;
    struct transfer transfer;
    struct graph *child;
    uint64_t event_id;
};

/* After a failure there is nothing to release. A NULL context is the calling thread's. */
CUresult action_describe(const CUgraphNodeParams *given, struct action *action);
struct action action_clone(const struct action *action);
void action_release(const struct action *action);
/* Takes `action` over. A kernel keeps its attributes. */
void action_replace(struct action *old, const struct action *action);

/* Checks that its function or event still exists, and loads the function, which may wait. Leaves a
 * child graph to the caller. */
CUresult action_load(const struct action *action, const struct context *context);

#endif
