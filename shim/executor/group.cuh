/* Finds the changed pages of one group and keeps its fingerprints and the digest. A cut's capture,
 * a pre-copy, an audit and a restore's verification differ only in where the changed pages go. */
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

DEVICE unsigned lowest_bit(uint32_t mask)
{
    return __ffs(static_cast<int>(mask)) - 1;
}

/* The warp loads each word once, and every lane gets them all. */
DEVICE group_head head_of(const group *owner)
{
    constexpr unsigned WORDS = sizeof(group_head) / sizeof(uint32_t);
    uint32_t own = lane() < WORDS ? __ldcg(reinterpret_cast<const uint32_t *>(owner) + lane()) : 0;
    uint32_t words[WORDS];
#pragma unroll
    for (unsigned i = 0; i < WORDS; i++)
        words[i] = __shfl_sync(ALL_LANES, own, static_cast<int>(i));
    group_head head;
    memcpy(&head, words, sizeof head);
    return head;
}

DEVICE uint8_t *page_address(const group_head &head, unsigned index)
{
    return reinterpret_cast<uint8_t *>(head.address) + index * PAGE_BYTES;
}

DEVICE unsigned page_bytes(const group_head &head, unsigned index)
{
    return min(head.bytes - index * PAGE_BYTES, static_cast<unsigned>(PAGE_BYTES));
}

DEVICE page group_load_page(const group_head &head, unsigned index)
{
    return page_load_part(page_address(head, index), page_bytes(head, index));
}

/* Changes what the digest counts for the page of each lane. */
DEVICE void digest_replace(digest *sum, const group_head &head, const fingerprint *before,
                           const fingerprint *after, bool has_before, bool has_after)
{
    uint32_t number = head.first_page + lane();
#pragma unroll
    for (unsigned half = 0; half < 2; half++) {
        uint64_t change = has_after ? digest_term(head.extent, number, after->half[half]) : 0;
        change -= has_before ? digest_term(head.extent, number, before->half[half]) : 0;
        change = warp_sum(change);
        if (lane() == 0)
            atomic_add(&sum->half[half], change);
    }
}

struct comparison {
    uint32_t changed, taken;
    fingerprint before, after; /* of the lane's own page */
};

/* Reads the `candidates`, and offers each one that has changed and is `wanted` to
 * `output.take(page, tag)`, which may refuse it. It changes nothing in the table. */
template <typename Output>
DEVICE comparison group_compare(const group *owner, const group_head &head, uint32_t candidates,
                                uint32_t wanted, Output &output)
{
    comparison found = {};
    if ((candidates & head.known) >> lane() & 1)
        found.before = owner->prints[lane()];

    for (uint32_t left = candidates; left; left &= left - 1) {
        unsigned index = lowest_bit(left);
        uint32_t bit = 1U << index;
        page content = head.discarded & head.pending & bit ? page{} : group_load_page(head, index);
        fingerprint print = page_fingerprint(content);

        bool is_same =
            print.half[0] == found.before.half[0] && print.half[1] == found.before.half[1];
        if (__ballot_sync(ALL_LANES, is_same) & head.known & bit)
            continue;
        found.changed |= bit;
        if (!(wanted & bit))
            continue;
        uint32_t kind = page_is_zero(content) ? PAGE_ZERO : PAGE_DATA;
        if (!output.take(content, page_tag{head.extent, head.first_page + index, kind}))
            continue;
        found.taken |= bit;
        if (lane() == index)
            found.after = page_fingerprint_as_stored(content, print);
    }
    return found;
}

/* The same, but a page that is taken gets its new fingerprint, and one that is refused stays
 * pending. Returns the changed pages. */
template <typename Output>
DEVICE uint32_t group_collect(digest *sum, group *owner, const group_head &head,
                              uint32_t candidates, uint32_t wanted, Output &output)
{
    comparison found = group_compare(owner, head, candidates, wanted, output);
    if (found.taken) {
        bool is_taken = found.taken >> lane() & 1;
        digest_replace(sum, head, &found.before, &found.after, is_taken && head.known >> lane() & 1,
                       is_taken);
        if (is_taken)
            owner->prints[lane()] = found.after;
    }
    if (lane() == 0) {
        owner->head.known = head.known | found.taken;
        owner->head.pending = found.changed & wanted & ~found.taken;
    }
    return found.changed;
}

/* The discarded pages that have no baseline for an audit to compare with. */
DEVICE uint32_t unwatched_pages(const group_head &head)
{
    return head.discarded & ~head.watched;
}

/* After a cut has read the `candidates` and found no promise broken. Suspects come from an audit
 * since the last commit, which found the group's other pages right. */
DEVICE void group_note_clean(const page_table &table, group *owner, const group_head &head,
                             uint32_t candidates)
{
    bool is_whole = (candidates | unwatched_pages(head)) == pages_in(head.bytes);
    if (lane() == 0 && head.promise && (is_whole || head.suspect)) {
        owner->head.audited = static_cast<uint32_t>(table.commits + is_whole);
        owner->head.suspect = 0;
    }
}

struct no_output {
    DEVICE bool take(const page &, page_tag)
    {
        return true;
    }
};

/* Fills one slot of the staging buffer or of a page ring. */
DEVICE void slot_fill(page_tag *slot_tag, void *slot_payload, const page &content, page_tag tag)
{
    if (tag.content == PAGE_DATA)
        page_store(slot_payload, content);
    if (lane() == 0)
        *slot_tag = tag;
}

#endif
