/* Wrappers for executable graphs. Calls that only build a graph need none: pkft reads the graph
 * when it is instantiated. */
#include <string.h>

#include "shim/api/wrapper.h"

static struct call building(CUgraphExec *created, CUgraphExec updated, CUgraph source)
{
    struct call call = call_of(&graph_build_call);
    call.graph.created = created;
    call.graph.executable = updated;
    call.graph.source = source;
    return call;
}

/* Each older structure is the first fields of the one in the general parameters. The driver is
 * given that copy, in which the runtime may exchange the function. */
static struct call changing(CUgraphExec executable, CUgraphNode node, CUgraphNodeType type,
                            const void *parameters, size_t bytes)
{
    struct call call = call_of(&graph_node_call);
    call.graph.executable = parameters ? executable : NULL;
    call.graph.node = node;
    call.graph.parameters.type = type;
    if (parameters)
        memcpy(call.graph.parameters.reserved1, parameters, bytes);
    return call;
}

static void *changed(struct call *call, const void *parameters)
{
    return parameters ? call->graph.parameters.reserved1 : NULL;
}

CUresult wrap_instantiate_v1(CUgraphExec *executable, CUgraph graph, CUgraphNode *failed, char *log,
                             size_t log_bytes)
{
    struct call call = building(executable, NULL, graph);
    return FORWARD(&call, wrap_instantiate_v1, executable, graph, failed, log, log_bytes);
}

CUresult wrap_instantiate_with_flags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    struct call call = building(executable, NULL, graph);
    return FORWARD(&call, wrap_instantiate_with_flags, executable, graph, flags);
}

CUresult wrap_instantiate_with_parameters(CUgraphExec *executable, CUgraph graph,
                                          CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    struct call call = building(executable, NULL, graph);
    return FORWARD(&call, wrap_instantiate_with_parameters, executable, graph, parameters);
}

CUresult wrap_update_v1(CUgraphExec executable, CUgraph graph, CUgraphNode *failed,
                        CUgraphExecUpdateResult *outcome)
{
    struct call call = building(NULL, executable, graph);
    return FORWARD(&call, wrap_update_v1, executable, graph, failed, outcome);
}

CUresult wrap_update(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *outcome)
{
    struct call call = building(NULL, executable, graph);
    return FORWARD(&call, wrap_update, executable, graph, outcome);
}

CUresult wrap_set_kernel_node_v1(CUgraphExec executable, CUgraphNode node,
                                 const CUDA_KERNEL_NODE_PARAMS_v1 *parameters)
{
    struct call call =
        changing(executable, node, CU_GRAPH_NODE_TYPE_KERNEL, parameters, sizeof *parameters);
    return FORWARD(&call, wrap_set_kernel_node_v1, executable, node, changed(&call, parameters));
}

CUresult wrap_set_kernel_node(CUgraphExec executable, CUgraphNode node,
                              const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    struct call call =
        changing(executable, node, CU_GRAPH_NODE_TYPE_KERNEL, parameters, sizeof *parameters);
    return FORWARD(&call, wrap_set_kernel_node, executable, node, changed(&call, parameters));
}

/* The exception: the general parameters of a copy have other fields first. */
CUresult wrap_set_copy_node(CUgraphExec executable, CUgraphNode node,
                            const CUDA_MEMCPY3D *parameters, CUcontext context)
{
    struct call call = changing(executable, node, CU_GRAPH_NODE_TYPE_MEMCPY, parameters, 0);
    if (parameters)
        call.graph.parameters.memcpy.copyParams = *parameters;
    return FORWARD(&call, wrap_set_copy_node, executable, node, parameters, context);
}

CUresult wrap_set_fill_node(CUgraphExec executable, CUgraphNode node,
                            const CUDA_MEMSET_NODE_PARAMS *parameters, CUcontext context)
{
    struct call call =
        changing(executable, node, CU_GRAPH_NODE_TYPE_MEMSET, parameters, sizeof *parameters);
    return FORWARD(&call, wrap_set_fill_node, executable, node, changed(&call, parameters),
                   context);
}

CUresult wrap_set_host_node(CUgraphExec executable, CUgraphNode node,
                            const CUDA_HOST_NODE_PARAMS *parameters)
{
    struct call call =
        changing(executable, node, CU_GRAPH_NODE_TYPE_HOST, parameters, sizeof *parameters);
    return FORWARD(&call, wrap_set_host_node, executable, node, changed(&call, parameters));
}

CUresult wrap_set_operations_node(CUgraphExec executable, CUgraphNode node,
                                  const CUDA_BATCH_MEM_OP_NODE_PARAMS *parameters)
{
    struct call call =
        changing(executable, node, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, parameters, sizeof *parameters);
    return FORWARD(&call, wrap_set_operations_node, executable, node, changed(&call, parameters));
}

CUresult wrap_set_child_node(CUgraphExec executable, CUgraphNode node, CUgraph child)
{
    struct call call =
        changing(executable, node, CU_GRAPH_NODE_TYPE_GRAPH, &child, sizeof(CUgraph));
    return FORWARD(&call, wrap_set_child_node, executable, node, child);
}

CUresult wrap_set_record_node(CUgraphExec executable, CUgraphNode node, CUevent event)
{
    struct call call =
        changing(executable, node, CU_GRAPH_NODE_TYPE_EVENT_RECORD, &event, sizeof(CUevent));
    return FORWARD(&call, wrap_set_record_node, executable, node, event);
}

CUresult wrap_set_wait_node(CUgraphExec executable, CUgraphNode node, CUevent event)
{
    struct call call =
        changing(executable, node, CU_GRAPH_NODE_TYPE_WAIT_EVENT, &event, sizeof(CUevent));
    return FORWARD(&call, wrap_set_wait_node, executable, node, event);
}

CUresult wrap_set_node(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *parameters)
{
    struct call call = changing(executable, node, CU_GRAPH_NODE_TYPE_EMPTY, parameters, 0);
    if (parameters)
        call.graph.parameters = *parameters;
    return FORWARD(&call, wrap_set_node, executable, node,
                   parameters ? &call.graph.parameters : NULL);
}

CUresult wrap_enable_node(CUgraphExec executable, CUgraphNode node, unsigned is_enabled)
{
    struct call call = call_of(&graph_enable_call);
    call.graph.executable = executable;
    call.graph.node = node;
    call.graph.is_enabled = is_enabled;
    return FORWARD(&call, wrap_enable_node, executable, node, is_enabled);
}

CUresult wrap_launch_graph(CUgraphExec executable, CUstream stream)
{
    struct call call = call_on(&graph_launch_call, stream);
    call.graph.executable = executable;
    return FORWARD(&call, wrap_launch_graph, executable, stream);
}

CUresult wrap_destroy_executable(CUgraphExec executable)
{
    struct call call = call_of(&graph_destroy_call);
    call.graph.executable = executable;
    return FORWARD(&call, wrap_destroy_executable, executable);
}
