/* Launches kernels in bursts from some threads, and prints the nanoseconds that a launch takes its
 * thread in the median burst. They are four kernels with some sizes of grid and changing arguments,
 * on the default stream. Each burst lies between two calls of getppid(), for a tracer to find. */
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"
#include "tests/bench/median.h"
#include "tests/bench/shim/idle_driver.h"

enum {
    MAX_THREADS = 16,
    MAX_BURSTS = 64
};

#define CHECK(call) check(call, #call)

/* Three pointers, two integers and a float, like a fused elementwise kernel. */
#define KERNEL(name)                                                                               \
    ".entry " name "(.param .u64 a, .param .u64 b, .param .u64 c, .param .u32 n, .param .u32 m,"   \
    " .param .f32 x) { .reg .b64 p<3>; .reg .b32 v<5>;"                                            \
    " ld.param.u64 p0, [a]; ld.param.u64 p1, [b]; ld.param.u64 p2, [c]; ld.param.u32 v0, [n];"     \
    " ld.param.u32 v1, [m]; ld.param.b32 v2, [x]; ld.global.u32 v3, [p1]; ld.global.u32 v4, [p2];" \
    " mad.lo.u32 v0, v0, v1, v2; mad.lo.u32 v0, v0, v3, v4; st.global.u32 [p0], v0; ret; }\n"

static const char *const names[] = {"k0", "k1", "k2", "k3"};
static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n" KERNEL("k0")
    KERNEL("k1") KERNEL("k2") KERNEL("k3");

static CUcontext context;
static CUfunction kernels[COUNT_OF(names)];
static CUdeviceptr memory;
static unsigned bursts, burst_launches, grids;
static pthread_barrier_t together;
static uint64_t burst_ns[MAX_THREADS * MAX_BURSTS];

static void check(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "launches: %s gave %d\n", call, result);
    exit(1);
}

static void launch(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        CUdeviceptr a = memory + i % 1024 * sizeof i, b = a + 4096, c = b + 4096;
        float x = (float)i;
        void *arguments[] = {&a, &b, &c, &i, &count, &x};
        CHECK(cuLaunchKernel(kernels[i % 4], 1 + i / 4 % grids, 1, IDLE_GRID_DEPTH, 128, 1, 1, 0,
                             NULL, arguments, NULL));
    }
}

static void *run(void *times)
{
    CHECK(cuCtxSetCurrent(context));
    for (unsigned burst = 0; burst < bursts; burst++) {
        /* The daemon catches up meanwhile: no driver takes launches at this rate for long. */
        clock_sleep_ns(30 * MILLISECOND);
        pthread_barrier_wait(&together);
        launch(16);
        getppid();
        uint64_t start = clock_now_ns();
        launch(burst_launches);
        ((uint64_t *)times)[burst] = clock_now_ns() - start;
        getppid();
    }
    return NULL;
}

static void load(void)
{
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuMemAlloc(&memory, 16 * KIB));
    CHECK(cuModuleLoadData(&module, ptx));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK(cuModuleGetFunction(&kernels[i], module, names[i]));
    launch(16);
}

int main(int argc, char **argv)
{
    size_t threads = argc == 5 ? strtoul(argv[1], NULL, 10) : 0;
    bursts = argc == 5 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;
    grids = argc == 5 ? (unsigned)strtoul(argv[4], NULL, 10) : 0;
    if (threads - 1 >= MAX_THREADS || bursts - 1 >= MAX_BURSTS || !grids) {
        fprintf(stderr, "usage: launches THREADS BURSTS LAUNCHES GRIDS\n");
        return 2;
    }
    burst_launches = (unsigned)strtoul(argv[3], NULL, 10);
    load();

    pthread_t workers[MAX_THREADS];
    pthread_barrier_init(&together, NULL, (unsigned)threads);
    for (size_t i = 0; i < threads; i++)
        if (pthread_create(&workers[i], NULL, run, &burst_ns[i * bursts]) != 0)
            return 1;
    for (size_t i = 0; i < threads; i++)
        pthread_join(workers[i], NULL);

    printf("%f\n", median(burst_ns, threads * bursts) / burst_launches);
    return 0;
}
