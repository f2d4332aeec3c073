/* The software GPU's PTX decoder and warp interpreter, as the scheduler sees it. The caller owns
 * global memory and decides which warp runs when; this library owns registers, shared memory, local
 * memory and barriers. A module is read-only once linked; a block belongs to one thread at a time.
 */
#ifndef PKFT_SIMGPU_INTERP_H
#define PKFT_SIMGPU_INTERP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum {
    INTERP_WARP_LANES = 32
};

/* Generic addresses in this range mean shared, local or parameter memory, or a function. The caller
 * must map nothing there. It is not canonical on x86-64, so no host pointer can collide with it. */
#define INTERP_RESERVED_START UINT64_C(0x00fe000000000000)
#define INTERP_RESERVED_END UINT64_C(0x00ff000000000000)

/* Modules */

struct interp_module;
struct interp_function;

/* A .global or .const variable. Both kinds live in the caller's global memory. */
struct interp_variable {
    const char *name;
    uint64_t bytes, alignment;
    bool is_const, is_managed;
};

struct interp_parameter {
    uint32_t offset, bytes;
};

struct interp_kernel {
    const char *name;
    const struct interp_parameter *parameters;
    uint32_t parameter_count, parameter_bytes;
    uint32_t static_shared_bytes;
    uint32_t local_bytes;     /* per thread, without the frames of the functions that it calls */
    uint32_t registers;       /* per thread: an estimate from live ranges, at most 255 */
    uint32_t max_threads;     /* the product of .maxntid or .reqntid, or 0 */
    uint32_t required_dim[3]; /* .reqntid, or zeros */
    const struct interp_function *code;
};

struct interp_module_info {
    unsigned version;   /* .version 8.5 is 85 */
    unsigned target_sm; /* sm_75 is 75 */
    const struct interp_kernel *kernels;
    const struct interp_variable *variables;
    size_t kernel_count, variable_count;
};

/* Keeps no pointer into `text`. Returns -EBADMSG for invalid PTX and -ENOTSUP for a declaration
 * that the interpreter lacks; the error names it and its line. An instruction, modifier or external
 * name that it lacks is a fault (715) of the thread that reaches it. */
int interp_module_decode(const char *text, size_t length, struct interp_module **module,
                         struct error *error);
const struct interp_module_info *interp_module_info(const struct interp_module *module);
/* Call once before any launch, with the device address of each variable (NULL if it has none). */
void interp_module_link(struct interp_module *module, const uint64_t *variable_addresses);
/* After linking: writes all of a variable's first value, zeros included, to `bytes`. */
void interp_module_initial_value(const struct interp_module *module, size_t variable, void *bytes);
void interp_module_free(struct interp_module *module);

/* What the caller provides */

/* A run of device addresses that is contiguous on the host. Every access outside the windows
 * faults, so a window should end where its allocation does. */
struct interp_window {
    uint64_t start, bytes;
    uint8_t *host; /* the byte at `start`; unused if is_host */
    /* A store or atomic at address A sets written[A / 4096 - start / 4096] to 0xff, so that the
     * caller may clear each bit on its own schedule. May be NULL; unused if is_host. */
    uint8_t *written;
    bool is_host; /* mapped host memory, reached only through host_load and host_store */
    bool read_only;
};

enum interp_scope {
    INTERP_SCOPE_BLOCK,
    INTERP_SCOPE_GPU,
    INTERP_SCOPE_SYSTEM
};

/* The warp on whose behalf a callback runs. */
struct interp_actor {
    void *context; /* interp_device.context */
    void *owner;   /* interp_block_place.owner */
    unsigned warp;
};

struct interp_device {
    void *context;
    /* Windows are cached per block. Change this number whenever one that was given out stops being
     * valid; it is read at the start of each interp_warp_run(). */
    uint64_t generation;
    /* False if nothing is mapped at `address`. */
    bool (*find_window)(void *context, uint64_t address, struct interp_window *window);
    /* Each call covers one run of adjacent lanes (at most 1 KiB) inside one is_host window. A load
     * must see the device's own held-back stores. An atomic is a load and then a store, as on PCIe.
     */
    void (*host_load)(const struct interp_actor *actor, uint64_t address, void *bytes,
                      size_t length);
    void (*host_store)(const struct interp_actor *actor, uint64_t address, const void *bytes,
                       size_t length);
    /* membar and fence; also called before a .release or .acq_rel store or atomic. */
    void (*fence)(const struct interp_actor *actor, enum interp_scope scope);
    /* The output of one printf, or the message of a failed assert (which belongs on stderr). */
    void (*print)(const struct interp_actor *actor, const char *text, size_t length, bool is_error);
};

/* Blocks */

/* Must outlive the blocks that run it, as must all that it points to. */
struct interp_launch {
    const struct interp_kernel *kernel;
    const struct interp_device *device;
    uint32_t grid_dim[3], block_dim[3];
    const void *parameters; /* kernel->parameter_bytes of them */
    uint32_t dynamic_shared_bytes;
    uint32_t sm_count; /* %nsmid */
    uint64_t grid_id;  /* %gridid */
    uint32_t
        environment[4]; /* %envreg0 to 3; grid.sync() finds its workspace at 1 (high), 2 (low) */
};

struct interp_block_place {
    uint32_t index[3]; /* %ctaid */
    uint32_t sm;       /* %smid */
    void *owner;       /* handed back to the callbacks */
};

struct interp_block;

enum interp_stop {
    INTERP_DONE,     /* every lane has exited */
    INTERP_BARRIER,  /* waits for other warps of its block */
    INTERP_SLEEPING, /* in nanosleep; running it before wake_ns only ends the sleep early */
    INTERP_SPINNING, /* polls memory that has not changed; run something else, then try again */
    INTERP_BUDGET,   /* can go on at once */
    INTERP_FAULT     /* the block must not run again until it is restarted */
};

/* The caller zeroes this when it likes; each run adds to the counters. */
struct interp_outcome {
    uint64_t instructions;  /* counted per warp, not per lane */
    uint64_t bytes_read;    /* from global memory, counted per lane */
    uint64_t bytes_written; /* likewise */
    uint64_t wake_ns;       /* INTERP_SLEEPING: a time on clock_now_ns() */
    int fault_code;         /* INTERP_FAULT: a CUresult, such as 700, 710, 715, 716 or 719 */
    unsigned fault_line;    /* in the PTX text */
    struct error fault;     /* names the kernel, line, block, thread and cause */
};

/* NULL without memory. A block may be started again and again, for any launch; that is far cheaper
 * than a new one. */
struct interp_block *interp_block_new(void);
void interp_block_free(struct interp_block *block);
/* Puts every warp at the kernel's first instruction; 0 or -ENOMEM. */
int interp_block_start(struct interp_block *block, const struct interp_launch *launch,
                       const struct interp_block_place *place);
unsigned interp_block_warp_count(const struct interp_block *block);
bool interp_block_is_done(const struct interp_block *block);
/* True if some threads have not exited and all of those wait at barriers, or in warp-wide
 * operations, that can never complete. `why` then says where each waits. */
bool interp_block_is_deadlocked(const struct interp_block *block, struct error *why);

/* Runs about `budget` instructions: it is checked at branches only. It is harmless and cheap to run
 * a warp that is done or still waits at a barrier; the answer is the same again. */
enum interp_stop interp_warp_run(struct interp_block *block, unsigned warp, uint64_t budget,
                                 struct interp_outcome *outcome);

/* Vector instruction sets */

enum interp_variant {
    INTERP_BASELINE,
    INTERP_AVX2,
    INTERP_AVX512,
    INTERP_VARIANT_COUNT
};

/* Modules use the best variant that the CPU has. This picks another for those decoded from now on,
 * and returns false if the CPU lacks it. All variants give the same bits. */
bool interp_use_variant(enum interp_variant variant);

#endif
