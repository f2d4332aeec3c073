/* The forms of work that neither the other scenarios nor the generated sequences use, on two GPUs.
 * Each writes pages of its own. */
#include "tests/e2e/programs/scenario.h"

static void copy_box_to_peer(const struct gpu *from, const struct gpu *to)
{
    CUDA_MEMCPY3D_PEER box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                              .srcDevice = from->state,
                              .srcContext = from->context,
                              .srcPitch = 256,
                              .srcHeight = 4,
                              .srcZ = 1,
                              .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                              .dstDevice = to->state,
                              .dstContext = to->context,
                              .dstPitch = 2048,
                              .dstHeight = 3,
                              .dstXInBytes = 8,
                              .dstY = 1,
                              .dstZ = 1,
                              .WidthInBytes = 100,
                              .Height = 2,
                              .Depth = 2};
    CHECK(cuMemcpy3DPeer(&box));
}

static void write_words(CUdeviceptr words, uint32_t value)
{
    CUstreamBatchMemOpParams operations[] = {
        {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, words, {.value = value}}},
        {.waitValue =
             {CU_STREAM_MEM_OP_WAIT_VALUE_32, words, {.value = value}, CU_STREAM_WAIT_VALUE_EQ}},
        {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64,
                        words + 8192,
                        {.value64 = value * UINT64_C(0x100000001)}}},
    };
    CHECK(cuStreamBatchMemOp(NULL, 3, operations, 0));
}

static void fill_by_graph(const struct gpu *gpu, CUdeviceptr words, uint32_t value)
{
    CUgraphNodeParams fill = {.type = CU_GRAPH_NODE_TYPE_MEMSET};
    fill.memset = (CUDA_MEMSET_NODE_PARAMS_v2){
        .dst = words, .elementSize = 4, .width = 9, .height = 1, .ctx = gpu->context};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddNode(&node, graph, NULL, NULL, 0, &fill));
    CHECK(cuGraphInstantiate(&executable, graph, 0));
    fill.memset.dst = words + 16384;
    fill.memset.value = value;
    CHECK(cuGraphExecNodeSetParams(executable, node, &fill));
    CHECK(cuGraphLaunch(executable, NULL));
    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(graph));
}

static void write_pool_of_peer(const struct gpu *owner, const struct gpu *writer)
{
    CUmemoryPool pool;
    CUdeviceptr pooled;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, writer->device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuDeviceGetDefaultMemPool(&pool, owner->device));
    CHECK(cuMemPoolSetAccess(pool, &access, 1));
    CHECK(cuMemAllocAsync(&pooled, STATE_BYTES, NULL));
    CHECK(cuMemsetD32Async(pooled, 1, STATE_WORDS, NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuCtxSetCurrent(writer->context));
    for (uint32_t step = 0; step < 3; step++) {
        launch(writer->stir, NULL, pooled, STATE_WORDS, step);
        print_words("pooled", pooled, STATE_WORDS);
    }
}

void run_forms(void)
{
    struct gpu peer = gpu_open(1), gpu = gpu_open(0);
    CUdeviceptr words = new_words(STATE_WORDS);
    for (uint32_t step = 1, count = STATE_WORDS; step < STEPS; step++) {
        copy_box_to_peer(&gpu, &peer);
        write_words(words, step);
        fill_by_graph(&gpu, words, step);
        CHECK(cuLaunchCooperativeKernel(gpu.stir, 4, 1, 1, 128, 1, 1, 0, NULL,
                                        (void *[]){&gpu.state, &count, &step}));
        print_words("words", words, STATE_WORDS);
        print_words("peer", peer.state, STATE_WORDS);
    }
    write_pool_of_peer(&gpu, &peer);
}
