/* Orders a graph's nodes and makes their work. All of it shares the stream's hardware queue. */
#include "tests/simgpu/api/unfold.h"

#include <errno.h>
#include <stdlib.h>

#include "tests/simgpu/api/event.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/api/values.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"

struct step {
    ARRAY(size_t) successors;
    size_t unplaced_predecessors;
    ARRAY(struct work *) after;
};

struct plan {
    struct step *steps;
    size_t *order, count, placed;
};

struct destination {
    struct stream *stream;
    bool uses_node_priority;
};

static struct dice dice;

/* A cycle leaves steps unplaced. The steps that are ready lie between `placed` and `known`. */
static void choose_order(struct plan *plan)
{
    size_t *order = plan->order, known = 0;
    for (size_t i = 0; i < plan->count; i++)
        if (plan->steps[i].unplaced_predecessors == 0)
            order[known++] = i;
    for (; plan->placed < known; plan->placed++) {
        size_t place = plan->placed + dice_throw(&dice, known - plan->placed),
               chosen = order[place];
        order[place] = order[plan->placed];
        order[plan->placed] = chosen;
        const struct step *step = &plan->steps[chosen];
        for (size_t i = 0; i < step->successors.count; i++)
            if (--plan->steps[step->successors.items[i]].unplaced_predecessors == 0)
                order[known++] = step->successors.items[i];
    }
}

static struct plan make_plan(const struct graph *graph)
{
    size_t count = graph->nodes.count;
    struct plan plan = {must_allocate(count * sizeof(struct step)),
                        must_allocate(count * sizeof(size_t)), count, 0};
    for (size_t i = 0; i < graph->edges.count; i++) {
        struct edge edge = graph->edges.items[i];
        must(ARRAY_PUSH(&plan.steps[edge.from].successors, edge.to));
        plan.steps[edge.to].unplaced_predecessors++;
    }
    choose_order(&plan);
    return plan;
}

static void release_plan(const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->steps[i].successors.items);
        free(plan->steps[i].after.items);
    }
    free(plan->steps);
    free(plan->order);
}

bool graph_has_cycle(const struct graph *graph)
{
    struct plan plan = make_plan(graph);
    bool has_cycle = plan.placed < plan.count;
    release_plan(&plan);
    for (size_t i = 0; i < graph->nodes.count && !has_cycle; i++) {
        const struct graph *child = graph->nodes.items[i]->action.child;
        has_cycle = child && graph_has_cycle(child);
    }
    return has_cycle;
}

static struct work *make_kernel_work(const struct launch *launch, const struct destination *to)
{
    int priority = to->uses_node_priority ? launch_priority(launch) : to->stream->priority;
    struct work *work =
        launch_make_work(launch, handle_find(launch->function, HANDLE_FUNCTION), priority);
    /* Half of a graph cannot be taken back. */
    must(work ? 0 : -ENOMEM);
    return work;
}

static struct work *make_first_work(const struct node *node, const struct destination *to)
{
    const struct action *action = &node->action;
    struct work *work;
    switch (node->is_disabled ? CU_GRAPH_NODE_TYPE_EMPTY : action->given.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return make_kernel_work(&action->launch, to);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
        work = work_new(WORK_TRANSFER);
        work->transfer = action->transfer;
        return work;
    case CU_GRAPH_NODE_TYPE_HOST:
        return host_function_work(action->given.host.fn, action->given.host.userData);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return event_make_record(handle_find(action->given.eventRecord.event, HANDLE_EVENT));
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return event_make_wait(handle_find(action->given.eventWait.event, HANDLE_EVENT));
    default:
        return work_new(WORK_MARK);
    }
}

static struct work *submit_after(struct work *work, struct work *predecessor, struct stream *stream)
{
    work_follow(work, predecessor);
    stream_submit_unordered(stream, work);
    return work;
}

/* Child graphs and batches have more work than their first. Returns the last. */
static struct work *submit_rest(const struct action *action, struct work *last,
                                const struct destination *to)
{
    if (action->child) {
        struct work *end = work_new(WORK_MARK);
        graph_unfold(action->child, to->stream, to->uses_node_priority, last, end);
        return submit_after(end, last, to->stream);
    }
    const CUDA_BATCH_MEM_OP_NODE_PARAMS_v2 *batch = &action->given.memOp;
    for (unsigned i = 0; action->given.type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP && i < batch->count;
         i++)
        last = submit_after(value_make_work(&batch->paramArray[i], context_of(to->stream)->device),
                            last, to->stream);
    return last;
}

/* No work finishes while the lock is held, so the plan needs no references. */
void graph_unfold(const struct graph *graph, struct stream *stream, bool uses_node_priority,
                  struct work *start, struct work *end)
{
    struct destination to = {stream, uses_node_priority};
    struct plan plan = make_plan(graph);
    for (size_t i = 0; i < plan.placed; i++) {
        const struct node *node = graph->nodes.items[plan.order[i]];
        const struct step *step = &plan.steps[plan.order[i]];
        struct work *first = make_first_work(node, &to);
        for (size_t j = 0; j < step->after.count; j++)
            work_follow(first, step->after.items[j]);
        struct work *last = submit_rest(&node->action, submit_after(first, start, stream), &to);
        for (size_t j = 0; j < step->successors.count; j++)
            must(ARRAY_PUSH(&plan.steps[step->successors.items[j]].after, last));
        if (step->successors.count == 0)
            work_follow(end, last);
    }
    release_plan(&plan);
}
