/* Queries whose answers depend on time or on the GPU's state. A replay takes them from the tape. */
#include "shim/runtime/answers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "shim/objects/threads.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/state.h"
#include "shim/runtime/taping.h"

/* The program may now read the downloads that lie before the event, so they must be there. */
static void await_deliveries(const struct call *call)
{
    runtime_unlock();
    if (call->stream)
        driver.cuStreamSynchronize(call->stream);
    else if (call->event)
        driver.cuEventSynchronize(call->event);
    runtime_lock();
}

static bool before_answer(struct call *call)
{
    const struct answer_part *parts = call->answer_parts;
    call->entry.shape = (parts[0].bytes != NULL) + 2 * (parts[1].bytes != NULL);
    if (!taping_match(call))
        return true;
    if (!succeeded(call))
        return false;

    const char *answer = taping_answer(call, (parts[0].bytes ? parts[0].length : 0) +
                                                 (parts[1].bytes ? parts[1].length : 0));
    for (size_t i = 0; i < COUNT_OF(call->answer_parts); i++)
        if (parts[i].bytes) {
            memcpy(parts[i].bytes, answer, parts[i].length);
            answer += parts[i].length;
        }
    await_deliveries(call);
    return false;
}

static void after_answer(struct call *call)
{
    for (size_t i = 0; is_recording() && succeeded(call) && i < COUNT_OF(call->answer_parts); i++)
        if (call->answer_parts[i].bytes)
            taping_put_answer(call, call->answer_parts[i].bytes, call->answer_parts[i].length);
}

const struct call_kind answer_call = {
    .flags = CALL_TAPED, .before = before_answer, .after = after_answer};

/* A poll that fails is not taped. One that succeeds says how many of its thread's failed since that
 * thread's last taped call, so a replay gives the very same series of results. */
static __thread struct {
    uint64_t count, ordinal, since_ns;
} failed;

/* By thread, its TAPE_FAILED_POLLS entry for the next cut. */
static struct map untaped_failures;

static uint64_t failed_polls(void)
{
    return failed.ordinal == taping_ordinal() ? failed.count : 0;
}

static void note_failures(void)
{
    struct tape_entry *entry = map_get(&untaped_failures, thread_identity());
    if (!entry && (!(entry = malloc(sizeof *entry)) ||
                   map_put(&untaped_failures, thread_identity(), entry) < 0)) {
        free(entry);
        keep_protection_if_stored(-ENOMEM);
        return;
    }
    *entry = (struct tape_entry){.type = TAPE_FAILED_POLLS,
                                 .label = thread_identity(),
                                 .address = failed.ordinal,
                                 .size = failed.count};
}

void answers_write_failed_polls(void)
{
    const struct tape_entry *entry;
    for (size_t cursor = 0; (entry = map_next(&untaped_failures, &cursor));)
        recorder_write(&runtime.recorder, entry, NULL);
    map_release(&untaped_failures, free);
}

/* A thread that has no taped call left may still have failed polls to repeat. They must not wait
 * for the cut, since other threads' calls before it may be waiting for this thread. */
static bool failed_before_cut(void)
{
    const struct taped *last = player_fact(restore_player(), TAPE_FAILED_POLLS, thread_identity());
    return last && last->entry.address == taping_ordinal() && failed_polls() < last->entry.size;
}

static bool is_taped_next(const struct call *call)
{
    const struct taped *next = player_next_call(restore_player(), thread_identity());
    return next && next->entry.label == label_id(&call->label) &&
           failed_polls() >= next->entry.size;
}

static bool before_poll(struct call *call)
{
    if (!is_replaying())
        return true;
    if (!is_taped_next(call)) {
        if (failed_polls())
            restore_check_progress(call, failed.since_ns);
        call->result = CUDA_ERROR_NOT_READY;
        return false;
    }

    taping_match(call);
    if (succeeded(call))
        await_deliveries(call);
    return false;
}

static void after_poll(struct call *call)
{
    call->entry.size = failed_polls();
    if (call->result != CUDA_ERROR_NOT_READY)
        return;
    call->flags &= ~CALL_TAPED;
    failed.since_ns = call->entry.size ? failed.since_ns : clock_now_ns();
    failed.count = call->entry.size + 1;
    failed.ordinal = taping_ordinal();
    if (is_protected())
        note_failures();
}

const struct call_kind poll_call = {.flags = CALL_TAPED,
                                    .needs_no_turn = failed_before_cut,
                                    .before = before_poll,
                                    .after = after_poll};
