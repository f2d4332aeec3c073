/* Executable graphs. A launch turns every node into work of its own, in a seeded order that
 * respects the edges, so a later change to the executable leaves that launch alone. */
#include "tests/simgpu/api/graph.h"

#include <stdlib.h>

#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"

struct step {
    struct action action;
    ARRAY(size_t) successors;
    size_t predecessor_count;
    /* During a launch */
    size_t unplaced_predecessors;
    struct work *work;
};

struct executable {
    struct context *context;
    uint64_t graph_id;
    size_t step_count;
    struct step *steps;
    size_t *order;
    struct work *last_launch;
};

static struct dice dice;

static void destroy(void *object)
{
    struct executable *executable = object;
    for (size_t i = 0; i < executable->step_count; i++) {
        action_release(&executable->steps[i].action);
        free(executable->steps[i].successors.items);
    }
    work_hold(&executable->last_launch, NULL);
    free(executable->steps);
    free(executable->order);
    free(executable);
}

/* Returns false if there is a cycle. The steps that are ready lie between `placed` and `known`. */
static bool choose_order(const struct executable *executable)
{
    size_t *order = executable->order, placed = 0, known = 0;
    for (size_t i = 0; i < executable->step_count; i++) {
        struct step *step = &executable->steps[i];
        step->unplaced_predecessors = step->predecessor_count;
        if (step->predecessor_count == 0)
            order[known++] = i;
    }
    for (; placed < known; placed++) {
        size_t place = placed + dice_throw(&dice, known - placed), chosen = order[place];
        order[place] = order[placed];
        order[placed] = chosen;
        const struct step *step = &executable->steps[chosen];
        for (size_t i = 0; i < step->successors.count; i++)
            if (--executable->steps[step->successors.items[i]].unplaced_predecessors == 0)
                order[known++] = step->successors.items[i];
    }
    return placed == executable->step_count;
}

static struct executable *copy_graph(const struct graph *graph, struct context *context)
{
    size_t count = graph->nodes.count;
    struct step *steps = must_allocate(count * sizeof *steps);
    for (size_t i = 0; i < count; i++)
        steps[i].action = action_clone(&graph->nodes.items[i]->action);
    for (size_t i = 0; i < graph->edges.count; i++) {
        struct edge edge = graph->edges.items[i];
        must(ARRAY_PUSH(&steps[edge.from].successors, edge.to));
        steps[edge.to].predecessor_count++;
    }
    struct executable executable = {.context = context,
                                    .graph_id = graph->id,
                                    .step_count = count,
                                    .steps = steps,
                                    .order = must_allocate(count * sizeof(size_t))};
    return must_copy(&executable, sizeof executable);
}

static CUresult prepare(const struct executable *executable)
{
    for (size_t i = 0; i < executable->step_count; i++)
        TRY(action_load(&executable->steps[i].action, executable->context));
    return valid_if(choose_order(executable));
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

    struct executable *executable = copy_graph(graph, context);
    CUresult result = prepare(executable);
    if (result == CUDA_SUCCESS)
        *handle = handle_new(HANDLE_EXECUTABLE, executable, context, destroy);
    else
        destroy(executable);
    return result;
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

static CUresult find_executable(CUgraphExec handle, struct executable **executable)
{
    *executable = handle_find(handle, HANDLE_EXECUTABLE);
    return valid_if(*executable);
}

CUresult api_executable_destroy(CUgraphExec handle)
{
    struct executable *executable;
    TRY(find_executable(handle, &executable));
    handle_destroy(handle);
    return CUDA_SUCCESS;
}

/* There is nothing to upload. */
CUresult api_executable_upload(CUgraphExec handle, CUstream stream_handle)
{
    struct executable *executable;
    struct stream *stream;
    TRY(stream_find(stream_handle, &stream));
    return find_executable(handle, &executable);
}

static void submit_steps(const struct executable *executable, struct stream *stream,
                         struct work *start, struct work *end)
{
    struct step *steps = executable->steps;
    for (size_t i = 0; i < executable->step_count; i++)
        steps[i].work = action_make_work(&steps[i].action, stream->priority);
    for (size_t i = 0; i < executable->step_count; i++) {
        const struct step *step = &steps[executable->order[i]];
        if (step->predecessor_count == 0)
            work_follow(step->work, start);
        if (step->successors.count == 0)
            work_follow(end, step->work);
        for (size_t j = 0; j < step->successors.count; j++)
            work_follow(steps[step->successors.items[j]].work, step->work);
        stream_submit_unordered(stream, step->work);
    }
}

CUresult api_executable_launch(CUgraphExec handle, CUstream stream_handle)
{
    struct executable *executable;
    struct stream *stream;
    TRY(stream_find_for_work(stream_handle, &stream));
    TRY(find_executable(handle, &executable));
    if (executable->context != context_of(stream))
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(prepare(executable));

    struct work *start = work_new(WORK_GRAPH_START), *end = work_new(WORK_MARK);
    start->node_count = executable->step_count;
    /* Launches of one executable never overlap, even in different streams. */
    work_follow(start, executable->last_launch);
    stream_submit(stream, start);
    submit_steps(executable, stream, start, end);
    work_hold(&executable->last_launch, end);
    stream_submit(stream, end);
    return settings.launch_blocking ? wait_for_work(end) : CUDA_SUCCESS;
}

static bool is_one_row(const struct action *action)
{
    return action->transfer.height == 1 && action->transfer.depth == 1;
}

/* A copy of several rows cannot change at all, and such a memset cannot change its shape. */
static bool can_replace(const struct action *old, const struct action *action)
{
    if (old->type != action->type)
        return false;
    if (action->type == CU_GRAPH_NODE_TYPE_KERNEL || (is_one_row(old) && is_one_row(action)))
        return true;
    return action->type == CU_GRAPH_NODE_TYPE_MEMSET && old->set.width == action->set.width &&
           old->set.height == action->set.height && old->set.pitch == action->set.pitch &&
           old->set.elementSize == action->set.elementSize;
}

static CUresult find_replaced(CUgraphExec handle, CUgraphNode node_handle,
                              const struct action *action, struct action **old)
{
    struct executable *executable;
    struct node *node;
    TRY(find_executable(handle, &executable));
    TRY(node_find(node_handle, &node));
    TRY(valid_if(node->graph->id == executable->graph_id && node->index < executable->step_count));
    *old = &executable->steps[node->index].action;
    TRY(valid_if(can_replace(*old, action)));
    return action_load(action, executable->context);
}

/* Takes the action over, even when it fails. */
static CUresult replace_action(CUgraphExec handle, CUgraphNode node, const struct action *action)
{
    struct action *old;
    CUresult result = find_replaced(handle, node, action, &old);
    if (result != CUDA_SUCCESS) {
        action_release(action);
        return result;
    }
    action_release(old);
    *old = *action;
    return CUDA_SUCCESS;
}

CUresult api_executable_set_kernel(CUgraphExec handle, CUgraphNode node,
                                   const CUDA_KERNEL_NODE_PARAMS *request)
{
    struct action action;
    TRY(action_of_kernel(request, &action));
    return replace_action(handle, node, &action);
}

CUresult api_executable_set_kernel_v1(CUgraphExec handle, CUgraphNode node,
                                      const CUDA_KERNEL_NODE_PARAMS_v1 *request)
{
    struct action action;
    TRY(action_of_kernel_v1(request, &action));
    return replace_action(handle, node, &action);
}

CUresult api_executable_set_copy(CUgraphExec handle, CUgraphNode node, const CUDA_MEMCPY3D *copy,
                                 CUcontext context)
{
    struct action action;
    TRY(action_of_copy(copy, context, &action));
    return replace_action(handle, node, &action);
}

CUresult api_executable_set_memset(CUgraphExec handle, CUgraphNode node,
                                   const CUDA_MEMSET_NODE_PARAMS *set, CUcontext context)
{
    struct action action;
    TRY(action_of_memset(set, context, &action));
    return replace_action(handle, node, &action);
}
