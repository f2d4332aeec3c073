/* Events: each refers to the mark of its latest recording. */
#include "tests/simgpu/api/context.h"

#include <stdlib.h>

#include "common/clock.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

struct event {
    struct context *context;
    bool is_timed;
    struct work *mark; /* NULL if never recorded */
};

static void destroy(void *object)
{
    struct event *event = object;
    work_hold(&event->mark, NULL);
    free(event);
}

static CUresult find_event(CUevent handle, struct event **event)
{
    *event = handle_find(handle, HANDLE_EVENT);
    return *event ? stream_set_wait_for_lock(&(*event)->context->streams)
                  : CUDA_ERROR_INVALID_HANDLE;
}

CUresult api_event_create(CUevent *handle, unsigned flags)
{
    struct event event = {.is_timed = !(flags & CU_EVENT_DISABLE_TIMING)};
    TRY(context_find(NULL, &event.context));
    if (flags & CU_EVENT_INTERPROCESS)
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(valid_if(handle && flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)));
    *handle = handle_new(HANDLE_EVENT, must_copy(&event, sizeof event), event.context, destroy);
    return CUDA_SUCCESS;
}

CUresult api_event_destroy(CUevent handle)
{
    struct event *event;
    TRY(find_event(handle, &event));
    handle_destroy(handle);
    return CUDA_SUCCESS;
}

CUresult api_event_record(CUevent handle, CUstream stream_handle, unsigned flags)
{
    struct stream *stream;
    struct event *event;
    TRY(valid_if(flags == CU_EVENT_RECORD_DEFAULT));
    TRY(stream_find_for_work(stream_handle, &stream));
    TRY(find_event(handle, &event));
    if (event->context != context_of(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    work_hold(&event->mark, work_new(WORK_MARK));
    stream_submit(stream, event->mark);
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
    TRY(valid_if(flags == CU_EVENT_WAIT_DEFAULT));
    TRY(stream_find_for_work(stream_handle, &stream));
    TRY(find_event(handle, &event));
    struct work *wait = work_new(WORK_MARK);
    work_follow(wait, event->mark);
    stream_submit(stream, wait);
    return CUDA_SUCCESS;
}

CUresult api_event_query(CUevent handle)
{
    struct event *event;
    TRY(find_event(handle, &event));
    return work_is_pending(event->mark) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult api_event_synchronize(CUevent handle)
{
    struct event *event;
    TRY(find_event(handle, &event));
    return wait_for_work(event->mark);
}

static CUresult read_time(CUevent handle, uint64_t *time_ns)
{
    struct event *event;
    TRY(find_event(handle, &event));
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
