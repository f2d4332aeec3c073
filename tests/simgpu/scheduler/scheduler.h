/* Runs grids: admits their blocks to multiprocessors by occupancy, and interleaves the resident
 * blocks in a seeded order. Only the device thread calls it. */
#ifndef PKFT_SIMGPU_SCHEDULER_H
#define PKFT_SIMGPU_SCHEDULER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "tests/simgpu/interp/interp.h"
#include "tests/simgpu/scheduler/occupancy.h"
#include "tests/simgpu/scheduler/slice.h"

struct grid {
    /* The caller sets the kernel, the shape, the parameters and the environment. */
    struct interp_launch launch;
    int device;
    int priority;        /* lower goes first */
    bool is_cooperative; /* all blocks are admitted at once, or none */

    bool is_done;
    int injected_fault; /* comes after the first turn of a block */
    struct resources block;
    uint64_t block_count, admitted_count, finished_count;
    uint64_t start_ns, instructions, bytes_read;
    TAILQ_ENTRY(grid) link;
};

void scheduler_add(struct grid *grid);
/* Runs until a grid is done, time is up or every warp waits. Needs the space lock. */
void scheduler_run(struct slice *slice);
/* After a fault: forgets every grid. Needs the space lock. */
void scheduler_abandon(void);

#endif
