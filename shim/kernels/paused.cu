/* The function in which a resumable twin pauses. The shim appends its PTX to each twin's, so it
 * must make do with any shape of block and with no shared memory.
 *
 * The blocks gather in one word, which holds the target, a count and a flag. The last arrival and
 * an abandonment are each one compare-and-swap on it, so exactly one of them happens, and every
 * block sees which. After that only the leader decides anything. */
#include <stddef.h>

#include "shim/kernels/paused_page.cuh"

#include "shim/executor/cut.cuh"
#include "shim/kernels/paused.h"

constexpr unsigned ARRIVAL_BITS = 20, TARGET_SHIFT = ARRIVAL_BITS + 1;
constexpr uint64_t ABANDONED = UINT64_C(1) << ARRIVAL_BITS;
constexpr unsigned NAP_NS = 2000;

DEVICE uint64_t timer_ns()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

DEVICE uint64_t swap_if(uint64_t *word, uint64_t expected, uint64_t value)
{
    return atomicCAS(reinterpret_cast<unsigned long long *>(word), expected, value);
}

DEVICE unsigned block_threads()
{
    return blockDim.x * blockDim.y * blockDim.z;
}

DEVICE unsigned thread_number()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

DEVICE unsigned grid_blocks()
{
    return gridDim.x * gridDim.y * gridDim.z;
}

DEVICE unsigned block_number()
{
    return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

/* Only whole warps work. */
DEVICE unsigned workers()
{
    return grid_blocks() * (block_threads() / 32);
}

DEVICE unsigned worker()
{
    return thread_number() / 32 * grid_blocks() + block_number();
}

/* Gives the word as it is once this block is counted in it, or has found that it is too late. */
DEVICE uint64_t arrive(pause_control *control, uint64_t target)
{
    for (uint64_t seen = load_acquire(&control->gathering);;) {
        if (seen >> TARGET_SHIFT > target || (seen >> TARGET_SHIFT == target && seen & ABANDONED))
            return seen;
        uint64_t counted = seen >> TARGET_SHIFT == target ? seen + 1 : target << TARGET_SHIFT | 1;
        uint64_t found = swap_if(&control->gathering, seen, counted);
        if (found == seen)
            return counted;
        seen = found;
    }
}

/* Whichever block takes the target back tells the host. */
DEVICE bool give_up(pause_control *control, pause_mailbox *box, uint64_t target)
{
    /* Pairs with the acquire in paused_grid_has_given_up(). */
    if (swap_if(&control->signals.inverted_target, ~target, 0) == ~target)
        store_release(&box->abandoned_ns, timer_ns());
    return false;
}

/* For a block's first thread. A block that has lost threads could not be resumed, so it stays out.
 */
DEVICE bool gather(pause_control *control, pause_mailbox *box, uint64_t passed, bool is_whole)
{
    uint64_t target = ~load_acquire(&control->signals.inverted_target);
    if (target > passed)
        return false;
    if (!is_whole)
        return give_up(control, box, target);

    /* Pairs with the release in paused_grid_request(). */
    uint64_t expiry = timer_ns() + load_acquire(&box->patience_ns);
    uint64_t complete = target << TARGET_SHIFT | grid_blocks();
    /* The block's saved state comes before its arrival; pairs with the others' fence below. */
    __threadfence();
    for (uint64_t seen = arrive(control, target); seen != complete;
         seen = load_acquire(&control->gathering)) {
        if (seen >> TARGET_SHIFT != target || seen & ABANDONED)
            return give_up(control, box, target);
        if (timer_ns() < expiry)
            __nanosleep(NAP_NS);
        else
            swap_if(&control->gathering, seen, seen | ABANDONED);
    }
    __threadfence();
    return true;
}

DEVICE void copy_words(void *to, const void *from, size_t bytes)
{
#pragma unroll 1
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        static_cast<volatile uint64_t *>(to)[i] = static_cast<const volatile uint64_t *>(from)[i];
}

/* For the leader: replies, and takes the next order, or decides to leave. */
DEVICE void take_order(pause_control *control, pause_mailbox *box, uint64_t reply,
                       uint64_t patience_ns)
{
    command *next = &control->command;
    /* Releases what all blocks have written; pairs with the acquire in reply_of(). */
    store_release(&box->reply, reply);
    uint64_t expiry = timer_ns() + patience_ns;
    bool has_order;
    /* Pairs with the release in give_order(). */
    while (!(has_order = load_acquire(&box->order) == reply + 1) && timer_ns() < expiry)
        __nanosleep(NAP_NS);

    next->kind = COMMAND_LEAVE;
    if (has_order) {
        copy_words(next, &box->command, offsetof(command, batch));
        copy_words(&next->batch, &box->command.batch, next->edit_count * sizeof(edit));
        grid_key = &next->table.state->key;
    }
    if (next->kind == COMMAND_LEAVE) {
        control->signals.inverted_target = control->signals.next_poll_ns = 0;
        store_release(&box->reply, reply | PAUSE_STEP_LEFT);
    }
    control->blocks_done = 0;
    /* Pairs with the acquire in pkft_pause(). */
    store_release(&control->broadcasts, control->broadcasts + 1);
}

/* For the leader. Every block is at work, so this wait ends. */
DEVICE void finish_order(pause_control *control, uint64_t *area)
{
    const command &done = control->command;
    /* Pairs with each block's fence in pkft_pause(). */
    while (load_acquire(&control->blocks_done) != grid_blocks())
        __nanosleep(NAP_NS);
    if (done.kind == COMMAND_SIGN)
        copy_words(area + 1, &done.launch, sizeof done.launch);
    if (done.kind == COMMAND_CAPTURE || done.kind == COMMAND_SEAL) {
        copy_words(done.table.report, &done.table.state->totals, sizeof(totals));
        done.table.state->totals.counts = {};
    }
}

DEVICE bool has_overflowed(const page_table &table)
{
    return __any_sync(ALL_LANES, __ldcg(&table.state->totals.counts.changed) > table.staging_slots);
}

/* Each lane looks at one group, and the warp then visits those that need it. */
DEVICE void sweep(const command &order)
{
    const page_table &table = order.table;
    for (uint64_t first = worker(); first < table.group_count;
         first += 32 * static_cast<uint64_t>(workers())) {
        uint64_t own = first + static_cast<uint64_t>(lane()) * workers();
        bool is_wanted = own < table.group_count;
        if (is_wanted && order.kind == COMMAND_FOLD)
            fold_group(table, own, order.scanned, order.has_cards);
        is_wanted = is_wanted && order.kind != COMMAND_FOLD &&
                    (table.groups[own].head.pending ||
                     (order.kind == COMMAND_CAPTURE &&
                      needs_capture(table, own, order.slice, order.has_suspects)));
        for (uint32_t left = __ballot_sync(ALL_LANES, is_wanted); left; left &= left - 1) {
            uint64_t index = first + static_cast<uint64_t>(lowest_bit(left)) * workers();
            if (order.kind == COMMAND_CLEAR_CARDS)
                clear_group(table, head_of(&table.groups[index]));
            else if (has_overflowed(table))
                return;
            else
                capture_group(table, &table.groups[index], is_audited(table, index, order.slice));
        }
    }
}

DEVICE void obey(const command &order)
{
    if (thread_number() / 32 >= block_threads() / 32 || order.kind == COMMAND_SIGN)
        return;
    if (order.kind == COMMAND_SEAL) {
        for (uint64_t i = order.slice.first + worker(); i < order.slice.end; i += workers())
            seal_group(order.table, &order.table.groups[i], order.audited);
    } else if (order.kind != COMMAND_EDIT) {
        sweep(order);
    }
#pragma unroll 1
    for (unsigned i = 0; i < order.edit_count; i++)
        edit_groups(order.table, order.batch.edits[i], worker(), workers());
}

extern "C" __device__ __noinline__ void pkft_pause(pause_control *control, pause_mailbox *box,
                                                   uint64_t *area, uint64_t serial, uint64_t passed)
{
    bool is_master = thread_number() == 0, is_leader = is_master && block_number() == 0;
    bool is_whole = static_cast<unsigned>(__syncthreads_count(1)) == block_threads();
    uint64_t broadcasts = is_master ? load_acquire(&control->broadcasts) : 0;
    if (!__syncthreads_or(is_master && gather(control, box, passed, is_whole)))
        return;

    uint64_t reply = 0;
    if (is_leader) {
        reply = (load_acquire(&box->reply) | PAUSE_STEP_LEFT) + 1;
        control->command.patience_ns = load_acquire(&box->patience_ns);
        box->serial = serial;
    }
    for (;; broadcasts++, reply++) {
        if (is_leader)
            take_order(control, box, reply, control->command.patience_ns);
        /* Pairs with the release in take_order(); the barrier passes it on to the block. */
        while (is_master && load_acquire(&control->broadcasts) == broadcasts)
            __nanosleep(NAP_NS);
        __syncthreads();
        if (control->command.kind == COMMAND_LEAVE)
            return;

        obey(control->command);
        __syncthreads();
        if (is_master) {
            __threadfence(); /* pairs with the acquire in finish_order() */
            atomic_add(&control->blocks_done, 1);
        }
        if (is_leader)
            finish_order(control, area);
    }
}
