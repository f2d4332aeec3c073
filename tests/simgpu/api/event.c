/* Events: each refers to the mark of its latest recording. */
#include "tests/simgpu/api/event.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

static void destroy(void *object)
{
    struct event *event = object;
    work_hold(&event->mark, NULL);
    if (event->shared)
        close(event->shared_fd);
    free(event->captured.nodes.items);
    free(event);
}

static CUresult find_event(CUevent handle, struct event **event)
{
    *event = handle_find(handle, HANDLE_EVENT);
    return *event ? stream_set_wait_for_lock(&(*event)->context->streams)
                  : CUDA_ERROR_INVALID_HANDLE;
}

CUevent event_adopt(const struct event *event)
{
    return handle_new(HANDLE_EVENT, must_copy(event, sizeof *event), event->context, destroy);
}

CUresult api_event_create(CUevent *handle, unsigned flags)
{
    struct event event = {.is_timed = !(flags & CU_EVENT_DISABLE_TIMING)};
    TRY(context_find(NULL, &event.context));
    TRY(valid_if(handle && flags < 2 * CU_EVENT_INTERPROCESS));
    if (flags & CU_EVENT_INTERPROCESS)
        TRY(event.is_timed ? CUDA_ERROR_INVALID_VALUE : event_share(&event));
    *handle = event_adopt(&event);
    return CUDA_SUCCESS;
}

CUresult api_event_destroy(CUevent handle)
{
    struct event *event;
    TRY(find_event(handle, &event));
    handle_destroy(handle);
    return CUDA_SUCCESS;
}

static uint64_t submitted_count(const struct event *event)
{
    return __atomic_load_n(&event->shared->submitted, __ATOMIC_RELAXED);
}

/* The acquire pairs with the release of the recording's write. */
static bool has_done(const struct shared_counts *shared, uint64_t count)
{
    return __atomic_load_n(&shared->done, __ATOMIC_ACQUIRE) >= count;
}

static struct work *make_shared_work(const struct event *event, enum memop_kind kind,
                                     uint64_t count)
{
    struct work *work = work_new(WORK_MEMOP);
    work->memop = (struct memop){.kind = kind,
                                 .address = (uint64_t)&event->shared->done,
                                 .value = count,
                                 .bytes = sizeof count,
                                 .is_private = true};
    return work;
}

struct work *event_make_record(struct event *event)
{
    event->captured.capture_id = 0;
    work_hold(&event->mark, event->shared
                                ? make_shared_work(event, MEMOP_RAISE,
                                                   __atomic_add_fetch(&event->shared->submitted, 1,
                                                                      __ATOMIC_RELAXED))
                                : work_new(WORK_MARK));
    return event->mark;
}

struct work *event_make_wait(const struct event *event)
{
    if (event->shared)
        return make_shared_work(event, MEMOP_WAIT_AT_LEAST, submitted_count(event));
    struct work *wait = work_new(WORK_MARK);
    work_follow(wait, event->mark);
    return wait;
}

/* An external recording or wait is a node of its own, and exists only in a capture. */
static CUresult capture_external(struct stream *stream, CUgraphNodeType type, CUevent event)
{
    if (!stream->branch)
        return CUDA_ERROR_ILLEGAL_STATE;
    return capture_node(stream, &(CUgraphNodeParams){.type = type, .eventWait = {event}});
}

CUresult api_event_record(CUevent handle, CUstream stream_handle, unsigned flags)
{
    struct stream *stream;
    struct event *event;
    TRY(valid_if(flags <= CU_EVENT_RECORD_EXTERNAL));
    TRY(stream_find_for_work(stream_handle, &stream));
    TRY(find_event(handle, &event));
    if (event->context != context_of(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    if (flags == CU_EVENT_RECORD_EXTERNAL)
        return capture_external(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, handle);
    if (stream->branch)
        capture_mark(stream, &event->captured);
    else
        stream_submit(stream, event_make_record(event));
    return CUDA_SUCCESS;
}

CUresult api_event_record_plain(CUevent handle, CUstream stream)
{
    return api_event_record(handle, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult api_stream_wait_event(CUstream stream_handle, CUevent handle, unsigned flags)
{
    struct stream *stream;
    struct event *event;
    TRY(valid_if(flags <= CU_EVENT_WAIT_EXTERNAL));
    TRY(stream_find_for_work(stream_handle, &stream));
    TRY(find_event(handle, &event));
    if (flags == CU_EVENT_WAIT_EXTERNAL)
        return capture_external(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, handle);
    if (event->captured.capture_id)
        return capture_join(stream, &event->captured);
    if (stream->branch)
        return event->mark ? capture_spoil(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
                           : CUDA_SUCCESS;
    stream_submit(stream, event_make_wait(event));
    return CUDA_SUCCESS;
}

static CUresult find_to_observe(CUevent handle, struct event **event)
{
    TRY(find_event(handle, event));
    TRY(capture_check_frontier(&(*event)->captured));
    return capture_check_unsafe_call();
}

CUresult api_event_query(CUevent handle)
{
    struct event *event;
    TRY(find_to_observe(handle, &event));
    bool is_pending = event->shared ? !has_done(event->shared, submitted_count(event))
                                    : work_is_pending(event->mark);
    return is_pending ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

/* Another process's progress wakes nobody here, and its lack is not taken for a deadlock. */
static CUresult await_shared(const struct shared_counts *shared, uint64_t count)
{
    while (!has_done(shared, count) && engine_fault() == CUDA_SUCCESS) {
        driver_unlock();
        clock_sleep_ns(100 * MICROSECOND);
        driver_lock("cuEventSynchronize");
    }
    return engine_fault();
}

CUresult api_event_synchronize(CUevent handle)
{
    struct event *event;
    TRY(find_to_observe(handle, &event));
    return event->shared ? await_shared(event->shared, submitted_count(event))
                         : wait_for_work(event->mark);
}

static CUresult read_time(CUevent handle, uint64_t *time_ns)
{
    struct event *event;
    TRY(find_to_observe(handle, &event));
    if (!event->is_timed || !event->mark)
        return CUDA_ERROR_INVALID_HANDLE;
    *time_ns = event->mark->done_ns;
    return event->mark->is_done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult api_event_elapsed(float *milliseconds, CUevent start, CUevent end)
{
    uint64_t start_ns, end_ns;
    TRY(read_time(start, &start_ns));
    TRY(read_time(end, &end_ns));
    return ANSWER(milliseconds, (float)(int64_t)(end_ns - start_ns) / (float)MILLISECOND);
}
