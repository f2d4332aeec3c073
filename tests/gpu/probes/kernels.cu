/* The probes' kernels. Each takes two 64-bit arguments, and each that spins ends by itself. */
#include "tests/gpu/probes/mailbox.h"

#define KERNEL extern "C" __global__ void

static __device__ uint64_t now_ns()
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

KERNEL store(uint64_t *word, uint64_t value)
{
    *word = value;
}

KERNEL copy(uint64_t *to, const uint64_t *from)
{
    *to = *from;
}

KERNEL deep_stack(uint64_t *word, uint64_t value)
{
    volatile uint64_t stack[512];
    for (unsigned i = 0; i < 512; i++)
        stack[i] = i;
    *word = stack[value % 512];
}

/* Each block notes how many came before it. */
KERNEL take_ticket(uint64_t *tickets, unsigned long long *counter)
{
    tickets[blockIdx.x] = atomicAdd(counter, 1ULL);
}

KERNEL hold(mailbox *box, uint64_t limit_ns)
{
    if (threadIdx.x == 0) {
        uint64_t deadline = now_ns() + limit_ns;
        store_release(&box->started, 1);
        while (!load_acquire(&box->release) && now_ns() < deadline)
            __nanosleep(20000);
        store_release(&box->ended, 1);
        /* Other work may take this block's place before the grid ends, and the host must not see
         * that work done before it sees this. */
        __threadfence_system();
    }
    __syncthreads();
}

/* Gives the clock's first step that is small enough, or else its smallest. A count bounds it, since
 * the clock is on trial. */
KERNEL time_tick(uint64_t *tick_ns, uint64_t enough_ns)
{
    uint64_t smallest = ~0ULL, before = now_ns();
    for (unsigned i = 0; i < 2000 && smallest > enough_ns; i++) {
        __nanosleep(1000);
        uint64_t now = now_ns();
        if (now != before)
            smallest = min(smallest, now - before);
        before = now;
    }
    *tick_ns = smallest;
}

/* It ends at the first message that the host does not take within the limit. */
template <bool is_fenced> static __device__ void send(mailbox *box, uint64_t limit_ns)
{
    volatile uint64_t *message = box->message, *consumed = &box->ring.consumed;
    for (uint64_t round = 1; round <= MESSAGE_ROUNDS && *consumed == round - 1; round++) {
        for (unsigned i = 0; i < MESSAGE_WORDS; i++)
            message[i] = round;
        if (is_fenced)
            ring_publish(&box->ring, round);
        else
            *(volatile uint64_t *)&box->ring.published = round;
        uint64_t deadline = now_ns() + limit_ns;
        while (*consumed < round && now_ns() < deadline)
            __nanosleep(2000);
    }
}

KERNEL send_fenced(mailbox *box, uint64_t limit_ns)
{
    send<true>(box, limit_ns);
}

KERNEL send_unfenced(mailbox *box, uint64_t limit_ns)
{
    send<false>(box, limit_ns);
}
