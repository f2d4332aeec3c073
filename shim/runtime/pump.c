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
#include "shim/runtime/state.h"

#define BUSY_PERIOD_NS (200 * MICROSECOND)
#define IDLE_PERIOD_NS (20 * MILLISECOND)
#define EXIT_LIMIT_NS (2 * SECOND)
#define MAX_BACKLOG_BYTES (256 * MIB)

static struct doorbell bell;

static bool is_busy(void)
{
    return epochs_has_tasks(&runtime.epochs) ||
           daemon_backlog(&runtime.daemon) > CHANNEL_MAX_TAPE_BYTES;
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
    return daemon_backlog(&runtime.daemon) ||
           (epochs_has_tasks(&runtime.epochs) && !runtime.epochs.open.pre_copies);
}

static void *run(void *unused)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    struct error error;
    runtime_lock();
    if (!runtime.is_exiting)
        driver.cuThreadExchangeStreamCaptureMode(&mode);

    while (is_recording() && keep_protection(epochs_advance(&runtime.epochs, &error), &error)) {
        cuts_consider(IN_BACKGROUND);
        rest(is_busy() ? BUSY_PERIOD_NS : IDLE_PERIOD_NS);
    }

    for (uint64_t deadline = clock_now_ns() + STUCK_NS; !runtime.is_exiting && has_more_to_send() &&
                                                        clock_now_ns() < deadline &&
                                                        epochs_advance(&runtime.epochs, NULL) == 0;)
        rest(BUSY_PERIOD_NS);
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

void pump_limit_backlog(void)
{
    struct patience patience = {0};
    size_t least = SIZE_MAX;
    for (size_t backlog;
         is_recording() && (backlog = daemon_backlog(&runtime.daemon)) > MAX_BACKLOG_BYTES;) {
        if (backlog < least)
            patience = patience_for(STUCK_NS);
        least = min_u64(least, backlog);
        if (!runtime.is_logging)
            lose_protection(-ENOMEM, "the tape has reached %s before any work for the GPU",
                            format_size(backlog).text);
        else if (!runtime_pause(&patience))
            lose_protection(-ETIMEDOUT, "pkft-logd has taken nothing for %s",
                            format_duration(STUCK_NS).text);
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
