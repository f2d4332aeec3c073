/* The functions that nvcc's generated host code calls. The toolkit declares them only for C++, in
 * crt/host_runtime.h and crt/device_functions.h. */
#ifndef PKFT_TESTS_SIMGPU_CUDART_COMPILER_H
#define PKFT_TESTS_SIMGPU_CUDART_COMPILER_H

#include "tests/simgpu/cudart/runtime.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose the names */
EXPORTED void **__cudaRegisterFatBinary(void *fatbin);
EXPORTED void __cudaRegisterFatBinaryEnd(void **handle);
EXPORTED void __cudaUnregisterFatBinary(void **handle);
EXPORTED char __cudaInitModule(void **handle);
/* Further arguments follow, which say nothing that the driver does not know. */
EXPORTED void __cudaRegisterFunction(void **handle, const void *host, const char *alias,
                                     const char *name);
EXPORTED void __cudaRegisterVar(void **handle, const void *host, const char *alias,
                                const char *name);

EXPORTED unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                              cudaStream_t stream);
EXPORTED cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                                cudaStream_t *stream);
EXPORTED cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host);
EXPORTED cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block,
                                        void **arguments, size_t shared_bytes, cudaStream_t stream);
/* NOLINTEND(bugprone-reserved-identifier) */

#endif
