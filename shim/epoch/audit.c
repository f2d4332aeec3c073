/* A rotation that has ended vouches for the epochs that existed at its first slice. What the
 * executor finds is only suspect, so its rotation counts once the next cut has judged that. */
#include "shim/epoch/audit.h"

#include "shim/driver/wait.h"

enum {
    SLICES_PER_ROTATION = 256,
    /* The log keeps up to two rotations' epochs, which then hold half as much as the memory. */
    AUDITED_PER_CHANGED = 4,
};

static bool is_at_start(struct epochs *epochs, enum audit_kind kind)
{
    FOR_EACH_TRACKER (tracker, epochs)
        if (tracker->audit_cursors[kind])
            return false;
    return true;
}

static void end_rotation_if_over(struct epochs *epochs, enum audit_kind kind)
{
    FOR_EACH_TRACKER (tracker, epochs)
        if (tracker->audit_cursors[kind] < tracker->table.group_count)
            return;
    epochs->rotations[kind].passed = epochs->rotations[kind].start;
    FOR_EACH_TRACKER (tracker, epochs)
        tracker->audit_cursors[kind] = 0;
}

static struct range advance_cursor(struct tracker *tracker, enum audit_kind kind, uint64_t least)
{
    uint64_t groups = tracker->table.group_count, start = tracker->audit_cursors[kind];
    uint64_t count = max_u64(divide_up(groups, SLICES_PER_ROTATION), least);
    tracker->audit_cursors[kind] = start + min_u64(count, groups - start);
    return (struct range){start, tracker->audit_cursors[kind]};
}

void audit_begin_cut(struct epochs *epochs)
{
    epochs->open.begins_rotation = is_at_start(epochs, AUDIT_IN_CUT);
}

/* A kernel that is still running may have written a page and not yet marked its card. */
struct audit_slice audit_next_slice(const struct epochs *epochs, struct tracker *tracker)
{
    if (epochs->is_concurrent)
        return (struct audit_slice){0};
    uint64_t least = max_u64(divide_up(AUDITED_PER_CHANGED * epochs->last_changed, GROUP_PAGES), 1);
    struct range groups =
        advance_cursor(tracker, AUDIT_IN_CUT, epochs->audits_everything ? UINT64_MAX : least);
    return (struct audit_slice){groups.start, groups.end, epochs->audits_everything};
}

static bool has_pages_for(const struct epochs *epochs, enum audit_kind kind)
{
    const struct extents *extents = epochs->extents;
    if (kind == AUDIT_IN_CUT)
        return extents_have(extents, PROMISE_NONE);
    return extents_have(extents, PROMISE_IMMUTABLE) || extents_have(extents, PROMISE_DECLARED);
}

uint64_t audit_end_cut(struct epochs *epochs, bool closes)
{
    uint64_t commits = epochs->commits + closes, passed = commits;
    if (epochs->open.begins_rotation)
        epochs->rotations[AUDIT_IN_CUT].start = commits;
    end_rotation_if_over(epochs, AUDIT_IN_CUT);
    if (!audit_has_slice(epochs))
        end_rotation_if_over(epochs, AUDIT_IN_BACKGROUND);

    /* After a scan, a page that is found to have been missed was missed since. */
    bool is_scan = epochs->open.flags & CUT_SCANNED && !epochs->open.pre_copies;
    bool saw_everything = epochs->audits_everything && !epochs->is_concurrent;
    for (enum audit_kind kind = 0; kind < AUDIT_KINDS; kind++) {
        struct rotation *rotation = &epochs->rotations[kind];
        if (saw_everything || (kind == AUDIT_IN_CUT && is_scan) || !has_pages_for(epochs, kind))
            rotation->start = rotation->passed = commits;
        passed = min_u64(passed, rotation->passed);
    }
    return commits - passed;
}

bool audit_has_slice(struct epochs *epochs)
{
    FOR_EACH_TRACKER (tracker, epochs)
        if (executor_has_audit(&tracker->executor))
            return true;
    return false;
}

void audit_post_slice(struct epochs *epochs)
{
    struct rotation *rotation = &epochs->rotations[AUDIT_IN_BACKGROUND];
    if (audit_has_slice(epochs))
        return;
    end_rotation_if_over(epochs, AUDIT_IN_BACKGROUND);
    if (rotation->passed >= epochs->commits)
        return;

    if (is_at_start(epochs, AUDIT_IN_BACKGROUND))
        rotation->start = epochs->commits;
    FOR_EACH_TRACKER (tracker, epochs) {
        struct range groups = advance_cursor(tracker, AUDIT_IN_BACKGROUND, BLOCK_WARPS);
        executor_post_audit(&tracker->executor, groups.start, groups.end);
        tracker->may_have_suspects = true;
    }
}

int audit_advance(struct epochs *epochs, struct error *error)
{
    if (epochs->pauses || epochs_has_tasks(epochs) || epochs_has_lost_sink(epochs) ||
        epochs_is_leased(epochs))
        return 0;
    FOR_EACH_TRACKER (tracker, epochs)
        if (executor_has_audit(&tracker->executor))
            return epochs_lease(epochs, tracker, error);
    return 0;
}

int audit_seal(struct epochs *epochs, struct extent *extent, bool is_resumed, struct digest *digest,
               struct error *error)
{
    struct tracker *tracker = &epochs->trackers[extent->context];
    driver_enter(tracker->context);
    int status = tracker_update(tracker, epochs->extents, &epochs->key, error)
                     ?: tracker_seal(tracker, extent, epochs->audit_clock + !is_resumed, error)
                     ?: wait_for_stream(tracker->executor.stream, error);
    driver_leave();
    *digest = tracker->totals->counts.sealed;
    extent->is_sealed = status == 0;
    return status;
}

/* An immutable extent is in no digest, so it starts anew. */
int audit_demote(struct epochs *epochs, struct extent *extent, struct error *error)
{
    struct tracker *tracker = &epochs->trackers[extent->context];
    bool was_immutable = extent->promise == PROMISE_IMMUTABLE;
    extent->promise = PROMISE_NONE;
    if (was_immutable)
        return epochs_forget(epochs, extent) < 0 ? error_no_memory(error) : 0;
    driver_enter(tracker->context);
    int status = tracker_demote(tracker, extent, error);
    driver_leave();
    return status;
}
