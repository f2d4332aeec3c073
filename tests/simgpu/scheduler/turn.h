/* A resident block, and one turn of its warps on the interpreter. */
#ifndef PKFT_SIMGPU_TURN_H
#define PKFT_SIMGPU_TURN_H

#include <stdbool.h>
#include <stdint.h>

#include "tests/simgpu/memory/held.h"
#include "tests/simgpu/scheduler/scheduler.h"

struct resident {
    struct grid *grid;
    struct writer writer;
    uint64_t number; /* in its grid, x fastest */
    unsigned sm;
    struct interp_block *block; /* NULL before the first turn */
    uint64_t wake_ns[BLOCK_THREADS / INTERP_WARP_LANES];
};

/* Adds what happened to `slice`. Returns whether the block has finished. */
bool turn_take(struct resident *resident, uint64_t now_ns, struct slice *slice);
void resident_free(struct resident *resident);

#endif
