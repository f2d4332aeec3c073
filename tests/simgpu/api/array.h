/* CUDA arrays: rows in device memory whose address the program never learns. */
#ifndef PKFT_SIMGPU_ARRAY_H
#define PKFT_SIMGPU_ARRAY_H

#include "tests/simgpu/api/context.h"

enum {
    MAX_ARRAY_EXTENT = 16384
};

struct array {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    struct context *context;
    struct region *region;
    size_t element_bytes, row_bytes, height, depth; /* none is 0 */
};

CUresult array_find(CUarray handle, struct array **array);

#endif
