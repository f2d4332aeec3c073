/* Small Driver API programs that each use one part of CUDA, and know nothing of pkft. What they
 * print is the same in every run, and depends on all that they have done on the GPU. */
#ifndef PKFT_TESTS_E2E_PROGRAMS_SCENARIO_H
#define PKFT_TESTS_E2E_PROGRAMS_SCENARIO_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

extern const char kernels_ptx[], variables_ptx[], heap_ptx[];

enum {
    STATE_WORDS = 6000,
    STATE_BYTES = 4 * STATE_WORDS,
    STEPS = 6
};

#define CHECK(call) check(call, #call)
void check(CUresult result, const char *call);

/* A primary context, made current, with the ordinary kernels and some state in it. */
struct gpu {
    CUdevice device;
    CUcontext context;
    CUfunction stir, shake, await_flag, raise_flag;
    CUdeviceptr state;
};

struct gpu gpu_open(int ordinal);
CUfunction load_kernel(const char *ptx, const char *name, CUmodule *module);
CUstream new_stream(void);
/* Its words are set before this returns. */
CUdeviceptr new_words(size_t count);

/* All the kernels take these three arguments. */
void launch(CUfunction kernel, CUstream stream, CUdeviceptr words, uint32_t count, uint32_t salt);
CUDA_KERNEL_NODE_PARAMS kernel_node(CUfunction kernel, void **arguments);

uint64_t digest_of(const void *bytes, size_t length);
uint64_t device_digest(CUdeviceptr words, size_t count);
void print_words(const char *name, CUdeviceptr words, size_t count);

/* Stirs the state and prints it, STEPS times. */
void take_steps(const struct gpu *gpu);

/* The scenario's second word, which chooses among its variants. */
extern const char *variant;
bool is_variant(const char *name);

/* basic.c */
void run_steps(void), run_waits(void), run_many_allocations(void), run_errors(void),
    run_unseen_write(void);
/* concurrent.c */
void run_spin(void), run_capture(void), run_threads(void), run_transfers(void), run_order(void);
/* forms.c */
void run_forms(void);
/* graphs.c */
void run_graphs(void);
/* memory.c */
void run_mappings(void), run_pointers(void), run_peers(void), run_foreign_stream(void),
    run_contexts(void), run_survivor(void);
/* modules.c */
void run_variables(void), run_libraries(void);
/* paced.c */
void run_paced(void);
/* released.c */
void run_released(void);
/* repeats.c */
void run_repeats(void);
/* unrestorable.c */
void run_unrestorable(void), run_importer(void), run_late_free(void), run_mutual(void);

#endif
