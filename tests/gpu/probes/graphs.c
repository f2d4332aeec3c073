/* Probes of how the shim reads graphs, and swaps twins into them while they are instantiated. */
#include "tests/gpu/probes/rig.h"

enum {
    NODES = 8
};

/* It stands for a twin of `store`, and adds 100 so that a result shows which of them ran. */
static const char twin_ptx[] = ".version 7.0\n"
                               ".target sm_75\n"
                               ".address_size 64\n"
                               ".visible .entry store(.param .u64 to, .param .u64 value) {\n"
                               "  .reg .u64 %r<2>;\n"
                               "  ld.param.u64 %r0, [to];\n"
                               "  ld.param.u64 %r1, [value];\n"
                               "  add.u64 %r1, %r1, 100;\n"
                               "  st.global.u64 [%r0], %r1;\n"
                               "  ret;\n"
                               "}\n";

static CUfunction new_twin(void)
{
    return loaded_kernel(new_module(twin_ptx), "store");
}

static CUgraph new_graph(void)
{
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUDA_KERNEL_NODE_PARAMS one_thread(CUfunction kernel, void **arguments)
{
    return (CUDA_KERNEL_NODE_PARAMS){kernel, 1, 1, 1, 1, 1, 1, .kernelParams = arguments};
}

static CUgraphNode add_kernel(CUgraph graph, CUfunction kernel, uint64_t first, uint64_t second)
{
    CUgraphNode node;
    void *arguments[] = {&first, &second};
    CUDA_KERNEL_NODE_PARAMS parameters = one_thread(kernel, arguments);
    CHECK(cuGraphAddKernelNode(&node, graph, NULL, 0, &parameters));
    return node;
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec executable;
    CHECK(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

static CUresult update(CUgraphExec executable, CUgraph graph)
{
    CUgraphExecUpdateResultInfo details;
    return cuGraphExecUpdate(executable, graph, &details);
}

static uint64_t run(CUgraphExec executable)
{
    CHECK(cuGraphLaunch(executable, NULL));
    return read_word(gpu.word);
}

static CUDA_KERNEL_NODE_PARAMS parameters_of(CUgraphNode node)
{
    CUDA_KERNEL_NODE_PARAMS parameters = {0};
    CHECK(cuGraphKernelNodeGetParams(node, &parameters));
    return parameters;
}

static CUgraphNode first_node(CUgraph graph)
{
    CUgraphNode node;
    size_t count = 1;
    CHECK(cuGraphGetNodes(graph, &node, &count));
    return node;
}

/* As the shim does, it hands back the node's own arguments. */
static void exchange(CUgraphNode node, CUfunction function)
{
    CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(node);
    parameters.func = function;
    parameters.kern = NULL;
    CHECK(cuGraphKernelNodeSetParams(node, &parameters));
}

/* Node `i` of the graph was the one to be created with the second argument `i`. */
static _Noreturn void conclude_creation_order(CUgraph graph)
{
    CUgraphNode nodes[NODES];
    size_t count = NODES, displaced = 0;
    CHECK(cuGraphGetNodes(graph, nodes, &count));
    ENSURE(count == NODES);
    for (size_t i = 0; i < NODES; i++)
        displaced += *(uint64_t *)parameters_of(nodes[i]).kernelParams[1] != i;
    conclude(displaced == 0, "%zu of %d nodes were out of place", displaced, NODES);
}

PROBE(graphs, built_order, RELIED_ON, "cuGraphGetNodes lists nodes in the order of creation")
{
    gpu_open();
    CUgraph graph = new_graph();
    for (uint64_t i = 0; i < NODES; i++)
        add_kernel(graph, gpu.store, gpu.word, i);
    conclude_creation_order(graph);
}

PROBE(graphs, captured_order, RELIED_ON, "it does so for a capture that forks, too")
{
    CUgraph graph;
    gpu_open();
    CUstream streams[] = {new_stream(), new_stream()};
    CUevent event = new_event();
    CHECK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuEventRecord(event, streams[0]));
    CHECK(cuStreamWaitEvent(streams[1], event, 0));
    for (uint64_t i = 0; i < NODES; i++)
        launch(gpu.store, streams[i % 2], gpu.word, i);
    CHECK(cuEventRecord(event, streams[1]));
    CHECK(cuStreamWaitEvent(streams[0], event, 0));
    CHECK(cuStreamEndCapture(streams[0], &graph));
    conclude_creation_order(graph);
}

/* Disabling one of the first graph's nodes shows which node of the second has taken its place. */
PROBE(graphs, update_pairing, RELIED_ON, "cuGraphExecUpdate pairs independent nodes by their order")
{
    CUgraphNode nodes[NODES];
    gpu_open();
    CUgraph first = new_graph(), second = new_graph();
    CUdeviceptr words = new_words(NODES);
    for (uint64_t i = 0; i < NODES; i++) {
        nodes[i] = add_kernel(first, gpu.store, gpu.word, i);
        add_kernel(second, gpu.store, words + i * WORD_BYTES, 1);
    }
    CUgraphExec executable = instantiate(first);
    CHECK(update(executable, second));

    size_t displaced = 0;
    for (size_t i = 0; i < NODES; i++) {
        CHECK(cuMemsetD8(words, 0, NODES * WORD_BYTES));
        CHECK(cuGraphNodeSetEnabled(executable, nodes[i], 0));
        run(executable);
        CHECK(cuGraphNodeSetEnabled(executable, nodes[i], 1));
        displaced += read_word(words + i * WORD_BYTES) != 0;
    }
    conclude(displaced == 0, "%zu of %d nodes had another partner", displaced, NODES);
}

PROBE(graphs, update_keeps_disabled, RELIED_ON, "a disabled node stays so through an update")
{
    gpu_open();
    CUgraph first = new_graph(), second = new_graph();
    CUgraphNode node = add_kernel(first, gpu.store, gpu.word, 1);
    add_kernel(second, gpu.store, gpu.word, 2);
    CUgraphExec executable = instantiate(first);
    CHECK(cuGraphNodeSetEnabled(executable, node, 0));
    CHECK(update(executable, second));
    bool has_run = run(executable) != 0;
    conclude(!has_run, "it %s", has_run ? "ran" : "did not run");
}

PROBE(graphs, update_topology, RELIED_ON, "an update with another number of nodes is refused")
{
    gpu_open();
    CUgraph graph = new_graph();
    add_kernel(graph, gpu.store, gpu.word, 1);
    CUgraphExec executable = instantiate(graph);
    add_kernel(graph, gpu.store, gpu.word, 2);
    conclude_result(update(executable, graph), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}

/* The node stores 7. It runs as its twin in what is instantiated before it is changed back. */
static _Noreturn void conclude_exchange(CUgraph graph, CUgraphNode node)
{
    exchange(node, new_twin());
    CUgraphExec with_twin = instantiate(graph);
    exchange(node, gpu.store);
    uint64_t by_twin = run(with_twin), by_original = run(instantiate(graph));
    conclude(by_twin == 107 && by_original == 7, "they stored %" PRIu64 " and %" PRIu64, by_twin,
             by_original);
}

PROBE(graphs, exchange, RELIED_ON,
      "a node keeps its arguments when a twin is swapped in (107) and out again (7)")
{
    gpu_open();
    CUgraph graph = new_graph();
    conclude_exchange(graph, add_kernel(graph, gpu.store, gpu.word, 7));
}

static CUgraph capture_with_extra(void)
{
    CUgraph graph;
    CUstream stream = new_stream();
    uint64_t arguments[] = {gpu.word, 7};
    size_t bytes = sizeof arguments;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuLaunchKernel(gpu.store, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

PROBE(graphs, exchange_extra, RELIED_ON, "so does one with its arguments in `extra` (107, 7)")
{
    gpu_open();
    CUgraph graph = capture_with_extra();
    conclude_exchange(graph, first_node(graph));
}

PROBE(graphs, exchange_kernel, RELIED_ON, "so does one captured with a CUkernel (107, 7)")
{
    CUgraph graph;
    gpu_open();
    CUstream stream = new_stream();
    CUkernel kernel = library_kernel(kernels_ptx, "store");
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch((CUfunction)kernel, stream, gpu.word, 7);
    CHECK(cuStreamEndCapture(stream, &graph));
    conclude_exchange(graph, first_node(graph));
}

PROBE(graphs, exchange_in_child, RELIED_ON, "so does one in an embedded child graph (107, 7)")
{
    CUgraphNode node;
    gpu_open();
    CUgraph parent = new_graph(), child = new_graph();
    add_kernel(child, gpu.store, gpu.word, 7);
    CHECK(cuGraphAddChildGraphNode(&node, parent, NULL, 0, child));
    CHECK(cuGraphChildGraphNodeGetGraph(node, &child));
    conclude_exchange(parent, first_node(child));
}

PROBE(graphs, exchange_attributes, RELIED_ON,
      "a node keeps its attributes when a twin is swapped in")
{
    int lowest, highest;
    CUkernelNodeAttrValue priority = {0}, cooperative = {0};
    gpu_open();
    CHECK(cuCtxGetStreamPriorityRange(&lowest, &highest));
    CUgraphNode node = add_kernel(new_graph(), gpu.store, gpu.word, 7);
    CHECK(cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_PRIORITY,
                                        &(CUkernelNodeAttrValue){.priority = highest}));
    CHECK(cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                        &(CUkernelNodeAttrValue){.cooperative = 1}));
    exchange(node, new_twin());
    CHECK(cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_PRIORITY, &priority));
    CHECK(cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperative));
    conclude(priority.priority == highest && cooperative.cooperative == 1,
             "priority %d became %d, and cooperative 1 became %d", highest, priority.priority,
             cooperative.cooperative);
}

PROBE(graphs, argument_form, FEARED, "arguments that were given in `extra` are read back in it")
{
    gpu_open();
    bool is_in_extra = !parameters_of(first_node(capture_with_extra())).kernelParams;
    conclude(is_in_extra, "they came back in %s", is_in_extra ? "extra" : "kernelParams");
}

PROBE(graphs, twin_in_update, RELIED_ON,
      "cuGraphExecUpdate accepts a twin from another module (107), and the original again (7)")
{
    gpu_open();
    CUgraph graph = new_graph();
    CUgraphNode node = add_kernel(graph, gpu.store, gpu.word, 7);
    CUgraphExec executable = instantiate(graph);
    exchange(node, new_twin());
    CHECK(update(executable, graph));
    exchange(node, gpu.store);
    uint64_t by_twin = run(executable);
    CHECK(update(executable, graph));
    uint64_t by_original = run(executable);
    conclude(by_twin == 107 && by_original == 7, "they stored %" PRIu64 " and %" PRIu64, by_twin,
             by_original);
}

PROBE(graphs, twin_in_node_update, RELIED_ON,
      "cuGraphExecKernelNodeSetParams accepts a twin from another module (108)")
{
    uint64_t value = 8;
    gpu_open();
    CUgraph graph = new_graph();
    CUgraphNode node = add_kernel(graph, gpu.store, gpu.word, 7);
    CUgraphExec executable = instantiate(graph);
    void *arguments[] = {&gpu.word, &value};
    CUDA_KERNEL_NODE_PARAMS parameters = one_thread(new_twin(), arguments);
    CHECK(cuGraphExecKernelNodeSetParams(executable, node, &parameters));
    uint64_t stored = run(executable);
    conclude(stored == 108, "it stored %" PRIu64, stored);
}

PROBE(graphs, node_order, FEARED, "independent nodes run in any order")
{
    unsigned launches = 20, disordered = 0;
    gpu_open();
    CUgraph graph = new_graph();
    CUdeviceptr tickets = new_words(NODES);
    CUfunction take_ticket = loaded_kernel(gpu.module, "take_ticket");
    for (uint64_t i = 0; i < NODES; i++)
        add_kernel(graph, take_ticket, tickets + i * WORD_BYTES, gpu.word);

    CUgraphExec executable = instantiate(graph);
    for (unsigned nth = 0; nth < launches; nth++) {
        bool is_in_order = true;
        run(executable);
        for (uint64_t i = 0; i < NODES; i++)
            is_in_order &= read_word(tickets + i * WORD_BYTES) % NODES == i;
        disordered += !is_in_order;
    }
    conclude(disordered > 0, "they ran out of order in %u of %u launches", disordered, launches);
}
