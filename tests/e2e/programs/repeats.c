/* Repeats the same few launches, between calls that change what a launch means. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/e2e/programs/scenario.h"

enum {
    REPEATS = 5,
    WORDS = 1500
};

static void repeat(CUfunction kernel, CUstream stream, CUdeviceptr words)
{
    for (uint32_t salt = 0; salt < REPEATS; salt++)
        launch(kernel, stream, words, WORDS, salt);
}

static void repeat_and_print(CUfunction kernel, CUstream stream, CUdeviceptr words)
{
    repeat(kernel, stream, words);
    CHECK(cuStreamSynchronize(stream));
    print_words("repeated", words, WORDS);
}

/* The launches in the capture do not run until the graph does. */
static void capture_between(const struct gpu *gpu)
{
    CUstream stream = new_stream();
    CUgraph graph;
    CUgraphExec executable;
    repeat(gpu->stir, stream, gpu->state);
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    repeat(gpu->stir, stream, gpu->state);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&executable, graph, 0));
    CHECK(cuGraphLaunch(executable, stream));
    repeat_and_print(gpu->stir, stream, gpu->state);
    CHECK(cuStreamDestroy(stream));
}

/* The driver may give the second kernel the first one's handle. */
static void reload_between(const struct gpu *gpu)
{
    for (int nth = 0; nth < 2; nth++) {
        CUmodule module = NULL;
        repeat_and_print(load_kernel(kernels_ptx, nth ? "shake" : "stir", &module), NULL,
                         gpu->state);
        CHECK(cuModuleUnload(module));
    }
}

static void fail_between(const struct gpu *gpu)
{
    repeat(gpu->stir, NULL, gpu->state);
    printf("without arguments %d\n",
           cuLaunchKernel(gpu->stir, 4, 1, 1, 128, 1, 1, 0, NULL, NULL, NULL));
    repeat_and_print(gpu->stir, NULL, gpu->state);
}

struct racer {
    pthread_t thread;
    const struct gpu *gpu;
    CUdeviceptr words;
};

static void *race(void *argument)
{
    const struct racer *racer = argument;
    CHECK(cuCtxSetCurrent(racer->gpu->context));
    CUstream stream = new_stream();
    for (int round = 0; round < 10; round++)
        repeat(round % 2 ? racer->gpu->shake : racer->gpu->stir, stream, racer->words);
    return NULL;
}

/* The threads end with their last launches still on their way to the tape. */
static void race_threads(const struct gpu *gpu)
{
    struct racer racers[3];
    for (int i = 0; i < 3; i++)
        racers[i] = (struct racer){.gpu = gpu, .words = new_words(WORDS)};
    for (int i = 0; i < 3; i++)
        if (pthread_create(&racers[i].thread, NULL, race, &racers[i]) != 0)
            abort();
    for (int i = 0; i < 3; i++)
        pthread_join(racers[i].thread, NULL);
    CHECK(cuCtxSynchronize());
    for (int i = 0; i < 3; i++)
        print_words("raced", racers[i].words, WORDS);
}

/* With the variant "pinned", one more such launch is handed pinned memory. */
void run_repeats(void)
{
    struct gpu gpu = gpu_open(0);
    void *pinned;
    CHECK(cuMemAllocHost(&pinned, STATE_BYTES));
    repeat_and_print(gpu.stir, NULL, gpu.state);
    if (is_variant("pinned"))
        launch(gpu.stir, NULL, (CUdeviceptr)pinned, WORDS, 0);
    capture_between(&gpu);
    reload_between(&gpu);
    fail_between(&gpu);
    if (is_variant("threads"))
        race_threads(&gpu);
    for (int round = 0; round < 10; round++)
        repeat(gpu.shake, NULL, gpu.state);
    print_words("state", gpu.state, WORDS);
}
