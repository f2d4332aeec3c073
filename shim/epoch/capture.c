/* A cut captures in passes. Usually the first stages every changed page, and the epoch is committed
 * before they have drained. If staging overflows, the executor sends the rest straight from the
 * program's memory, either while the program runs or while it is held, and another pass follows. */
#include "shim/epoch/capture.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/message.h"
#include "shim/epoch/start_over.h"

enum {
    CUTS_PER_ROTATION = 256, /* of the audit's slice */
    MAX_PRE_COPIES = 8,
};

struct findings {
    uint64_t changed, staged;
    uint64_t missed, missed_address;
};

static int register_ring(struct epochs *epochs, const struct tracker *tracker, struct error *error)
{
    if (epochs->ring_context)
        return 0;
    struct page_ring pages = epochs->sink->pages;
    int status = DRIVER(error, cuMemHostRegister_v2, pages.ring, page_ring_bytes(pages.slots),
                        CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    epochs->ring_context = status == 0 ? tracker->context : NULL;
    epochs->registered_ring = pages.ring;
    return status;
}

static struct range next_audit_slice(const struct epochs *epochs, struct tracker *tracker)
{
    uint64_t groups = tracker->table.group_count, start = tracker->audit_cursor;
    tracker->audit_cursor = epochs->audits_everything
                                ? groups
                                : min_u64(start + divide_up(groups, CUTS_PER_ROTATION), groups);
    return (struct range){start, tracker->audit_cursor};
}

static int first_pass(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    return register_ring(epochs, tracker, error)
        ?: tracker_update(tracker, epochs->extents, &epochs->key, error)
        ?: tracker_fold(tracker, epochs->extents, &epochs->written, error)
        ?: tracker_capture(tracker, next_audit_slice(epochs, tracker), error);
}

static int later_pass(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    int status = epochs->written.everything
                     ? tracker_fold(tracker, epochs->extents, &epochs->written, error)
                     : 0;
    return status ?: tracker_capture(tracker, (struct range){0, 0}, error);
}

static int post_tasks(struct tracker *tracker, struct page_ring pages, struct error *error)
{
    CUdeviceptr ring;
    driver_enter(tracker->context);
    int status = DRIVER(error, cuMemHostGetDevicePointer_v2, &ring, pages.ring, 0);
    driver_leave();
    if (status < 0)
        return status;

    pages.ring = (struct ring *)ring;
    uint64_t changed = tracker->totals->counts.changed, slots = tracker->table.staging_slots;
    executor_post(&tracker->executor, (struct task){TASK_DRAIN, min_u64(changed, slots), pages});
    if (changed > slots)
        executor_post(&tracker->executor,
                      (struct task){TASK_PRE_COPY, tracker->table.group_count, pages});
    return 0;
}

static int run_pass(struct epochs *epochs,
                    int (*pass)(struct epochs *, struct tracker *, struct error *),
                    struct findings *found, struct error *error)
{
    epochs->written.everything |= epochs->is_aliased && pass == first_pass;
    epochs->open.flags |= epochs->written.everything ? CUT_SCANNED : 0;
    int status = epochs_for_all(epochs, pass, error);
    write_set_clear(&epochs->written);

    *found = (struct findings){0};
    FOR_EACH_TRACKER (tracker, epochs) {
        if (status < 0)
            break;
        const struct capture_counts *counts = &tracker->totals->counts;
        found->changed += counts->changed;
        found->staged += min_u64(counts->changed, tracker->table.staging_slots);
        found->missed += counts->missed;
        found->missed_address = counts->missed_address ?: found->missed_address;
        status = post_tasks(tracker, epochs->sink->pages, error);
    }
    return status;
}

/* The cards cannot be trusted: this cut and all later ones scan every page. */
static void report_miss(struct epochs *epochs, const struct findings *found)
{
    struct error reason;
    uint64_t spoiled = epochs->commits - epochs->audited_commits;
    error_set(&reason, 0,
              "the audit found a changed page that was not tracked, at %#" PRIx64 " (%" PRIu64
              " in all)",
              found->missed_address, found->missed);
    message("%s; epochs revoked: %" PRIu64 "; every cut now scans all memory", reason.text,
            spoiled);
    if (spoiled)
        epochs->sink->revoke(epochs->sink, spoiled, reason.text);
    epochs->audited_commits = epochs->rotation_start = epochs->commits;
    epochs->open.missed_pages += found->missed;
    epochs->is_aliased = epochs->written.everything = true;
}

/* A rotation that has ended vouches for the epochs that existed after its first slice. */
static void note_audit_progress(struct epochs *epochs, bool began_rotation)
{
    if (began_rotation)
        epochs->rotation_start = epochs->commits;
    FOR_EACH_TRACKER (tracker, epochs)
        if (tracker->audit_cursor < tracker->table.group_count)
            return;
    epochs->audited_commits = epochs->rotation_start;
    FOR_EACH_TRACKER (tracker, epochs)
        tracker->audit_cursor = 0;
}

static bool is_between_rotations(struct epochs *epochs)
{
    FOR_EACH_TRACKER (tracker, epochs)
        if (tracker->audit_cursor)
            return false;
    return true;
}

static bool should_pre_copy(struct epochs *epochs, uint64_t changed)
{
    const struct open_epoch *open = &epochs->open;
    if (open->pre_copies && (open->pre_copies == MAX_PRE_COPIES || changed > open->changed / 4 * 3))
        epochs->pre_copy_is_futile = true;
    return !epochs->pre_copy_is_futile;
}

static int by_id(const void *left, const void *right)
{
    const struct log_extent *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static int commit(struct epochs *epochs, const struct capture_request *request,
                  uint64_t page_position, struct error *error)
{
    const struct extents *extents = epochs->extents;
    struct log_extent *list = calloc(extents->list.count + 1, sizeof *list);
    if (!list)
        return error_no_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < extents->list.count; i++) {
        const struct extent *extent = &extents->list.items[i];
        if (extent->has_groups)
            list[count++] = (struct log_extent){extent->id, extent->address, extent->length,
                                                extent->kind, extent->context};
    }
    qsort(list, count, sizeof *list, by_id);

    struct channel_commit epoch = {
        .page_position = page_position,
        .cut = {.digest = epochs_digest(epochs),
                .calls = request->calls,
                .launches = request->launches,
                .attempt = epochs->captures,
                .stall_ns = epochs->open.stall_ns,
                .run_ns = request->run_ns,
                .missed_pages = epochs->open.missed_pages,
                .flags = epochs->open.flags | (epochs->audits_everything ? CUT_AUDITED : 0)},
    };
    epochs->sink->commit(epochs->sink, &epoch, list, count);
    free(list);

    epochs->commits++;
    if (!(epochs->open.flags & CUT_STREAMED))
        epochs->pre_copy_is_futile = false;
    epochs->open = (struct open_epoch){0};
    return 0;
}

/* Gives the epoch's end in the page ring, or leaves the epoch open. */
static int capture(struct epochs *epochs, bool must_close, bool *closes, uint64_t *page_position,
                   struct error *error)
{
    for (bool is_first = true;; is_first = false) {
        struct findings found;
        *page_position = load_acquire(&epochs->sink->pages.ring->published);
        int status = run_pass(epochs, is_first ? first_pass : later_pass, &found, error);
        if (status < 0)
            return status;

        *page_position += found.staged;
        *closes = found.changed == found.staged && !found.missed;
        if (*closes)
            return 0;
        if (found.missed) {
            report_miss(epochs, &found);
        } else if (!must_close && should_pre_copy(epochs, found.changed)) {
            epochs->open.pre_copies++;
            epochs->open.changed = found.changed;
            epochs->open.flags |= CUT_PRE_COPIED;
            return 0;
        }
        epochs->open.flags |= CUT_STREAMED;
        status = epochs_wait(epochs, epochs_is_drained, error);
        if (status < 0)
            return status;
    }
}

int capture_epoch(struct epochs *epochs, struct capture_request request,
                  struct capture_result *result, struct error *error)
{
    uint64_t started_ns = clock_now_ns(), page_position;
    int status = epochs_has_lost_sink(epochs)
                     ? epochs_advance(epochs, error) ?: epochs_start_over(epochs, error)
                     : 0;
    if (status < 0)
        return status;

    bool begins_rotation = is_between_rotations(epochs);
    epochs->captures++;
    status = capture(epochs, request.must_close, &result->is_committed, &page_position, error);
    result->stall_ns = epochs->open.stall_ns += clock_now_ns() - started_ns;
    if (status == 0 && result->is_committed)
        status = commit(epochs, &request, page_position, error);
    note_audit_progress(epochs, begins_rotation);
    return status ?: epochs_advance(epochs, error);
}
