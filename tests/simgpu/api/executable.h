/* Executable graphs. */
#ifndef PKFT_SIMGPU_EXECUTABLE_H
#define PKFT_SIMGPU_EXECUTABLE_H

#include "tests/simgpu/api/graph.h"

struct executable {
    struct context *context;
    struct graph *graph; /* a copy that the program never sees */
    uint64_t flags;
    struct work *last_launch;
};

CUresult executable_find(CUgraphExec handle, struct executable **executable);

#endif
