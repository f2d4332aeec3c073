/* The calls on streams, and host functions. */
#include "tests/simgpu/api/context.h"

#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

static struct stream *own_stream(struct context *context)
{
    static uint64_t thread_count;
    static _Thread_local uint64_t thread;
    if (!thread)
        thread = ++thread_count;

    struct stream *stream = map_get(&context->thread_streams, thread);
    if (!stream) {
        stream = stream_new(&context->streams, true, 0);
        must(map_put(&context->thread_streams, thread, stream));
    }
    return stream;
}

CUresult stream_find(CUstream handle, struct stream **stream)
{
    if (!handle)
        handle = call_is_per_thread() ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        struct context *context;
        TRY(context_find(NULL, &context));
        *stream = handle == CU_STREAM_LEGACY ? context->streams.legacy : own_stream(context);
        return CUDA_SUCCESS;
    }
    *stream = handle_find(handle, HANDLE_STREAM);
    return *stream ? stream_set_wait_for_lock((*stream)->set) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult stream_find_for_work(CUstream handle, struct stream **stream)
{
    TRY(stream_find(handle, stream));
    return stream_set_wait_for_room((*stream)->set);
}

static void destroy(void *stream)
{
    stream_destroy(stream);
}

CUresult api_stream_create(CUstream *handle, unsigned flags, int priority)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    TRY(valid_if(handle && flags <= CU_STREAM_NON_BLOCKING));
    if (priority < GREATEST_PRIORITY)
        priority = GREATEST_PRIORITY;
    struct stream *stream =
        stream_new(&context->streams, flags != CU_STREAM_NON_BLOCKING, priority > 0 ? 0 : priority);
    *handle = handle_new(HANDLE_STREAM, stream, context, destroy);
    return CUDA_SUCCESS;
}

CUresult api_stream_create_plain(CUstream *handle, unsigned flags)
{
    return api_stream_create(handle, flags, 0);
}

CUresult api_stream_destroy(CUstream handle)
{
    if (!handle_find(handle, HANDLE_STREAM))
        return CUDA_ERROR_INVALID_HANDLE;
    handle_destroy(handle);
    return CUDA_SUCCESS;
}

CUresult api_stream_priority(CUstream handle, int *priority)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    return ANSWER(priority, stream->priority);
}

CUresult api_stream_flags(CUstream handle, unsigned *flags)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    return ANSWER(flags, stream->is_blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
}

CUresult api_stream_id(CUstream handle, unsigned long long *id)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    return ANSWER(id, stream->id);
}

CUresult api_stream_device(CUstream handle, CUdevice *device)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    return ANSWER(device, context_of(stream)->device);
}

CUresult api_stream_context(CUstream handle, CUcontext *context, CUgreenCtx *green_context)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    if (green_context)
        *green_context = NULL;
    return ANSWER(context, context_of(stream)->handle);
}

CUresult api_stream_context_v1(CUstream handle, CUcontext *context)
{
    return api_stream_context(handle, context, NULL);
}

CUresult api_stream_query(CUstream handle)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    return stream_is_idle(stream) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult api_stream_synchronize(CUstream handle)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    return stream_synchronize(stream);
}

/* One of the two functions is set. */
struct host_call {
    CUhostFn function;
    CUstreamCallback callback;
    CUstream stream;
    void *data;
};

/* A callback hears of a sticky error; a host function is not called after one. */
static void call_host(void *owned, int fault)
{
    const struct host_call *call = owned;
    if (call->callback)
        call->callback(call->stream, (CUresult)fault, call->data);
    else if (!fault)
        call->function(call->data);
}

static CUresult submit_host_call(struct host_call call)
{
    struct stream *stream;
    TRY(stream_find_for_work(call.stream, &stream));
    struct work *work = work_new(WORK_CALLBACK);
    work->callback = call_host;
    work->owned = must_copy(&call, sizeof call);
    stream_submit(stream, work);
    return CUDA_SUCCESS;
}

CUresult api_stream_add_callback(CUstream handle, CUstreamCallback callback, void *data,
                                 unsigned flags)
{
    TRY(valid_if(callback && flags == 0));
    return submit_host_call(
        (struct host_call){.callback = callback, .stream = handle, .data = data});
}

CUresult api_launch_host_function(CUstream handle, CUhostFn function, void *data)
{
    TRY(valid_if(function));
    return submit_host_call(
        (struct host_call){.function = function, .stream = handle, .data = data});
}

/* The library has no call that begins a capture. */
CUresult api_stream_is_capturing(CUstream handle, CUstreamCaptureStatus *status)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    return ANSWER(status, CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult api_exchange_capture_mode(CUstreamCaptureMode *mode)
{
    static _Thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
    TRY(valid_if(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED));
    CUstreamCaptureMode previous = current;
    current = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
