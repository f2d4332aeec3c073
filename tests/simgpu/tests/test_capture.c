/* Stream capture, and what invalidates it. */
#include "tests/simgpu/tests/fixture.h"

#include <pthread.h>

static CUstream origin, side;
static CUevent event;
static CUdeviceptr words;
static CUgraph graph;

static void open_with_streams(void)
{
    gpu_open();
    origin = new_stream(CU_STREAM_DEFAULT);
    side = new_stream(CU_STREAM_NON_BLOCKING);
    words = zeroed_device_words(16);
    OK(cuEventCreate(&event, 0));
}

TestSuite(capture, .init = open_with_streams, .timeout = 30);

static void follow(CUstream later, CUstream earlier)
{
    OK(cuEventRecord(event, earlier));
    OK(cuStreamWaitEvent(later, event, 0));
}

static void append(CUstream stream, unsigned number)
{
    OK(launch(kernel("append"), 1, 1, stream, words, 0, number));
}

static void replay(void)
{
    CUgraphExec executable;
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, origin));
    OK(cuStreamSynchronize(origin));
}

static void double_word(void *word)
{
    *(unsigned *)word *= 2;
}

Test(capture, work_runs_only_when_its_graph_does)
{
    volatile unsigned *host = zeroed_host_words(1);
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD32Async(words + 32, 5, 1, origin));
    OK(launch(kernel("copy"), 1, 1, origin, words, words + 32, 0));
    OK(cuStreamWriteValue32(origin, words + 4, 9, 0));
    OK(cuMemcpyDtoHAsync((void *)host, words, 4, origin));
    OK(cuLaunchHostFunc(origin, double_word, (void *)host));
    OK(cuStreamEndCapture(origin, &graph));
    cr_assert_eq(device_word(words, 0) + device_word(words, 1) + *host, 0);
    replay();
    cr_assert_eq(*host, 10);
    cr_assert_eq(device_word(words, 1), 9);
}

Test(capture, events_fork_and_join_streams)
{
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    append(origin, 1);
    follow(side, origin);
    append(side, 2);
    append(origin, 3);
    follow(origin, side);

    CUstreamCaptureStatus status;
    cuuint64_t id, side_id;
    size_t count;
    OK(cuStreamGetCaptureInfo(side, &status, &side_id, NULL, NULL, NULL, NULL));
    OK(cuStreamGetCaptureInfo(origin, &status, &id, NULL, NULL, NULL, &count));
    cr_assert(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && id == side_id && count == 2);
    append(origin, 4);
    OK(cuStreamEndCapture(origin, &graph));
    OK(cuGraphGetEdges(graph, NULL, NULL, NULL, &count));
    cr_assert_eq(count, 4);
    replay();
    cr_assert(device_word(words, 1) == 1 && device_word(words, 4) == 4);
}

Test(capture, a_stream_that_does_not_rejoin_fails_it)
{
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    follow(side, origin);
    append(side, 1);
    GIVES(STREAM_CAPTURE_UNJOINED, cuStreamEndCapture(origin, &graph));
    cr_assert_null(graph);
    OK(cuStreamSynchronize(side));
}

static void begin_relaxed(void)
{
    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_RELAXED));
}

#define INVALIDATES(result, call)                                                                  \
    do {                                                                                           \
        GIVES(result, call);                                                                       \
        GIVES(STREAM_CAPTURE_INVALIDATED, cuMemsetD8Async(words, 0, 1, origin));                   \
        GIVES(STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(origin, &graph));                     \
        begin_relaxed();                                                                           \
    } while (0)

Test(capture, some_calls_conflict_in_any_mode)
{
    OK(cuEventRecord(event, side));
    begin_relaxed();
    INVALIDATES(STREAM_CAPTURE_UNSUPPORTED, cuCtxSynchronize());
    INVALIDATES(STREAM_CAPTURE_UNSUPPORTED, cuStreamQuery(origin));
    INVALIDATES(STREAM_CAPTURE_IMPLICIT, cuMemsetD8Async(words, 0, 1, NULL));
    INVALIDATES(STREAM_CAPTURE_IMPLICIT, cuStreamSynchronize(NULL));
    INVALIDATES(STREAM_CAPTURE_ISOLATION, cuStreamWaitEvent(origin, event, 0));
    INVALIDATES(NOT_SUPPORTED, cuMemAllocAsync(&(CUdeviceptr){0}, 4, origin));
    OK(cuEventRecord(event, origin));
    INVALIDATES(CAPTURED_EVENT, cuEventQuery(event));
    follow(side, origin);
    INVALIDATES(STREAM_CAPTURE_UNMATCHED, cuStreamEndCapture(side, &graph));

    CUstreamCaptureStatus status;
    GIVES(STREAM_CAPTURE_IMPLICIT, cuStreamIsCapturing(NULL, &status));
    OK(cuStreamEndCapture(origin, &graph));
}

struct bystander {
    CUstreamCaptureMode mode;
    CUresult allocation, query;
};

static void *make_unsafe_calls(void *argument)
{
    struct bystander *bystander = argument;
    CUstreamCaptureMode mode = bystander->mode;
    cuCtxSetCurrent(test_context);
    cuThreadExchangeStreamCaptureMode(&mode);
    bystander->allocation = cuMemAlloc(&(CUdeviceptr){0}, 4);
    bystander->query = cuEventQuery(event);
    cuThreadExchangeStreamCaptureMode(&mode);
    return NULL;
}

static bool survives(CUstreamCaptureMode capture_mode, CUstreamCaptureMode thread_mode,
                     bool is_other_thread)
{
    struct bystander bystander = {.mode = thread_mode};
    pthread_t thread;
    OK(cuStreamBeginCapture(origin, capture_mode));
    if (is_other_thread)
        cr_assert(pthread_create(&thread, NULL, make_unsafe_calls, &bystander) == 0 &&
                  pthread_join(thread, NULL) == 0);
    else
        make_unsafe_calls(&bystander);
    bool is_whole = cuStreamEndCapture(origin, &graph) == CUDA_SUCCESS;
    cr_assert_eq(bystander.allocation,
                 is_whole ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    cr_assert_eq(bystander.query, bystander.allocation);
    return is_whole;
}

Test(capture, unsafe_calls_conflict_by_the_modes_of_capture_and_thread)
{
    /* By the capture's mode, then the thread's: global, thread-local, relaxed. */
    static const bool in_own_thread[3][3] = {{0, 0, 1}, {0, 0, 1}, {1, 1, 1}};
    static const bool in_other_thread[3][3] = {{0, 1, 1}, {1, 1, 1}, {1, 1, 1}};
    for (unsigned capture = 0; capture < 3; capture++) {
        for (unsigned thread = 0; thread < 3; thread++) {
            cr_assert_eq(survives(capture, thread, false), in_own_thread[capture][thread]);
            cr_assert_eq(survives(capture, thread, true), in_other_thread[capture][thread]);
        }
    }
}

Test(capture, a_cooperative_launch_stays_cooperative)
{
    void *arguments[] = {&words, &words, &(unsigned){0}};
    begin_relaxed();
    OK(cuLaunchCooperativeKernel(kernel("meet"), 3, 1, 1, 32, 1, 1, 0, origin, arguments));
    OK(cuStreamEndCapture(origin, &graph));
    replay();
    cr_assert_eq(device_word(words, 2), 3);
}

Test(capture, it_ends_with_its_context)
{
    OK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    follow(side, CU_STREAM_PER_THREAD);
    OK(cuCtxDestroy(test_context));
    OK(cuCtxCreate(&test_context, NULL, 0, 0));
    OK(cuMemAlloc(&words, 4));
}
