/* When recording, work goes to the GPU and onto the tape. In a replay it is checked against the
 * tape and skipped, and only what it did on the host is repeated. */
#include "shim/runtime/work.h"

#include <errno.h>

#include "common/checksum.h"
#include "shim/objects/threads.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/divergence.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/resumable_flights.h"
#include "shim/runtime/taping.h"
#include "shim/tape/transfers.h"

bool work_applies(struct call *call)
{
    /* With no context the call can only fail. */
    call->context = context_of_stream(call->stream);
    return call->context != NULL;
}

static void describe_copy(struct step *step)
{
    struct copy *copy = &step->copy;
    copy_resolve(copy, &runtime.extents, &runtime.pinned);
    step->shape = copy_digest(copy, &runtime.extents);
    if (copy->to.kind == PLACE_ARRAY)
        step->unrestorable = "writes a CUDA array";
    else if (copy->to.kind == PLACE_DEVICE &&
             !extents_cover(&runtime.extents, copy_span(copy, &copy->to)))
        step->unrestorable = "writes device memory that pkft did not see allocated";
}

void work_describe(struct step *step)
{
    if (step->kind == STEP_COPY)
        describe_copy(step);
    /* The host ends such a wait without any call, so a replay cannot tell when. */
    if (step->kind == STEP_ORDER && pinned_find(&runtime.pinned, step->awaited_word))
        step->unrestorable = "waits for a word in pinned host memory";
}

static bool any_step(const struct steps *steps, bool (*test)(const struct step *))
{
    for (size_t i = 0; i < steps->count; i++)
        if (!steps->items[i].is_disabled && test(&steps->items[i]))
            return true;
    return false;
}

static bool involves_pageable(const struct step *step)
{
    return (step_is_download(step) && step->copy.to.kind == PLACE_PAGEABLE) ||
           (step_is_upload(step) && step->copy.from.kind == PLACE_PAGEABLE);
}

static bool uploads_pinned(const struct step *step)
{
    return step_is_upload(step) && step->copy.from.kind == PLACE_PINNED;
}

/* For asynchronous work that is taped at its call, because some of its memory is pageable: whether
 * it uses host memory that earlier work in the stream may be using too. */
static bool must_wait_for_stream(const struct steps *steps)
{
    return any_step(steps, step_is_download) ||
           (any_step(steps, uploads_pinned) && any_step(steps, involves_pageable));
}

/* Its bytes can be read at once, unless earlier work in the stream may be about to fill them. */
static bool is_late(const struct step *step)
{
    if (!step_is_upload(step))
        return step_is_download(step);
    const struct pinned_buffer *buffer = pinned_find(&runtime.pinned, step->copy.from.address);
    return runtime.uses_host_callbacks || !buffer || buffer->is_downloaded_to;
}

static bool happens_late(struct work work)
{
    if (work.manner == WORK_GRAPH)
        return any_step(work.steps, step_involves_host);
    return work.manner == WORK_ASYNCHRONOUS && any_step(work.steps, is_late) &&
           !any_step(work.steps, involves_pageable);
}

static void note_host_effects(const struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        struct pinned_buffer *buffer =
            step_is_download(step) ? pinned_find(&runtime.pinned, step->copy.to.address) : NULL;
        if (buffer)
            buffer->is_downloaded_to = true;
        runtime.uses_host_callbacks |= step->kind == STEP_CALLBACK;
    }
}

static void digest_steps(struct call *call, const struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        if (step->is_disabled)
            continue;
        call->entry.shape = checksum_word(step->shape, call->entry.shape);
        call->entry.data = checksum_word(step->data, call->entry.data);
    }
}

static void replay_late(struct call *call, const struct steps *steps, const struct taped *late)
{
    struct error description, error;
    divergence_describe(call, "uploaded bytes", &description);
    note_host_effects(steps);
    keep_protection(
        late_replay(steps, late, call->stream, description.text, diverge_in_upload, &error),
        &error);
}

static void replay_now(struct call *call, struct work work)
{
    const char *answer = taping_answer(call, transfers_answer_bytes(work.steps));
    runtime_unlock();
    /* The real call would have come behind earlier deliveries and callbacks. */
    if (work.manner == WORK_SYNCHRONOUS || must_wait_for_stream(work.steps))
        driver.cuStreamSynchronize(call->stream);
    transfers_deliver(work.steps, answer);
    call->entry.data ^= transfers_digest_uploads(work.steps);
    runtime_lock();
}

/* Work in the legacy stream waits for the blocking streams, and theirs for it. Skipped work must
 * still make that link, for the deliveries and callbacks on either side of it. */
static void keep_order(const struct call *call)
{
    if (!runtime.uses_host_callbacks && !late_has_undelivered())
        return;
    CUevent *event = &call->context->stand_in;
    struct error error;
    driver_enter(call->context->handle);
    if (*event ||
        keep_protection(DRIVER(&error, cuEventCreate, event, CU_EVENT_DISABLE_TIMING), &error))
        driver.cuEventRecord(*event, call->stream);
    driver_leave();
}

static void replay(struct call *call, struct work work)
{
    if (!succeeded(call))
        return;
    keep_order(call);
    const struct taped *late = player_late(restore_player(), thread_identity(), taping_ordinal());
    if (!late && any_step(work.steps, step_involves_host))
        replay_now(call, work);
    taping_match_data(call, any_step(work.steps, step_is_kernel) ? "arguments" : "uploaded bytes");
    if (late)
        replay_late(call, work.steps, late);
}

bool work_before(struct call *call, struct work work)
{
    flights_begin_work(call, work.steps);
    return runtime.mode->before_work(call, work);
}

void work_after(struct call *call, struct work work)
{
    flights_end_work(work.steps);
    runtime.mode->after_work(call, work);
}

bool work_tape_before(struct call *call, struct work work)
{
    digest_steps(call, work.steps);
    if (taping_match(call)) {
        replay(call, work);
        return false;
    }
    if (is_recording() && happens_late(work)) {
        call->late_job = late_prepare(work.steps, work.relays);
        keep_protection_if_stored(call->late_job ? 0 : -ENOMEM);
    }
    return true;
}

static void report_unrestorable(const struct call *call, const char *what)
{
    struct buffer who = {0};
    label_format(&call->label, &who);
    lose_to_unrestorable(who.bytes ?: "the program", what);
    buffer_release(&who);
}

static bool will_move(uint64_t word)
{
    return pinned_find(&runtime.pinned, word) ||
           extents_stable_address(&runtime.extents, word) != word;
}

static void record_now(struct call *call, struct work work)
{
    if (transfers_upload_word(work.steps, will_move))
        report_unrestorable(call,
                            "stores the address of pinned memory or of a variable on the GPU");

    size_t bytes = transfers_answer_bytes(work.steps);
    if (!keep_protection_if_stored(buffer_extend(&call->answer, bytes)))
        return;
    runtime_unlock();
    /* The driver promises no more than that such a copy may be synchronous. */
    if (work.manner == WORK_ASYNCHRONOUS && must_wait_for_stream(work.steps))
        driver.cuStreamSynchronize(call->stream);
    transfers_gather(work.steps, call->answer.bytes);
    call->entry.data ^= transfers_digest_uploads(work.steps);
    runtime_lock();
}

/* A replay skips both the write and the wait, and would run the callbacks and deliveries on either
 * side of them in any order. */
void work_check_order(void)
{
    if (runtime.uses_word_waits && (runtime.uses_host_callbacks || runtime.uses_late_transfers))
        lose_to_unrestorable(
            "the program",
            "has streams that wait for a word, and also callbacks or asynchronous downloads");
}

static void record(struct call *call, struct work work)
{
    for (size_t i = 0; i < work.steps->count; i++) {
        const struct step *step = &work.steps->items[i];
        if (step->is_disabled)
            continue;
        step_add_writes(step, &runtime.epochs.written);
        runtime.launches += step_is_kernel(step);
        runtime.uses_word_waits |= step->kind == STEP_ORDER && step->awaited_word;
        if (step->unrestorable)
            report_unrestorable(call, step->unrestorable);
    }
    runtime.has_new_work = true;
    runtime.uses_late_transfers |= call->late_job != NULL;

    struct error error;
    if (call->late_job) {
        note_host_effects(work.steps);
        keep_protection(late_record(call->late_job, &runtime.recorder, thread_identity(),
                                    taping_ordinal(), call->stream, &error),
                        &error);
    } else if (any_step(work.steps, step_involves_host)) {
        record_now(call, work);
    }
    keep_protection(streams_note_work(&call->context->streams, call->stream, &error), &error);
    work_check_order();
}

static void note_plain_launch(const struct plain_launch *launch)
{
    struct error error;
    step_add_writes(&(struct step){.kind = launch->kind}, &runtime.epochs.written);
    keep_protection(streams_note_work(&launch->context->streams, launch->stream, &error), &error);
}

static bool are_alike(const struct plain_launch *a, const struct plain_launch *b)
{
    return a->kind == b->kind && a->stream == b->stream && a->context == b->context;
}

void work_note_plain_launches(uint64_t thread, const struct plain_launch *launches, size_t count)
{
    if (!is_recording())
        return;
    struct tape_entry entries[32];
    for (size_t i = 0, held = 0; i < count; i++) {
        const struct plain_launch *launch = &launches[i];
        if (i == 0 || !are_alike(launch, launch - 1))
            note_plain_launch(launch);
        entries[held++] = (struct tape_entry){.type = TAPE_CALL,
                                              .thread = thread,
                                              .label = launch->label,
                                              .shape = launch->shape,
                                              .data = checksum_word(launch->arguments, 0)};
        if (held == COUNT_OF(entries) || i == count - 1) {
            taping_write_calls(entries, held);
            held = 0;
        }
    }
    runtime.launches += count;
    runtime.has_new_work = true;
}

void work_tape_after(struct call *call, struct work work)
{
    runtime.awaits_heir = false;
    if (is_recording() && succeeded(call))
        record(call, work);
    else
        late_cancel(call->late_job);
}
