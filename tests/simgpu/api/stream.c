/* The calls on streams, and host functions. */
#include "tests/simgpu/api/context.h"

#include "tests/simgpu/api/capture.h"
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
    TRY(stream_set_wait_for_room((*stream)->set));
    return capture_check_stream(*stream);
}

static CUresult refuse_capture(const struct stream *stream)
{
    TRY(capture_check_stream(stream));
    return stream->branch ? capture_spoil(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                          : CUDA_SUCCESS;
}

CUresult stream_find_uncaptured(CUstream handle, struct stream **stream)
{
    TRY(stream_find_for_work(handle, stream));
    return refuse_capture(*stream);
}

static CUresult find_to_observe(CUstream handle, struct stream **stream)
{
    TRY(stream_find(handle, stream));
    TRY(refuse_capture(*stream));
    return capture_check_unsafe_call();
}

static void destroy(void *stream)
{
    capture_forget_stream(stream);
    stream_destroy(stream);
}

CUresult api_stream_create(CUstream *handle, unsigned flags, int priority)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    TRY(valid_if(handle && flags <= CU_STREAM_NON_BLOCKING));
    struct stream *stream =
        stream_new(&context->streams, flags != CU_STREAM_NON_BLOCKING, clamp_priority(priority));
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
    TRY(find_to_observe(handle, &stream));
    return stream_is_idle(stream) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult api_stream_synchronize(CUstream handle)
{
    struct stream *stream;
    TRY(find_to_observe(handle, &stream));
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

static struct work *make_host_work(struct host_call call)
{
    struct work *work = work_new(WORK_CALLBACK);
    work->callback = call_host;
    work->owned = must_copy(&call, sizeof call);
    return work;
}

struct work *host_function_work(CUhostFn function, void *data)
{
    return make_host_work((struct host_call){.function = function, .data = data});
}

CUresult api_stream_add_callback(CUstream handle, CUstreamCallback callback, void *data,
                                 unsigned flags)
{
    struct stream *stream;
    TRY(valid_if(callback && flags == 0));
    TRY(stream_find_uncaptured(handle, &stream));
    stream_submit(stream, make_host_work((struct host_call){
                              .callback = callback, .stream = handle, .data = data}));
    return CUDA_SUCCESS;
}

CUresult api_launch_host_function(CUstream handle, CUhostFn function, void *data)
{
    struct stream *stream;
    TRY(valid_if(function));
    TRY(stream_find_for_work(handle, &stream));
    if (stream->branch)
        return capture_node(stream, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_HOST,
                                                         .host = {function, data}});
    stream_submit(stream, host_function_work(function, data));
    return CUDA_SUCCESS;
}
