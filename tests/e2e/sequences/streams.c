/* Moves a lane between its streams, and waits for it, in each way that keeps its work in order. */
#include "common/clock.h"
#include "tests/e2e/sequences/sequence.h"

enum {
    LEGACY,
    PER_THREAD,
    BLOCKING,
    FIRST_NON_BLOCKING
};

static void create(struct lane *lane, unsigned nth)
{
    CHECK(cuStreamCreate(&lane->streams[nth],
                         nth == BLOCKING ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
}

void streams_open(struct lane *lane)
{
    lane->streams[LEGACY] = one_in(&lane->dice, 2) ? CU_STREAM_LEGACY : NULL;
    lane->streams[PER_THREAD] = CU_STREAM_PER_THREAD;
    for (unsigned i = BLOCKING; i < STREAMS; i++)
        create(lane, i);
    CHECK(cuEventCreate(&lane->event, CU_EVENT_DEFAULT));
    lane->current = below(&lane->dice, STREAMS);
}

void streams_close(struct lane *lane)
{
    for (unsigned i = BLOCKING; i < STREAMS; i++)
        CHECK(cuStreamDestroy(lane->streams[i]));
    CHECK(cuEventDestroy(lane->event));
}

static void switch_by_event(struct lane *lane, unsigned next)
{
    CHECK(cuEventRecord(lane->event, stream_of(lane)));
    lane->current = next;
    CHECK(cuStreamWaitEvent(stream_of(lane), lane->event, 0));
}

/* Work in the legacy stream waits for the blocking streams, and theirs for it. */
static bool is_ordered_implicitly(unsigned from, unsigned to)
{
    return (from == LEGACY) != (to == LEGACY) && max_u64(from, to) < FIRST_NON_BLOCKING;
}

void streams_switch(struct lane *lane)
{
    unsigned next = below(&lane->dice, STREAMS);
    if (program.has[WITH_IMPLICIT_ORDER] && is_ordered_implicitly(lane->current, next)) {
        lane->current = next;
        struct action link = one_in(&lane->dice, 2) ? choose_fill(lane) : choose_kernel(lane);
        perform(&link);
    } else if (one_in(&lane->dice, 4)) {
        streams_settle(lane);
        lane->current = next;
    } else {
        switch_by_event(lane, next);
    }
}

void streams_jump(struct lane *lane)
{
    lane->current = below(&lane->dice, STREAMS);
}

void streams_use_legacy(struct lane *lane)
{
    if (lane->current >= FIRST_NON_BLOCKING)
        switch_by_event(lane, LEGACY);
    lane->current = LEGACY;
}

void streams_leave_thread(struct lane *lane)
{
    if (lane->current == PER_THREAD)
        switch_by_event(lane, FIRST_NON_BLOCKING);
}

/* The stream is destroyed with its work still queued. */
void streams_replace(struct lane *lane)
{
    if (lane->current < BLOCKING)
        return;
    CHECK(cuEventRecord(lane->event, stream_of(lane)));
    CHECK(cuStreamDestroy(stream_of(lane)));
    create(lane, lane->current);
    CHECK(cuStreamWaitEvent(stream_of(lane), lane->event, 0));
}

static bool is_ready(CUresult result)
{
    if (result != CUDA_ERROR_NOT_READY)
        check(result, "a poll");
    return result == CUDA_SUCCESS;
}

/* Questions whose answers depend on timing, and are not used. */
void streams_ask(struct lane *lane)
{
    size_t free_bytes, total_bytes;
    float milliseconds;
    CHECK(cuEventRecord(lane->event, stream_of(lane)));
    is_ready(cuEventQuery(lane->event));
    if (one_in(&lane->dice, 2))
        is_ready(cuStreamQuery(stream_of(lane)));
    if (one_in(&lane->dice, 2))
        is_ready(cuEventElapsedTime(&milliseconds, lane->event, lane->event));
    if (one_in(&lane->dice, 2))
        CHECK(cuMemGetInfo(&free_bytes, &total_bytes));
}

static void wait_for_context(void)
{
    pthread_rwlock_wrlock(&program.capture_lock);
    CHECK(cuCtxSynchronize());
    pthread_rwlock_unlock(&program.capture_lock);
}

void streams_settle(struct lane *lane)
{
    switch (below(&lane->dice, 7)) {
    case 0:
        wait_for_context();
        break;
    case 1:
        while (!is_ready(cuStreamQuery(stream_of(lane))))
            clock_sleep_ns(200 * MICROSECOND);
        break;
    case 2:
        CHECK(cuEventRecord(lane->event, stream_of(lane)));
        while (!is_ready(cuEventQuery(lane->event)))
            clock_sleep_ns(200 * MICROSECOND);
        break;
    case 3:
        CHECK(cuEventRecord(lane->event, stream_of(lane)));
        CHECK(cuEventSynchronize(lane->event));
        break;
    default:
        CHECK(cuStreamSynchronize(stream_of(lane)));
    }
    memory_check_host(lane);
}
