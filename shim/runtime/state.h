/* The shim's state, all behind one lock, and the rules for living in another's process:
 *
 * - The lock is never held across a call that may wait for the program's kernels, unless the gate
 *   is held and those have ended: a kernel may be spinning on work that another thread has yet to
 *   submit.
 * - pkft's threads read only the frozen environment.
 * - errno, signals, file descriptors and children stay the program's own.
 * - A failure of pkft's ends protection with one line on stderr, never the program (loss.h). */
#ifndef PKFT_SHIM_RUNTIME_STATE_H
#define PKFT_SHIM_RUNTIME_STATE_H

#include "common/settings.h"
#include "shim/epoch/epochs.h"
#include "shim/kernels/links.h"
#include "shim/kernels/variables.h"
#include "shim/memory/arena.h"
#include "shim/objects/streams.h"
#include "shim/runtime/call.h"
#include "shim/runtime/governor.h"

enum phase {
    PHASE_RECORDING,
    PHASE_REPLAYING,
    PHASE_UNPROTECTED
};

/* Arena memory that the program has freed, but that queued work may still use. */
struct retired {
    uint64_t address, size;
    CUstream stream;
    CUevent event; /* after which it is unused; if NULL, once the context has been idle */
};

struct stream_capture {
    CUstream key;
    CUcontext context;
};

struct context {
    CUcontext handle; /* NULL if this slot is free; its arena may still hold pooled memory */
    CUdevice device;
    unsigned slot;
    unsigned compute_capability;
    struct arena arena;
    struct streams streams;
    ARRAY(struct retired) retired;
    CUevent stand_in; /* recorded in place of the work that a replay skips */
};

extern struct runtime {
    enum phase phase;
    const struct mode_hooks *mode;
    struct settings settings;
    bool is_exiting;

    struct context contexts[MAX_CONTEXTS];
    struct extents extents;
    struct pinned pinned;
    struct modules modules;
    struct links links;
    struct variables variables;
    struct map graphs;                     /* by CUgraphExec */
    ARRAY(struct stream_capture) captures; /* those that have begun */
    unsigned context_waits; /* pkft's own that are under way, which no capture would survive */
    bool uses_host_callbacks, uses_late_transfers, uses_word_waits;
    bool awaits_heir;       /* pooled memory has outlived its context, and no work has come since */
    bool has_untaped_facts; /* pinned buffers or variables have changed */
    uint64_t last_extent_id;

    struct epochs epochs;
    struct governor governor;
    struct daemon daemon;
    struct recorder recorder;
    bool is_logging;          /* the daemon has a branch, and the pump runs */
    bool cuts_in_kernels;     /* in regions mode, the program has asked for that */
    bool has_new_work;        /* since the last capture */
    uint64_t calls, launches; /* since the run began */
    uint64_t replayed_tape_bytes;
} runtime;

static inline bool is_recording(void)
{
    return runtime.phase == PHASE_RECORDING;
}

static inline bool is_replaying(void)
{
    return runtime.phase == PHASE_REPLAYING;
}

static inline bool is_protected(void)
{
    return runtime.phase != PHASE_UNPROTECTED;
}

static inline bool succeeded(const struct call *call)
{
    return call->result == CUDA_SUCCESS;
}

#endif
