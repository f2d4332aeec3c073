/* Contexts, and the streams that handles name. */
#ifndef PKFT_SIMGPU_CONTEXT_H
#define PKFT_SIMGPU_CONTEXT_H

#include "tests/simgpu/api/api.h"

#include "common/map.h"
#include "tests/simgpu/streams/stream.h"

enum {
    GREATEST_PRIORITY = -5
};

static inline int clamp_priority(int priority)
{
    return priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority > 0 ? 0 : priority;
}

/* Never freed, since a destroyed context may still be current in some thread. */
struct context {
    struct stream_set streams; /* first, for context_of() */
    CUcontext handle;
    CUdevice device;
    uint64_t id;
    unsigned flags;
    bool is_active;
    unsigned attach_count;
    unsigned retain_count; /* of a primary context */
    struct map thread_streams;
    size_t limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1];
    CUfunc_cache preferred_cache, cache_in_use;
};

/* An active context; NULL means the calling thread's. */
CUresult context_find(CUcontext handle, struct context **context);

/* NULL unless it is active. */
struct context *context_primary(CUdevice device);

static inline struct context *context_of(const struct stream *stream)
{
    return (struct context *)stream->set;
}

/* Also takes the null, legacy and per-thread streams. Waits for the lock of the stream's context.
 */
CUresult stream_find(CUstream handle, struct stream **stream);
/* The same, and then waits for room in the queues. If the stream is being captured, the caller must
 * add its work to the capture. */
CUresult stream_find_for_work(CUstream handle, struct stream **stream);
/* For what cannot be captured: fails, and invalidates the capture. */
CUresult stream_find_uncaptured(CUstream handle, struct stream **stream);
/* The work of a host function. */
struct work *host_function_work(CUhostFn function, void *data);

#endif
