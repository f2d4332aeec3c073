/* The program's kernels and device variables, by the host addresses that stand for them. */
#ifndef PKFT_TESTS_SIMGPU_CUDART_REGISTRY_H
#define PKFT_TESTS_SIMGPU_CUDART_REGISTRY_H

#include "tests/simgpu/cudart/runtime.h"

/* Both enter the context, and load the fatbin if this is its first use. */
cudaError_t registry_kernel(const void *host, CUkernel *kernel);
cudaError_t registry_variable(const void *host, CUdeviceptr *address, size_t *bytes);

#endif
