/* The program is not held for a pause: its calls only wait for the lock while the pages are
 * captured. What it has queued behind the kernel stays where it is, since the kernel never ends. */
#include "shim/runtime/pauses.h"

#include <errno.h>

#include "shim/driver/wait.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/cuts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/session.h"

/* How long blocks wait for each other, and then for the host. */
#define PATIENCE_NS (2 * SECOND)
/* A kernel that ends sooner is cut behind, which holds it up for less. */
#define SHORT_KERNEL_NS (100 * MILLISECOND)
#define WATCH_PERIOD_NS (200 * MICROSECOND)

static bool goes_by_count(void)
{
    return runtime.settings.interval_safepoints != 0 && runtime.mode == &replay_mode;
}

static void withdraw(void)
{
    if (goes_by_count())
        paused_grid_request(&flights.grid,
                            (uint32_t)min_u64(runtime.settings.interval_safepoints, UINT32_MAX),
                            STUCK_NS);
    else
        paused_grid_request(&flights.grid, 0, PATIENCE_NS);
}

void pauses_request_by_count(void)
{
    if (goes_by_count() && !paused_grid_is_requested(&flights.grid))
        withdraw();
}

/* A table that is too small could only grow with the driver's help. */
static bool has_room_for_groups(const struct tracker *tracker, const struct flight *flight)
{
    const struct extents *extents = runtime.epochs.extents;
    uint64_t groups = tracker->table.group_count + divide_up(flight->threads.length, GROUP_BYTES);
    for (size_t i = 0; i < extents->list.count; i++)
        if (!extents->list.items[i].has_groups)
            groups += divide_up(extents->list.items[i].length, GROUP_BYTES);
    return groups <= tracker->group_capacity;
}

static struct tracker *own_tracker(void)
{
    return &runtime.epochs.trackers[flights.context->slot];
}

static const char *tool_obstacle(const struct flight *flight)
{
    if (epochs_has_lost_sink(&runtime.epochs) || !runtime.epochs.ring_context)
        return "pkft-logd was replaced while it ran";
    if (epochs_has_tasks(&runtime.epochs) ||
        (!runtime.epochs.pauses && epochs_is_leased(&runtime.epochs)) ||
        own_tracker()->executor.is_leased)
        return "the epoch before it is still being copied";
    return has_room_for_groups(own_tracker(), flight) ? NULL : "pkft's table of pages is full";
}

const char *pauses_obstacle(void)
{
    struct flight *flight = flights_first();
    if (!flight || !flight->calls)
        return "its launch has not returned";
    return cuts_obstacle() ?: flights_obstacle(flight) ?: tool_obstacle(flight);
}

/* The time counts from the flight's start, so a kernel that never ends holds the program only once.
 */
uint64_t pauses_limit_join(uint64_t limit_ns)
{
    const struct flight *flight = flights_first();
    if (!flight)
        return limit_ns;
    uint64_t age_ns = clock_now_ns() - flight->since_ns;
    if (!flight->calls)
        return 0;
    limit_ns = pauses_obstacle() ? limit_ns : SHORT_KERNEL_NS;
    return limit_ns - min_u64(age_ns, limit_ns);
}

bool pauses_request(void)
{
    const struct flight *flight = flights_first();
    uint64_t since_ns = flight ? max_u64(runtime.governor.last_epoch_ns, flight->since_ns) : 0;
    if (!flight || pauses_obstacle())
        return flight && !flight->calls;
    if (!paused_grid_is_requested(&flights.grid))
        paused_grid_request(&flights.grid, 1, PATIENCE_NS);
    return clock_now_ns() - since_ns < max_u64(runtime.settings.max_interval_ns, STUCK_NS);
}

static int nudge(struct error *error)
{
    return runtime.epochs.sink->attend(runtime.epochs.sink, &runtime.epochs.durable_commits, error);
}

static void lend_grid(struct tracker *tracker)
{
    struct paused_grid *grid = &flights.grid;
    grid->pages = grid->pages_on_device = runtime.epochs.sink->pages;
    grid->pages_on_device.ring = (struct ring *)runtime.epochs.ring_on_device;
    grid->report = tracker->totals;
    grid->nudge = nudge;
    tracker->executor.stand_in = &grid->stand_in;
}

static int add_threads(const struct flight *flight, struct error *error)
{
    const struct extent *threads = &flight->threads;
    write_set_add(&runtime.epochs.written,
                  (struct range){threads->address, threads->address + threads->length});
    if (extents_find(runtime.epochs.extents, threads->address))
        return 0;
    return extents_add(runtime.epochs.extents, threads) < 0 ? error_no_memory(error) : 0;
}

/* What is queued behind the kernel has yet to write, and so has the kernel. */
static void owe_later_writes(bool has_failed)
{
    struct write_set *written = &runtime.epochs.written;
    const struct ranges *later = &flights.later_writes.ranges;
    written->cards = true;
    written->everything |= flights.later_writes.everything || has_failed;
    for (size_t i = 0; i < later->list.count; i++)
        write_set_add(written, later->list.items[i]);
    runtime.has_new_work = true;
}

static int capture_through_grid(const struct flight *flight, int (*capture)(void *, struct error *),
                                void *context, struct error *error)
{
    int status =
        paused_grid_sign(&flights.grid, flight->identity, error) ?: add_threads(flight, error);
    if (status < 0)
        return status;
    struct tracker *tracker = own_tracker();
    lend_grid(tracker);
    runtime.epochs.written.cards = true;
    runtime.epochs.open.flags |= CUT_IN_KERNEL;
    status = capture(context, error);
    runtime.epochs.open.flags &= ~(uint64_t)CUT_IN_KERNEL;
    tracker->executor.stand_in = NULL;
    owe_later_writes(status < 0);
    return status;
}

/* In replay mode the cut lies behind the launch, so it lacks what has been allocated since. */
static void hide_newer_extents(const struct flight *flight)
{
    for (size_t i = 0; i < runtime.extents.list.count; i++) {
        struct extent *extent = &runtime.extents.list.items[i];
        if (flights_is_newer(flight, extent))
            runtime.extents.has_dormant = extent->is_dormant = true;
    }
}

static void show_newer_extents(const struct flight *flight)
{
    for (size_t i = 0; i < runtime.extents.list.count; i++)
        if (flights_is_newer(flight, &runtime.extents.list.items[i]))
            runtime.extents.list.items[i].is_dormant = false;
}

static int capture_behind_launch(void *context, struct error *error)
{
    const struct flight *flight = context;
    hide_newer_extents(flight);
    int status = cuts_capture((struct capture_request){.must_close = true,
                                                       .calls = flight->calls,
                                                       .launches = flight->launches,
                                                       .run_ns = session_age_ns()},
                              error);
    show_newer_extents(flight);
    return status;
}

static void release(void)
{
    withdraw();
    paused_grid_release(&flights.grid);
}

/* A cut by count waits for the epoch before, as the grid does. */
static bool must_wait(const struct flight *flight)
{
    return (flight && !flight->calls) ||
           (goes_by_count() && daemon_is_serving(&runtime.daemon) &&
            epochs_is_in_flight(&runtime.epochs) && !epochs_has_tasks(&runtime.epochs));
}

static void serve(void)
{
    if (must_wait(flights_first()))
        return;
    uint64_t serial = paused_grid_take_up(&flights.grid), started_ns = clock_now_ns();
    struct flight *flight = flights_first();
    struct error error;
    int status = -ECANCELED;
    error_set(&error, 0, "%s", pauses_obstacle() ?: "the log is not ready");
    if (flight && flight->serial == serial && !pauses_obstacle() &&
        daemon_is_serving(&runtime.daemon) && !epochs_is_in_flight(&runtime.epochs))
        status = capture_through_grid(flight, capture_behind_launch, flight, &error);
    release();
    if (status == -ECANCELED)
        cuts_skip(error.text, clock_now_ns() - started_ns);
    else
        keep_protection(status, &error);
}

uint64_t pauses_attend(uint64_t period_ns)
{
    if (!flights.context || !is_recording())
        return period_ns;
    if (paused_grid_has_given_up(&flights.grid)) {
        withdraw();
        cuts_skip("not all of a kernel's blocks reach its safepoints", PATIENCE_NS);
    }
    if (paused_grid_is_waiting(&flights.grid))
        serve();
    if (!flights_first() && !goes_by_count() && paused_grid_is_requested(&flights.grid))
        withdraw();
    return flights.list.count && paused_grid_is_requested(&flights.grid) ? WATCH_PERIOD_NS
                                                                         : period_ns;
}

void pauses_dismiss(void)
{
    if (!flights.context)
        return;
    if (paused_grid_is_requested(&flights.grid))
        paused_grid_request(&flights.grid, 0, 0);
    if (!paused_grid_is_waiting(&flights.grid))
        return;
    paused_grid_take_up(&flights.grid);
    paused_grid_release(&flights.grid);
}

static int await_pause(uint64_t serial, struct error *error)
{
    struct patience patience = patience_for(STUCK_NS);
    paused_grid_has_given_up(&flights.grid);
    paused_grid_request(&flights.grid, 1, PATIENCE_NS);
    for (const struct flight *flight; (flight = flights_first()) && flight->serial == serial;) {
        if (paused_grid_is_waiting(&flights.grid))
            return 0;
        if (paused_grid_has_given_up(&flights.grid) || !runtime_pause(&patience))
            return error_set(error, -ECANCELED,
                             "not all of the running kernel's blocks have reached a safepoint");
    }
    return -ESRCH;
}

int pauses_cut_now(int (*capture)(void *context, struct error *error), void *context,
                   struct error *error)
{
    contexts_await_lease_end();
    const struct flight *flight = flights_first();
    int status = flight ? await_pause(flight->serial, error) : -ESRCH;
    if (status < 0) {
        if (flights.context)
            withdraw();
        return status;
    }
    uint64_t serial = paused_grid_take_up(&flights.grid);
    flight = flights_first();
    if (!flight || flight->serial != serial)
        status = -ESRCH;
    else if (tool_obstacle(flight))
        status = error_set(error, -ECANCELED, "the running kernel cannot be cut, because %s",
                           tool_obstacle(flight));
    else
        status = capture_through_grid(flight, capture, context, error);
    release();
    return status;
}
