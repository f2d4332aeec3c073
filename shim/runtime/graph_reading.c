/* Walks a graph and its children in an order in which they could run. */
#include "shim/runtime/graph_reading.h"

#include <errno.h>
#include <stdlib.h>

#include "common/checksum.h"
#include "shim/objects/graph_order.h"
#include "shim/runtime/launches.h"
#include "shim/runtime/state.h"
#include "shim/runtime/work.h"

/* The node in the outermost graph, and the downloads that have ended before or, afterwards, with
 * it. */
struct position {
    CUgraphNode owner;
    uint64_t downloads;
};

static int read_graph(struct graph_reading *reading, CUgraph graph, struct position *position,
                      struct error *error);

/* The unversioned structures of the getters are the first fields of those in the union. */
static int get_parameters(CUgraphNode node, CUgraphNodeParams *parameters, struct error *error)
{
    *parameters = (CUgraphNodeParams){0};
    int status = DRIVER(error, cuGraphNodeGetType, node, &parameters->type);
    if (status < 0)
        return status;
    switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return DRIVER(error, cuGraphKernelNodeGetParams_v2, node, (void *)&parameters->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return DRIVER(error, cuGraphMemcpyNodeGetParams, node, &parameters->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return DRIVER(error, cuGraphMemsetNodeGetParams, node, (void *)&parameters->memset);
    case CU_GRAPH_NODE_TYPE_HOST:
        return DRIVER(error, cuGraphHostNodeGetParams, node, (void *)&parameters->host);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return DRIVER(error, cuGraphChildGraphNodeGetGraph, node, &parameters->graph.graph);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return DRIVER(error, cuGraphBatchMemOpNodeGetParams, node, (void *)&parameters->memOp);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return DRIVER(error, cuGraphEventRecordNodeGetEvent, node, &parameters->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return DRIVER(error, cuGraphEventWaitNodeGetEvent, node, &parameters->eventWait.event);
    default:
        return 0;
    }
}

static int set_function(CUgraphNode node, const CUgraphNodeParams *parameters, struct error *error)
{
    if (parameters->type == CU_GRAPH_NODE_TYPE_HOST)
        return DRIVER(error, cuGraphHostNodeSetParams, node, (const void *)&parameters->host);
    return DRIVER(error, cuGraphKernelNodeSetParams_v2, node, (const void *)&parameters->kernel);
}

static void read_kernel(CUDA_KERNEL_NODE_PARAMS_v3 *launch, struct step *step)
{
    bool has_context = !launch->func && launch->ctx;
    if (has_context)
        driver_enter(launch->ctx);
    struct kernel *kernel = launches_find_kernel(launch->func ?: (CUfunction)launch->kern, true);
    struct geometry geometry = {{launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                                {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
                                launch->sharedMemBytes};
    *step = launches_unknown_kernel();
    CUfunction twin =
        kernel ? launches_describe(kernel, &geometry,
                                   (struct arguments){launch->kernelParams, launch->extra}, step)
               : NULL;
    if (has_context)
        driver_leave();
    if (twin) {
        launch->func = twin;
        launch->kern = NULL;
    }
    /* The text goes with the kernel's module, which the graph's handle may outlive. */
    if (step->unrestorable && kernel)
        step->unrestorable = step->unrestorable == kernel->unrestorable
                                 ? "runs a kernel that uses managed memory, device malloc, "
                                   "surfaces or function addresses"
                                 : "runs a kernel that is handed pinned host memory";
}

static int add_step(struct graph_reading *reading, struct step step, struct position *position)
{
    step.node = position->owner;
    work_describe(&step);
    if (step_is_download(&step) && reading->downloads++ < MAX_DOWNLOADS_BEFORE_CALLBACKS)
        position->downloads |= UINT64_C(1) << (reading->downloads - 1);
    return ARRAY_PUSH(&reading->steps, step);
}

static int add_callback(struct graph_reading *reading, CUDA_HOST_NODE_PARAMS_v2 *host,
                        struct position *position)
{
    struct step step = {.kind = STEP_CALLBACK,
                        .shape = STEP_CALLBACK,
                        .callback = {host->fn, host->userData, position->downloads}};
    if (reading->downloads > MAX_DOWNLOADS_BEFORE_CALLBACKS)
        step.unrestorable = "has more than 64 downloads before a host node";
    return relays_wrap(reading->relays, reading->callbacks++, (void *)host)
               ?: add_step(reading, step, position);
}

static int add_steps(struct graph_reading *reading, CUgraphNodeParams *parameters,
                     struct position *position)
{
    struct step step = {.kind = STEP_COPY};
    const CUDA_MEMSET_NODE_PARAMS_v2 *fill = &parameters->memset;
    int status = 0;

    switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        read_kernel(&parameters->kernel, &step);
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        step.copy = copy_from_3d(&parameters->memcpy.copyParams);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        step.copy = copy_fill(fill->dst, fill->pitch, fill->value, fill->elementSize, fill->width,
                              fill->height);
        break;
    case CU_GRAPH_NODE_TYPE_HOST:
        return add_callback(reading, &parameters->host, position);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        for (unsigned i = 0;
             parameters->memOp.paramArray && i < parameters->memOp.count && status == 0; i++)
            status = add_step(reading, step_from_memory_operation(&parameters->memOp.paramArray[i]),
                              position);
        return status;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        step = (struct step){.kind = STEP_ORDER, .recorded_event = parameters->eventRecord.event};
        break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        step = (struct step){.kind = STEP_ORDER, .awaited_event = parameters->eventWait.event};
        break;
    case CU_GRAPH_NODE_TYPE_EMPTY:
        step.kind = STEP_ORDER;
        break;
    default:
        step = (struct step){.unrestorable = "has a node that allocates, branches or leaves CUDA"};
    }
    return add_step(reading, step, position);
}

static int read_parameters(struct graph_reading *reading, CUgraphNodeParams *parameters,
                           struct position *position, struct error *error)
{
    if (parameters->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return read_graph(reading, parameters->graph.graph, position, error);
    return add_steps(reading, parameters, position) < 0 ? error_no_memory(error) : 0;
}

static bool was_exchanged(const CUgraphNodeParams *before, const CUgraphNodeParams *after)
{
    return before->type == CU_GRAPH_NODE_TYPE_HOST ||
           (before->type == CU_GRAPH_NODE_TYPE_KERNEL && before->kernel.func != after->kernel.func);
}

static int read_node(struct graph_reading *reading, CUgraphNode node, struct position *position,
                     struct error *error)
{
    struct exchange exchange = {.node = node};
    int status = get_parameters(node, &exchange.original, error);
    CUgraphNodeParams parameters = exchange.original;
    status = status ?: read_parameters(reading, &parameters, position, error);
    if (status < 0 || !was_exchanged(&exchange.original, &parameters))
        return status;
    if (ARRAY_PUSH(&reading->exchanges, exchange) < 0)
        return error_no_memory(error);
    return set_function(node, &parameters, error);
}

static int read_nodes(struct graph_reading *reading, const struct graph_order *order,
                      struct position *position, struct error *error)
{
    uint64_t *downloads = calloc(order->node_count + 1, sizeof *downloads);
    if (!downloads)
        return error_no_memory(error);

    struct position start = *position;
    int status = 0;
    for (size_t i = 0, edge = 0; i < order->node_count && status == 0; i++) {
        struct position own = {start.owner ?: order->nodes[i], start.downloads};
        for (; edge < order->edge_count && order->edges[edge].to == i; edge++)
            own.downloads |= downloads[order->edges[edge].from];
        status = read_node(reading, order->nodes[i], &own, error);
        position->downloads |= downloads[i] = own.downloads;
    }
    free(downloads);
    return status;
}

static int read_graph(struct graph_reading *reading, CUgraph graph, struct position *position,
                      struct error *error)
{
    struct graph_order order;
    int status =
        graph_order_read(&order, graph, error) ?: read_nodes(reading, &order, position, error);
    if (status == 0 && order.edge_count)
        reading->topology =
            checksum(order.edges, order.edge_count * sizeof *order.edges, reading->topology);
    graph_order_release(&order);
    return status;
}

int graph_read(struct graph_reading *reading, CUgraph graph, struct error *error)
{
    return read_graph(reading, graph, &(struct position){0}, error);
}

int graph_read_parameters(struct graph_reading *reading, CUgraphNode node,
                          CUgraphNodeParams *parameters, struct error *error)
{
    return read_parameters(reading, parameters, &(struct position){.owner = node}, error);
}

/* A kernel node's arguments belong to the node, and have moved since they were first fetched. */
static void undo(const struct exchange *exchange)
{
    CUgraphNodeParams parameters = exchange->original;
    if (parameters.type == CU_GRAPH_NODE_TYPE_KERNEL &&
        get_parameters(exchange->node, &parameters, NULL) == 0) {
        parameters.kernel.func = exchange->original.kernel.func;
        parameters.kernel.kern = exchange->original.kernel.kern;
        parameters.kernel.ctx = exchange->original.kernel.ctx;
    }
    set_function(exchange->node, &parameters, NULL);
}

void graph_reading_finish(struct graph_reading *reading)
{
    if (!reading)
        return;
    for (size_t i = 0; i < reading->exchanges.count; i++)
        undo(&reading->exchanges.items[i]);
    free(reading->exchanges.items);
    free(reading->steps.items);
    free(reading);
}
