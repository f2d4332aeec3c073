/* Begins, extends, invalidates and ends captures. */
#include "tests/simgpu/api/capture.h"

#include <pthread.h>
#include <stdlib.h>

#include "tests/simgpu/api/graph.h"
#include "tests/simgpu/base/report.h"

/* One stream's part in a capture. */
struct branch {
    struct capture *capture;
    struct stream *stream; /* NULL once it is destroyed */
    struct frontier frontier;
    CUgraphEdgeData *edge_data; /* as last handed to the program */
};

struct capture {
    uint64_t id;
    CUstreamCaptureMode mode;
    pthread_t thread;
    struct graph *graph;
    bool has_programs_graph, is_invalid;
    ARRAY(struct branch *) branches; /* the first began it */
    LIST_ENTRY(capture) link;
};

static LIST_HEAD(, capture) captures = LIST_HEAD_INITIALIZER(captures);
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static void extend(struct frontier *frontier, const CUgraphNode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < frontier->nodes.count && frontier->nodes.items[at] != nodes[i])
            at++;
        if (at == frontier->nodes.count)
            must(ARRAY_PUSH(&frontier->nodes, nodes[i]));
    }
}

static void add_branch(struct capture *capture, struct stream *stream)
{
    struct branch branch = {
        .capture = capture, .stream = stream, .frontier.capture_id = capture->id};
    stream->branch = must_copy(&branch, sizeof branch);
    must(ARRAY_PUSH(&capture->branches, stream->branch));
}

static void close_capture(struct capture *capture, bool keeps_graph)
{
    for (size_t i = 0; i < capture->branches.count; i++) {
        struct branch *branch = capture->branches.items[i];
        if (branch->stream)
            branch->stream->branch = NULL;
        free(branch->frontier.nodes.items);
        free(branch->edge_data);
        free(branch);
    }
    if (keeps_graph || capture->has_programs_graph)
        capture->graph->is_programs = true;
    else
        graph_free(capture->graph);
    LIST_REMOVE(capture, link);
    free(capture->branches.items);
    free(capture);
}

void capture_forget_stream(struct stream *stream)
{
    struct branch *branch = stream->branch;
    if (!branch)
        return;
    stream->branch = NULL;
    branch->stream = NULL;
    if (branch == branch->capture->branches.items[0])
        close_capture(branch->capture, false);
}

CUresult capture_spoil(const struct stream *stream, CUresult why)
{
    stream->branch->capture->is_invalid = true;
    return why;
}

/* The legacy stream is ordered with every blocking stream. */
static bool conflicts_with_legacy(const struct stream *stream)
{
    return stream->branch && stream->is_blocking;
}

CUresult capture_check_stream(const struct stream *stream)
{
    if (stream->branch && stream->branch->capture->is_invalid)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    const struct stream_set *set = stream->set;
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; stream == set->legacy && i < set->streams.count; i++)
        if (conflicts_with_legacy(set->streams.items[i]))
            result = capture_spoil(set->streams.items[i], CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return result;
}

CUresult capture_check_context(const struct context *context)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < context->streams.streams.count; i++)
        if (context->streams.streams.items[i]->branch)
            result = capture_spoil(context->streams.streams.items[i],
                                   CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

static bool forbids_unsafe_calls(const struct capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (pthread_equal(capture->thread, pthread_self()))
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    for (struct capture *each = LIST_FIRST(&captures); each; each = LIST_NEXT(each, link)) {
        if (forbids_unsafe_calls(each)) {
            each->is_invalid = true;
            result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        }
    }
    return result;
}

/* NULL if it has ended. */
static struct capture *capture_of(const struct frontier *frontier)
{
    struct capture *capture = LIST_FIRST(&captures);
    while (capture && capture->id != frontier->capture_id)
        capture = LIST_NEXT(capture, link);
    return capture;
}

CUresult capture_check_frontier(const struct frontier *frontier)
{
    struct capture *capture = capture_of(frontier);
    if (!capture)
        return valid_if(frontier->capture_id == 0);
    capture->is_invalid = true;
    return CUDA_ERROR_CAPTURED_EVENT;
}

CUresult capture_add(struct stream *stream, const struct action *action)
{
    struct frontier *frontier = &stream->branch->frontier;
    struct action clone = action_clone(action);
    CUgraphNode node;
    TRY(graph_add(stream->branch->capture->graph, frontier->nodes.items, frontier->nodes.count,
                  &clone, &node));
    frontier->nodes.count = 0;
    extend(frontier, &node, 1);
    return CUDA_SUCCESS;
}

CUresult capture_node(struct stream *stream, const CUgraphNodeParams *given)
{
    struct action action;
    TRY(action_describe(given, &action));
    CUresult result = capture_add(stream, &action);
    action_release(&action);
    return result;
}

void capture_mark(const struct stream *stream, struct frontier *frontier)
{
    const struct frontier *own = &stream->branch->frontier;
    frontier->capture_id = own->capture_id;
    frontier->nodes.count = 0;
    extend(frontier, own->nodes.items, own->nodes.count);
}

CUresult capture_join(struct stream *stream, const struct frontier *frontier)
{
    struct capture *capture = capture_of(frontier);
    TRY(valid_if(capture));
    if (capture->is_invalid)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (stream == stream->set->legacy) {
        capture->is_invalid = true;
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    if (stream->branch && stream->branch->capture != capture) {
        capture->is_invalid = true;
        return capture_spoil(stream, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    if (!stream->branch)
        add_branch(capture, stream);
    extend(&stream->branch->frontier, frontier->nodes.items, frontier->nodes.count);
    return CUDA_SUCCESS;
}

static CUresult check_dependencies(const struct graph *graph, const CUgraphNode *nodes,
                                   const CUgraphEdgeData *data, size_t count)
{
    TRY(valid_if(nodes || count == 0));
    for (size_t i = 0, index; i < count; i++)
        TRY(node_find_in(graph, nodes[i], &index));
    return edges_check(data, count);
}

/* `graph` is the program's, or NULL. */
static CUresult begin(CUstream handle, struct graph *graph, const CUgraphNode *dependencies,
                      size_t count, CUstreamCaptureMode mode)
{
    static uint64_t last_id;
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    TRY(valid_if(mode <= CU_STREAM_CAPTURE_MODE_RELAXED));
    if (stream == stream->set->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->branch || (graph && !graph->is_programs))
        return CUDA_ERROR_ILLEGAL_STATE;

    struct capture *capture = must_allocate(sizeof *capture);
    *capture = (struct capture){.id = ++last_id,
                                .mode = mode,
                                .thread = pthread_self(),
                                .graph = graph ? graph : graph_new(),
                                .has_programs_graph = graph};
    capture->graph->is_programs = false;
    LIST_INSERT_HEAD(&captures, capture, link);
    add_branch(capture, stream);
    extend(&stream->branch->frontier, dependencies, count);
    return CUDA_SUCCESS;
}

CUresult api_capture_begin(CUstream stream, CUstreamCaptureMode mode)
{
    return begin(stream, NULL, NULL, 0, mode);
}

CUresult api_capture_begin_v1(CUstream stream)
{
    return api_capture_begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
}

CUresult api_capture_begin_in_graph(CUstream stream, CUgraph handle,
                                    const CUgraphNode *dependencies, const CUgraphEdgeData *data,
                                    size_t count, CUstreamCaptureMode mode)
{
    struct graph *graph;
    TRY(graph_find(handle, &graph));
    TRY(check_dependencies(graph, dependencies, data, count));
    return begin(stream, graph, dependencies, count, mode);
}

static void flag_frontier(const struct branch *branch, bool *flags, bool value)
{
    for (size_t i = 0, index; i < branch->frontier.nodes.count; i++)
        if (node_find_in(branch->capture->graph, branch->frontier.nodes.items[i], &index) ==
            CUDA_SUCCESS)
            flags[index] = value;
}

/* A branch is loose if it ends in a node that has no successor and that the first has not joined.
 */
static bool has_loose_branch(const struct capture *capture)
{
    const struct graph *graph = capture->graph;
    bool *is_loose = must_allocate(graph->nodes.count * sizeof *is_loose), found = false;
    for (size_t i = capture->branches.count; i-- > 0;)
        flag_frontier(capture->branches.items[i], is_loose, i > 0);
    for (size_t i = 0; i < graph->edges.count; i++)
        is_loose[graph->edges.items[i].from] = false;
    for (size_t i = 0; i < graph->nodes.count; i++)
        found |= is_loose[i];
    free(is_loose);
    return found;
}

static CUresult judge(const struct capture *capture)
{
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(capture->thread, pthread_self()))
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    if (capture->is_invalid)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return has_loose_branch(capture) ? CUDA_ERROR_STREAM_CAPTURE_UNJOINED : CUDA_SUCCESS;
}

CUresult api_capture_end(CUstream handle, CUgraph *graph)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    if (graph)
        *graph = NULL;
    if (!stream->branch)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = stream->branch->capture;
    if (stream->branch != capture->branches.items[0])
        return capture_spoil(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);

    CUresult result = judge(capture);
    bool keeps_graph = result == CUDA_SUCCESS && graph;
    if (keeps_graph)
        *graph = graph_handle(capture->graph);
    close_capture(capture, keeps_graph);
    return result;
}

/* Asking about the legacy stream fails as a use of it would, but invalidates nothing. */
static CUresult read_status(const struct stream *stream, CUstreamCaptureStatus *status)
{
    const struct stream_set *set = stream->set;
    for (size_t i = 0; stream == set->legacy && i < set->streams.count; i++)
        if (conflicts_with_legacy(set->streams.items[i]))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    if (!stream->branch)
        return ANSWER(status, CU_STREAM_CAPTURE_STATUS_NONE);
    return ANSWER(status, stream->branch->capture->is_invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                              : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult api_capture_info(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                          CUgraph *graph, const CUgraphNode **dependencies,
                          const CUgraphEdgeData **data, size_t *count)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    TRY(read_status(stream, status));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    struct branch *branch = stream->branch;
    if (id)
        *id = branch->capture->id;
    if (graph)
        *graph = graph_handle(branch->capture->graph);
    if (dependencies)
        *dependencies = branch->frontier.nodes.items;
    if (count)
        *count = branch->frontier.nodes.count;
    if (data) {
        free(branch->edge_data);
        *data = branch->edge_data = must_allocate(branch->frontier.nodes.count * sizeof **data);
    }
    return CUDA_SUCCESS;
}

CUresult api_capture_info_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                             CUgraph *graph, const CUgraphNode **dependencies, size_t *count)
{
    return api_capture_info(stream, status, id, graph, dependencies, NULL, count);
}

CUresult api_capture_info_v1(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    return api_capture_info(stream, status, id, NULL, NULL, NULL, NULL);
}

CUresult api_stream_is_capturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return api_capture_info_v1(stream, status, NULL);
}

CUresult api_capture_depend(CUstream handle, CUgraphNode *nodes, const CUgraphEdgeData *data,
                            size_t count, unsigned flags)
{
    struct stream *stream;
    TRY(stream_find(handle, &stream));
    if (!stream->branch)
        return CUDA_ERROR_ILLEGAL_STATE;
    TRY(valid_if(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    TRY(check_dependencies(stream->branch->capture->graph, nodes, data, count));
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        stream->branch->frontier.nodes.count = 0;
    extend(&stream->branch->frontier, nodes, count);
    return CUDA_SUCCESS;
}

CUresult api_capture_depend_v1(CUstream stream, CUgraphNode *nodes, size_t count, unsigned flags)
{
    return api_capture_depend(stream, nodes, NULL, count, flags);
}

CUresult api_exchange_capture_mode(CUstreamCaptureMode *mode)
{
    TRY(valid_if(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED));
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
