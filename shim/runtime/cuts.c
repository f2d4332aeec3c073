/* Decides whether a cut is possible, joins, captures, and tells the governor what it cost. */
#include "shim/runtime/cuts.h"

#include <errno.h>

#include "common/message.h"
#include "common/units.h"
#include "shim/driver/wait.h"
#include "shim/runtime/allocations.h"
#include "shim/runtime/answers.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/launches.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/mappings.h"
#include "shim/runtime/pauses.h"
#include "shim/runtime/pump.h"
#include "shim/runtime/resumable_launches.h"
#include "shim/runtime/session.h"
#include "shim/runtime/taping.h"

#define OVERDUE_JOIN_LIMIT_NS (30 * SECOND)

static enum demand demand;
static uint64_t demand_due_ns; /* a cut that was skipped is tried again within the budget */

void cuts_demand(enum demand urgency)
{
    demand = urgency > demand ? urgency : demand;
    demand_due_ns = 0;
}

bool cuts_join(uint64_t limit_ns)
{
    struct patience patience = patience_for(limit_ns);
    if (runtime.captures.count || !gate_hold(limit_ns))
        return false;

    /* Even a query would invalidate a capture that began before the gate closed. */
    int status = -EAGAIN;
    struct error error;
    while (!runtime.captures.count && (status = contexts_poll(&error)) == -EAGAIN &&
           patience_pause(&patience))
        continue;
    if (status != -EAGAIN)
        keep_protection(status, &error);
    if (status == 0 && is_protected())
        return true;
    gate_release();
    return false;
}

static struct moment this_moment(void)
{
    return (struct moment){clock_now_ns(), runtime.launches};
}

const char *cuts_obstacle(void)
{
    if (runtime.captures.count)
        return "a stream capture is under way";
    if (mappings_hide_memory())
        return "the program keeps device memory that is not mapped";
    /* Only behind work is a replay sure to have the context that the pages go into. */
    if (runtime.awaits_heir)
        return "the program keeps pooled memory, and has not used the GPU since its context ended";
    return NULL;
}

static void skip(const char *reason, uint64_t cost_ns, bool is_urgent)
{
    static bool has_warned;
    bool is_overdue = governor_is_overdue(&runtime.governor, clock_now_ns());
    governor_note_skip(&runtime.governor, this_moment(), cost_ns);
    demand_due_ns = runtime.governor.due.now_ns;
    if (has_warned || !is_recording() || !(is_overdue || is_urgent))
        return;
    has_warned = true;
    message("no epoch has been possible for %s: %s",
            format_duration(is_overdue ? runtime.settings.max_interval_ns : LONG_KERNEL_NS).text,
            reason);
}

void cuts_skip(const char *reason, uint64_t cost_ns)
{
    skip(reason, cost_ns, false);
}

int cuts_capture(struct capture_request request, struct error *error)
{
    taping_write_facts();
    answers_write_failed_polls();
    pump_limit_tape();
    if (demand == DEMAND_NOW)
        runtime.epochs.open.flags |= CUT_REQUESTED;
    request.must_close |= demand == DEMAND_NOW;
    struct capture_result result = {0};
    int status = is_recording() ? capture_epoch(&runtime.epochs, request, &result, error) : 0;
    if (status < 0)
        return status;

    /* An open epoch stays due, and is cut again as soon as its pre-copy has ended. */
    runtime.has_new_work = !result.is_committed;
    if (result.is_committed) {
        governor_note_epoch(&runtime.governor, this_moment(), result.stall_ns);
        demand = DEMAND_NONE;
    }
    pump_nudge();
    return 0;
}

/* The gate is held and the streams are idle. */
static void capture(void)
{
    struct error error;
    if (!keep_protection(epochs_wait(&runtime.epochs, epochs_is_ready, &error), &error))
        return;

    launches_load_deferred_twins();
    allocations_reclaim_idle();
    flights_land();
    struct capture_request request = {runtime.settings.interval_launches != 0, runtime.calls,
                                      runtime.launches, session_age_ns(), 0};
    keep_protection(cuts_capture(request, &error), &error);
}

static bool is_due(enum occasion occasion)
{
    if (demand && occasion != AFTER_LAUNCH && clock_now_ns() >= demand_due_ns)
        return true;
    return runtime.has_new_work && governor_wants_cut(&runtime.governor, occasion, this_moment());
}

static bool is_wanted(enum occasion occasion)
{
    bool goes_by_count = runtime.settings.interval_launches != 0;
    if (!is_recording() || gate_is_held() || (occasion == AFTER_LAUNCH && !goes_by_count) ||
        !daemon_is_serving(&runtime.daemon) || !is_due(occasion))
        return false;
    /* A cut by count waits for the epoch before; one by time does not hold the program for it. */
    if (goes_by_count && occasion != IN_BACKGROUND)
        return true;
    return !epochs_is_in_flight(&runtime.epochs);
}

void cuts_consider(enum occasion occasion)
{
    if (!is_wanted(occasion))
        return;

    uint64_t started_ns = clock_now_ns();
    bool is_overdue = governor_is_overdue(&runtime.governor, started_ns);
    bool may_pause = occasion == IN_BACKGROUND || !runtime.settings.interval_launches, is_long;
    uint64_t limit_ns = is_overdue ? OVERDUE_JOIN_LIMIT_NS : JOIN_LIMIT_NS;
    if (cuts_obstacle() || !cuts_join(may_pause ? pauses_limit_join(limit_ns) : limit_ns)) {
        const char *reason = resumable_explain(&is_long);
        if (!may_pause || !pauses_request())
            skip(cuts_obstacle() ?: reason, clock_now_ns() - started_ns, is_long);
        return;
    }
    if (cuts_obstacle())
        cuts_skip(cuts_obstacle(), 0);
    else if (epochs_next_tracker(&runtime.epochs, NULL))
        capture();
    gate_release();
}
