/* What the software GPU's tests share. They use only the public API, and each has its own process,
 * so a test may set variables before it calls gpu_open(). */
#ifndef PKFT_SIMGPU_FIXTURE_H
#define PKFT_SIMGPU_FIXTURE_H

#include <criterion/criterion.h>
#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "common/util.h"

void expect_result(CUresult actual, CUresult wanted, const char *call, int line);
#define GIVES(result, call) expect_result(call, CUDA_ERROR_##result, #call, __LINE__)
#define OK(call) expect_result(call, CUDA_SUCCESS, #call, __LINE__)

extern CUcontext test_context;
extern CUmodule test_module; /* kernels.cu */

void gpu_open(void);
/* Valid until the next call. */
const char *built_path(const char *relative);

/* Loaded already, so that its launch does not wait. */
CUfunction kernel(const char *name);
CUresult launch(CUfunction function, unsigned blocks, unsigned threads, CUstream stream,
                CUdeviceptr first, CUdeviceptr second, unsigned number);

CUstream new_stream(unsigned flags);
CUdeviceptr zeroed_device_words(size_t count);
volatile unsigned *zeroed_host_words(size_t count);
unsigned device_word(CUdeviceptr words, size_t index);
void await_word(const volatile unsigned *word, unsigned value);
/* Time enough for work that could run to do so. */
void let_time_pass(void);

/* A kernel that runs, once, until the host lets it go. */
struct hold {
    volatile unsigned *release, *started;
    CUfunction function;
};

/* Getting ready waits for the GPU; starting does not. */
struct hold hold_prepare(void);
void hold_start(const struct hold *hold, CUstream stream);
void hold_release(const struct hold *hold);
/* Runs `action` while the hold lasts a while longer; tells whether the action outlasted it. */
bool outlasts(const struct hold *hold, void (*action)(void));

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
/* Maps new memory at reserved addresses, with no access. */
void map_memory(CUdeviceptr address, size_t bytes);
CUresult allow(CUdeviceptr address, size_t bytes, CUmemAccess_flags flags);

/* Runs `body` in a child, which must not use assertions. Returns its wait status. */
int run_in_child(void (*body)(void), struct buffer *output);
/* The same, but it returns at once, and the child keeps this process's output. */
pid_t start_child(void (*body)(void));

#endif
