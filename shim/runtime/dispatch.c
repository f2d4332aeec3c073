/* Takes every intercepted call through the same stages: its turn in a replay, the gate, its kind's
 * hooks, the tape, and perhaps a cut. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "shim/objects/threads.h"
#include "shim/runtime/cuts.h"
#include "shim/runtime/express.h"
#include "shim/runtime/faults.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/pump.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/resumable_flights.h"
#include "shim/runtime/session.h"
#include "shim/runtime/state.h"
#include "shim/runtime/stream_calls.h"
#include "shim/runtime/taping.h"

static HOT_THREAD_LOCAL bool is_inside;

bool runtime_should_intercept(void)
{
    return !is_inside && !session_is_forked();
}

/* While any thread captures in global mode, many calls on other threads invalidate its capture,
 * unless their thread is in relaxed mode. pkft's own calls are made in it, the program's in its
 * own. */
struct visit {
    bool is_relaxed;
    CUstreamCaptureMode mode;
};

static struct visit start_visit(const struct call *call)
{
    runtime_lock();
    session_open();
    /* A call that waits lets go of the lock, and a capture may begin meanwhile. */
    struct visit visit = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    if (runtime.captures.count || call->kind->flags & CALL_WAITS)
        visit.is_relaxed = driver.cuThreadExchangeStreamCaptureMode(&visit.mode) == CUDA_SUCCESS;
    return visit;
}

static void end_visit(struct visit visit)
{
    if (visit.is_relaxed)
        driver.cuThreadExchangeStreamCaptureMode(&visit.mode);
    runtime_unlock();
}

static bool is_wanted(const struct call *call)
{
    return call->kind->flags & CALL_ALWAYS ||
           __atomic_load_n(&runtime.phase, __ATOMIC_RELAXED) != PHASE_UNPROTECTED;
}

static bool applies(struct call *call)
{
    call->flags = call->kind->flags;
    if (!is_wanted(call) || (call->flags & CALL_WORK && stream_is_capturing(call->stream)))
        return false;
    return runtime.mode->admit(call) && (!call->kind->applies || call->kind->applies(call));
}

static bool begin(struct call *call)
{
    if (!applies(call))
        return true;
    if (!(call->flags & CALL_NO_GATE))
        gate_await_open();
    if (call->flags & CALL_TAPED)
        restore_await_turn(call);
    if (call->kind->prepare)
        call->kind->prepare(call);
    if (call->flags & CALL_WORK && is_recording() && !runtime.is_logging)
        session_start_run();

    call->is_followed = true;
    if (!(call->flags & CALL_NO_GATE))
        gate_enter();
    flights_begin_call(call);
    if (call->flags & CALL_WAITS)
        epochs_pause(&runtime.epochs);
    return !call->kind->before || call->kind->before(call);
}

bool runtime_begin(struct call *call)
{
    is_inside = true;
    call->saved_errno = errno;
    if (!is_wanted(call) || (call->kind == &launch_call && express_begin(call)))
        return true;

    struct visit visit = start_visit(call);
    express_note_begin(call);
    bool calls_driver = begin(call);
    end_visit(visit);
    return calls_driver;
}

static void end(struct call *call)
{
    if (call->lane)
        express_hand_over(call);
    if (call->kind->after)
        call->kind->after(call);
    flights_end_call(call);
    if (call->flags & CALL_TAPED)
        taping_finish(call);
    express_note_end(call);
    buffer_release(&call->answer);
    if (call->flags & CALL_WAITS) {
        epochs_resume(&runtime.epochs);
        pump_nudge();
    }
    if (!(call->flags & CALL_NO_GATE))
        gate_leave();

    if (is_replaying())
        restore_go_live_if_done();
    else if (call->flags & (CALL_SYNCS | CALL_WORK))
        cuts_consider(call->flags & CALL_SYNCS ? AT_SYNC : AFTER_LAUNCH);
    express_count_down();
}

CUresult runtime_end(struct call *call)
{
    if (call->lane && succeeded(call)) {
        express_end(call);
    } else if (call->lane || call->is_followed) {
        struct visit visit = start_visit(call);
        end(call);
        end_visit(visit);
    }
    if (!succeeded(call))
        faults_note(call->result);
    errno = call->saved_errno;
    is_inside = false;
    return call->result;
}

static bool report_unsupported(struct call *call)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)call->label.function_length, call->label.function);
    lose_to_unrestorable(name, call->label.subject);
    return true;
}

/* It takes its turn like a taped call, so that in a replay it waits if it comes after the cut. */
void runtime_unsupported(const char *function, const char *what)
{
    static const struct call_kind kind = {.flags = CALL_TAPED, .before = report_unsupported};
    struct call call = {.kind = &kind, .label = {function, strcspn(function, "_"), what}};
    runtime_begin(&call);
    runtime_end(&call);
}
