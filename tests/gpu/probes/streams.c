/* Probes of the order in which the GPU takes work, and of what can keep work from starting. */
#include <stddef.h>
#include <stdlib.h>

#include "tests/gpu/probes/rig.h"

static _Noreturn void conclude_order(CUstream stream, const struct mailbox *box,
                                     bool is_assumed_to_overtake)
{
    bool has_overtaken = overtakes(stream, box);
    conclude(has_overtaken == is_assumed_to_overtake, "it ran %s the first kernel",
             has_overtaken ? "beside" : "after");
}

PROBE(streams, non_blocking, RELIED_ON,
      "a non-blocking stream of high priority runs beside the legacy stream")
{
    int lowest, highest;
    CUstream stream;
    gpu_open();
    CHECK(cuCtxGetStreamPriorityRange(&lowest, &highest));
    CHECK(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, highest));
    struct mailbox *box = hold_start(CU_STREAM_LEGACY, AMPLE_NS);
    launch(gpu.store, stream, gpu.word, 1);
    conclude_order(stream, box, true);
}

PROBE(streams, blocking, FEARED, "an ordinary stream waits for the legacy stream")
{
    CUstream stream;
    gpu_open();
    CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    struct mailbox *box = hold_start(CU_STREAM_LEGACY, BRIEF_NS);
    launch(gpu.store, stream, gpu.word, 1);
    conclude_order(stream, box, false);
}

static _Noreturn void conclude_queues_are_shared(const char *queues)
{
    CUstream streams[24];
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", queues, 1);
    gpu_open();
    CUstream first = new_stream();
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        streams[i] = new_stream();

    struct mailbox *box = hold_start(first, AMPLE_NS);
    launch(gpu.store, first, gpu.word, 1);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        launch(gpu.store, streams[i], gpu.word, 1);
    clock_sleep_ns(BRIEF_NS);

    size_t stuck = 0;
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        stuck += cuStreamQuery(streams[i]) == CUDA_ERROR_NOT_READY;
    ENSURE(!hold_has_ended(box));
    conclude(stuck > 0, "%zu of %zu streams were held up", stuck, COUNT_OF(streams));
}

PROBE(streams, eight_queues, FEARED, "with 8 queues, work that waits holds up some other streams")
{
    conclude_queues_are_shared("8");
}

PROBE(streams, one_queue, FEARED, "with one queue, work that waits holds up other streams")
{
    conclude_queues_are_shared("1");
}

PROBE(streams, wait_value, FEARED, "with one queue, cuStreamWaitValue holds up other streams")
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    gpu_open();
    CUstream waiting = new_stream(), other = new_stream();
    struct mailbox *box = hold_prepare();
    CUdeviceptr release = on_device(box) + offsetof(struct mailbox, release);
    CHECK(cuStreamWaitValue32(waiting, release, 1, CU_STREAM_WAIT_VALUE_EQ));
    launch(gpu.store, other, gpu.word, 1);
    clock_sleep_ns(BRIEF_NS);
    conclude_result(cuStreamQuery(other), CUDA_ERROR_NOT_READY);
}

PROBE(streams, cooperative_grid, FEARED, "one small block keeps a full cooperative grid out")
{
    gpu_open();
    CUstream stream = new_stream();
    unsigned blocks = resident_blocks(gpu.store, 1024);
    void *arguments[] = {&gpu.word, &gpu.word};
    struct mailbox *box = hold_start(new_stream(), BRIEF_NS);
    CHECK(cuLaunchCooperativeKernel(gpu.store, blocks, 1, 1, 1024, 1, 1, 0, stream, arguments));
    conclude_order(stream, box, false);
}

PROBE(streams, full_gpu, FEARED, "a grid that does not fit keeps a later one out")
{
    gpu_open();
    CUstream first = new_stream(), later = new_stream();
    struct mailbox *box = hold_prepare();
    launch_grid(gpu.hold, resident_blocks(gpu.hold, 768) + 1, 768, first, on_device(box), BRIEF_NS);
    hold_await_start(box);
    launch(gpu.store, later, gpu.word, 1);
    conclude_order(later, box, false);
}

PROBE(streams, block_order, FEARED, "a grid's blocks run in any order")
{
    uint64_t tickets[512];
    gpu_open();
    CUdeviceptr words = new_words(COUNT_OF(tickets));
    launch_grid(loaded_kernel(gpu.module, "take_ticket"), COUNT_OF(tickets), 1, NULL, words,
                gpu.word);
    CHECK(cuMemcpyDtoH(tickets, words, sizeof tickets));
    size_t displaced = 0;
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        displaced += tickets[i] != i;
    conclude(displaced > 0, "%zu of %zu ran out of turn", displaced, COUNT_OF(tickets));
}

PROBE(streams, timer_rate, RELIED_ON, "%globaltimer counts nanoseconds")
{
    gpu_open();
    struct mailbox *box = hold_prepare();
    uint64_t shortest_ns = UINT64_MAX;
    for (unsigned i = 0; i < 5; i++) {
        uint64_t started_ns = clock_now_ns();
        launch(gpu.hold, NULL, on_device(box), 50 * MILLISECOND);
        CHECK(cuCtxSynchronize());
        shortest_ns = min_u64(shortest_ns, clock_now_ns() - started_ns);
    }
    conclude(shortest_ns > 45 * MILLISECOND && shortest_ns < SECOND, "its 50 ms took %.1f ms",
             (double)shortest_ns / MILLISECOND);
}

PROBE(streams, timer_tick, RELIED_ON,
      "%globaltimer ticks at least every millisecond, as a lease needs")
{
    gpu_open();
    launch(loaded_kernel(gpu.module, "time_tick"), NULL, gpu.word, MILLISECOND);
    uint64_t tick_ns = read_word(gpu.word);
    conclude(tick_ns <= MILLISECOND, "it made a step of %" PRIu64 " ns", tick_ns);
}

static void CUDA_CB call_from_callback(void *result)
{
    CUdeviceptr address;
    *(CUresult *)result = cuMemAlloc(&address, 1);
}

PROBE(streams, callback_calls, FEARED, "a host callback may not call CUDA")
{
    CUresult result = CUDA_ERROR_UNKNOWN;
    gpu_open();
    CHECK(cuLaunchHostFunc(new_stream(), call_from_callback, &result));
    CHECK(cuCtxSynchronize());
    conclude(result != CUDA_SUCCESS, "its cuMemAlloc gave %s", result_name(result));
}

static void CUDA_CB keep_first_word(void *words)
{
    ((uint64_t *)words)[1] = ((uint64_t *)words)[0];
}

PROBE(streams, callback_order, RELIED_ON,
      "a callback sees the download before it (1), and not the one after it (2)")
{
    gpu_open();
    CUstream stream = new_stream();
    uint64_t *words = new_host_page();
    for (uint64_t value = 1; value <= 2; value++) {
        launch(gpu.store, stream, gpu.word, value);
        CHECK(cuMemcpyDtoHAsync(words, gpu.word, WORD_BYTES, stream));
        if (value == 1)
            CHECK(cuLaunchHostFunc(stream, keep_first_word, words));
    }
    CHECK(cuStreamSynchronize(stream));
    conclude(words[1] == 1, "it saw %" PRIu64, words[1]);
}

static CUevent followed;

static _Noreturn void conclude_event_follows(void)
{
    CUresult during = cuEventQuery(followed);
    release_holds();
    CUresult after = cuEventSynchronize(followed);
    conclude(during == CUDA_ERROR_NOT_READY && after == CUDA_SUCCESS, "it gave %s, and later %s",
             result_name(during), result_name(after));
}

PROBE(streams, destroyed_stream, RELIED_ON, "an event follows the work of a destroyed stream")
{
    gpu_open();
    CUstream stream = new_stream();
    followed = new_event();
    hold_start(stream, AMPLE_NS);
    CHECK(cuEventRecord(followed, stream));
    CHECK(cuStreamDestroy(stream));
    conclude_event_follows();
}

PROBE(streams, per_thread_stream, RELIED_ON, "an event follows another thread's default stream")
{
    gpu_open();
    followed = new_event();
    hold_start(CU_STREAM_PER_THREAD, AMPLE_NS);
    CHECK(cuEventRecord(followed, CU_STREAM_PER_THREAD));
    in_other_thread(conclude_event_follows);
}
