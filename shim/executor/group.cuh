/* Finds the changed pages of one group and keeps its fingerprints and the digest. A cut's capture,
 * a pre-copy and a restore's verification differ only in where the changed pages go. */
#ifndef PKFT_SHIM_EXECUTOR_GROUP_CUH
#define PKFT_SHIM_EXECUTOR_GROUP_CUH

#include "shim/executor/page.cuh"

/* A bit for each of the first `count` pages; `count` is at most 32. */
DEVICE uint32_t first_pages(uint64_t count)
{
    return static_cast<uint32_t>((UINT64_C(1) << count) - 1);
}

DEVICE uint32_t pages_in(uint32_t group_bytes)
{
    return first_pages((group_bytes + PAGE_BYTES - 1) / PAGE_BYTES);
}

DEVICE uint8_t *page_address(const group *owner, unsigned index)
{
    return reinterpret_cast<uint8_t *>(owner->address) + index * PAGE_BYTES;
}

DEVICE unsigned page_bytes(const group *owner, unsigned index)
{
    return min(owner->bytes - index * PAGE_BYTES, static_cast<unsigned>(PAGE_BYTES));
}

/* Changes what the digest counts for the page of each lane. */
DEVICE void digest_replace(digest *sum, const group *owner, const fingerprint *before,
                           const fingerprint *after, bool has_before, bool has_after)
{
    uint32_t number = owner->first_page + lane();
#pragma unroll
    for (unsigned half = 0; half < 2; half++) {
        uint64_t change = has_after ? digest_term(owner->extent, number, after->half[half]) : 0;
        change -= has_before ? digest_term(owner->extent, number, before->half[half]) : 0;
        change = warp_sum(change);
        if (lane() == 0)
            atomic_add(&sum->half[half], change);
    }
}

/* Reads the `candidates` and offers each changed one to `output.take(page, tag)`, which may
 * refuse it. A page that is taken gets its new fingerprint; one that is refused stays pending.
 * Returns the changed pages. */
template <typename Output>
DEVICE uint32_t group_collect(device_state *state, group *owner, uint32_t candidates,
                              Output &output)
{
    uint32_t known = owner->known, changed = 0, taken = 0;
    fingerprint before = {}, after = {};
    if ((candidates & known) >> lane() & 1)
        before = owner->prints[lane()];

    for (uint32_t left = candidates; left; left &= left - 1) {
        unsigned index = __ffs(static_cast<int>(left)) - 1;
        uint32_t bit = 1U << index;
        page content = page_load_part(page_address(owner, index), page_bytes(owner, index));
        fingerprint print = page_fingerprint(content, &state->key);

        bool is_same = print.half[0] == before.half[0] && print.half[1] == before.half[1];
        if (__ballot_sync(ALL_LANES, is_same) & known & bit)
            continue;
        changed |= bit;
        uint32_t kind = page_is_zero(content) ? PAGE_ZERO : PAGE_DATA;
        page_tag tag = {owner->extent, owner->first_page + index, kind};
        if (!output.take(content, tag))
            continue;
        taken |= bit;
        if (lane() == index)
            after = print;
    }

    if (taken) {
        bool is_taken = taken >> lane() & 1;
        digest_replace(&state->totals.digest, owner, &before, &after,
                       is_taken && known >> lane() & 1, is_taken);
        if (is_taken)
            owner->prints[lane()] = after;
    }
    __syncwarp(); /* every lane has read the masks */
    if (lane() == 0) {
        owner->known = known | taken;
        owner->pending = changed & ~taken;
    }
    return changed;
}

/* Fills one slot of the staging buffer or of a page ring. */
DEVICE void slot_fill(page_tag *slot_tag, void *slot_payload, const page &content, page_tag tag)
{
    if (tag.content == PAGE_DATA)
        page_store(slot_payload, content);
    if (lane() == 0)
        *slot_tag = tag;
}

#endif
