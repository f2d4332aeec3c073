/* The calls that add or change one type of node. Each restates its parameters in the general form.
 */
#include "tests/simgpu/api/api.h"

#include <string.h>

/* NULL if the program passed NULL. A type's own structure is the start of its general one. */
static CUgraphNodeParams *restate(CUgraphNodeParams *general, CUgraphNodeType type,
                                  const void *given, size_t bytes)
{
    if (!given)
        return NULL;
    general->type = type;
    memcpy(general->reserved1, given, bytes);
    return general;
}

static CUgraphNodeParams *restate_copy(CUgraphNodeParams *general, const CUDA_MEMCPY3D *copy,
                                       CUcontext context)
{
    if (!copy)
        return NULL;
    *general = (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_MEMCPY,
                                   .memcpy = {.copyCtx = context, .copyParams = *copy}};
    return general;
}

static CUgraphNodeParams *restate_memset(CUgraphNodeParams *general,
                                         const CUDA_MEMSET_NODE_PARAMS *set, CUcontext context)
{
    general->memset.ctx = context;
    return restate(general, CU_GRAPH_NODE_TYPE_MEMSET, set, sizeof *set);
}

#define BLANK (&(CUgraphNodeParams){0})
#define BY_POINTER(type) restate(BLANK, CU_GRAPH_NODE_TYPE_##type, given, sizeof *given)
#define BY_HANDLE(type) restate(BLANK, CU_GRAPH_NODE_TYPE_##type, &given, sizeof(void *))

#define DEFINE_ADD_AND_UPDATE(name, general, ...)                                                  \
    CUresult api_graph_add_##name(CUgraphNode *node, CUgraph graph,                                \
                                  const CUgraphNode *dependencies, size_t count, __VA_ARGS__)      \
    {                                                                                              \
        return api_graph_add(node, graph, dependencies, NULL, count, general);                     \
    }                                                                                              \
    CUresult api_executable_set_##name(CUgraphExec executable, CUgraphNode node, __VA_ARGS__)      \
    {                                                                                              \
        return api_executable_set(executable, node, general);                                      \
    }

#define DEFINE_SET(name, general, ...)                                                             \
    CUresult api_node_set_##name(CUgraphNode node, __VA_ARGS__)                                    \
    {                                                                                              \
        return api_node_set(node, general);                                                        \
    }

#define DEFINE_ALL(...) DEFINE_ADD_AND_UPDATE(__VA_ARGS__) DEFINE_SET(__VA_ARGS__)

DEFINE_ALL(kernel, BY_POINTER(KERNEL), const CUDA_KERNEL_NODE_PARAMS *given)
DEFINE_ALL(kernel_v1, BY_POINTER(KERNEL), const CUDA_KERNEL_NODE_PARAMS_v1 *given)
DEFINE_ALL(host, BY_POINTER(HOST), const CUDA_HOST_NODE_PARAMS *given)
DEFINE_ALL(values, BY_POINTER(BATCH_MEM_OP), const CUDA_BATCH_MEM_OP_NODE_PARAMS *given)
DEFINE_ALL(record, BY_HANDLE(EVENT_RECORD), CUevent given)
DEFINE_ALL(wait, BY_HANDLE(WAIT_EVENT), CUevent given)
DEFINE_ADD_AND_UPDATE(child, BY_HANDLE(GRAPH), CUgraph given)
DEFINE_ADD_AND_UPDATE(copy, restate_copy(BLANK, given, context), const CUDA_MEMCPY3D *given,
                      CUcontext context)
DEFINE_SET(copy, restate_copy(BLANK, given, NULL), const CUDA_MEMCPY3D *given)
DEFINE_ADD_AND_UPDATE(memset, restate_memset(BLANK, given, context),
                      const CUDA_MEMSET_NODE_PARAMS *given, CUcontext context)
DEFINE_SET(memset, restate_memset(BLANK, given, NULL), const CUDA_MEMSET_NODE_PARAMS *given)

CUresult api_graph_add_empty(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                             size_t count)
{
    return api_graph_add(node, graph, dependencies, NULL, count,
                         &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUresult api_graph_add_allocation(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                  size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *given)
{
    return api_graph_add(node, graph, dependencies, NULL, count, BY_POINTER(MEM_ALLOC));
}

CUresult api_graph_add_free(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                            size_t count, CUdeviceptr given)
{
    return api_graph_add(node, graph, dependencies, NULL, count, BY_HANDLE(MEM_FREE));
}
