/* Work as pkft sees it. A launch or a copy is one step; a batch or a graph is a list of them, in an
 * order in which they could run. */
#ifndef PKFT_SHIM_OBJECTS_STEPS_H
#define PKFT_SHIM_OBJECTS_STEPS_H

#include "shim/memory/copy.h"

enum step_kind {
    STEP_ORDER, /* only waits or signals */
    STEP_TRACKED_KERNEL,
    STEP_OPAQUE_KERNEL,
    STEP_COPY,
    STEP_CALLBACK,
};

/* A callback's ancestors are a mask, so work with callbacks may hold only this many downloads. */
enum {
    MAX_DOWNLOADS_BEFORE_CALLBACKS = 64
};

struct step {
    enum step_kind kind;
    bool is_disabled;
    bool misses_twin; /* an opaque kernel that the program may take for a tracked one */
    CUgraphNode node; /* in a graph: its own node, or the child graph node that holds it */
    uint64_t shape;   /* a digest of what is done: kernel code and dimensions, or a copy's places */
    uint64_t data;    /* a digest of the arguments */
    const char *unrestorable; /* NULL, or what it does that replay cannot repeat */
    union {
        struct copy copy;
        struct {
            CUevent recorded_event, awaited_event; /* of STEP_ORDER; each may be NULL */
            uint64_t awaited_word;                 /* its address, or 0 */
        };
        struct {
            CUhostFn function;
            void *argument;
            uint64_t after_downloads; /* bit n: the list's nth download ends before it starts */
        } callback;
    };
};

struct steps {
    struct step *items;
    size_t count, capacity;
};

/* A stream memory operation writes a value, or only waits. */
static inline struct step step_from_memory_operation(const CUstreamBatchMemOpParams *operation)
{
    const struct CUstreamMemOpWriteValueParams_st *write = &operation->writeValue;
    if (operation->operation == CU_STREAM_MEM_OP_WRITE_VALUE_32)
        return (struct step){.kind = STEP_COPY,
                             .copy = copy_fill(write->address, 0, write->value, 4, 1, 1)};
    if (operation->operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
        return (struct step){.kind = STEP_COPY,
                             .copy = copy_fill(write->address, 0, write->value64, 8, 1, 1)};
    if (operation->operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ||
        operation->operation == CU_STREAM_MEM_OP_WAIT_VALUE_64)
        return (struct step){.kind = STEP_ORDER, .awaited_word = operation->waitValue.address};
    return (struct step){.kind = STEP_ORDER};
}

static inline bool step_is_kernel(const struct step *step)
{
    return step->kind == STEP_TRACKED_KERNEL || step->kind == STEP_OPAQUE_KERNEL;
}

static inline bool step_is_download(const struct step *step)
{
    return step->kind == STEP_COPY && place_is_host(&step->copy.to);
}

static inline bool step_is_upload(const struct step *step)
{
    return step->kind == STEP_COPY && !step_is_download(step) && place_is_host(&step->copy.from);
}

static inline bool step_involves_host(const struct step *step)
{
    return step_is_download(step) || step_is_upload(step) || step->kind == STEP_CALLBACK;
}

static inline void step_add_writes(const struct step *step, struct write_set *writes)
{
    writes->cards |= step->kind == STEP_TRACKED_KERNEL;
    writes->declared_too |= step->misses_twin;
    writes->everything |= step->kind == STEP_OPAQUE_KERNEL;
    if (step->kind == STEP_COPY)
        copy_add_writes(&step->copy, writes);
}

#endif
