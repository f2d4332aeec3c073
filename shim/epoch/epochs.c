/* Keeps the executors going. They take turns, since the page ring has one producer at a time. */
#include "shim/epoch/epochs.h"

#include <errno.h>

#include "common/units.h"
#include "shim/driver/wait.h"

struct tracker *epochs_next_tracker(struct epochs *epochs, struct tracker *previous)
{
    for (struct tracker *tracker = previous ? previous + 1 : epochs->trackers;
         tracker < epochs->trackers + MAX_CONTEXTS; tracker++)
        if (tracker->context)
            return tracker;
    return NULL;
}

void epochs_begin_anew(struct epochs *epochs, struct sink *sink)
{
    epochs->sink = sink;
    epochs->sink_losses = sink->losses;
    epochs->captures = epochs->commits = epochs->durable_commits = 0;
    epochs->open = (struct open_epoch){0};
    for (unsigned kind = 0; kind < AUDIT_KINDS; kind++) {
        epochs->rotations[kind] = (struct rotation){0};
        FOR_EACH_TRACKER (tracker, epochs)
            tracker->audit_cursors[kind] = 0;
    }
}

void epochs_drop_context(struct epochs *epochs, unsigned slot)
{
    if (epochs->ring_context == epochs->trackers[slot].context)
        epochs->ring_context = NULL;
    tracker_release(&epochs->trackers[slot]);
}

int epochs_forget(struct epochs *epochs, struct extent *extent)
{
    return tracker_forget(&epochs->trackers[extent->context], extent);
}

void epochs_pause(struct epochs *epochs)
{
    epochs->pauses++;
    FOR_EACH_TRACKER (tracker, epochs)
        if (tracker->executor.is_leased)
            executor_ask_to_leave(&tracker->executor);
}

void epochs_resume(struct epochs *epochs)
{
    epochs->pauses--;
}

bool epochs_has_lost_sink(const struct epochs *epochs)
{
    return epochs->sink_losses != epochs->sink->losses;
}

static struct tracker *first_with_tasks(struct epochs *epochs)
{
    if (epochs_has_lost_sink(epochs))
        return NULL;
    FOR_EACH_TRACKER (tracker, epochs)
        if (executor_task_count(&tracker->executor))
            return tracker;
    return NULL;
}

bool epochs_has_tasks(struct epochs *epochs)
{
    return first_with_tasks(epochs) != NULL;
}

static int poll_leases(struct epochs *epochs, bool *is_leased, struct error *error)
{
    int status = 0;
    *is_leased = false;
    FOR_EACH_TRACKER (tracker, epochs) {
        if (!tracker->executor.is_leased)
            continue;
        driver_enter(tracker->context);
        status = status ?: executor_poll(&tracker->executor, error);
        driver_leave();
        *is_leased |= tracker->executor.is_leased;
    }
    return status;
}

bool epochs_is_leased(struct epochs *epochs)
{
    /* An error has ended the lease, and is met again at the next launch. */
    bool is_leased;
    poll_leases(epochs, &is_leased, NULL);
    return is_leased;
}

bool epochs_is_drained(struct epochs *epochs)
{
    return !epochs_has_tasks(epochs) && !epochs_is_leased(epochs);
}

bool epochs_is_in_flight(struct epochs *epochs)
{
    return epochs_has_tasks(epochs) ||
           (epochs->durable_commits != epochs->commits && !epochs_has_lost_sink(epochs));
}

bool epochs_is_ready(struct epochs *epochs)
{
    return !epochs_is_in_flight(epochs) && !epochs_is_leased(epochs);
}

static bool ring_has_room(const struct sink *sink)
{
    const struct ring *ring = sink->pages.ring;
    return ring_room(ring, sink->pages.slots, load_acquire(&ring->published)) >= ROUND_PAGES;
}

int epochs_register_ring(struct epochs *epochs, struct page_ring pages, struct error *error)
{
    const struct tracker *tracker = epochs_next_tracker(epochs, NULL);
    if (epochs->ring_context || !tracker)
        return 0;
    driver_enter(tracker->context);
    int status =
        DRIVER(error, cuMemHostRegister_v2, pages.ring, page_ring_bytes(pages.slots),
               CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)
            ?: DRIVER(error, cuMemHostGetDevicePointer_v2, &epochs->ring_on_device, pages.ring, 0);
    driver_leave();
    epochs->ring_context = status == 0 ? tracker->context : NULL;
    epochs->registered_ring = pages.ring;
    return status;
}

void epochs_unregister_ring(struct epochs *epochs)
{
    if (!epochs->ring_context)
        return;
    driver_enter(epochs->ring_context);
    driver.cuMemHostUnregister(epochs->registered_ring);
    driver_leave();
    epochs->ring_context = NULL;
}

int epochs_lease(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    tracker->table.commits = epochs->audit_clock;
    driver_enter(tracker->context);
    int status = tracker_flush_forgotten(tracker, error)
                     ?: executor_lease(&tracker->executor, &tracker->table, error);
    driver_leave();
    return status;
}

int epochs_advance(struct epochs *epochs, struct error *error)
{
    int status = epochs->sink->attend(epochs->sink, &epochs->durable_commits, error);
    /* A paused call may hold the driver's lock, which even a query would wait for. */
    if (status < 0 || epochs->pauses)
        return status;

    bool is_leased;
    status = poll_leases(epochs, &is_leased, error);
    struct tracker *tracker = first_with_tasks(epochs);
    if (status < 0 || is_leased || !tracker || !ring_has_room(epochs->sink))
        return status;
    return epochs_lease(epochs, tracker, error);
}

/* Grows whenever the GPU or the consumer does anything. */
static uint64_t progress_of(struct epochs *epochs)
{
    const struct ring *ring = epochs->sink->pages.ring;
    uint64_t progress = epochs->durable_commits;
    if (ring)
        progress += load_acquire(&ring->published) + load_acquire(&ring->consumed);
    FOR_EACH_TRACKER (tracker, epochs)
        progress += tracker->executor.leases_ended;
    return progress;
}

int epochs_wait(struct epochs *epochs, bool (*is_done)(struct epochs *), struct error *error)
{
    struct patience patience = patience_for(STUCK_NS);
    for (uint64_t progress = progress_of(epochs); !is_done(epochs);) {
        int status = epochs_advance(epochs, error);
        if (status < 0)
            return status;
        uint64_t before = progress;
        progress = progress_of(epochs);
        if (progress != before)
            patience = patience_for(STUCK_NS);
        if (!patience_pause(&patience))
            return error_set(error, -ETIMEDOUT, "the log has made no progress for %s",
                             format_duration(STUCK_NS).text);
    }
    return 0;
}

static int await_kernels(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    (void)epochs;
    return tracker->executor.stand_in ? 0 : wait_for_stream(tracker->executor.stream, error);
}

static int visit(struct epochs *epochs,
                 int (*step)(struct epochs *, struct tracker *, struct error *),
                 struct error *error)
{
    int status = 0;
    FOR_EACH_TRACKER (tracker, epochs) {
        tracker->table.commits = epochs->audit_clock;
        driver_enter(tracker->context);
        status = status ?: step(epochs, tracker, error);
        driver_leave();
    }
    return status;
}

int epochs_for_all(struct epochs *epochs,
                   int (*step)(struct epochs *, struct tracker *, struct error *),
                   struct error *error)
{
    return visit(epochs, step, error) ?: visit(epochs, await_kernels, error);
}

struct digest epochs_digest(struct epochs *epochs)
{
    struct digest sum = {{0, 0}};
    FOR_EACH_TRACKER (tracker, epochs)
        for (unsigned half = 0; half < 2; half++)
            sum.half[half] += tracker->totals->digest.half[half];
    return sum;
}
