/* Scenarios with several streams or threads. */
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/e2e/programs/scenario.h"

static void CUDA_CB await_host(void *semaphore)
{
    sem_wait(semaphore);
}

/* A kernel spins on one that has yet to be submitted, and that has never run before. With the
 * variant "callback", a callback waits for the host to get past that launch instead. */
void run_spin(void)
{
    struct gpu gpu = gpu_open(0);
    CUstream waiting = new_stream(), raising = new_stream();
    CUdeviceptr flag = new_words(1);
    CUdeviceptr pooled;
    CHECK(cuMemAllocAsync(&pooled, 64, NULL));
    take_steps(&gpu);
    sem_t passed;
    sem_init(&passed, 0, 0);
    if (is_variant("callback"))
        CHECK(cuLaunchHostFunc(waiting, await_host, &passed));
    else
        launch(gpu.await_flag, waiting, flag, 1, 42);
    usleep(100000);
    CHECK(cuMemFree(pooled));
    CHECK(cuMemAllocAsync(&pooled, is_variant("allocate") ? 4 << 20 : 64, raising));
    launch(gpu.raise_flag, raising, flag, 1, 42);
    sem_post(&passed);
    CHECK(cuCtxSynchronize());
    take_steps(&gpu);
}

struct worker {
    pthread_t thread;
    const struct gpu *gpu;
    unsigned number;
    uint64_t digest;
};

static void start(struct worker *worker, void *(*run)(void *))
{
    if (pthread_create(&worker->thread, NULL, run, worker) != 0)
        abort();
}

/* It makes only calls that are safe beside a capture in global mode. */
static void *keep_launching(void *argument)
{
    const struct worker *worker = argument;
    CHECK(cuCtxSetCurrent(worker->gpu->context));
    CUstream stream = new_stream();
    for (uint32_t step = 0; step < 60; step++) {
        launch(step < 30 ? worker->gpu->stir : worker->gpu->shake, stream, worker->gpu->state,
               STATE_WORDS, step);
        usleep(2000);
    }
    return NULL;
}

/* Any unsafe call of pkft's, on any thread, would make cuStreamEndCapture fail. */
void run_capture(void)
{
    struct gpu gpu = gpu_open(0);
    CUstream stream = new_stream();
    CUdeviceptr words = new_words(STATE_WORDS);
    struct worker other = {.gpu = &gpu};
    start(&other, keep_launching);

    for (uint32_t round = 0; round < STEPS; round++) {
        CUgraph graph;
        CUgraphExec executable;
        CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        launch(gpu.stir, stream, words, STATE_WORDS, round);
        usleep(15000);
        CHECK(cuMemsetD32Async(words + 4100, round, 10, stream));
        CHECK(cuStreamEndCapture(stream, &graph));
        CHECK(cuGraphInstantiate(&executable, graph, 0));
        CHECK(cuGraphDestroy(graph));
        CHECK(cuGraphLaunch(executable, stream));
        CHECK(cuStreamSynchronize(stream));
        CHECK(cuGraphExecDestroy(executable));
        print_words("captured", words, STATE_WORDS);
        usleep(5000);
    }
    pthread_join(other.thread, NULL);
    CHECK(cuCtxSynchronize());
    print_words("beside", gpu.state, STATE_WORDS);
}

static void *work_alone(void *argument)
{
    struct worker *worker = argument;
    /* The threads reach CUDA in another order in each run. */
    usleep((unsigned)(getpid() + worker->number) % 3 * 10000);
    CHECK(cuCtxSetCurrent(worker->gpu->context));
    CUdeviceptr words = new_words(STATE_WORDS);
    for (uint32_t step = 0; step < STEPS; step++) {
        CUdeviceptr scratch = new_words(100);
        launch(worker->gpu->stir, CU_STREAM_PER_THREAD, words, STATE_WORDS, worker->number + step);
        CHECK(cuMemcpyDtoDAsync(scratch, words, 400, CU_STREAM_PER_THREAD));
        worker->digest += device_digest(scratch, 100);
        CHECK(cuMemFree(scratch));
    }
    return NULL;
}

void run_threads(void)
{
    struct gpu gpu = gpu_open(0);
    struct worker workers[3];
    for (unsigned i = 0; i < 3; i++) {
        workers[i] = (struct worker){.gpu = &gpu, .number = i};
        start(&workers[i], work_alone);
    }
    for (unsigned i = 0; i < 3; i++) {
        pthread_join(workers[i].thread, NULL);
        printf("thread %u %016" PRIx64 "\n", i, workers[i].digest);
    }
}

static void CUDA_CB reverse(void *argument)
{
    uint32_t *words = argument;
    for (size_t i = 0; i < STATE_WORDS / 2; i++) {
        uint32_t kept = words[i];
        words[i] = words[STATE_WORDS - 1 - i] + is_variant("callback");
        words[STATE_WORDS - 1 - i] = kept;
    }
}

/* One pinned buffer is filled, changed by a callback and uploaded again, twice in each batch, all
 * in stream order. The host learns of the end by polling. */
void run_transfers(void)
{
    struct gpu gpu = gpu_open(0);
    CUstream stream = new_stream();
    CUevent started, ended;
    void *pinned;
    CHECK(cuMemAllocHost(&pinned, STATE_BYTES));
    CHECK(cuEventCreate(&started, 0));
    CHECK(cuEventCreate(&ended, 0));

    for (uint32_t step = 0; step < STEPS; step++) {
        CHECK(cuEventRecord(started, stream));
        for (unsigned again = 0; again < 2; again++) {
            launch(gpu.stir, stream, gpu.state, STATE_WORDS, step);
            CHECK(cuMemcpyDtoHAsync(pinned, gpu.state, STATE_BYTES, stream));
            CHECK(cuLaunchHostFunc(stream, reverse, pinned));
            CHECK(cuMemcpyHtoDAsync(gpu.state, pinned, STATE_BYTES, stream));
        }
        CHECK(cuEventRecord(ended, stream));
        unsigned polls = 0;
        for (; cuEventQuery(ended) == CUDA_ERROR_NOT_READY; polls++)
            usleep(50);

        float milliseconds;
        size_t free_bytes, total_bytes;
        CHECK(cuEventElapsedTime(&milliseconds, started, ended));
        CHECK(cuMemGetInfo(&free_bytes, &total_bytes));
        fprintf(stderr, "answers %u %u %a %zu\n", step, polls, milliseconds, free_bytes);
        printf("pinned %016" PRIx64 "\n", digest_of(pinned, STATE_BYTES));
    }
}

static void CUDA_CB count_slowly(void *counter)
{
    usleep(10000);
    ++*(unsigned *)counter;
}

static void CUDA_CB print_count(void *counter)
{
    printf("count %u\n", *(unsigned *)counter);
}

/* A graph's callback comes after another stream's, by way of a node that waits for an event. */
void run_order(void)
{
    struct gpu gpu = gpu_open(0);
    CUstream counting = new_stream(), printing = new_stream();
    unsigned counter = 0;
    CUevent counted[2];
    CUgraph graph;
    CUgraphNode wait, print;
    CUgraphExec executable;
    CHECK(cuEventCreate(&counted[0], 0));
    CHECK(cuEventCreate(&counted[1], 0));
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddEventWaitNode(&wait, graph, NULL, 0, counted[0]));
    CHECK(cuGraphAddHostNode(&print, graph, &wait, 1,
                             &(CUDA_HOST_NODE_PARAMS){print_count, &counter}));
    CHECK(cuGraphInstantiate(&executable, graph, 0));

    for (uint32_t step = 0; step < STEPS; step++) {
        if (step)
            CHECK(cuGraphExecEventWaitNodeSetEvent(executable, wait, counted[step % 2]));
        for (unsigned again = 0; again < 3; again++)
            CHECK(cuLaunchHostFunc(counting, count_slowly, &counter));
        CHECK(cuEventRecord(counted[step % 2], counting));
        CHECK(cuGraphLaunch(executable, printing));
        CHECK(cuCtxSynchronize());
        launch(gpu.stir, NULL, gpu.state, STATE_WORDS, step);
    }
    print_words("state", gpu.state, STATE_WORDS);
}
