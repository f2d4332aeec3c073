/* The device thread executes in short slices, between which it looks for new work. This is what the
 * kernels and copies of one slice tell it. */
#ifndef PKFT_SIMGPU_SLICE_H
#define PKFT_SIMGPU_SLICE_H

#include <stdbool.h>
#include <stdint.h>

struct slice {
    bool progressed;  /* something did more than poll or sleep */
    bool interrupted; /* time ran out before every block had its turn */
    uint64_t wake_ns; /* otherwise: the first time at which a sleeper can go on */
    int fault;        /* a sticky CUresult that has been reported, or 0 */
};

#endif
