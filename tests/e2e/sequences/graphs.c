/* A lane's graph: built node by node or captured, launched, and updated in each way. */
#include "tests/e2e/sequences/sequence.h"

static CUDA_MEMSET_NODE_PARAMS describe_fill(const struct action *fill)
{
    return (CUDA_MEMSET_NODE_PARAMS){
        .dst = address_of(fill->lane, fill->to),
        .pitch = fill->to.pitch,
        .value = fill->value & UINT32_MAX >> (32 - 8 * fill->value_bytes),
        .elementSize = fill->value_bytes,
        .width = fill->width / fill->value_bytes,
        .height = fill->height,
    };
}

static CUgraphNode add_node(CUgraph graph, const struct action *action, const CUgraphNode *after,
                            size_t count)
{
    CUgraphNode node;
    if (action->kind == ACTION_COPY) {
        CUDA_MEMCPY3D copy = describe_copy(action);
        CHECK(cuGraphAddMemcpyNode(&node, graph, after, count, &copy, program.context));
    } else if (action->kind == ACTION_FILL) {
        CUDA_MEMSET_NODE_PARAMS fill = describe_fill(action);
        CHECK(cuGraphAddMemsetNode(&node, graph, after, count, &fill, program.context));
    } else if (action->kind == ACTION_KERNEL) {
        struct launch launch;
        describe_launch(action, &launch);
        CHECK(cuGraphAddKernelNode(&node, graph, after, count, &launch.node));
    } else {
        CUDA_HOST_NODE_PARAMS host = {run_callback, keep(action)};
        CHECK(cuGraphAddHostNode(&node, graph, after, count, &host));
    }
    return node;
}

static CUgraph build_child(const struct part *part)
{
    CUgraph child;
    CHECK(cuGraphCreate(&child, 0));
    CUgraphNode first = add_node(child, &part->actions[0], NULL, 0);
    add_node(child, &part->actions[1], &first, 1);
    return child;
}

/* Whether it touches more than its two places. */
static bool reaches_further(const struct part *part)
{
    const struct action *action = part->actions;
    return part->count > 1 || action->kind == ACTION_CALLBACK ||
           (action->kind == ACTION_KERNEL && action->kernel >= KERNEL_FOLLOW);
}

static bool conflict(const struct part *first, const struct part *second)
{
    const struct action *a = first->actions, *b = second->actions;
    return reaches_further(first) || reaches_further(second) || a->to.memory == b->to.memory ||
           a->to.memory == b->from.memory || a->from.memory == b->to.memory;
}

/* Parts that share no memory may run in any order. */
static CUgraph build(const struct lane *lane, CUgraphNode *nodes)
{
    const struct graph *plan = &lane->graph;
    CUgraph graph;
    CUgraphNode start = NULL, end;
    CHECK(cuGraphCreate(&graph, 0));
    if (plan->waits)
        CHECK(cuGraphAddEventWaitNode(&start, graph, NULL, 0, lane->event));
    for (unsigned i = 0; i < plan->part_count; i++) {
        const struct part *part = &plan->parts[i];
        CUgraphNode after[MAX_PARTS] = {start};
        size_t count = plan->waits;
        for (unsigned earlier = 0; earlier < i; earlier++)
            if (conflict(&plan->parts[earlier], part))
                after[count++] = nodes[earlier];
        if (part->count == 1) {
            nodes[i] = add_node(graph, part->actions, after, count);
            continue;
        }
        CUgraph child = build_child(part);
        CHECK(cuGraphAddChildGraphNode(&nodes[i], graph, after, count, child));
        CHECK(cuGraphDestroy(child));
    }
    if (plan->records)
        CHECK(cuGraphAddEventRecordNode(&end, graph, nodes, plan->part_count, lane->event));
    return graph;
}

/* On the lane's last stream, which may still have work, and which does not block others. */
static CUgraph capture(struct lane *lane)
{
    const struct graph *plan = &lane->graph;
    CUstream stream = lane->streams[STREAMS - 1];
    CUstreamCaptureMode mode = program.has_one_thread ? CU_STREAM_CAPTURE_MODE_GLOBAL
                                                      : CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    CUgraph graph;
    pthread_rwlock_rdlock(&program.capture_lock);
    CHECK(cuStreamBeginCapture(stream, mode));
    for (const struct part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        for (unsigned i = 0; i < part->count; i++)
            submit(&part->actions[i], stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    pthread_rwlock_unlock(&program.capture_lock);
    return graph;
}

void graph_create(struct lane *lane)
{
    struct graph *graph = &lane->graph;
    graph_drop(lane);
    graph->is_captured = program.has[WITH_CAPTURES] && one_in(&lane->dice, 2);
    graph->waits = !graph->is_captured && one_in(&lane->dice, 4);
    graph->records = !graph->is_captured && !graph->waits && one_in(&lane->dice, 3);
    graph->part_count = 1 + below(&lane->dice, MAX_PARTS);
    for (struct part *part = graph->parts; part < graph->parts + graph->part_count; part++) {
        part->count = 1 + one_in(&lane->dice, 4);
        for (unsigned i = 0; i < part->count; i++)
            part->actions[i] = choose_action(lane);
    }

    CUgraphNode nodes[MAX_PARTS] = {0};
    graph->source = graph->is_captured ? capture(lane) : build(lane, nodes);
    for (unsigned i = 0; i < graph->part_count; i++)
        graph->parts[i].node = nodes[i];
    CHECK(cuGraphInstantiate(&graph->executable, graph->source, 0));
}

void graph_launch(struct lane *lane)
{
    const struct graph *graph = &lane->graph;
    if (!graph->executable)
        graph_create(lane);
    if (graph->waits) {
        CHECK(cuEventRecord(lane->event, stream_of(lane)));
        streams_jump(lane);
    }
    CHECK(cuGraphLaunch(graph->executable, stream_of(lane)));
    if (graph->records) {
        streams_jump(lane);
        CHECK(cuStreamWaitEvent(stream_of(lane), lane->event, 0));
    }
    for (const struct part *part = graph->parts; part < graph->parts + graph->part_count; part++)
        for (unsigned i = 0; i < part->count; i++)
            model_apply(&part->actions[i]);
}

static void set_node(CUgraphExec executable, const struct part *part)
{
    const struct action *action = part->actions;
    if (part->count > 1) {
        CUgraph child = build_child(part);
        CHECK(cuGraphExecChildGraphNodeSetParams(executable, part->node, child));
        CHECK(cuGraphDestroy(child));
    } else if (action->kind == ACTION_COPY && action->height == 1) {
        CUDA_MEMCPY3D copy = describe_copy(action);
        CHECK(cuGraphExecMemcpyNodeSetParams(executable, part->node, &copy, program.context));
    } else if (action->kind == ACTION_FILL) {
        CUDA_MEMSET_NODE_PARAMS fill = describe_fill(action);
        CHECK(cuGraphExecMemsetNodeSetParams(executable, part->node, &fill, program.context));
    } else if (action->kind == ACTION_KERNEL) {
        struct launch launch;
        describe_launch(action, &launch);
        CHECK(cuGraphExecKernelNodeSetParams(executable, part->node, &launch.node));
    } else if (action->kind == ACTION_CALLBACK) {
        CUDA_HOST_NODE_PARAMS host = {run_callback, keep(action)};
        CHECK(cuGraphExecHostNodeSetParams(executable, part->node, &host));
    }
}

static void change_part(struct part *part)
{
    for (unsigned i = 0; i < part->count; i++)
        choose_again(&part->actions[i]);
}

static void update_whole(struct lane *lane)
{
    struct graph *graph = &lane->graph;
    for (unsigned i = 0; i < graph->part_count; i++)
        change_part(&graph->parts[i]);
    CUgraphNode nodes[MAX_PARTS];
    CUgraph next = graph->is_captured ? capture(lane) : build(lane, nodes);
    CUgraphExecUpdateResultInfo outcome;
    CHECK(cuGraphExecUpdate(graph->executable, next, &outcome));
    CHECK(cuGraphDestroy(next));
}

/* Launches that are still queued keep the old parameters. */
void graph_update(struct lane *lane)
{
    struct graph *graph = &lane->graph;
    if (!graph->executable)
        graph_create(lane);
    struct part *part = &graph->parts[below(&lane->dice, graph->part_count)];
    struct action *action = part->actions;
    if (graph->is_captured || one_in(&lane->dice, 4)) {
        update_whole(lane);
    } else if (part->count == 1 && action->kind != ACTION_CALLBACK && one_in(&lane->dice, 3)) {
        action->is_disabled = !action->is_disabled;
        CHECK(cuGraphNodeSetEnabled(graph->executable, part->node, !action->is_disabled));
    } else {
        change_part(part);
        set_node(graph->executable, part);
    }
    graph_launch(lane);
}

void graph_drop(struct lane *lane)
{
    if (!lane->graph.executable)
        return;
    CHECK(cuGraphExecDestroy(lane->graph.executable));
    CHECK(cuGraphDestroy(lane->graph.source));
    lane->graph = (struct graph){0};
}
