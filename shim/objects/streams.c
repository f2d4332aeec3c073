/* Keeps the list of busy streams, and polls it. */
#include "shim/objects/streams.h"

#include <errno.h>
#include <stdlib.h>

#include "shim/objects/threads.h"

static struct busy_stream *find(struct streams *streams, CUstream stream, uint64_t thread)
{
    for (size_t i = 0; i < streams->busy.count; i++)
        if (streams->busy.items[i].stream == stream && streams->busy.items[i].thread == thread)
            return &streams->busy.items[i];
    return NULL;
}

static int follow_by_event(struct busy_stream *busy, struct error *error)
{
    int status = 0;
    if (!busy->event)
        status = DRIVER(error, cuEventCreate, &busy->event, CU_EVENT_DISABLE_TIMING);
    return status ?: DRIVER(error, cuEventRecord, busy->event, busy->stream);
}

int streams_note_work(struct streams *streams, CUstream stream, struct error *error)
{
    uint64_t thread = stream == CU_STREAM_PER_THREAD ? thread_identity() : 0;
    struct busy_stream *busy = find(streams, stream, thread);
    if (!busy) {
        if (ARRAY_PUSH(&streams->busy, (struct busy_stream){stream, thread, NULL}) < 0)
            return error_no_memory(error);
        busy = &streams->busy.items[streams->busy.count - 1];
    }
    return thread ? follow_by_event(busy, error) : 0;
}

bool streams_is_busy(struct streams *streams, CUstream stream)
{
    return find(streams, stream, 0) != NULL;
}

int streams_before_destroy(struct streams *streams, CUstream stream, struct error *error)
{
    struct busy_stream *busy = find(streams, stream, 0);
    if (!busy || stream == CU_STREAM_LEGACY)
        return 0;
    int status = follow_by_event(busy, error);
    busy->stream = NULL;
    return status;
}

int streams_poll(struct streams *streams, struct error *error)
{
    for (; streams->busy.count; streams->busy.count--) {
        const struct busy_stream *busy = &streams->busy.items[streams->busy.count - 1];
        CUresult result =
            busy->event ? driver.cuEventQuery(busy->event) : driver.cuStreamQuery(busy->stream);
        if (result == CUDA_ERROR_NOT_READY)
            return -EAGAIN;
        if (result != CUDA_SUCCESS)
            return driver_check(result, "the program's work", error);
        if (busy->event)
            driver.cuEventDestroy_v2(busy->event);
    }
    return 0;
}

void streams_release(struct streams *streams)
{
    free(streams->busy.items);
    *streams = (struct streams){0};
}
