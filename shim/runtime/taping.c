/* The runtime's side of the tape. */
#include "shim/runtime/taping.h"

#include <errno.h>
#include <string.h>

#include "shim/objects/threads.h"
#include "shim/runtime/divergence.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/pump.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/state.h"

/* Of the tape's backlog, among calls that add little to it. */
enum {
    CALLS_BETWEEN_CHECKS = 4096
};

static HOT_THREAD_LOCAL uint64_t ordinal;

bool taping_match(struct call *call)
{
    if (!is_replaying())
        return false;

    call->taped = player_next_call(restore_player(), thread_identity());
    bool is_same_function = call->taped->entry.label == label_id(&call->label);
    if (!is_same_function || call->taped->entry.shape != call->entry.shape) {
        restore_meet_difference(call, is_same_function ? "code, sizes or addresses" : NULL);
        return false;
    }
    call->result = (CUresult)call->taped->entry.result;
    return true;
}

void taping_match_data(const struct call *call, const char *what)
{
    if (call->taped->entry.data != call->entry.data)
        diverge_in_data(call, what);
}

void taping_put_answer(struct call *call, const void *bytes, size_t length)
{
    keep_protection_if_stored(buffer_append(&call->answer, bytes, length));
}

const char *taping_answer(const struct call *call, size_t length)
{
    if (call->taped->entry.payload_bytes != length)
        diverge(call, "sizes of the answer");
    return call->taped->payload;
}

uint64_t taping_ordinal(void)
{
    return ordinal;
}

void taping_count_call(void)
{
    ordinal++;
}

static void add_calls(size_t count)
{
    runtime.calls += count;
    /* Only now, so that a replay that ends with this call has the same extents as the cut. */
    extents_wake(&runtime.extents);
}

void taping_write_calls(const struct tape_entry *entries, size_t count)
{
    add_calls(count);
    recorder_write_bare(&runtime.recorder, entries, count);
}

static bool is_time_to_check_backlog(void)
{
    static uint64_t checked_at;
    if (runtime.calls - checked_at < CALLS_BETWEEN_CHECKS)
        return false;
    checked_at = runtime.calls;
    return true;
}

void taping_finish(struct call *call)
{
    if (!is_protected())
        return;
    taping_count_call();
    add_calls(1);

    if (is_replaying()) {
        if (call->result != (CUresult)call->taped->entry.result)
            restore_fail(-ENODEV, "%.*s gives error %d here, and gave %d in the recorded run",
                         (int)call->label.function_length, call->label.function, call->result,
                         call->taped->entry.result);
        player_advance(restore_player(), thread_identity());
        runtime_notify();
        return;
    }
    call->entry.type = TAPE_CALL;
    call->entry.result = call->result;
    call->entry.thread = thread_identity();
    call->entry.label = label_id(&call->label);
    call->entry.payload_bytes = call->answer.length;
    recorder_write_call(&runtime.recorder, &call->entry, &call->label, call->answer.bytes);
    if (call->answer.length || call->late_job || is_time_to_check_backlog())
        pump_limit_backlog();
}

void taping_write_facts(void)
{
    if (!runtime.has_untaped_facts)
        return;
    runtime.has_untaped_facts = false;

    const struct ranges *pinned = &runtime.pinned.addresses;
    struct tape_entry entry = {.type = TAPE_PINNED,
                               .payload_bytes = pinned->list.count * sizeof(struct range)};
    recorder_write(&runtime.recorder, &entry, pinned->list.items);

    struct variable *variable;
    for (size_t cursor = 0; (variable = map_next(&runtime.variables.by_id, &cursor));) {
        if (!variable->loaded_value || variable->is_taped)
            continue;
        entry = (struct tape_entry){
            .type = TAPE_VARIABLE, .label = variable->id, .payload_bytes = variable->size};
        recorder_write(&runtime.recorder, &entry, variable->loaded_value);
        variable->is_taped = true;
    }
}
