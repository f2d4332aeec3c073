/* A driver that does nothing for the launches that are measured, and is the software GPU for all
 * else, pkft's own kernels included. */
#ifndef PKFT_TESTS_BENCH_SHIM_IDLE_DRIVER_H
#define PKFT_TESTS_BENCH_SHIM_IDLE_DRIVER_H

/* A launch whose grid has this depth returns at once. */
enum {
    IDLE_GRID_DEPTH = 7
};

#endif
