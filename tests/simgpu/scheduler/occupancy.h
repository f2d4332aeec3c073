/* What a multiprocessor offers and what a block takes of it. The figures are an A100's, but there
 * are few multiprocessors, so that a test can fill the GPU cheaply. */
#ifndef PKFT_SIMGPU_OCCUPANCY_H
#define PKFT_SIMGPU_OCCUPANCY_H

#include <stdint.h>

#include "tests/simgpu/interp/interp.h"

enum {
    SM_COUNT = 4,
    SM_BLOCKS = 32,
    SM_THREADS = 2048,
    SM_REGISTERS = 65536,
    SM_SHARED_BYTES = 164 * 1024,
    BLOCK_THREADS = 1024,
    BLOCK_SHARED_BYTES = 48 * 1024,
    BLOCK_RESERVED_SHARED_BYTES = 1024,
    BLOCK_OPT_IN_SHARED_BYTES = SM_SHARED_BYTES - BLOCK_RESERVED_SHARED_BYTES
};

struct resources {
    uint64_t blocks, threads, registers, shared_bytes;
};

/* Per thread, as they are allocated. */
uint64_t occupancy_registers(const struct interp_kernel *kernel);
struct resources occupancy_of_block(const struct interp_kernel *kernel, uint64_t threads,
                                    uint64_t dynamic_shared_bytes);
/* How many more such blocks fit on a multiprocessor. `used` may be NULL, for an empty one. */
uint64_t occupancy_room(const struct resources *used, const struct resources *block);
void occupancy_take(struct resources *used, const struct resources *block);
void occupancy_give_back(struct resources *used, const struct resources *block);
/* The largest block that the kernel's registers and launch bounds allow. */
unsigned occupancy_max_threads(const struct interp_kernel *kernel);

#endif
