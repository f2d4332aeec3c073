/* A cut captures in passes. Usually the first stages every changed page, and the epoch is committed
 * before they have drained. If staging overflows, the executor sends the rest straight from the
 * program's memory, either while the program runs or while it is held, and another pass follows. */
#include "shim/epoch/capture.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/message.h"
#include "shim/epoch/audit.h"
#include "shim/epoch/start_over.h"

enum {
    MAX_PRE_COPIES = 8
};

struct findings {
    uint64_t changed, staged;
    uint64_t missed, missed_address;
    uint64_t broken_address, spoiled;
};

/* A twin that is still running could mark a card between the fold and the clearing. The fold runs
 * even with nothing to do, so that a profile or a trace shows where each cut begins. */
static int first_pass(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    bool clears_cards = epochs->written.cards && !epochs->is_concurrent;
    if (tracker->executor.is_leased)
        executor_ask_to_leave(&tracker->executor);
    return tracker_update(tracker, epochs->extents, &epochs->key, error)
        ?: tracker_touch(tracker, epochs->extents, &epochs->written, error)
        ?: tracker_discard(tracker, epochs->extents, &epochs->discarded, error)
        ?: tracker_fold(tracker, &epochs->written, error)
        ?: (clears_cards ? tracker_clear_cards(tracker, error) : 0)
        ?: tracker_capture(tracker, audit_next_slice(epochs, tracker), error);
}

/* It reads all of an extent that has broken its promise, to date the breach. */
static int later_pass(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    const struct extent *broken = epochs->open.broken;
    struct range groups =
        broken && broken->context == tracker->slot ? tracker_groups_of(broken) : (struct range){0};
    return (write_set_needs_fold(&epochs->written) ? tracker_fold(tracker, &epochs->written, error)
                                                   : 0)
               ?: tracker_capture(tracker, (struct audit_slice){groups.start, groups.end, true},
                                  error);
}

static int post_tasks(struct tracker *tracker, struct page_ring pages, struct error *error)
{
    CUdeviceptr ring;
    if (!tracker->totals->counts.changed)
        return 0;
    driver_enter(tracker->context);
    int status = DRIVER(error, cuMemHostGetDevicePointer_v2, &ring, pages.ring, 0);
    driver_leave();
    if (status < 0)
        return status;

    pages.ring = (struct ring *)ring;
    uint64_t changed = tracker->totals->counts.changed, slots = tracker->table.staging_slots;
    executor_post(&tracker->executor, (struct task){TASK_DRAIN, min_u64(changed, slots), pages});
    tracker->table.is_pre_copied = changed > slots;
    if (tracker->table.is_pre_copied)
        executor_post(&tracker->executor,
                      (struct task){TASK_PRE_COPY, tracker->table.group_count, pages});
    return 0;
}

static int run_pass(struct epochs *epochs,
                    int (*pass)(struct epochs *, struct tracker *, struct error *),
                    struct findings *found, struct error *error)
{
    epochs->written.everything |= epochs->is_aliased && pass == first_pass;
    if (epochs->written.everything && extents_have(epochs->extents, PROMISE_NONE))
        epochs->open.flags |= CUT_SCANNED;
    int status = epochs_for_all(epochs, pass, error);
    write_set_clear(&epochs->written);
    epochs->discarded.list.count = 0;

    *found = (struct findings){0};
    FOR_EACH_TRACKER (tracker, epochs) {
        if (status < 0)
            break;
        const struct capture_counts *counts = &tracker->totals->counts;
        found->changed += counts->changed;
        found->staged += min_u64(counts->changed, tracker->table.staging_slots);
        found->missed += counts->missed;
        found->missed_address = counts->missed_address ?: found->missed_address;
        found->broken_address = counts->broken_address ?: found->broken_address;
        found->spoiled = max_u64(found->spoiled, counts->spoiled);
        tracker->may_have_suspects |= counts->broken_address != 0;
        status = post_tasks(tracker, epochs->sink->pages, error);
    }
    return status;
}

/* The cards cannot be trusted: this cut and all later ones scan every page. */
static void report_miss(struct epochs *epochs, const struct findings *found)
{
    struct error reason;
    uint64_t spoiled = epochs->commits - epochs->rotations[AUDIT_IN_CUT].passed;
    error_set(&reason, 0,
              "the audit found a changed page that was not tracked, at %#" PRIx64 " (%" PRIu64
              " in all)",
              found->missed_address, found->missed);
    message("%s; epochs revoked: %" PRIu64 "; every cut now scans all memory", reason.text,
            spoiled);
    if (spoiled)
        epochs->sink->revoke(epochs->sink, spoiled, reason.text);
    epochs->rotations[AUDIT_IN_CUT] = (struct rotation){epochs->commits, epochs->commits};
    epochs->open.missed_pages += found->missed;
    epochs->is_aliased = epochs->written.everything = true;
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
        if (extent->has_groups && extent->promise != PROMISE_IMMUTABLE)
            list[count++] = (struct log_extent){extent->id, extent->address, extent->length,
                                                extent->kind, extent->context};
    }
    qsort(list, count, sizeof *list, by_id);

    bool is_audited = epochs->audits_everything && !epochs->is_concurrent;
    struct channel_commit epoch = {
        .page_position = page_position,
        .cut = {.digest = epochs_digest(epochs),
                .calls = request->calls,
                .launches = request->launches,
                .attempt = epochs->captures,
                .stall_ns = epochs->open.stall_ns,
                .run_ns = request->run_ns,
                .missed_pages = epochs->open.missed_pages,
                .flags = epochs->open.flags | (is_audited ? CUT_AUDITED : 0),
                .step = request->step,
                .unaudited = audit_end_cut(epochs, true)},
    };
    epochs->sink->commit(epochs->sink, &epoch, list, count);
    free(list);

    /* A new daemon's ring starts from 0. */
    bool is_next = epochs->commits && page_position >= epochs->last_page_position;
    epochs->last_changed = is_next ? page_position - epochs->last_page_position : 0;
    epochs->last_page_position = page_position;
    epochs->commits++;
    epochs->audit_clock++;
    if (!(epochs->open.flags & CUT_STREAMED))
        epochs->pre_copy_is_futile = false;
    epochs->open = (struct open_epoch){0};
    return 0;
}

static int gauge_breach(struct epochs *epochs, uint64_t address, struct capture_result *result,
                        struct error *error)
{
    struct findings found = {0};
    epochs->open.broken = extents_find(epochs->extents, address);
    int status = epochs_wait(epochs, epochs_is_drained, error)
                     ?: run_pass(epochs, later_pass, &found, error);
    epochs->open.broken = NULL;
    result->broken_address = address;
    result->spoiled = min_u64(found.spoiled, epochs->commits);
    return status;
}

/* Gives the epoch's end in the page ring, or leaves the epoch open. */
static int capture(struct epochs *epochs, bool must_close, struct capture_result *result,
                   uint64_t *page_position, struct error *error)
{
    for (bool is_first = true;; is_first = false) {
        struct findings found;
        int status = run_pass(epochs, is_first ? first_pass : later_pass, &found, error);
        if (status < 0)
            return status;

        *page_position = load_acquire(&epochs->sink->pages.ring->published) + found.staged;
        result->is_committed =
            found.changed == found.staged && !found.missed && !found.broken_address;
        if (result->is_committed)
            return 0;
        if (found.missed) {
            report_miss(epochs, &found);
        } else if (found.broken_address) {
            return gauge_breach(epochs, found.broken_address, result, error);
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
    uint64_t started_ns = clock_now_ns(), page_position = 0;
    *result = (struct capture_result){0};
    int status = epochs_has_lost_sink(epochs)
                     ? epochs_advance(epochs, error) ?: epochs_start_over(epochs, error)
                     : 0;
    status = status ?: epochs_register_ring(epochs, epochs->sink->pages, error);
    if (status < 0)
        return status;

    epochs->captures++;
    audit_begin_cut(epochs);
    status = capture(epochs, request.must_close, result, &page_position, error);
    result->stall_ns = epochs->open.stall_ns += clock_now_ns() - started_ns;
    if (status == 0 && result->is_committed)
        status = commit(epochs, &request, page_position, error);
    else if (status == 0 && !result->broken_address)
        audit_end_cut(epochs, false);
    return status ?: epochs_advance(epochs, error);
}
