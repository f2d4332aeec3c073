/* What a graph node does. It keeps copies of all that the program passed. */
#ifndef PKFT_SIMGPU_ACTION_H
#define PKFT_SIMGPU_ACTION_H

#include "tests/simgpu/api/launch.h"

struct action {
    CUgraphNodeType type;
    struct launch launch;
    bool came_in_extra;
    struct transfer transfer;
    CUDA_MEMCPY3D copy;
    CUDA_MEMSET_NODE_PARAMS set;
};

/* After a failure there is nothing to release. A NULL context is the calling thread's. */
CUresult action_of_kernel(const CUDA_KERNEL_NODE_PARAMS *request, struct action *action);
CUresult action_of_kernel_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *request, struct action *action);
CUresult action_of_copy(const CUDA_MEMCPY3D *copy, CUcontext context, struct action *action);
CUresult action_of_memset(const CUDA_MEMSET_NODE_PARAMS *set, CUcontext context,
                          struct action *action);
struct action action_clone(const struct action *action);
void action_release(const struct action *action);

/* Loads a kernel's function, which may wait. Fails if it has been unloaded. */
CUresult action_load(const struct action *action, const struct context *context);
/* Needs a successful action_load() under the same hold of the lock. */
struct work *action_make_work(const struct action *action, int priority);

#endif
