/* Executable graphs. A launch turns every node into work of its own, so a later change to the
 * executable leaves that launch alone. */
#include "tests/simgpu/api/executable.h"

#include <stdlib.h>

#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/api/unfold.h"
#include "tests/simgpu/api/user_object.h"
#include "tests/simgpu/base/report.h"

static void destroy(void *object)
{
    struct executable *executable = object;
    graph_free(executable->graph);
    work_hold(&executable->last_launch, NULL);
    free(executable);
}

static CUresult graph_load(const struct graph *graph, const struct context *context)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct action *action = &graph->nodes.items[i]->action;
        TRY(action->child ? graph_load(action->child, context) : action_load(action, context));
    }
    return CUDA_SUCCESS;
}

CUresult api_instantiate(CUgraphExec *handle, CUgraph graph_handle, unsigned long long flags)
{
    struct context *context;
    struct graph *graph;
    TRY(valid_if(handle && flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY));
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(context_find(NULL, &context));
    TRY(stream_set_drain(&context->streams));
    TRY(graph_find(graph_handle, &graph));
    TRY(valid_if(!graph_has_cycle(graph)));
    TRY(graph_load(graph, context));

    struct executable executable = {.context = context, .graph = graph_copy(graph), .flags = flags};
    *handle =
        handle_new(HANDLE_EXECUTABLE, must_copy(&executable, sizeof executable), context, destroy);
    return CUDA_SUCCESS;
}

CUresult api_instantiate_with_log(CUgraphExec *handle, CUgraph graph, CUgraphNode *culprit,
                                  char *log, size_t log_bytes)
{
    if (culprit)
        *culprit = NULL;
    if (log && log_bytes > 0)
        log[0] = '\0';
    return api_instantiate(handle, graph, 0);
}

CUresult api_instantiate_with_parameters(CUgraphExec *handle, CUgraph graph,
                                         CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    TRY(valid_if(parameters));
    CUresult result = api_instantiate(handle, graph, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out =
        result == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_ERROR;
    return result;
}

CUresult executable_find(CUgraphExec handle, struct executable **executable)
{
    *executable = handle_find(handle, HANDLE_EXECUTABLE);
    return valid_if(*executable);
}

CUresult api_executable_destroy(CUgraphExec handle)
{
    struct executable *executable;
    TRY(executable_find(handle, &executable));
    handle_destroy(handle);
    return CUDA_SUCCESS;
}

/* There is nothing to upload. */
CUresult api_executable_upload(CUgraphExec handle, CUstream stream_handle)
{
    struct executable *executable;
    struct stream *stream;
    TRY(stream_find_uncaptured(stream_handle, &stream));
    return executable_find(handle, &executable);
}

CUresult api_executable_flags(CUgraphExec handle, cuuint64_t *flags)
{
    struct executable *executable;
    TRY(executable_find(handle, &executable));
    return ANSWER(flags, executable->flags & ~(uint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
}

CUresult api_executable_launch(CUgraphExec handle, CUstream stream_handle)
{
    struct executable *executable;
    struct stream *stream;
    TRY(stream_find_uncaptured(stream_handle, &stream));
    TRY(executable_find(handle, &executable));
    if (executable->context != context_of(stream))
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(graph_load(executable->graph, executable->context));

    struct work *start = work_new(WORK_GRAPH_START), *end = work_new(WORK_MARK);
    start->node_count = executable->graph->nodes.count;
    /* Launches of one executable never overlap, even in different streams. */
    work_follow(start, executable->last_launch);
    stream_submit(stream, start);
    graph_unfold(executable->graph, stream,
                 executable->flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, start, end);
    work_hold(&executable->last_launch, end);
    user_objects_keep_until(executable->graph, end);
    stream_submit(stream, end);
    return settings.launch_blocking ? wait_for_work(end) : CUDA_SUCCESS;
}
