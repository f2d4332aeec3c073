/* Graphs: building, inspecting, launching and changing them. */
#include "tests/simgpu/tests/fixture.h"

#include <cudaTypedefs.h>

static CUgraph graph;
static CUgraphExec executable;

static void open_with_graph(void)
{
    gpu_open();
    OK(cuGraphCreate(&graph, 0));
}

TestSuite(graphs, .init = open_with_graph, .timeout = 30);

/* Valid until the next call. */
static const CUDA_KERNEL_NODE_PARAMS *call_of(const char *name, CUdeviceptr first, unsigned number)
{
    static CUdeviceptr pointer;
    static unsigned value;
    static void *arguments[] = {&pointer, &pointer, &value};
    static CUDA_KERNEL_NODE_PARAMS call;
    pointer = first;
    value = number;
    call = (CUDA_KERNEL_NODE_PARAMS){kernel(name), 1, 1, 1, 1, 1, 1, .kernelParams = arguments};
    return &call;
}

static CUgraphNode add_kernel(const CUDA_KERNEL_NODE_PARAMS *call, const CUgraphNode *after,
                              size_t count)
{
    CUgraphNode node;
    OK(cuGraphAddKernelNode(&node, graph, after, count, call));
    return node;
}

static CUDA_MEMCPY3D word_copy(void *to, CUdeviceptr from)
{
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = from,
                           .dstMemoryType = CU_MEMORYTYPE_HOST,
                           .dstHost = to,
                           .WidthInBytes = 4,
                           .Height = 1,
                           .Depth = 1};
}

Test(graphs, edges_hold_and_independent_nodes_run_in_either_order)
{
    CUdeviceptr log = zeroed_device_words(5);
    CUgraphNode last = add_kernel(call_of("append", log, 4), NULL, 0);
    CUgraphNode first = add_kernel(call_of("append", log, 1), NULL, 0), join;
    CUgraphNode middle[] = {add_kernel(call_of("append", log, 2), &first, 1),
                            add_kernel(call_of("append", log, 3), &first, 1)};
    OK(cuGraphAddEmptyNode(&join, graph, middle, 2));
    OK(cuGraphAddDependencies(graph, &join, &last, NULL, 1));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));

    unsigned swapped = 0;
    for (int i = 0; i < 40; i++) {
        OK(cuMemsetD32(log, 0, 1));
        OK(cuGraphLaunch(executable, NULL));
        cr_assert(device_word(log, 0) == 4 && device_word(log, 1) == 1 && device_word(log, 4) == 4);
        swapped += device_word(log, 2) == 3;
    }
    cr_assert(swapped > 0 && swapped < 40);
}

Test(graphs, a_change_of_function_and_arguments_affects_only_later_launches)
{
    CUdeviceptr log = zeroed_device_words(3), word = zeroed_device_words(1);
    CUgraphNode node = add_kernel(call_of("append", log, 7), NULL, 0);
    OK(cuGraphInstantiate(&executable, graph, 0));
    const CUDA_KERNEL_NODE_PARAMS *changed = call_of("fill", word, 9);
    struct hold hold = hold_prepare();
    hold_start(&hold, NULL);
    OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphExecKernelNodeSetParams(executable, node, changed));
    OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphExecDestroy(executable));
    hold_release(&hold);
    cr_assert(device_word(log, 0) == 1 && device_word(log, 1) == 7 && device_word(word, 0) == 9);

    CUDA_KERNEL_NODE_PARAMS original;
    OK(cuGraphKernelNodeGetParams(node, &original));
    cr_assert(original.func == kernel("append") && *(unsigned *)original.kernelParams[2] == 7);
}

Test(graphs, copies_and_memsets_run_and_can_be_changed)
{
    CUdeviceptr word = zeroed_device_words(1);
    unsigned seen[2] = {0};
    CUDA_MEMSET_NODE_PARAMS set = {word, 0, 3, 4, 1, 1};
    CUDA_MEMCPY3D copy = word_copy(&seen[0], word);
    CUgraphNode set_node, copy_node;
    OK(cuGraphAddMemsetNode(&set_node, graph, NULL, 0, &set, test_context));
    OK(cuGraphAddMemcpyNode(&copy_node, graph, &set_node, 1, &copy, test_context));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));

    set.value = 4;
    copy = word_copy(&seen[1], word);
    GIVES(INVALID_VALUE, cuGraphExecMemsetNodeSetParams(executable, copy_node, &set, test_context));
    OK(cuGraphExecMemsetNodeSetParams(executable, set_node, &set, test_context));
    OK(cuGraphExecMemcpyNodeSetParams(executable, copy_node, &copy, test_context));
    OK(cuGraphLaunch(executable, NULL));
    OK(cuStreamSynchronize(NULL));
    cr_assert(seen[0] == 3 && seen[1] == 4);

    OK(cuGraphMemsetNodeGetParams(set_node, &set));
    OK(cuGraphMemcpyNodeGetParams(copy_node, &copy));
    cr_assert(set.value == 3 && copy.dstHost == &seen[0]);
}

Test(graphs, nodes_and_edges_can_be_listed)
{
    CUgraphNode first = add_kernel(call_of("fill", 0, 0), NULL, 0), second, nodes[3], from, to;
    CUgraphNodeType type;
    size_t count;
    OK(cuGraphAddEmptyNode(&second, graph, &first, 1));
    OK(cuGraphGetNodes(graph, NULL, &count));
    cr_assert_eq(count, 2);
    count = COUNT_OF(nodes);
    OK(cuGraphGetNodes(graph, nodes, &count));
    cr_assert(count == 2 && nodes[0] == first && nodes[1] == second && !nodes[2]);
    count = 1;
    OK(cuGraphGetEdges(graph, &from, &to, NULL, &count));
    cr_assert(count == 1 && from == first && to == second);
    OK(cuGraphNodeGetType(second, &type));
    cr_assert_eq(type, CU_GRAPH_NODE_TYPE_EMPTY);
}

/* The first versions of these calls, as tinygrad makes them. */
Test(graphs, arguments_given_in_extra_come_back_in_extra)
{
    PFN_cuGraphAddKernelNode_v10000 add;
    PFN_cuGraphKernelNodeGetParams_v10000 get;
    OK(cuGetProcAddress("cuGraphAddKernelNode", (void **)&add, 11000, 0, NULL));
    OK(cuGetProcAddress("cuGraphKernelNodeGetParams", (void **)&get, 11000, 0, NULL));
    CUdeviceptr word = zeroed_device_words(1), arguments[] = {word, 0, 6};
    size_t bytes = 20;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    CUDA_KERNEL_NODE_PARAMS_v1 call = {kernel("fill"), 1, 1, 1, 1, 1, 1, .extra = extra};
    CUgraphNode node;
    OK(add(&node, graph, NULL, 0, &call));
    arguments[2] = 7;

    OK(get(node, &call));
    cr_assert(!call.kernelParams && ((unsigned *)call.extra[1])[4] == 6 &&
              *(size_t *)call.extra[3] == 20);
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));
    cr_assert_eq(device_word(word, 0), 6);
}

Test(graphs, repeated_edges_and_cycles_are_refused)
{
    CUgraphNode first, second;
    OK(cuGraphAddEmptyNode(&first, graph, NULL, 0));
    GIVES(INVALID_VALUE, cuGraphAddEmptyNode(&second, graph, (CUgraphNode[]){first, first}, 2));
    OK(cuGraphAddEmptyNode(&second, graph, &first, 1));
    GIVES(INVALID_VALUE, cuGraphAddDependencies(graph, &first, &second, NULL, 1));
    OK(cuGraphAddDependencies(graph, &second, &first, NULL, 1));
    GIVES(INVALID_VALUE, cuGraphInstantiate(&executable, graph, 0));
}

Test(graphs, a_graph_cannot_run_a_function_that_has_been_unloaded)
{
    add_kernel(call_of("fill", zeroed_device_words(1), 0), NULL, 0);
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuModuleUnload(test_module));
    GIVES(INVALID_HANDLE, cuGraphLaunch(executable, NULL));
}

static void run_once(void)
{
    OK(cuGraphLaunch(executable, NULL));
    OK(cuCtxSynchronize());
}

static CUgraph chain_of(CUdeviceptr log, unsigned first, unsigned count)
{
    OK(cuGraphCreate(&graph, 0));
    CUgraphNode last = NULL;
    for (unsigned i = 0; i < count; i++)
        last = add_kernel(call_of("append", log, first + i), &last, i > 0);
    return graph;
}

static CUgraphNode first_node(CUgraph of)
{
    CUgraphNode node;
    OK(cuGraphGetNodes(of, &node, &(size_t){1}));
    return node;
}

Test(graphs, a_child_is_copied_runs_in_its_place_and_can_be_replaced)
{
    CUdeviceptr log = zeroed_device_words(9);
    CUgraph child = chain_of(log, 2, 2);
    CUgraphNode node, first = first_node(chain_of(log, 1, 1));
    OK(cuGraphAddChildGraphNode(&node, graph, &first, 1, child));
    add_kernel(call_of("append", log, 4), &node, 1);
    OK(cuGraphDestroy(child));
    OK(cuGraphChildGraphNodeGetGraph(node, &child));
    GIVES(INVALID_VALUE, cuGraphDestroy(child));
    OK(cuGraphInstantiate(&executable, graph, 0));
    GIVES(INVALID_VALUE,
          cuGraphExecKernelNodeSetParams(executable, first_node(child), call_of("append", log, 0)));
    run_once();
    GIVES(INVALID_VALUE, cuGraphExecChildGraphNodeSetParams(executable, node, chain_of(log, 7, 3)));
    OK(cuGraphExecChildGraphNodeSetParams(executable, node, chain_of(log, 7, 2)));
    run_once();
    unsigned entries[9];
    OK(cuMemcpyDtoH(entries, log, sizeof entries));
    cr_assert_arr_eq(entries, ((unsigned[]){8, 1, 2, 3, 4, 1, 7, 8, 4}), sizeof entries);
}

Test(graphs, an_update_needs_equal_topology_and_keeps_the_first_graphs_nodes)
{
    CUdeviceptr log = zeroed_device_words(4);
    CUgraph original = chain_of(log, 1, 2);
    CUgraphExecUpdateResultInfo why;
    OK(cuGraphInstantiate(&executable, original, 0));
    GIVES(GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate(executable, chain_of(log, 5, 3), &why));
    cr_assert_eq(why.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    chain_of(log, 5, 1);
    add_kernel(call_of("append", log, 6), NULL, 0);
    GIVES(GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate(executable, graph, &why));
    cr_assert_eq(why.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    CUgraphNode empty, first = first_node(chain_of(log, 5, 1));
    OK(cuGraphAddEmptyNode(&empty, graph, &first, 1));
    GIVES(GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate(executable, graph, &why));
    cr_assert(why.result == CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED && why.errorNode == empty);

    OK(cuGraphExecUpdate(executable, chain_of(log, 5, 2), &why));
    GIVES(INVALID_VALUE, cuGraphNodeSetEnabled(executable, first_node(graph), 0));
    first = first_node(original);
    OK(cuGraphNodeSetEnabled(executable, first, 0));
    run_once();
    cr_assert(device_word(log, 0) == 1 && device_word(log, 1) == 6);
    OK(cuGraphDestroy(original));
    GIVES(INVALID_VALUE,
          cuGraphExecKernelNodeSetParams(executable, first, call_of("append", log, 0)));
}

Test(graphs, a_clone_changes_apart_and_a_node_takes_back_its_own_arguments)
{
    CUdeviceptr log = zeroed_device_words(4);
    CUgraph clone;
    CUgraphNode node, first = first_node(chain_of(log, 7, 2));
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphNodeFindInClone(&node, first, clone));
    OK(cuGraphDestroyNode(node));
    size_t count;
    OK(cuGraphGetEdges(clone, NULL, NULL, NULL, &count));
    cr_assert_eq(count, 0);
    OK(cuGraphGetEdges(graph, NULL, NULL, NULL, &count));
    cr_assert_eq(count, 1);

    CUDA_KERNEL_NODE_PARAMS call;
    OK(cuGraphKernelNodeGetParams(first_node(clone), &call));
    CUlibrary library;
    OK(cuLibraryLoadFromFile(&library, built_path("tests/simgpu/tests/kernels.ptx"), NULL, NULL, 0,
                             NULL, NULL, 0));
    OK(cuLibraryGetKernel(&call.kern, library, "fill"));
    call.func = NULL;
    OK(cuGraphKernelNodeSetParams(first_node(clone), &call));
    OK(cuGraphInstantiate(&executable, clone, 0));
    run_once();
    cr_assert_eq(device_word(log, 0), 8);
}

Test(graphs, event_and_value_nodes_order_it_with_the_outside)
{
    volatile unsigned *gate = zeroed_host_words(1);
    CUevent event;
    CUgraphNode wait, record;
    OK(cuEventCreate(&event, 0));
    CUstreamBatchMemOpParams operation = {.waitValue = {.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32,
                                                        .address = (CUdeviceptr)gate,
                                                        .value = 1}};
    CUgraphNodeParams batch = {.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
                               .memOp = {test_context, 1, &operation, 0}};
    OK(cuGraphAddNode(&wait, graph, NULL, NULL, 0, &batch));
    operation.waitValue.value = 0;
    OK(cuGraphAddEventRecordNode(&record, graph, &wait, 1, event));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));
    let_time_pass();
    GIVES(NOT_READY, cuEventQuery(event));
    *gate = 1;
    OK(cuEventSynchronize(event));
    OK(cuEventDestroy(event));
    GIVES(INVALID_VALUE, cuGraphLaunch(executable, NULL));
}
