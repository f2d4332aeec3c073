/* Device code for the runtime's tests, and the <<<>>> launches that C cannot write. */
#ifndef PKFT_TESTS_SIMGPU_CUDART_TESTS_KERNELS_H
#define PKFT_TESTS_SIMGPU_CUDART_TESTS_KERNELS_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* scale(cells): multiplies a cell per thread by factors[1], and counts its launches from 100. */
extern const void *const scale_kernel, *const factors_symbol, *const launches_symbol;

/* The null stream is the thread's own for this one. */
void launch_scale(unsigned threads, size_t shared_bytes, cudaStream_t stream, int *cells);
/* Launches it twice, the first time while the second's arguments are evaluated. */
void launch_scale_nested(unsigned inner_threads, unsigned outer_threads, int *cells);

#ifdef __cplusplus
}
#endif

#endif
