/* Allocates groups to extents, and turns the host's knowledge into edits of the device's table. */
#include "shim/epoch/tracker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "shim/driver/wait.h"
#include "shim/memory/cards.h"

/* Beyond a group for each 128 KiB of the GPU, for extents that fill theirs only in part. */
enum {
    SPARE_GROUPS = 1024
};

static int allocate(void *pointer, uint64_t bytes, struct error *error)
{
    CUdeviceptr address = 0;
    int status = DRIVER(error, cuMemAlloc_v2, &address, bytes);
    memcpy(pointer, &address, sizeof address);
    return status;
}

/* All of pkft's memory is taken at once, before the program can fill the GPU. */
static int allocate_table(struct tracker *tracker, CUdevice device, uint64_t staging_bytes,
                          struct error *error)
{
    struct page_table *table = &tracker->table;
    size_t device_bytes = 0;
    driver.cuDeviceTotalMem_v2(&device_bytes, device);
    tracker->group_capacity = device_bytes / GROUP_BYTES + SPARE_GROUPS;
    table->staging_slots = staging_bytes / PAGE_BYTES;
    return allocate(&table->state, sizeof *table->state, error)
        ?: allocate(&table->groups, tracker->group_capacity * sizeof *table->groups, error)
        ?: allocate(&table->staged_tags, table->staging_slots * sizeof *table->staged_tags, error)
        ?: allocate(&table->staged_pages, table->staging_slots * PAGE_BYTES, error)
        ?: DRIVER(error, cuMemsetD8Async, (CUdeviceptr)table->state, 0, sizeof *table->state, tracker->executor.stream)
        ?: DRIVER(error, cuMemHostAlloc, (void **)&tracker->totals, sizeof *tracker->totals, CU_MEMHOSTALLOC_DEVICEMAP)
        ?: DRIVER(error, cuMemHostGetDevicePointer_v2, (CUdeviceptr *)&table->report, tracker->totals, 0);
}

int tracker_init(struct tracker *tracker, unsigned slot, CUcontext context, uint64_t staging_bytes,
                 struct error *error)
{
    *tracker = (struct tracker){.slot = slot};
    CUdevice device = 0;
    int status = DRIVER(error, cuCtxGetDevice, &device)
        ?: executor_init(&tracker->executor, device, error)
        ?: allocate_table(tracker, device, staging_bytes, error)
        ?: cards_create(slot, device, tracker->executor.stream, error);
    if (status < 0)
        return status;
    tracker->table.cards = (uint8_t *)cards_address(slot);
    tracker->context = context;
    return wait_for_stream(tracker->executor.stream, error);
}

void tracker_release(struct tracker *tracker)
{
    if (tracker->context)
        cards_destroy(tracker->slot);
    executor_release(&tracker->executor);
    ranges_release(&tracker->used_groups);
    free(tracker->forgotten.items);
    *tracker = (struct tracker){0};
}

static struct edit edit_of(enum edit_kind kind, const struct extent *extent, uint64_t start,
                           uint64_t end)
{
    return (struct edit){.kind = (uint8_t)kind,
                         .promise = (uint8_t)extent->promise,
                         .tile_pages = (uint16_t)extent->tile_pages,
                         .first_group = extent->first_group,
                         .extent = extent->promise == PROMISE_IMMUTABLE ? 0 : extent->id,
                         .address = extent->address,
                         .start = start,
                         .end = end};
}

static int launch_edits(struct tracker *tracker, struct edits *edits, struct error *error)
{
    int status = 0;
    for (size_t first = 0; first < edits->count && status == 0; first += BATCH_EDITS) {
        struct edit_batch batch = {0};
        unsigned count = (unsigned)min_u64(edits->count - first, BATCH_EDITS);
        uint64_t widest = 0;
        for (unsigned i = 0; i < count; i++) {
            batch.edits[i] = edits->items[first + i];
            widest = max_u64(widest, batch.edits[i].end - batch.edits[i].start);
        }
        status = executor_launch(&tracker->executor, KERNEL_EDIT, divide_up(widest, GROUP_BYTES),
                                 count, (void *[]){&tracker->table, &batch}, error);
    }
    free(edits->items);
    *edits = (struct edits){0};
    return status;
}

struct range tracker_groups_of(const struct extent *extent)
{
    return (struct range){extent->first_group,
                          extent->first_group + divide_up(extent->length, GROUP_BYTES)};
}

int tracker_forget(struct tracker *tracker, struct extent *extent)
{
    if (!extent->has_groups)
        return 0;
    extent->has_groups = extent->is_sealed = false;
    return ARRAY_PUSH(&tracker->forgotten, edit_of(EDIT_FORGET, extent, 0, extent->length))
               ?: ranges_remove(&tracker->used_groups, tracker_groups_of(extent));
}

int tracker_flush_forgotten(struct tracker *tracker, struct error *error)
{
    return launch_edits(tracker, &tracker->forgotten, error);
}

static int grow_table(struct tracker *tracker, uint64_t groups, struct error *error)
{
    struct page_table *table = &tracker->table;
    CUstream stream = tracker->executor.stream;
    uint64_t capacity = groups + groups / 4;
    struct group *grown;
    int status = allocate(&grown, capacity * sizeof *grown, error)
        ?: DRIVER(error, cuMemcpyDtoDAsync_v2, (CUdeviceptr)grown, (CUdeviceptr)table->groups,
                  table->group_count * sizeof *grown, stream)
        ?: wait_for_stream(stream, error);
    if (status < 0)
        return status;
    driver.cuMemFree_v2((CUdeviceptr)table->groups);
    table->groups = grown;
    tracker->group_capacity = capacity;
    return 0;
}

/* First fit leaves no group below `group_count` that was never defined. */
static int define_new_extents(struct tracker *tracker, struct extents *extents, struct error *error)
{
    struct edits edits = {0};
    uint64_t group_count = tracker->table.group_count;
    int status = 0;
    for (size_t i = 0; i < extents->list.count && status == 0; i++) {
        struct extent *extent = &extents->list.items[i];
        if (extent->context != tracker->slot || extent->has_groups || extent->is_dormant)
            continue;
        extent->first_group = (uint32_t)ranges_find_gap(&tracker->used_groups, 0,
                                                        divide_up(extent->length, GROUP_BYTES));
        extent->has_groups = true;
        group_count = max_u64(group_count, tracker_groups_of(extent).end);
        if (ranges_add(&tracker->used_groups, tracker_groups_of(extent)) < 0 ||
            ARRAY_PUSH(&edits, edit_of(EDIT_DEFINE, extent, 0, extent->length)) < 0)
            status = error_no_memory(error);
    }
    if (status == 0 && group_count > tracker->group_capacity)
        status = grow_table(tracker, group_count, error);
    if (status < 0) {
        free(edits.items);
        return status;
    }
    tracker->table.group_count = group_count;
    return launch_edits(tracker, &edits, error);
}

int tracker_update(struct tracker *tracker, struct extents *extents,
                   const struct fingerprint_key *key, struct error *error)
{
    int status = 0;
    if (!tracker->has_key)
        status = DRIVER(error, cuMemcpyHtoDAsync_v2, (CUdeviceptr)&tracker->table.state->key, key,
                        sizeof *key, tracker->executor.stream);
    tracker->has_key = true;
    return status ?: tracker_flush_forgotten(tracker, error) ?: define_new_extents(tracker, extents, error);
}

/* What an edit of a range of addresses comes to in one extent. */
static struct edit clip_edit(enum edit_kind kind, const struct extent *extent, struct range range)
{
    uint64_t start = max_u64(range.start, extent->address) - extent->address;
    uint64_t end = min_u64(range.end - extent->address, extent->length);
    if (kind == EDIT_DISCARD) {
        start = round_up(start, PAGE_BYTES);
        end -= end < extent->length ? end % PAGE_BYTES : 0;
    }
    return edit_of(kind, extent, start, end);
}

/* `is_scanned` leaves out the extents that a scan reaches. */
static int edit_ranges(struct tracker *tracker, const struct extents *extents, enum edit_kind kind,
                       const struct ranges *ranges, bool is_scanned, struct error *error)
{
    struct edits edits = {0};
    for (size_t nth = 0; nth < ranges->list.count; nth++) {
        struct range range = ranges->list.items[nth];
        for (size_t i = extents_search(extents, range.start);
             i < extents->list.count && extents->list.items[i].address < range.end; i++) {
            const struct extent *extent = &extents->list.items[i];
            struct edit edit = clip_edit(kind, extent, range);
            if (extent->context != tracker->slot || !extent->has_groups || edit.start >= edit.end ||
                (is_scanned && extent->promise == PROMISE_NONE) ||
                (kind == EDIT_DISCARD && extent->promise == PROMISE_IMMUTABLE))
                continue;
            if (ARRAY_PUSH(&edits, edit) < 0) {
                free(edits.items);
                return error_no_memory(error);
            }
        }
    }
    return launch_edits(tracker, &edits, error);
}

int tracker_touch(struct tracker *tracker, const struct extents *extents,
                  const struct write_set *writes, struct error *error)
{
    return edit_ranges(tracker, extents, EDIT_TOUCH, &writes->ranges, writes->everything, error);
}

int tracker_discard(struct tracker *tracker, const struct extents *extents,
                    const struct ranges *discarded, struct error *error)
{
    return edit_ranges(tracker, extents, EDIT_DISCARD, discarded, false, error);
}

int tracker_demote(struct tracker *tracker, const struct extent *extent, struct error *error)
{
    struct edits edits = {0};
    if (ARRAY_PUSH(&edits, edit_of(EDIT_DEMOTE, extent, 0, extent->length)) < 0)
        return error_no_memory(error);
    return launch_edits(tracker, &edits, error);
}

static uint64_t warps_for_a_thread_each(const struct tracker *tracker)
{
    return divide_up(tracker->table.group_count, 32);
}

int tracker_fold(struct tracker *tracker, const struct write_set *writes, struct error *error)
{
    uint32_t has_cards = writes->cards;
    uint32_t scanned = (writes->everything ? 1U << PROMISE_NONE : 0) |
                       (writes->declared_too ? 1U << PROMISE_DECLARED : 0);
    return executor_launch(&tracker->executor, KERNEL_FOLD, warps_for_a_thread_each(tracker), 1,
                           (void *[]){&tracker->table, &scanned, &has_cards}, error);
}

int tracker_clear_cards(struct tracker *tracker, struct error *error)
{
    return executor_launch(&tracker->executor, KERNEL_CLEAR_CARDS, warps_for_a_thread_each(tracker),
                           1, (void *[]){&tracker->table}, error);
}

int tracker_read_totals(struct tracker *tracker, struct error *error)
{
    return DRIVER(error, cuMemcpyDtoHAsync_v2, tracker->totals,
                  (CUdeviceptr)&tracker->table.state->totals, sizeof *tracker->totals,
                  tracker->executor.stream);
}

int tracker_capture(struct tracker *tracker, struct audit_slice slice, struct error *error)
{
    uint32_t has_suspects = tracker->may_have_suspects;
    int status = executor_launch(&tracker->executor, KERNEL_CAPTURE, tracker->table.group_count, 1,
                                 (void *[]){&tracker->table, &slice, &has_suspects}, error);
    if (status == 0)
        tracker->table.is_pre_copied = false;
    return status;
}

int tracker_seal(struct tracker *tracker, const struct extent *extent, uint64_t audited_commits,
                 struct error *error)
{
    struct range groups = tracker_groups_of(extent);
    uint32_t audited = (uint32_t)audited_commits;
    return executor_launch(&tracker->executor, KERNEL_SEAL, groups.end - groups.start, 1,
                           (void *[]){&tracker->table, &groups.start, &groups.end, &audited},
                           error);
}
