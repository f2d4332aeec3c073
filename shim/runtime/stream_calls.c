/* The calls on streams that give no work: waits, captures, callbacks and destruction. */
#include "shim/runtime/stream_calls.h"

#include "shim/objects/threads.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/work.h"

const struct call_kind sync_call = {.flags = CALL_SYNCS | CALL_NO_GATE};

static bool ask_if_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return driver.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool stream_is_capturing(CUstream stream)
{
    return runtime.captures.count && stream != CU_STREAM_LEGACY && ask_if_capturing(stream);
}

/* Each thread's default stream has the same handle. */
static CUstream capture_key(CUstream stream)
{
    return stream == CU_STREAM_PER_THREAD ? (CUstream)thread_identity() : stream;
}

static void forget_capture(CUstream stream)
{
    for (size_t i = runtime.captures.count; i-- > 0;)
        if (runtime.captures.items[i].key == capture_key(stream)) {
            runtime.captures.items[i] = runtime.captures.items[--runtime.captures.count];
            return;
        }
}

void captures_forget_context(CUcontext handle)
{
    for (size_t i = runtime.captures.count; i-- > 0;)
        if (runtime.captures.items[i].context == handle)
            runtime.captures.items[i] = runtime.captures.items[--runtime.captures.count];
}

/* Counted before it begins, so that no thread of pkft's is in a call that would invalidate it. */
static bool before_capture(struct call *call)
{
    struct stream_capture capture = {capture_key(call->stream), handle_of_stream(call->stream)};
    keep_protection_if_stored(ARRAY_PUSH(&runtime.captures, capture));
    /* They stand in for a cuMemFree, which would hold this call up for as long. */
    while (runtime.context_waits)
        runtime_await(SECOND);
    return true;
}

static void after_capture_begin(struct call *call)
{
    if (!succeeded(call))
        forget_capture(call->stream);
}

static void after_capture_end(struct call *call)
{
    if (!ask_if_capturing(call->stream))
        forget_capture(call->stream);
}

const struct call_kind capture_begin_call = {
    .flags = CALL_ALWAYS, .before = before_capture, .after = after_capture_begin};
const struct call_kind capture_end_call = {.flags = CALL_ALWAYS, .after = after_capture_end};

static bool before_destroy(struct call *call)
{
    struct error error;
    bool is_capturing = stream_is_capturing(call->stream);
    FOR_EACH_CONTEXT (context) {
        for (size_t i = 0; i < context->retired.count; i++)
            if (context->retired.items[i].stream == call->stream)
                context->retired.items[i].stream = NULL;
        if (!is_protected() || !streams_is_busy(&context->streams, call->stream))
            continue;
        if (is_capturing) {
            lose_to_unrestorable("the program", "destroys a busy stream while capturing it");
            continue;
        }
        driver_enter(context->handle);
        keep_protection(streams_before_destroy(&context->streams, call->stream, &error), &error);
        driver_leave();
    }
    return true;
}

static void after_destroy(struct call *call)
{
    if (succeeded(call))
        forget_capture(call->stream);
}

const struct call_kind stream_destroy_call = {
    .flags = CALL_ALWAYS, .before = before_destroy, .after = after_destroy};

/* A replay really queues the callback, behind the deliveries of earlier answers. */
static bool callback_applies(struct call *call)
{
    runtime.uses_host_callbacks = true;
    return !stream_is_capturing(call->stream) && work_applies(call);
}

/* It may be waiting for the host, so nothing of pkft's may wait for its stream without a bound. */
static void after_callback(struct call *call)
{
    struct error error;
    if (succeeded(call) && is_protected())
        keep_protection(streams_note_work(&call->context->streams, call->stream, &error), &error);
    work_check_order();
}

const struct call_kind callback_call = {.applies = callback_applies, .after = after_callback};
