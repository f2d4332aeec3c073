/* The program whose logs lie in tests/e2e/fixtures. It must never change, so its PTX is not
 * compiled and it shares no calls with the other scenarios. It makes every kind of tape entry. */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/e2e/programs/scenario.h"

static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".global .align 4 .u32 total;\n"
    ".global .align 8 .u64 where = generic(total);\n"
    ".visible .entry add(.param .u64 word, .param .u32 value, .param .u32 unread) {\n"
    "  .reg .u64 a, b; .reg .u32 v, w;\n"
    "  ld.param.u64 a, [word]; ld.param.u32 v, [value]; ld.global.u64 b, [where];\n"
    "  atom.add.u32 w, [b], v; atom.global.add.u32 w, [a], w; ret;\n"
    "}\n";

static CUcontext context;
static CUfunction add;
static CUdeviceptr words;

static void *work(void *unused)
{
    uint32_t value = 5;
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&words, &value, &value}, NULL));
    return unused;
}

static CUgraphExec instantiate(void)
{
    uint32_t value = 7;
    CUDA_KERNEL_NODE_PARAMS kernel = {
        add, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){&words, &value, &value}};
    CUgraph graph;
    CUgraphNode first, second;
    CUgraphExec executable;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddKernelNode(&first, graph, NULL, 0, &kernel));
    CHECK(cuGraphAddKernelNode(&second, graph, &first, 1, &kernel));
    CHECK(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

void run_released(void)
{
    CUmodule module;
    uint32_t *pinned, first[2] = {1, 2};
    size_t free_bytes, total_bytes;
    pthread_t thread;
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&add, module, "add"));
    CHECK(cuMemGetInfo(&free_bytes, &total_bytes));
    CHECK(cuMemAllocHost((void **)&pinned, sizeof first));
    CHECK(cuMemAlloc(&words, 8192));
    CHECK(cuMemsetD8(words, 0, 8192));
    CHECK(cuMemcpyHtoD(words, first, sizeof first));
    if (pthread_create(&thread, NULL, work, NULL) != 0 || pthread_join(thread, NULL) != 0)
        abort();

    CUgraphExec executable = instantiate();
    for (unsigned step = 0; step < 3; step++) {
        CHECK(cuGraphLaunch(executable, NULL));
        CHECK(cuMemcpyDtoHAsync(pinned, words, sizeof first, NULL));
        CHECK(cuStreamSynchronize(NULL));
        CHECK(cuStreamQuery(NULL));
        printf("%" PRIu32 " %" PRIu32 "\n", pinned[0], pinned[1]);
    }
}
