/* Wrappers for streams and events. */
#include "shim/api/wrapper.h"

CUresult wrap_synchronize_stream(CUstream stream)
{
    struct call call = call_on(&sync_call, stream);
    return FORWARD(&call, wrap_synchronize_stream, stream);
}

CUresult wrap_synchronize_event(CUevent event)
{
    struct call call = call_of(&sync_call);
    return FORWARD(&call, wrap_synchronize_event, event);
}

CUresult wrap_query_stream(CUstream stream)
{
    struct call call = call_on(&poll_call, stream);
    return FORWARD(&call, wrap_query_stream, stream);
}

CUresult wrap_query_event(CUevent event)
{
    struct call call = call_of(&poll_call);
    call.event = event;
    return FORWARD(&call, wrap_query_event, event);
}

CUresult wrap_elapsed_time(float *milliseconds, CUevent start, CUevent end)
{
    struct call call = call_of(&answer_call);
    call.answer_parts[0] = (struct answer_part){milliseconds, sizeof *milliseconds};
    call.event = end;
    return FORWARD(&call, wrap_elapsed_time, milliseconds, start, end);
}

CUresult wrap_destroy_stream(CUstream stream)
{
    struct call call = call_on(&stream_destroy_call, stream);
    return FORWARD(&call, wrap_destroy_stream, stream);
}

CUresult wrap_begin_capture_v1(CUstream stream)
{
    struct call call = call_on(&capture_begin_call, stream);
    return FORWARD(&call, wrap_begin_capture_v1, stream);
}

CUresult wrap_begin_capture(CUstream stream, CUstreamCaptureMode mode)
{
    struct call call = call_on(&capture_begin_call, stream);
    return FORWARD(&call, wrap_begin_capture, stream, mode);
}

CUresult wrap_begin_capture_to_graph(CUstream stream, CUgraph graph,
                                     const CUgraphNode *dependencies, const CUgraphEdgeData *edges,
                                     size_t count, CUstreamCaptureMode mode)
{
    struct call call = call_on(&capture_begin_call, stream);
    return FORWARD(&call, wrap_begin_capture_to_graph, stream, graph, dependencies, edges, count,
                   mode);
}

CUresult wrap_end_capture(CUstream stream, CUgraph *graph)
{
    struct call call = call_on(&capture_end_call, stream);
    return FORWARD(&call, wrap_end_capture, stream, graph);
}

CUresult wrap_launch_host_function(CUstream stream, CUhostFn function, void *argument)
{
    struct call call = call_on(&callback_call, stream);
    return FORWARD(&call, wrap_launch_host_function, stream, function, argument);
}

CUresult wrap_add_callback(CUstream stream, CUstreamCallback callback, void *argument,
                           unsigned flags)
{
    struct call call = call_on(&callback_call, stream);
    return FORWARD(&call, wrap_add_callback, stream, callback, argument, flags);
}
