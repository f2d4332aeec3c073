/* An intercepted call, decoded, and the way through the runtime that every wrapper takes:
 *
 *     if (runtime_begin(&call))
 *         call.result = the real function(...);
 *     return runtime_end(&call);
 *
 * Between the two no lock is held. runtime_begin() may replace the fields marked "in and out", and
 * returns false if it has dealt with the call itself. */
#ifndef PKFT_SHIM_RUNTIME_CALL_H
#define PKFT_SHIM_RUNTIME_CALL_H

#include "shim/kernels/arguments.h"
#include "shim/tape/late.h"

struct call;
struct context;
struct graph_reading;
struct lane;

enum call_flag {
    CALL_TAPED = 1 << 0,
    CALL_WORK = 1 << 1,    /* it gives the GPU work, which a stream capture takes instead */
    CALL_WAITS = 1 << 2,   /* it may wait for running kernels, so the executor leaves */
    CALL_SYNCS = 1 << 3,   /* the GPU is likely idle afterwards: a good place for a cut */
    CALL_ALWAYS = 1 << 4,  /* it concerns memory or modules of pkft's, even after protection ends */
    CALL_NO_GATE = 1 << 5, /* it may run during a cut */
};

/* What the runtime does for one kind of call. Each hook may be NULL, and runs under its lock. */
struct call_kind {
    unsigned flags;
    /* False leaves the call to the driver alone. */
    bool (*applies)(struct call *call);
    /* In a replay: it came before the cut, though the tape has no entry for it. */
    bool (*needs_no_turn)(void);
    /* While a cut, or a wait for idle streams, is still possible. */
    void (*prepare)(struct call *call);
    /* From here to the end of `after` no cut is taken. False skips the driver. */
    bool (*before)(struct call *call);
    void (*after)(struct call *call);
};

struct answer_part {
    void *bytes;
    size_t length;
};

struct call {
    const struct call_kind *kind;
    struct label label;
    entry_point real;
    CUresult result;
    CUstream stream; /* never NULL if the call has one: default streams go by their handles */

    union {
        struct {
            CUfunction function; /* in and out */
            struct geometry geometry;
            struct arguments arguments;
            bool is_cooperative;
            const CUlaunchConfig *config; /* or NULL */
            struct step step;
        } launch;
        struct {
            struct steps batch; /* or, if that is empty, */
            struct step only;
            struct steps steps; /* the runtime's view of either */
            bool is_asynchronous;
            bool is_incomplete; /* for want of memory */
        } copies;
        struct {
            CUgraphExec *created; /* or `executable` is changed or launched */
            CUgraphExec executable;
            CUgraph source;
            CUgraphNode node;
            CUgraphNodeParams parameters; /* in and out */
            bool is_enabled;
            struct graph_reading *reading;
        } graph;
        struct {
            CUdeviceptr *given;  /* where an address is returned */
            CUdeviceptr address; /* in and out, as a reservation's hint */
            uint64_t bytes, alignment;
            CUmemoryPool pool;
            size_t *pitch; /* of a pitched allocation, with `bytes` in each of its `rows` */
            uint64_t rows;
        } memory;
        struct {
            CUmemGenericAllocationHandle *given, handle;
            CUmemLocation location;
            CUdeviceptr address;
            uint64_t bytes;
        } physical;
        struct {
            CUdeviceptr address;
            uint64_t bytes;
            CUmemoryPool pool;
            const CUmemAccessDesc *grants;
            size_t count;
        } access;
        struct {
            CUmemoryPool *given;
            const CUmemPoolProps *properties;
        } pool;
        struct {
            CUdeviceptr address;
            unsigned count;
            const CUpointer_attribute *names;
            void **values;
            CUresult if_unallocated;
        } pointer;
        struct {
            CUipcMemHandle *handle;
            CUdeviceptr *given, address;
        } ipc;
        struct {
            void **host;
            size_t bytes;
            struct pinned_buffer removed;
        } pin;
        struct {
            CUmodule *module_given, module;
            CUlibrary *library_given, library;
            CUfunction *function_given;
            CUkernel kernel;
            const void *data;
            const char *name; /* of a file or of a variable */
            bool is_preserved;
            struct jit_options options;
        } code;
        struct {
            CUlinkState *given, state;
            bool is_ptx;
            const void *data;
            size_t bytes;
            const char *path;
            void **output;
            struct jit_options options;
        } link;
        struct {
            const void *handle; /* a CUfunction or a CUkernel */
            bool sets_cache_config;
            CUfunc_cache cache_config;
        } attribute;
        struct {
            CUcontext handle;
            CUdevice primary_of; /* if `handle` is NULL */
            bool is_peer, is_detach;
        } scope;
        struct {
            struct answer_part answer_parts[2];
            CUevent event; /* that is polled, or that must have passed for there to be an answer */
        };
    };

    /* The runtime's own. */
    unsigned flags; /* the kind's, which its hooks may change */
    bool is_followed;
    int saved_errno;
    struct context *context;
    struct tape_entry entry;
    struct buffer answer;
    const struct taped *taped; /* in a replay, its entry */
    struct late_job *late_job;
    struct lane *lane; /* of a launch that goes round the lock */
};

bool runtime_begin(struct call *call);
CUresult runtime_end(struct call *call);

/* False in a forked child, and for a call that is made inside an intercepted one. */
bool runtime_should_intercept(void);
/* The program is about to make a call that pkft cannot follow. */
void runtime_unsupported(const char *function, const char *what);

/* session.c, contexts.c, stream_calls.c and answers.c */
extern const struct call_kind init_call, context_sync_call, context_attach_call, context_end_call,
    peer_call, waiting_call, sync_call, stream_destroy_call, capture_begin_call, capture_end_call,
    callback_call, answer_call, poll_call;
/* launches.c, copies.c and graphs.c */
extern const struct call_kind launch_call, copy_call, graph_build_call, graph_node_call,
    graph_enable_call, graph_launch_call, graph_destroy_call;
/* allocations.c, pools.c, mappings.c, pointers.c and host_memory.c */
extern const struct call_kind allocate_call, free_call, pool_create_call, pool_access_call,
    reserve_call, unreserve_call, physical_create_call, physical_retain_call, physical_release_call,
    map_call, unmap_call, access_call, pointer_call, pointer_set_call, ipc_export_call,
    ipc_open_call, ipc_close_call, pin_call, unpin_call;
/* code.c */
extern const struct call_kind load_call, unload_call, library_module_call, variable_call,
    attribute_call, link_create_call, link_add_call, link_complete_call, link_destroy_call;

#endif
