/* Checks the program's descriptions of copies and memsets, and turns them into transfers. */
#ifndef PKFT_SIMGPU_DESCRIBE_H
#define PKFT_SIMGPU_DESCRIBE_H

#include "tests/simgpu/api/api.h"

#include "tests/simgpu/scheduler/transfer.h"

CUresult describe_copy(const CUDA_MEMCPY3D *copy, struct transfer *transfer);
CUresult describe_memset(const CUDA_MEMSET_NODE_PARAMS *set, struct transfer *transfer);

#endif
