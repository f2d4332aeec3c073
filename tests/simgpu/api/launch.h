/* A kernel launch that has been checked and has its own copy of the arguments. Streams and graphs
 * both make their work from one. */
#ifndef PKFT_SIMGPU_LAUNCH_H
#define PKFT_SIMGPU_LAUNCH_H

#include "tests/simgpu/api/attributes.h"
#include "tests/simgpu/api/module.h"

enum {
    MAX_BLOCK_DEPTH = 64,
    MAX_GRID_HEIGHT = 65535
};

struct launch {
    CUDA_KERNEL_NODE_PARAMS shape; /* without its pointers to arguments */
    CUfunction function;           /* also where the program named a CUkernel */
    uint64_t function_id;
    void *arguments;
    size_t argument_bytes;
    attribute_list attributes;
};

/* A CUkernel is loaded into `context`, or into the calling thread's if that is NULL. */
CUresult launch_describe(const CUDA_KERNEL_NODE_PARAMS *request, struct context *context,
                         struct launch *launch);
/* Fails if the module has been unloaded since. */
CUresult launch_function(const struct launch *launch, struct function **function);
void launch_release(const struct launch *launch);
bool launch_is_cooperative(const struct launch *launch);
int launch_priority(const struct launch *launch);
/* A cooperative grid must fit on the device. */
CUresult launch_check_size(const struct launch *launch, const struct function *function);
/* NULL if the device has no memory for a cooperative grid's workspace. */
struct work *launch_make_work(const struct launch *launch, const struct function *function,
                              int priority);

#endif
