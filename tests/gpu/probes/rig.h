/* What the probes share: a context with the kernels, memory, and a kernel that holds the GPU. */
#ifndef PKFT_TESTS_GPU_PROBES_RIG_H
#define PKFT_TESTS_GPU_PROBES_RIG_H

#include <inttypes.h>

#include "common/clock.h"
#include "common/util.h"
#include "tests/gpu/probes/mailbox.h"
#include "tests/gpu/probes/probe.h"

/* A wait that is expected is watched briefly. One that is not gets so long that a busy machine
 * cannot be mistaken for it. */
#define BRIEF_NS (250 * MILLISECOND)
#define AMPLE_NS (5 * SECOND)

#define WORD_BYTES sizeof(uint64_t)

extern const char kernels_ptx[];

/* The context that was opened last. It is current, and these two kernels are loaded. */
extern struct gpu {
    CUcontext context;
    CUmodule module;
    CUfunction hold, store;
    CUdeviceptr word;
} gpu;

void gpu_open(void);
void gpu_open_device(CUdevice device);
int attribute(CUdevice_attribute name);

CUmodule new_module(const char *ptx);
CUfunction loaded_kernel(CUmodule module, const char *name);
CUkernel library_kernel(const char *ptx, const char *name);
CUstream new_stream(void);
CUevent new_event(void);

void launch(CUfunction kernel, CUstream stream, uint64_t first, uint64_t second);
void launch_grid(CUfunction kernel, unsigned blocks, unsigned threads, CUstream stream,
                 uint64_t first, uint64_t second);
unsigned resident_blocks(CUfunction kernel, unsigned threads);

/* Zeroed. */
CUdeviceptr new_words(size_t count);
/* Waits for the context first. */
uint64_t read_word(CUdeviceptr address);

/* Zeroed, registered memory of the process's own, which outlives a context. */
void *new_host_page(void);
CUdeviceptr on_device(void *host);

/* Returns once the kernel runs. It ends at its limit, or when the host sets `release`. */
struct mailbox *hold_start(CUstream stream, uint64_t limit_ns);
struct mailbox *hold_prepare(void);
void hold_await_start(const struct mailbox *box);
bool hold_has_ended(const struct mailbox *box);
void release_holds(void);

/* Whether the stream's work ends while the held kernel still runs. */
bool overtakes(CUstream stream, const struct mailbox *box);

/* Runs `action` to its end in another thread, which has the context. */
void in_other_thread(void (*action)(void));

#endif
