/* A stream's own wait for, or write of, one word of memory. */
#ifndef PKFT_SIMGPU_MEMOP_H
#define PKFT_SIMGPU_MEMOP_H

#include <stdbool.h>
#include <stdint.h>

#include "tests/simgpu/scheduler/slice.h"

/* The waits have the values of CUstreamWaitValue_flags. */
enum memop_kind {
    MEMOP_WAIT_AT_LEAST,
    MEMOP_WAIT_EQUAL,
    MEMOP_WAIT_AND,
    MEMOP_WAIT_NOR,
    MEMOP_WRITE,
    MEMOP_RAISE /* writes only a larger value */
};

struct memop {
    enum memop_kind kind;
    int device;
    uint64_t address, value;
    unsigned bytes;  /* 4 or 8 */
    bool is_private; /* the address is a host address of the driver's own */
    bool is_done;
};

/* Tries once. Needs the space lock. */
void memop_run(struct memop *memop, struct slice *slice);

#endif
