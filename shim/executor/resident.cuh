/* The executor: one block that stays on the GPU for a lease and works through the task ring.
 *
 * It works in rounds. Thread 0 alone reads and writes the counters in host memory, and plans a
 * round only if the page ring has room for all that it could produce. Each warp then reserves its
 * slots with one atomic in device memory and fills them. After the barrier every reserved slot is
 * filled, so what thread 0 publishes is a contiguous prefix. Nothing here waits for the host: with
 * no task, no room, no time left or a request to leave, the lease ends, and the next goes on from
 * there. */
#ifndef PKFT_SHIM_EXECUTOR_RESIDENT_CUH
#define PKFT_SHIM_EXECUTOR_RESIDENT_CUH

#include "shim/executor/cut.cuh"
#include "shim/executor/sockets.cuh"

/* How long the executor looks for work, or for room, before it leaves. */
constexpr uint64_t LINGER_NS = 50000;

struct round_plan {
    task current;
    uint64_t first, count; /* items of the task; a count of 0 ends the lease */
    uint64_t position;     /* in the page ring */
};

DEVICE uint64_t now_ns()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

DEVICE uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

DEVICE bool is_inbound(const task &current)
{
    return current.kind == TASK_APPLY || current.kind == TASK_PATCH;
}

/* How many items the next round can take, whatever is left of the task. */
DEVICE uint64_t round_capacity(round_plan *plan)
{
    const page_ring &pages = plan->current.pages;
    if (plan->current.kind == TASK_VERIFY)
        return BLOCK_WARPS;
    if (is_inbound(plan->current)) {
        plan->position = load_acquire(&pages.ring->consumed);
        return smaller(ring_available(pages.ring, plan->position), ROUND_PAGES);
    }
    /* Executors of several contexts take turns at one ring, so the position is read from it. */
    plan->position = load_acquire(&pages.ring->published);
    if (ring_room(pages.ring, pages.slots, plan->position) < ROUND_PAGES)
        return 0;
    return plan->current.kind == TASK_DRAIN ? ROUND_PAGES : BLOCK_WARPS;
}

DEVICE void plan_audit(round_plan *plan, mailbox *box)
{
    plan->current.kind = TASK_AUDIT;
    plan->position = load_acquire(&box->audit_ring.consumed);
    plan->count = smaller(ring_available(&box->audit_ring, plan->position), BLOCK_WARPS);
    plan->first = plan->position + load_acquire(&box->audit_offset);
}

DEVICE void try_to_plan(round_plan *plan, device_state *state, mailbox *box)
{
    if (!ring_available(&box->task_ring, state->task_position)) {
        plan_audit(plan, box);
        return;
    }
    plan->current = box->tasks[state->task_position % TASK_SLOTS];
    plan->first = state->items_done;
    plan->count = smaller(round_capacity(plan), plan->current.items - plan->first);
    state->reserved = plan->position;
}

/* A lease's first round runs even if it has been asked to leave, so that work always advances. */
DEVICE void plan_round(round_plan *plan, device_state *state, mailbox *box, uint64_t expiry,
                       bool is_first)
{
    plan->count = 0;
    for (uint64_t give_up = now_ns() + LINGER_NS;; __nanosleep(2000)) {
        if (!is_first && (now_ns() >= expiry || load_acquire(&box->leave)))
            return;
        try_to_plan(plan, state, box);
        if (plan->count || now_ns() >= give_up)
            return;
    }
}

DEVICE void finish_round(const round_plan &plan, device_state *state, mailbox *box)
{
    if (plan.current.kind == TASK_AUDIT) {
        ring_consume(&box->audit_ring, plan.position + plan.count);
        return;
    }
    if (is_inbound(plan.current))
        ring_consume(plan.current.pages.ring, plan.position + plan.count);
    else if (plan.current.kind != TASK_VERIFY)
        ring_publish(plan.current.pages.ring, __ldcg(&state->reserved));

    state->items_done = plan.first + plan.count;
    if (state->items_done == plan.current.items) {
        state->items_done = 0;
        ring_consume(&box->task_ring, ++state->task_position);
    }
}

struct ring_output {
    page_ring pages;
    uint64_t position;

    __device__ __forceinline__ bool take(const page &content, page_tag tag)
    {
        slot_fill(page_ring_tag(pages, position), page_ring_payload(pages, position), content, tag);
        position++;
        return true;
    }
};

/* A warp has at most 32 pages in a round. Its lanes load their tags at once, so that no page waits
 * for its own. */
DEVICE page_tag tag_of_lane(page_tag own, uint64_t source)
{
    int from = static_cast<int>(source);
    return {__shfl_sync(ALL_LANES, own.extent, from), __shfl_sync(ALL_LANES, own.page, from),
            __shfl_sync(ALL_LANES, own.content, from)};
}

DEVICE void drain(const page_table &table, page_ring pages, uint64_t first, uint64_t count)
{
    page_tag own = lane() < count ? table.staged_tags[first + lane()] : page_tag{};
    ring_output output = {pages, warp_reserve(&table.state->reserved, count)};
    for (uint64_t slot = first; slot < first + count; slot++) {
        page_tag tag = tag_of_lane(own, slot - first);
        page content = {};
        if (tag.content == PAGE_DATA)
            content = page_load(table.staged_pages + slot * PAGE_BYTES);
        output.take(content, tag);
    }
}

/* Slots are reserved for all the pending pages at once; those of unchanged pages are skipped. */
DEVICE void pre_copy(const page_table &table, page_ring pages, group *owner)
{
    group_head head = head_of(owner);
    if (!head.pending || head.promise == PROMISE_IMMUTABLE)
        return;
    ring_output output = {pages, warp_reserve(&table.state->reserved, __popc(head.pending))};
    uint32_t changed =
        group_collect(&table.state->totals.digest, owner, head, head.pending, ALL_LANES, output);
    if (lane() < static_cast<unsigned>(__popc(head.pending & ~changed)))
        *page_ring_tag(pages, output.position + lane()) = {0, 0, PAGE_SKIPPED};
    if (!head.suspect)
        group_note_clean(table, owner, head, head.pending);
}

DEVICE void verify(const page_table &table, group *owner)
{
    group_head head = head_of(owner);
    no_output output;
    group_collect(&table.state->totals.digest, owner, head, head.pending, ALL_LANES, output);
}

/* The program runs meanwhile, so a page that differs may be one that it is about to declare. */
DEVICE void audit(const page_table &table, group *owner)
{
    group_head head = head_of(owner);
    if (!head.promise || head.pending)
        return;
    uint32_t candidates = head.known & ~unwatched_pages(head), changed;
    no_output output;
    if (!specialised_scan(owner, head, &changed))
        changed = group_compare(owner, head, candidates, 0, output).changed;
    changed &= candidates;
    if (lane() != 0)
        return;
    if (changed | head.suspect)
        owner->head.suspect = changed | head.suspect;
    else
        owner->head.audited = static_cast<uint32_t>(table.commits);
}

/* `source` is null for zeros. */
DEVICE void put_page(const group_head &head, unsigned index, const uint8_t *source)
{
    uint8_t *target = page_address(head, index);
    unsigned bytes = page_bytes(head, index);
    if (is_whole_page(target, bytes)) {
        page_store(target, source ? page_load(source) : page{});
        return;
    }
    for (unsigned at = lane(); at < bytes; at += 32)
        target[at] = source ? __ldcg(source + at) : 0;
}

/* Other warps may be patching other pages of the group. Two lanes take a half each. */
DEVICE void note_patched(const page_table &table, group *owner, const group_head &head,
                         unsigned index, uint64_t half_print)
{
    uint32_t bit = 1U << index, number = head.first_page + index;
    if (lane() >= 2)
        return;
    uint64_t *kept = &owner->prints[index].half[lane()];
    uint64_t before = head.known & bit ? digest_term(head.extent, number, __ldcg(kept)) : 0;
    atomic_add(&table.state->totals.digest.half[lane()],
               digest_term(head.extent, number, half_print) - before);
    *kept = half_print;
    if (lane() == 0 && (head.pending | ~head.known) & bit) {
        atomicOr(&owner->head.known, bit);
        atomicAnd(&owner->head.pending, ~bit);
    }
}

DEVICE void apply_page(const page_table &table, const task &current, uint64_t position,
                       page_tag tag)
{
    group *owner = &table.groups[tag.extent + tag.page / GROUP_PAGES];
    group_head head = head_of(owner);
    unsigned index = tag.page % GROUP_PAGES;
    const auto *source = static_cast<const uint8_t *>(
        tag.content == PAGE_DATA ? page_ring_payload(current.pages, position) : nullptr);

    uint64_t half_print;
    if (current.kind == TASK_APPLY || !specialised_patch(head, index, source, &half_print)) {
        put_page(head, index, source);
        if (current.kind == TASK_APPLY)
            return;
        __syncwarp(); /* a lane may read back what another has stored */
        fingerprint print = page_fingerprint(group_load_page(head, index));
        half_print = lane() % 2 ? print.half[1] : print.half[0];
    }
    note_patched(table, owner, head, index, half_print);
}

DEVICE void apply(const page_table &table, const task &current, uint64_t first, uint64_t count)
{
    page_tag own = lane() < count ? *page_ring_tag(current.pages, first + lane()) : page_tag{};
#pragma unroll 1
    for (uint64_t i = 0; i < count; i++)
        apply_page(table, current, first + i, tag_of_lane(own, i));
}

DEVICE void run_round(const page_table &table, const round_plan &plan)
{
    uint64_t share = (plan.count + BLOCK_WARPS - 1) / BLOCK_WARPS;
    uint64_t offset = warp() * share;
    if (offset >= plan.count)
        return;
    uint64_t count = smaller(share, plan.count - offset);

    if (plan.current.kind == TASK_DRAIN) {
        drain(table, plan.current.pages, plan.first + offset, count);
    } else if (plan.current.kind == TASK_PRE_COPY) {
        pre_copy(table, plan.current.pages, &table.groups[plan.first + offset]);
    } else if (is_inbound(plan.current)) {
        apply(table, plan.current, plan.position + offset, count);
    } else if (plan.current.kind == TASK_AUDIT) {
        audit(table, &table.groups[plan.first + offset]);
    } else {
        verify(table, &table.groups[plan.first + offset]);
    }
}

/* It takes at most half of a multiprocessor's registers, with any operators. */
extern "C" __global__ __launch_bounds__(BLOCK_THREADS, 2) void pkft_executor(page_table table,
                                                                             mailbox *box,
                                                                             uint64_t lease_ns)
{
    __shared__ round_plan plan;
    uint64_t expiry = now_ns() + lease_ns;

    for (bool is_first = true, has_key = false;; is_first = false) {
        if (threadIdx.x == 0)
            plan_round(&plan, table.state, box, expiry, is_first);
        __syncthreads();
        if (plan.count == 0)
            return;
        if (!has_key && plan.current.kind != TASK_DRAIN) {
            block_load_key(&table.state->key);
            has_key = true;
        }

        run_round(table, plan);
        /* Orders every warp's slots before thread 0's release in finish_round(), which is
         * cumulative and of system scope. */
        __syncthreads();
        if (threadIdx.x == 0)
            finish_round(plan, table.state, box);
    }
}

#endif
