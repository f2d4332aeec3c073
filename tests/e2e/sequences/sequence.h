/* A seeded sequence of Driver API calls that checks itself against a model on the host.
 *
 * The work is split into lanes. A lane owns its memory, and puts all that it does into one order,
 * though it moves between streams and threads. So nothing races, and an action can be applied to
 * the model when it is submitted. No choice depends on an address or on timing. */
#ifndef PKFT_SEQUENCES_SEQUENCE_H
#define PKFT_SEQUENCES_SEQUENCE_H

#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/checksum.h"
#include "common/util.h"
#include "tests/e2e/sequences/kernels.h"

#define CHECK(call) check(call, #call)
void check(CUresult result, const char *call);
void fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

struct dice {
    uint64_t seed, throws;
};

static inline uint64_t below(struct dice *dice, uint64_t bound)
{
    return checksum_word(dice->throws++, dice->seed) % bound;
}

static inline bool one_in(struct dice *dice, uint64_t count)
{
    return below(dice, count) == 0;
}

/* Each seed leaves some features out, so that the others meet more often. */
enum feature {
    WITH_OPAQUE_KERNELS,
    WITH_OWN_MODULES,
    WITH_LIBRARIES,
    WITH_CALLBACKS,
    WITH_GRAPHS,
    WITH_CAPTURES,
    WITH_POOLS,
    WITH_BATCHES,
    WITH_IMPLICIT_ORDER,
    WITH_MAPPINGS, /* this and the next are dear to simulate, and so rare */
    WITH_LARGE_BUFFERS,
    FEATURE_COUNT
};

enum kernel {
    KERNEL_BLEND,
    KERNEL_TOGGLE,
    KERNEL_SCATTER,
    KERNEL_FOLLOW,
    KERNEL_POINT,
    KERNEL_ABSORB, /* this and the next use their module's variables */
    KERNEL_EMIT,
    KERNEL_COUNT
};

struct code {
    CUmodule module;
    CUlibrary library;
};

extern struct program {
    bool has[FEATURE_COUNT];
    const char *images[2]; /* the paths of the PTX, and of the fatbin whose kernels are opaque */
    CUcontext context;
    CUmemoryPool pool;
    struct code shared_code[2];
    bool has_one_thread;
    /* Captures share it. Waiting for the whole context would invalidate them. */
    pthread_rwlock_t capture_lock;
} program;

enum memory_kind {
    MEMORY_NONE,
    MEMORY_PLAIN,
    MEMORY_STREAM_ORDERED,
    MEMORY_MAPPED,
    MEMORY_VARIABLE, /* its address is 0 until something needs it */
    MEMORY_CONSTANT,
    MEMORY_PINNED,
    MEMORY_REGISTERED,
    MEMORY_PAGEABLE,
};

struct memory {
    enum memory_kind kind;
    CUdeviceptr address;
    size_t bytes;
    uint8_t *model; /* what it holds once the lane's work has ended */
    CUmemGenericAllocationHandle physical;
};

static inline bool is_on_host(const struct memory *memory)
{
    return memory->kind >= MEMORY_PINNED;
}

struct place {
    struct memory *memory;
    size_t offset, pitch, rows; /* `rows` to a slice */
};

enum action_kind {
    ACTION_COPY,
    ACTION_FILL,
    ACTION_KERNEL,
    ACTION_CALLBACK, /* reads and changes pinned memory */
};

/* A kernel writes `height` words, `to.pitch` bytes apart, and reads as many from `from`. */
struct action {
    enum action_kind kind;
    struct lane *lane;
    struct place to, from;
    size_t width, height, depth;
    uint32_t value;
    unsigned value_bytes;
    enum kernel kernel;
    const struct code *code;
    unsigned slot; /* of the pointer table */
    bool is_disabled;
};

enum {
    BUFFERS = 5,
    STREAMS = 5,
    POINTER_SLOTS = 4,
    POINTER_REACH = 1024, /* bytes behind a stored pointer, and the least of any memory */
    MAX_PARTS = 5,
};

/* A node of a graph: one action, or a child graph of two. */
struct part {
    struct action actions[2];
    unsigned count;
    CUgraphNode node;
};

struct graph {
    CUgraph source;
    CUgraphExec executable;
    struct part parts[MAX_PARTS];
    unsigned part_count;
    bool is_captured;
    bool waits, records; /* it starts by waiting for the lane's event; it ends by recording it */
};

struct lane {
    struct dice dice;
    unsigned number;
    CUstream streams[STREAMS];
    unsigned current; /* the stream that is behind all of the lane's work */
    CUevent event;

    struct memory buffers[BUFFERS], state, factors, pinned[2], pageable;
    CUdeviceptr pointer_table;
    struct place pointers[POINTER_SLOTS];
    struct code code;
    struct graph graph;

    struct kept *kept;       /* the arguments of callbacks */
    uint64_t seen, expected; /* digests of what callbacks have read, and should have */
    uint64_t digest;         /* of all that the host has read */
};

static inline CUstream stream_of(const struct lane *lane)
{
    return lane->streams[lane->current];
}

/* streams.c */
void streams_open(struct lane *lane);
void streams_close(struct lane *lane);
void streams_switch(struct lane *lane);
/* Moves to any stream, which is then not behind the lane's work until it waits for its event. */
void streams_jump(struct lane *lane);
void streams_use_legacy(struct lane *lane);
void streams_leave_thread(struct lane *lane);
void streams_replace(struct lane *lane);
void streams_ask(struct lane *lane);
/* Waits for the lane's work, and checks all its host memory against the model. */
void streams_settle(struct lane *lane);

/* memory.c */
void memory_open(struct lane *lane);
void memory_close(struct lane *lane);
void memory_replace(struct lane *lane);
void memory_move(struct lane *lane);
void memory_scribble(struct lane *lane, struct memory *memory);
void memory_check_host(struct lane *lane);
void memory_check_device(struct lane *lane, struct memory *memory);

/* code.c */
void code_load(struct code *code, bool is_opaque, bool is_library);
void code_unload(struct code *code);
void code_reload(struct lane *lane);
void code_close(struct lane *lane);
CUfunction code_function(const struct code *code, enum kernel kernel);
CUdeviceptr address_of(struct lane *lane, struct place place);

/* choose.c */
struct memory *choose_device_memory(struct lane *lane);
struct action choose_copy(struct lane *lane, struct memory *to, struct memory *from);
struct action choose_fill(struct lane *lane);
struct action choose_kernel(struct lane *lane);
struct action choose_callback(struct lane *lane);
/* Anything that a graph can hold. */
struct action choose_action(struct lane *lane);
/* Other places and another value, as far as an executable graph may be updated. */
void choose_again(struct action *action);

/* model.c */
void model_apply(const struct action *action);
void CUDA_CB run_callback(void *action);

/* submit.c */
struct launch {
    CUDA_KERNEL_NODE_PARAMS node;
    struct {
        CUdeviceptr out, in;
        uint32_t count, stride, value;
    } arguments;
    void *pointers[5];
};
void describe_launch(const struct action *action, struct launch *launch);
CUDA_MEMCPY3D describe_copy(const struct action *action);
/* A copy that lasts as long as the lane. */
struct action *keep(const struct action *action);
void release_kept(struct lane *lane);

/* Only makes the call, on a stream that may be capturing. */
void submit(const struct action *action, CUstream stream);
/* These put actions into the lane's order and into the model. */
void perform(const struct action *action);
void perform_synchronously(const struct action *action);
void perform_batch(const struct action *copies, size_t count);

/* graphs.c */
void graph_create(struct lane *lane);
void graph_launch(struct lane *lane);
void graph_update(struct lane *lane);
void graph_drop(struct lane *lane);

/* steps.c */
void take_step(struct lane *lane);

#endif
