/* What the benchmarks' CUDA programs share. Each ends the program if the driver refuses. */
#ifndef PKFT_TESTS_BENCH_DEVICE_GPU_H
#define PKFT_TESTS_BENCH_DEVICE_GPU_H

#include <stdint.h>

#include "shim/driver/driver.h"

#define CHECK(call) check(call, #call)
void check(CUresult result, const char *call);

/* Makes the first GPU's primary context current, and loads kernels.cu into it. */
CUcontext gpu_open(void);
CUfunction gpu_kernel(const char *name);
/* Each word is a small positive float. */
CUdeviceptr gpu_allocate(uint64_t bytes);
/* On the default stream, with THREADS in a block unless there are fewer in all. */
void gpu_launch(CUfunction kernel, uint64_t threads, void **arguments);

#endif
