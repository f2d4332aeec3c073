/* Keeps the steps of each executable graph up to date, and launches it as work. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "shim/runtime/graph_reading.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/resumable_launches.h"
#include "shim/runtime/state.h"
#include "shim/runtime/work.h"

struct executable {
    struct steps steps;
    uint64_t topology;
    struct relays *relays;
    /* After an update from another graph, nodes are still named by the first graph's handles. The
     * driver pairs the two graphs' nodes by their order, and so does pkft. */
    bool is_paired_by_order;
    /* A node has been changed by such a name. In case the pairings differ, a launch may have
     * written anything. */
    bool is_uncertain;
};

static struct executable *find(const struct call *call)
{
    return map_get(&runtime.graphs, (uintptr_t)call->graph.executable);
}

static bool is_known(struct call *call)
{
    return find(call) != NULL;
}

static void release(struct executable *executable)
{
    if (!executable)
        return;
    relays_release(executable->relays);
    free(executable->steps.items);
    free(executable);
}

static bool start_reading(struct call *call, struct relays *relays)
{
    call->graph.reading = relays ? calloc(1, sizeof *call->graph.reading) : NULL;
    if (!call->graph.reading) {
        keep_protection_if_stored(-ENOMEM);
        return false;
    }
    call->graph.reading->relays = relays;
    return true;
}

static bool build_applies(struct call *call)
{
    size_t count;
    return (call->graph.created || find(call)) &&
           driver.cuGraphGetNodes(call->graph.source, NULL, &count) == CUDA_SUCCESS;
}

static void prepare_build(struct call *call)
{
    struct error error;
    struct relays *relays = call->graph.created ? relays_create() : find(call)->relays;
    if (start_reading(call, relays))
        keep_protection(graph_read(call->graph.reading, call->graph.source, &error), &error);
    else if (call->graph.created)
        relays_release(relays);
}

static void take_steps(struct executable *executable, struct graph_reading *reading)
{
    free(executable->steps.items);
    executable->steps = reading->steps;
    executable->topology = reading->topology;
    reading->steps = (struct steps){0};
}

static void create(CUgraphExec handle, struct graph_reading *reading)
{
    struct executable *executable = calloc(1, sizeof *executable);
    if (!executable || map_put(&runtime.graphs, (uintptr_t)handle, executable) < 0) {
        keep_protection_if_stored(-ENOMEM);
        free(executable);
        return;
    }
    executable->relays = reading->relays;
    take_steps(executable, reading);
}

/* An update keeps the topology, and which nodes are disabled. */
static void update(struct executable *executable, struct graph_reading *reading)
{
    const struct steps *old = &executable->steps;
    for (size_t i = 0; i < min_u64(old->count, reading->steps.count); i++) {
        struct step *step = &reading->steps.items[i];
        executable->is_paired_by_order |= step->node != old->items[i].node;
        step->node = old->items[i].node;
        step->is_disabled = old->items[i].is_disabled;
        executable->is_uncertain |= step->is_disabled && executable->is_paired_by_order;
    }
    take_steps(executable, reading);
}

static void after_build(struct call *call)
{
    struct graph_reading *reading = call->graph.reading;
    if (reading && succeeded(call) && call->graph.created)
        create(*call->graph.created, reading);
    else if (reading && succeeded(call))
        update(find(call), reading);
    else if (reading && call->graph.created)
        relays_release(reading->relays);
    graph_reading_finish(reading);
}

const struct call_kind graph_build_call = {
    .flags = CALL_WAITS,
    .applies = build_applies,
    .prepare = prepare_build,
    .after = after_build,
};

/* A node's steps lie together. */
static struct range steps_of(const struct steps *steps, CUgraphNode node)
{
    struct range found = {0, 0};
    while (found.start < steps->count && steps->items[found.start].node != node)
        found.start++;
    for (found.end = found.start; found.end < steps->count && steps->items[found.end].node == node;)
        found.end++;
    return found;
}

static void prepare_node(struct call *call)
{
    const struct executable *executable = find(call);
    if (!start_reading(call, executable->relays))
        return;
    for (size_t i = 0, first = steps_of(&executable->steps, call->graph.node).start; i < first; i++)
        call->graph.reading->callbacks += executable->steps.items[i].kind == STEP_CALLBACK;

    /* If the parameters are not valid, the driver will say so. */
    if (graph_read_parameters(call->graph.reading, call->graph.node, &call->graph.parameters,
                              NULL) < 0)
        call->graph.reading->steps.count = 0;
}

static void replace_step(struct step *old, struct step step)
{
    step.is_disabled = old->is_disabled;
    if (step.kind == STEP_CALLBACK)
        step.callback.after_downloads = old->callback.after_downloads;
    *old = step;
}

static void after_node(struct call *call)
{
    struct graph_reading *reading = call->graph.reading;
    if (reading && succeeded(call)) {
        struct executable *executable = find(call);
        struct range old = steps_of(&executable->steps, call->graph.node);
        if (old.end - old.start != reading->steps.count)
            lose_to_unrestorable("the program", "changes a graph node that pkft cannot find");
        for (size_t i = 0; is_protected() && i < reading->steps.count; i++)
            replace_step(&executable->steps.items[old.start + i], reading->steps.items[i]);
        executable->is_uncertain |= executable->is_paired_by_order;
    }
    graph_reading_finish(reading);
}

const struct call_kind graph_node_call = {
    .applies = is_known, .prepare = prepare_node, .after = after_node};

static void after_enable(struct call *call)
{
    struct executable *executable = find(call);
    struct range node = steps_of(&executable->steps, call->graph.node);
    if (!succeeded(call))
        return;
    if (node.start == node.end)
        lose_to_unrestorable("the program", "changes a graph node that pkft cannot find");
    for (size_t i = node.start; i < node.end; i++)
        executable->steps.items[i].is_disabled = !call->graph.is_enabled;
    executable->is_uncertain |= executable->is_paired_by_order;
}

const struct call_kind graph_enable_call = {.applies = is_known, .after = after_enable};

static struct work work_of(const struct call *call)
{
    static struct step step = {.kind = STEP_OPAQUE_KERNEL,
                               .unrestorable = "runs a graph that pkft did not see instantiated"};
    static const struct steps unknown = {&step, 1, 1};
    const struct executable *executable = find(call);
    return executable ? (struct work){&executable->steps, WORK_GRAPH, executable->relays}
                      : (struct work){.steps = &unknown};
}

/* What follows the graph is behind the events that it waits for, and so behind their deliveries. */
static void replay_waits(const struct call *call, const struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].kind == STEP_ORDER && steps->items[i].awaited_event)
            driver.cuStreamWaitEvent(call->stream, steps->items[i].awaited_event, 0);
}

/* The program may wait for an event that the graph records, and then read its downloads. */
static void replay_events(const struct call *call, const struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].kind == STEP_ORDER && steps->items[i].recorded_event)
            driver.cuEventRecord(steps->items[i].recorded_event, call->stream);
}

static bool before_launch(struct call *call)
{
    const struct executable *executable = find(call);
    call->entry.shape = executable ? executable->topology : 0;
    runtime.epochs.written.everything |= executable && executable->is_uncertain && is_recording();
    if (is_replaying())
        replay_waits(call, work_of(call).steps);
    if (work_before(call, work_of(call)))
        return true;
    replay_events(call, work_of(call).steps);
    return false;
}

static bool has_kernel_from(const struct steps *steps, size_t first)
{
    while (first < steps->count && !step_is_kernel(&steps->items[first]))
        first++;
    return first < steps->count;
}

/* The graph's transfers are taped behind it, but once an event of its own has fired the program may
 * change their buffers. So such an event is recorded again, behind the taping. It cannot be put
 * behind a kernel, which may be waiting for the program to see the event. */
static void postpone_events(const struct call *call, const struct steps *steps)
{
    bool follows_transfer = false, follows_download = false;
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        follows_transfer |= step_involves_host(step) && !step->is_disabled;
        follows_download |= step_is_download(step) && !step->is_disabled;
        if (step->kind != STEP_ORDER || !step->recorded_event || !follows_transfer)
            continue;
        if (!has_kernel_from(steps, i))
            driver.cuEventRecord(step->recorded_event, call->stream);
        else if (follows_download)
            lose_to_unrestorable("a graph", "records an event between a download and a kernel");
    }
}

static void after_launch(struct call *call)
{
    work_after(call, work_of(call));
    resumable_note_graph();
    if (is_recording() && succeeded(call))
        postpone_events(call, work_of(call).steps);
}

const struct call_kind graph_launch_call = {
    .flags = CALL_TAPED | CALL_WORK,
    .applies = work_applies,
    .before = before_launch,
    .after = after_launch,
};

/* Once protection has ended launches are not followed, so relays are never freed. */
static bool before_destroy(struct call *call)
{
    if (is_protected())
        release(map_remove(&runtime.graphs, (uintptr_t)call->graph.executable));
    return true;
}

const struct call_kind graph_destroy_call = {.applies = is_known, .before = before_destroy};
