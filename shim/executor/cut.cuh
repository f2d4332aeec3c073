/* The kernels of a cut, which run while the program's streams are idle, in this order: edit, fold,
 * clear cards, capture. None of them ever waits. */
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

DEVICE void edit_group(const page_table &table, const edit &change, uint64_t nth)
{
    group *edited = &table.groups[change.first_group + nth];
    uint64_t offset = nth * GROUP_BYTES;
    auto bytes = static_cast<uint32_t>(change.end - offset < GROUP_BYTES ? change.end - offset
                                                                         : GROUP_BYTES);

    if (change.kind == EDIT_FORGET) {
        digest_replace(&table.state->totals.digest, edited, &edited->prints[lane()], nullptr,
                       edited->known >> lane() & 1, false);
        bytes = 0;
    }
    if (lane() != 0)
        return;
    if (change.kind == EDIT_TOUCH) {
        uint64_t skipped = change.start > offset ? (change.start - offset) / PAGE_BYTES : 0;
        atomicOr(&edited->pending, pages_in(bytes) & ~first_pages(skipped));
        return;
    }
    edited->address = change.address + offset;
    edited->bytes = bytes;
    edited->pending = pages_in(bytes);
    edited->extent = change.extent;
    edited->first_page = static_cast<uint32_t>(nth * GROUP_PAGES);
    edited->known = 0;
}

/* Each row of the grid makes one edit. */
KERNEL pkft_edit(page_table table, const __grid_constant__ edit_batch batch)
{
    const edit &change = batch.edits[blockIdx.y];
    for (uint64_t nth = change.start / GROUP_BYTES + grid_warp(); nth * GROUP_BYTES < change.end;
         nth += grid_warps())
        edit_group(table, change, nth);
}

DEVICE uint8_t *card_of(const page_table &table, const uint8_t *address)
{
    return &table.cards[(reinterpret_cast<uintptr_t>(address) >> PAGE_SHIFT) % CARD_COUNT];
}

/* The cards of the lane's page: two, where the extent is not aligned to pages. */
struct page_cards {
    uint8_t *first, *last;
};

DEVICE bool find_cards(const page_table &table, const group *owner, page_cards *cards)
{
    if (lane() * PAGE_BYTES >= owner->bytes)
        return false;
    const uint8_t *address = page_address(owner, lane());
    *cards = {card_of(table, address), card_of(table, address + page_bytes(owner, lane()) - 1)};
    return true;
}

/* Turns dirty cards into pending bits, or makes every page pending. Several pages may share a
 * card, so no card is cleared until this kernel has ended. */
KERNEL pkft_fold(page_table table, uint32_t everything)
{
    for (uint64_t i = grid_warp(); i < table.group_count; i += grid_warps()) {
        group *owner = &table.groups[i];
        page_cards cards;
        bool is_candidate = find_cards(table, owner, &cards) &&
                            (everything || *cards.first == CARD_DIRTY ||
                             (cards.last != cards.first && *cards.last == CARD_DIRTY));
        uint32_t candidates = __ballot_sync(ALL_LANES, is_candidate);
        if (candidates && lane() == 0)
            owner->pending |= candidates;
    }
}

/* Only a pending page can have a dirty card. */
KERNEL pkft_clear_cards(page_table table)
{
    for (uint64_t i = grid_warp(); i < table.group_count; i += grid_warps()) {
        const group *owner = &table.groups[i];
        page_cards cards;
        if (owner->pending >> lane() & 1 && find_cards(table, owner, &cards))
            *cards.first = *cards.last = CARD_CLEAN;
    }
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
DEVICE bool count_if_overflowing(const page_table &table, const group *owner)
{
    uint64_t *changed = &table.state->totals.counts.changed;
    if (owner->known)
        return false;
    bool is_full = lane() == 0 && __ldcg(changed) >= table.staging_slots;
    if (is_full)
        atomic_add(changed, __popc(owner->pending));
    return __any_sync(ALL_LANES, is_full);
}

/* Stages the pending pages that have changed. In the groups from `audit_first` up to `audit_end`
 * it checks the other pages too. */
KERNEL pkft_capture(page_table table, uint64_t audit_first, uint64_t audit_end)
{
    staging_output output = {table};
    capture_counts *counts = &table.state->totals.counts;

    for (uint64_t i = grid_warp(); i < table.group_count; i += grid_warps()) {
        group *owner = &table.groups[i];
        uint32_t pending = owner->pending;
        uint32_t candidates = audit_first <= i && i < audit_end ? pages_in(owner->bytes) : pending;
        if (!candidates || count_if_overflowing(table, owner))
            continue;

        uint32_t missed = group_collect(table.state, owner, candidates, output) & ~pending;
        if (missed && lane() == 0) {
            atomic_add(&counts->missed, __popc(missed));
            counts->missed_address = reinterpret_cast<uintptr_t>(
                page_address(owner, __ffs(static_cast<int>(missed)) - 1));
        }
    }
}

#endif
