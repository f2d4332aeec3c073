/* The kernels of a cut, in this order: edit, fold, clear cards, capture. None of them ever waits.
 * Most groups have nothing to do in most cuts, so one thread looks at each, and reads as little of
 * it as it can. */
#ifndef PKFT_SHIM_EXECUTOR_CUT_CUH
#define PKFT_SHIM_EXECUTOR_CUT_CUH

#include "shim/executor/group.cuh"
#include "shim/memory/layout.h"

#define KERNEL extern "C" __global__ __launch_bounds__(BLOCK_THREADS) void

DEVICE uint64_t grid_warp()
{
    return static_cast<uint64_t>(blockIdx.x) * BLOCK_WARPS + warp();
}

DEVICE uint64_t grid_warps()
{
    return static_cast<uint64_t>(gridDim.x) * BLOCK_WARPS;
}

DEVICE uint64_t grid_thread()
{
    return static_cast<uint64_t>(blockIdx.x) * BLOCK_THREADS + threadIdx.x;
}

DEVICE uint64_t grid_threads()
{
    return static_cast<uint64_t>(gridDim.x) * BLOCK_THREADS;
}

/* Gives these pages back the fingerprint that the digest counts for them. */
DEVICE void drop_baselines(const page_table &table, group *owner, group_head *head, uint32_t pages)
{
    if (!(head->watched & pages))
        return;
    if ((head->watched & pages) >> lane() & 1)
        owner->prints[lane()] = table.state->zero_print;
    head->watched &= ~pages;
    if (lane() == 0)
        owner->head.watched = head->watched;
}

/* Starts to watch the discarded pages that are no longer pending. Those have been logged as zeros,
 * so any of them gives the fingerprint that drop_baselines() puts back. */
DEVICE void take_baselines(const page_table &table, group *owner)
{
    __syncwarp(); /* lane 0 has written the head */
    group_head head = head_of(owner);
    uint32_t fresh = unwatched_pages(head) & ~head.pending;
    if (fresh && lane() == lowest_bit(fresh))
        table.state->zero_print = owner->prints[lane()];
    for (uint32_t left = fresh; left; left &= left - 1) {
        unsigned index = lowest_bit(left);
        fingerprint print = page_fingerprint(group_load_page(head, index));
        if (lane() == index)
            owner->prints[index] = print;
    }
    if (lane() == 0)
        owner->head.watched = head.watched | fresh;
}

DEVICE void forget_group(const page_table &table, group *forgotten)
{
    group_head head = head_of(forgotten);
    drop_baselines(table, forgotten, &head, ALL_LANES);
    if (head.extent)
        digest_replace(&table.state->totals.digest, head, &forgotten->prints[lane()], nullptr,
                       head.known >> lane() & 1, false);
    if (lane() == 0)
        forgotten->head = {};
}

/* For one thread. The edit reaches `bytes` into the group, which is its extent's nth. */
DEVICE void edit_head(const page_table &table, group_head *head, const edit &change, uint64_t nth,
                      uint32_t bytes)
{
    uint64_t offset = nth * GROUP_BYTES;
    uint64_t skipped = change.start > offset ? (change.start - offset) / PAGE_BYTES : 0;
    uint32_t pages = pages_in(bytes) & ~first_pages(skipped);
    if (change.kind == EDIT_TOUCH) {
        atomicAnd(&head->discarded, ~pages);
        atomicOr(&head->pending, pages);
    } else if (change.kind == EDIT_DISCARD) {
        /* A watched page may have been written before this discard, and so loses its baseline. */
        atomicOr(&head->pending, pages & (~atomicOr(&head->discarded, pages) | head->watched));
    } else if (change.kind == EDIT_DEMOTE) {
        head->promise = PROMISE_NONE;
        head->pending = pages;
        head->discarded = head->suspect = 0;
    } else {
        group_head defined = {change.address + offset, change.extent, bytes,
                              static_cast<uint32_t>(nth * GROUP_PAGES), pages};
        defined.audited = static_cast<uint32_t>(table.commits);
        defined.promise = change.promise;
        defined.tile_pages = bytes == GROUP_BYTES ? change.tile_pages : 0;
        *head = defined;
    }
}

/* For each of `warps` warps, of which this is the `own`. */
DEVICE void edit_groups(const page_table &table, const edit &change, uint64_t own, uint64_t warps)
{
    for (uint64_t nth = change.start / GROUP_BYTES + own; nth * GROUP_BYTES < change.end;
         nth += warps) {
        group *edited = &table.groups[change.first_group + nth];
        uint64_t left = change.end - nth * GROUP_BYTES;
        if (change.kind == EDIT_FORGET)
            forget_group(table, edited);
        else if (lane() == 0)
            edit_head(table, &edited->head, change, nth,
                      static_cast<uint32_t>(left < GROUP_BYTES ? left : GROUP_BYTES));
    }
}

/* A bit for each dirty one of eight cards, from a multiple of eight. */
DEVICE uint64_t dirty_in_word(const page_table &table, uint64_t card)
{
    static_assert(CARD_DIRTY == 0 && CARD_CLEAN == 1, "a card's lowest bit tells");
    uint64_t word = __ldcg(reinterpret_cast<const uint64_t *>(table.cards + card % CARD_COUNT));
    return (~word & UINT64_C(0x0101010101010101)) * UINT64_C(0x0102040810204080) >> 56;
}

/* Where the extent is not aligned to pages, each of its pages has two cards. */
DEVICE uint32_t dirty_pages(const page_table &table, const group_head *head)
{
    uint64_t address = head->address, first = address >> PAGE_SHIFT, dirty = 0;
    unsigned skipped = first % 8, skew = address % PAGE_BYTES;
#pragma unroll
    for (unsigned at = 0; at <= GROUP_PAGES; at += 8)
        if (at < GROUP_PAGES || skipped || skew)
            dirty |= dirty_in_word(table, first - skipped + at) << at;
    if (!dirty)
        return 0;

    uint32_t bytes = head->bytes;
    dirty = dirty >> skipped & ((UINT64_C(1) << (skew + bytes + PAGE_BYTES - 1) / PAGE_BYTES) - 1);
    return static_cast<uint32_t>(skew ? dirty | dirty >> 1 : dirty) & pages_in(bytes);
}

DEVICE void fold_group(const page_table &table, uint64_t index, uint32_t scanned,
                       uint32_t has_cards)
{
    group_head *head = &table.groups[index].head;
    uint32_t written = 0;
    if (scanned && scanned >> head->promise & 1)
        written = pages_in(head->bytes);
    else if (has_cards)
        written = dirty_pages(table, head);
    if (written) {
        head->pending |= written;
        head->discarded &= ~written;
    }
}

/* Gives `visit` each group for which `is_wanted`, with a whole warp. Neighbouring groups go to
 * different warps. `prepare` is called by all of the block's threads before its first visit. */
template <typename Test, typename Prepare, typename Visit>
DEVICE void for_groups(const page_table &table, Test is_wanted, Prepare prepare, Visit visit)
{
    bool is_prepared = false;
    for (uint64_t base = 0; base < table.group_count; base += grid_threads()) {
        uint64_t first = base + grid_warp(), own = first + lane() * grid_warps();
        uint32_t wanted = __ballot_sync(ALL_LANES, own < table.group_count && is_wanted(own));
        if (!is_prepared && __syncthreads_or(static_cast<int>(wanted))) {
            prepare();
            is_prepared = true;
        }
        for (; wanted; wanted &= wanted - 1)
            visit(first + lowest_bit(wanted) * grid_warps());
    }
}

DEVICE uint8_t *card_of(const page_table &table, const uint8_t *address)
{
    return &table.cards[(reinterpret_cast<uintptr_t>(address) >> PAGE_SHIFT) % CARD_COUNT];
}

DEVICE void clear_group(const page_table &table, const group_head &head)
{
    if (!(head.pending >> lane() & 1))
        return;
    const uint8_t *address = page_address(head, lane());
    *card_of(table, address) = CARD_CLEAN;
    *card_of(table, address + page_bytes(head, lane()) - 1) = CARD_CLEAN;
}

/* The block that ends last hands the totals to the host, which saves a copy and a memset. */
DEVICE void report_totals(const page_table &table)
{
    device_state *state = table.state;
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    __threadfence(); /* the block's counts come before its being done */
    if (atomic_add(&state->blocks_done, 1) + 1 != gridDim.x)
        return;
    __threadfence();
#pragma unroll
    for (unsigned i = 0; i < sizeof(totals) / sizeof(uint64_t); i++)
        reinterpret_cast<uint64_t *>(table.report)[i] =
            __ldcg(reinterpret_cast<const uint64_t *>(&state->totals) + i);
    state->totals.counts = {};
    state->blocks_done = 0;
}

struct staging_output {
    const page_table &table;

    __device__ __forceinline__ bool take(const page &content, page_tag tag) const
    {
        uint64_t slot = warp_reserve(&table.state->totals.counts.changed, 1);
        if (slot >= table.staging_slots)
            return false;
        slot_fill(&table.staged_tags[slot], table.staged_pages + slot * PAGE_BYTES, content, tag);
        return true;
    }
};

/* A first epoch is far larger than the staging buffer. Once that is full, pages that are unknown,
 * and so certain to be logged, are counted without being read. */
DEVICE bool count_if_overflowing(const page_table &table, const group_head &head)
{
    uint64_t *changed = &table.state->totals.counts.changed;
    if (head.known)
        return false;
    bool is_full = lane() == 0 && __ldcg(changed) >= table.staging_slots;
    if (is_full)
        atomic_add(changed, __popc(head.pending));
    return __any_sync(ALL_LANES, is_full);
}

/* A page that is pending was written in plain sight since the last commit, which spoils none. */
DEVICE void report_broken(const page_table &table, group *owner, const group_head &head,
                          uint32_t broken)
{
    capture_counts *counts = &table.state->totals.counts;
    auto since_audit = static_cast<int32_t>(table.commits - head.audited);
    counts->broken_address = reinterpret_cast<uintptr_t>(page_address(head, lowest_bit(broken)));
    if (broken & ~head.pending && since_audit > 0)
        atomicMax(reinterpret_cast<unsigned long long *>(&counts->spoiled), since_audit);
    /* They stay as they were, to be met again until the extent has lost its promise. */
    owner->head.suspect = broken;
    owner->head.pending |= broken & head.pending;
}

DEVICE void report_missed(const page_table &table, const group_head &head, uint32_t missed)
{
    capture_counts *counts = &table.state->totals.counts;
    atomic_add(&counts->missed, __popc(missed));
    counts->missed_address = reinterpret_cast<uintptr_t>(page_address(head, lowest_bit(missed)));
}

DEVICE bool lacks_baselines(const group_head &head)
{
    return head.promise == PROMISE_DECLARED && unwatched_pages(head);
}

/* This comes between whatever makes a page pending and a pre-copy, which so meets none that is
 * watched. */
DEVICE void capture_group(const page_table &table, group *owner, bool is_audited)
{
    group_head head = head_of(owner);
    if (count_if_overflowing(table, head))
        return;
    drop_baselines(table, owner, &head, head.pending);

    uint32_t candidates = head.pending | ((is_audited ? pages_in(head.bytes) : head.suspect) &
                                          ~unwatched_pages(head));
    uint32_t allowed = head.promise == PROMISE_NONE       ? ALL_LANES
                       : head.promise == PROMISE_DECLARED ? head.pending
                                                          : 0;
    staging_output output = {table};
    uint32_t changed =
        group_collect(&table.state->totals.digest, owner, head, candidates, allowed, output);
    if (!(changed & ~allowed))
        group_note_clean(table, owner, head, candidates);
    if (lane() == 0 && changed & ~allowed)
        report_broken(table, owner, head, changed & ~allowed);
    else if (lane() == 0 && changed & ~head.pending)
        report_missed(table, head, changed & ~head.pending);
    if (lacks_baselines(head))
        take_baselines(table, owner);
}

DEVICE bool is_audited(const page_table &table, uint64_t index, const audit_slice &slice)
{
    return slice.first <= index && index < slice.end &&
           (slice.has_promised || table.groups[index].head.promise == PROMISE_NONE);
}

DEVICE bool needs_capture(const page_table &table, uint64_t index, const audit_slice &slice,
                          uint32_t has_suspects)
{
    const group_head *head = &table.groups[index].head;
    return head->pending || (has_suspects && head->suspect) || is_audited(table, index, slice) ||
           (table.is_pre_copied && lacks_baselines(*head));
}

DEVICE void seal_group(const page_table &table, group *owner, uint32_t audited)
{
    group_head head = head_of(owner);
    no_output output;
    group_collect(&table.state->totals.counts.sealed, owner, head, pages_in(head.bytes), ALL_LANES,
                  output);
    if (lane() == 0)
        owner->head.audited = audited;
}

#ifndef PKFT_BORROWED_GRID

/* Each row of the grid makes one edit. */
KERNEL pkft_edit(page_table table, const __grid_constant__ edit_batch batch)
{
    edit_groups(table, batch.edits[blockIdx.y], grid_warp(), grid_warps());
}

/* Turns dirty cards into pending bits, and makes every page pending whose promise has its bit in
 * `scanned`. Several pages may share a card, so no card is cleared until this kernel has ended. */
KERNEL pkft_fold(page_table table, uint32_t scanned, uint32_t has_cards)
{
    for (uint64_t i = grid_thread(); i < table.group_count; i += grid_threads())
        fold_group(table, i, scanned, has_cards);
}

/* Only a pending page can have a dirty card. */
KERNEL pkft_clear_cards(page_table table)
{
    for_groups(
        table, [&](uint64_t i) { return table.groups[i].head.pending != 0; }, [] {},
        [&](uint64_t i) { clear_group(table, head_of(&table.groups[i])); });
}

/* Stages the pending pages that have changed, judges the suspects, audits a slice, and takes the
 * baselines of discarded pages. */
KERNEL pkft_capture(page_table table, audit_slice slice, uint32_t has_suspects)
{
    for_groups(
        table, [&](uint64_t i) { return needs_capture(table, i, slice, has_suspects); },
        [&] { block_load_key(&table.state->key); },
        [&](uint64_t i) { capture_group(table, &table.groups[i], is_audited(table, i, slice)); });
    report_totals(table);
}

/* Takes the first fingerprints of an immutable extent's groups, and reports their digest. They are
 * right for `audited` commits. */
KERNEL pkft_seal(page_table table, uint64_t first, uint64_t end, uint32_t audited)
{
    block_load_key(&table.state->key);
    for (uint64_t i = first + grid_warp(); i < end; i += grid_warps())
        seal_group(table, &table.groups[i], audited);
    report_totals(table);
}

#endif
#endif
