/* The pump polls, because the device cannot wake it: often while an epoch is in flight, and seldom
 * otherwise. */
#include "shim/runtime/pump.h"

#include <errno.h>
#include <string.h>

#include "common/thread.h"
#include "common/units.h"
#include "shim/driver/wait.h"
#include "shim/runtime/cuts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/outage.h"
#include "shim/runtime/pauses.h"
#include "shim/runtime/state.h"

#define BUSY_PERIOD_NS (200 * MICROSECOND)
#define STALLED_PERIOD_NS (50 * MILLISECOND)
#define EXIT_LIMIT_NS (2 * SECOND)

static struct doorbell bell;

static bool is_busy(void)
{
    return daemon_is_serving(&runtime.daemon) &&
           (epochs_has_tasks(&runtime.epochs) ||
            daemon_unsent_tape(&runtime.daemon) > CHANNEL_MAX_TAPE_BYTES);
}

static void rest(uint64_t period_ns)
{
    uint32_t rings = doorbell_count(&bell);
    runtime_unlock();
    doorbell_wait(&bell, rings, period_ns);
    runtime_lock();
}

/* An open epoch will never be committed now, so its pages are left. */
static bool has_more_to_send(void)
{
    return !daemon_has_sent_all(&runtime.daemon) ||
           (epochs_has_tasks(&runtime.epochs) && !runtime.epochs.open.pre_copies);
}

static void take_cut_requests(void)
{
    static uint64_t taken;
    uint64_t requests = daemon_cut_requests(&runtime.daemon);
    /* A new daemon counts from 0. */
    if (requests && requests != taken)
        cuts_demand(DEMAND_NOW);
    taken = requests;
}

static uint64_t take_turn(void)
{
    struct error error;
    keep_protection(epochs_advance(&runtime.epochs, &error), &error);
    outage_attend();
    pump_limit_tape();
    daemon_trim(&runtime.daemon);
    take_cut_requests();
    return runtime.mode->take_turn();
}

static bool daemon_may_take_more(void)
{
    int status = epochs_advance(&runtime.epochs, NULL);
    return status == 0 || (status == -ENOTCONN && !runtime.daemon.failure_code);
}

/* The note that protection has ended is last in the outbox. A daemon that is slow or stopped must
 * get it too, or its log would pass for protected. Nobody waits for this. */
static void send_the_rest(void)
{
    while (!runtime.is_exiting && has_more_to_send() && daemon_may_take_more())
        rest(is_busy() ? BUSY_PERIOD_NS : STALLED_PERIOD_NS);
}

static void *run(void *unused)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    runtime_lock();
    if (!runtime.is_exiting)
        driver.cuThreadExchangeStreamCaptureMode(&mode);

    while (is_recording()) {
        uint64_t idle_period_ns = take_turn();
        rest(is_busy() ? BUSY_PERIOD_NS : idle_period_ns);
    }

    pauses_dismiss();
    send_the_rest();
    daemon_close(&runtime.daemon);
    runtime_unlock();
    return unused;
}

void pump_start(void)
{
    int status = thread_start_quiet(run, NULL, "pkft-pump");
    if (status < 0)
        lose_protection(status, "cannot start a thread: %s", strerror(-status));
}

void pump_nudge(void)
{
    if (runtime.is_logging && !runtime.epochs.pauses && epochs_has_tasks(&runtime.epochs))
        doorbell_ring(&bell);
}

void pump_limit_tape(void)
{
    uint64_t cap = runtime.settings.tape_max_bytes;
    if (is_recording() && runtime.replayed_tape_bytes + daemon_tape_bytes(&runtime.daemon) > cap)
        lose_protection(-EFBIG,
                        "the tape has passed its cap of %s; raise PKFT_TAPE_MAX, or use regions "
                        "mode, which has no tape",
                        format_size(cap).text);
}

void pump_limit_backlog(void)
{
    pump_limit_tape();
    /* A daemon that awaits a commit's pages has not stalled, and the caller may be keeping them. */
    for (uint64_t progress = 0, deadline = 0; is_recording() && !daemon_trim(&runtime.daemon);) {
        if (!deadline || progress != runtime.daemon.progress)
            deadline = clock_now_ns() + STUCK_NS;
        progress = runtime.daemon.progress;
        if (runtime.is_logging && daemon_is_serving(&runtime.daemon) && clock_now_ns() < deadline)
            runtime_await(MILLISECOND);
        else
            lose_protection(-ENOMEM,
                            "there is no room, in memory or in TMPDIR, for the %s of tape that "
                            "pkft-logd has not taken",
                            format_size(daemon_unsent_tape(&runtime.daemon)).text);
    }
}

void pump_finish(void)
{
    struct patience patience = patience_for(EXIT_LIMIT_NS);
    while (runtime.is_logging && has_more_to_send() && epochs_advance(&runtime.epochs, NULL) == 0 &&
           patience_pause(&patience))
        continue;
    epochs_pause(&runtime.epochs);
}
