/* A graph with a child, downloads and a host node, which is changed in every way between launches.
 */
#include <inttypes.h>

#include "tests/e2e/programs/scenario.h"

struct built {
    CUgraph graph;
    CUgraphNode first, fill;
};

struct exchange {
    uint32_t *pinned;
    uint64_t seen;
};

/* It changes the download in place, and a second download then overwrites it. */
static void CUDA_CB inspect(void *argument)
{
    struct exchange *exchange = argument;
    exchange->pinned[0] += 1;
    exchange->seen += digest_of(exchange->pinned, STATE_BYTES);
}

static CUgraphNode add_download(const struct gpu *gpu, CUgraph graph, CUgraphNode after,
                                void *pinned)
{
    CUgraphNode node;
    CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = gpu->state,
                         .dstMemoryType = CU_MEMORYTYPE_HOST,
                         .dstHost = pinned,
                         .WidthInBytes = STATE_BYTES,
                         .Height = 1,
                         .Depth = 1};
    CHECK(cuGraphAddMemcpyNode(&node, graph, &after, 1, &box, gpu->context));
    return node;
}

static CUDA_MEMSET_NODE_PARAMS fill_of(CUdeviceptr address, unsigned value)
{
    return (CUDA_MEMSET_NODE_PARAMS){
        .dst = address, .value = value, .elementSize = 4, .width = 8, .height = 1};
}

static struct built build(struct gpu *gpu, CUdeviceptr filled, struct exchange *exchange,
                          uint32_t salt)
{
    uint32_t count = STATE_WORDS;
    void *arguments[] = {&gpu->state, &count, &salt};
    CUDA_KERNEL_NODE_PARAMS stir = kernel_node(gpu->stir, arguments),
                            shake = kernel_node(gpu->shake, arguments);
    CUDA_MEMSET_NODE_PARAMS fill = fill_of(filled, salt);
    struct built built;
    CUgraph child;
    CUgraphNode node;

    CHECK(cuGraphCreate(&child, 0));
    CHECK(cuGraphAddKernelNode(&node, child, NULL, 0, &shake));
    CHECK(cuGraphCreate(&built.graph, 0));
    CHECK(cuGraphAddKernelNode(&built.first, built.graph, NULL, 0, &stir));
    CHECK(cuGraphAddMemsetNode(&built.fill, built.graph, NULL, 0, &fill, gpu->context));
    node = add_download(gpu, built.graph, built.first, exchange->pinned);
    CHECK(cuGraphAddHostNode(&node, built.graph, (CUgraphNode[]){node}, 1,
                             &(CUDA_HOST_NODE_PARAMS){inspect, exchange}));
    CHECK(cuGraphAddChildGraphNode(&node, built.graph, (CUgraphNode[]){node}, 1, child));
    add_download(gpu, built.graph, node, exchange->pinned);
    CHECK(cuGraphDestroy(child));
    return built;
}

static void change(struct gpu *gpu, CUgraphExec executable, struct built built, CUdeviceptr filled,
                   uint32_t step)
{
    uint32_t count = STATE_WORDS;
    CUDA_KERNEL_NODE_PARAMS kernel =
        kernel_node(step % 2 ? gpu->shake : gpu->stir, (void *[]){&gpu->state, &count, &step});
    CUDA_MEMSET_NODE_PARAMS fill = fill_of(filled + 4000UL * step, step);
    CHECK(cuGraphExecKernelNodeSetParams(executable, built.first, &kernel));
    CHECK(cuGraphExecMemsetNodeSetParams(executable, built.fill, &fill, gpu->context));
    CHECK(cuGraphNodeSetEnabled(executable, built.fill, step != 2));
}

void run_graphs(void)
{
    struct gpu gpu = gpu_open(0);
    CUdeviceptr filled = new_words(STATE_WORDS);
    struct exchange exchange = {0};
    CHECK(cuMemAllocHost((void **)&exchange.pinned, STATE_BYTES));
    struct built built = build(&gpu, filled, &exchange, 0);
    CUgraphExec executable;
    CHECK(cuGraphInstantiate(&executable, built.graph, 0));

    for (uint32_t step = 0; step < STEPS; step++) {
        if (step == 4) {
            struct built newer = build(&gpu, filled + 8192, &exchange, 77);
            CUgraphExecUpdateResultInfo outcome;
            CHECK(cuGraphExecUpdate(executable, newer.graph, &outcome));
            CHECK(cuGraphDestroy(newer.graph));
        } else if (step) {
            change(&gpu, executable, built, filled, step);
        }
        CHECK(cuGraphLaunch(executable, NULL));
        CHECK(cuGraphLaunch(executable, NULL));
        print_words("filled", filled, STATE_WORDS);
        printf("seen %016" PRIx64 " %016" PRIx64 "\n", exchange.seen,
               digest_of(exchange.pinned, STATE_BYTES));
    }

    CUDA_KERNEL_NODE_PARAMS kernel;
    CHECK(cuGraphKernelNodeGetParams(built.first, &kernel));
    printf("the graph holds its own kernel: %d\n", kernel.func == gpu.stir);
    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(built.graph));
}
