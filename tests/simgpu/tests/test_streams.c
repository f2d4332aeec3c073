/* The order of work: streams, hardware queues, events, host functions, copies and memsets. */
#include "tests/simgpu/tests/fixture.h"

#include <pthread.h>

TestSuite(streams, .timeout = 30);

/* Whether work in `later` gets done while a kernel runs in `earlier`. Where it is expected to, the
 * wait is for as long as it takes. */
static bool overtakes(CUstream later, CUstream earlier, bool is_expected)
{
    struct hold hold = hold_prepare();
    volatile unsigned *word = zeroed_host_words(1);
    CUfunction fill = kernel("fill");
    hold_start(&hold, earlier);
    OK(launch(fill, 1, 1, earlier, (CUdeviceptr)zeroed_host_words(1), 0, 0));
    OK(launch(fill, 1, 1, later, (CUdeviceptr)word, 0, 1));
    if (is_expected)
        OK(cuStreamSynchronize(later));
    else
        let_time_pass();
    bool has_run = *word == 1;
    hold_release(&hold);
    OK(cuCtxSynchronize());
    cr_assert_eq(*word, 1);
    return has_run;
}

#define OVERTAKES(later, earlier) cr_assert(overtakes(later, earlier, true))
#define STAYS_BEHIND(later, earlier) cr_assert_not(overtakes(later, earlier, false))

Test(streams, only_a_non_blocking_stream_escapes_the_legacy_stream, .init = gpu_open)
{
    CUstream blocking = new_stream(0), other = new_stream(0);
    CUstream non_blocking = new_stream(CU_STREAM_NON_BLOCKING);
    STAYS_BEHIND(blocking, NULL);
    STAYS_BEHIND(NULL, blocking);
    STAYS_BEHIND(CU_STREAM_PER_THREAD, CU_STREAM_LEGACY);
    STAYS_BEHIND(non_blocking, non_blocking);
    OVERTAKES(non_blocking, NULL);
    OVERTAKES(NULL, non_blocking);
    OVERTAKES(other, blocking);
    OVERTAKES(CU_STREAM_PER_THREAD, blocking);
}

Test(streams, the_ninth_stream_shares_a_hardware_queue, .init = gpu_open)
{
    CUstream streams[9];
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
    OVERTAKES(streams[7], streams[0]);
    STAYS_BEHIND(streams[8], streams[0]);
}

Test(streams, one_connection_puts_all_streams_in_one_queue)
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    gpu_open();
    STAYS_BEHIND(new_stream(CU_STREAM_NON_BLOCKING), new_stream(CU_STREAM_NON_BLOCKING));
}

static void *query_own_stream(void *result)
{
    cuCtxSetCurrent(test_context);
    *(CUresult *)result = cuStreamQuery(CU_STREAM_PER_THREAD);
    return NULL;
}

Test(streams, the_per_thread_variants_use_the_calling_threads_stream, .init = gpu_open)
{
    CUresult (*query)(CUstream), elsewhere;
    OK(cuGetProcAddress("cuStreamQuery", (void **)&query, 7000,
                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    struct hold first = hold_prepare(), second = hold_prepare();
    hold_start(&first, new_stream(0));
    GIVES(NOT_READY, cuStreamQuery(NULL));
    OK(query(NULL));
    hold_start(&second, CU_STREAM_PER_THREAD);
    GIVES(NOT_READY, query(NULL));

    pthread_t thread;
    pthread_create(&thread, NULL, query_own_stream, &elsewhere);
    pthread_join(thread, NULL);
    OK(elsewhere);
}

Test(streams, a_destroyed_stream_finishes_its_work, .init = gpu_open)
{
    CUdeviceptr word = zeroed_device_words(1);
    struct hold hold = hold_prepare();
    CUstream stream = new_stream(0);
    hold_start(&hold, stream);
    OK(cuMemsetD32Async(word, 5, 1, stream));
    OK(cuStreamDestroy(stream));
    GIVES(NOT_READY, cuStreamQuery(NULL));
    hold_release(&hold);
    cr_assert_eq(device_word(word, 0), 5);
}

Test(streams, events_order_streams_and_measure_time, .init = gpu_open)
{
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING),
             second = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent start, end;
    float milliseconds;
    struct hold hold = hold_prepare();
    OK(cuEventCreate(&start, 0));
    OK(cuEventCreate(&end, 0));
    OK(cuEventQuery(end));
    GIVES(INVALID_HANDLE, cuEventElapsedTime(&milliseconds, start, end));
    OK(cuEventRecord(start, first));
    hold_start(&hold, first);
    OK(cuEventRecord(end, first));
    OK(cuStreamWaitEvent(second, end, 0));
    let_time_pass();
    GIVES(NOT_READY, cuEventQuery(end));
    GIVES(NOT_READY, cuStreamQuery(second));
    GIVES(NOT_READY, cuEventElapsedTime(&milliseconds, start, end));
    hold_release(&hold);
    OK(cuStreamSynchronize(second));
    OK(cuEventElapsedTime(&milliseconds, start, end));
    cr_assert_geq(milliseconds, 39);
}

struct visit {
    volatile unsigned *word;
    unsigned seen;
    pthread_t thread;
    CUresult result;
};

static void visit_host(void *data)
{
    struct visit *visit = data;
    visit->seen = *visit->word;
    visit->thread = pthread_self();
    visit->result = cuCtxSynchronize();
    let_time_pass();
    *visit->word = 8;
}

Test(streams, a_host_function_runs_in_order_on_its_own_thread_without_cuda, .init = gpu_open)
{
    struct visit visit = {.word = zeroed_host_words(1)};
    CUdeviceptr after = zeroed_device_words(1);
    CUfunction copy = kernel("copy");
    OK(launch(kernel("fill"), 1, 1, NULL, (CUdeviceptr)visit.word, 0, 7));
    OK(cuLaunchHostFunc(NULL, visit_host, &visit));
    OK(launch(copy, 1, 1, NULL, after, (CUdeviceptr)visit.word, 0));
    cr_assert_eq(device_word(after, 0), 8);
    cr_assert(visit.seen == 7 && !pthread_equal(visit.thread, pthread_self()));
    GIVES(NOT_PERMITTED, visit.result);
}

static void note_status(CUstream stream, CUresult status, void *word)
{
    (void)stream;
    /* Pairs with the acquire in await_word(). */
    __atomic_store_n((unsigned *)word, status, __ATOMIC_RELEASE);
}

Test(streams, a_callback_hears_of_a_fault, .init = gpu_open)
{
    static unsigned status;
    CUfunction fill = kernel("fill");
    struct hold hold = hold_prepare();
    hold_start(&hold, NULL);
    OK(launch(fill, 1, 1, NULL, 0, 0, 0));
    OK(cuStreamAddCallback(NULL, note_status, &status, 0));
    hold_release(&hold);
    GIVES(ILLEGAL_ADDRESS, cuCtxSynchronize());
    /* After a fault no call waits, so the callback may still be to come. */
    await_word(&status, CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(streams, capture_modes_are_exchanged_and_nothing_is_capturing, .init = gpu_open)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUstreamCaptureStatus status;
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    cr_assert_eq(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    cr_assert_eq(mode, CU_STREAM_CAPTURE_MODE_RELAXED);
    OK(cuStreamIsCapturing(NULL, &status));
    cr_assert_eq(status, CU_STREAM_CAPTURE_STATUS_NONE);
}

TestSuite(copies, .init = gpu_open, .timeout = 30);

Test(copies, pinned_memory_is_read_late_and_pageable_memory_at_once)
{
    CUdeviceptr words = zeroed_device_words(2);
    volatile unsigned *pinned = zeroed_host_words(2);
    unsigned pageable = 1;
    struct hold hold = hold_prepare();
    hold_start(&hold, NULL);
    OK(cuMemcpyHtoDAsync(words, (void *)pinned, 4, NULL));
    OK(cuMemcpyHtoDAsync(words + 4, &pageable, 4, NULL));
    OK(cuMemcpyDtoHAsync((void *)(pinned + 1), words + 4, 4, NULL));
    pinned[0] = pageable = 2;
    cr_assert_eq(pinned[1], 0);
    hold_release(&hold);
    cr_assert(device_word(words, 0) == pageable && pinned[1] == 1);
}

Test(copies, memsets_and_device_copies_return_before_they_run)
{
    CUdeviceptr words = zeroed_device_words(2);
    unsigned seen[2];
    struct hold hold = hold_prepare();
    hold_start(&hold, NULL);
    OK(cuMemsetD16(words, 0x1234, 2));
    OK(cuMemcpyDtoD(words + 4, words, 4));
    OK(cuMemcpyDtoHAsync(seen, words, sizeof seen, new_stream(CU_STREAM_NON_BLOCKING)));
    cr_assert(seen[0] == 0 && seen[1] == 0);
    hold_release(&hold);
    cr_assert_eq(device_word(words, 1), 0x12341234);
}

Test(copies, a_pageable_upload_returns_before_the_device_has_it)
{
    CUdeviceptr word = zeroed_device_words(1);
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    unsigned sent = 0, seen = 0;
    while (seen == sent && sent++ < 10000) {
        OK(cuMemcpyHtoD(word, &sent, sizeof sent));
        OK(cuMemcpyDtoHAsync(&seen, word, sizeof seen, other));
    }
    cr_assert_leq(sent, 10000);
    cr_assert_eq(device_word(word, 0), sent);
}

Test(copies, large_copies_arrive_whole)
{
    size_t count = 5 * MIB + 3, bytes = count * sizeof(unsigned);
    unsigned *sent = malloc(bytes), *received = malloc(bytes);
    for (size_t i = 0; i < count; i++)
        sent[i] = (unsigned)i;
    CUdeviceptr first = zeroed_device_words(count), second = zeroed_device_words(count);
    OK(cuMemcpy(first, (CUdeviceptr)sent, bytes));
    OK(cuMemcpy(second, first, bytes));
    OK(cuMemcpy((CUdeviceptr)received, second, bytes));
    cr_assert_eq(memcmp(sent, received, bytes), 0);
    free(sent);
    free(received);
}

Test(copies, bad_ranges_are_refused_and_not_sticky)
{
    CUdeviceptr words = zeroed_device_words(4);
    unsigned host[5] = {0};
    GIVES(INVALID_VALUE, cuMemcpyHtoD(words, host, 17));
    GIVES(INVALID_VALUE, cuMemcpyDtoH(host, (CUdeviceptr)host, 4));
    GIVES(INVALID_VALUE, cuMemsetD32(words + 2, 0, 1));
    GIVES(INVALID_VALUE, cuMemsetD2D8(words, SIZE_MAX / 2, 0, 1, 4));
    OK(cuMemcpyHtoD(words, host, 0));
    OK(cuCtxSynchronize());
}

Test(copies, rows_and_layers_follow_their_pitches)
{
    CUdeviceptr rows;
    size_t pitch;
    OK(cuMemAllocPitch(&rows, &pitch, 4, 6, 4));
    OK(cuMemsetD2D8(rows, pitch, '.', 4, 6));
    OK(cuMemcpy3D(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                   .srcHost = "xab"
                                              "xcd"
                                              "xef"
                                              "xgh",
                                   .srcXInBytes = 1,
                                   .srcPitch = 3,
                                   .srcHeight = 2,
                                   .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                   .dstDevice = rows,
                                   .dstXInBytes = 2,
                                   .dstY = 1,
                                   .dstPitch = pitch,
                                   .dstHeight = 3,
                                   .WidthInBytes = 2,
                                   .Height = 2,
                                   .Depth = 2}));
    char seen[25] = "";
    OK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                   .srcDevice = rows,
                                   .srcPitch = pitch,
                                   .dstMemoryType = CU_MEMORYTYPE_HOST,
                                   .dstHost = seen,
                                   .dstPitch = 4,
                                   .WidthInBytes = 4,
                                   .Height = 6}));
    cr_assert_str_eq(seen, "......ab..cd......ef..gh");
}
