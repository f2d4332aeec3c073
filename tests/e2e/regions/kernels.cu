/* The puppet's kernels. Each takes some bytes, their number, and a word. */
#include <stdint.h>

#define KERNEL extern "C" __global__ void

static __device__ __noinline__ void add_up(uint8_t *byte, uint64_t salt)
{
    *byte += static_cast<uint8_t>(salt | 1);
}

static __device__ __noinline__ void add_down(uint8_t *byte, uint64_t salt)
{
    *byte -= static_cast<uint8_t>(salt | 1);
}

/* Changes one byte in each 64, and the last. */
template <typename Change>
static __device__ void change_bytes(uint8_t *bytes, uint64_t count, Change change)
{
    for (uint64_t at = 64 * threadIdx.x; at < count; at += 64 * blockDim.x)
        change(bytes + (at + 64 < count ? at : count - 1));
}

KERNEL tracked(uint8_t *bytes, uint64_t count, uint64_t salt)
{
    change_bytes(bytes, count, [&](uint8_t *byte) { *byte += static_cast<uint8_t>(salt | 1); });
}

/* pkft cannot follow a call through a pointer. */
KERNEL opaque(uint8_t *bytes, uint64_t count, uint64_t salt)
{
    void (*volatile change)(uint8_t *, uint64_t) = salt & 2 ? add_up : add_down;
    change_bytes(bytes, count, [&](uint8_t *byte) { change(byte, salt); });
}

/* Counts the orders in its mailbox in the first byte, and answers each in the mailbox's second
 * word. It ends at order 0. */
KERNEL persistent(uint8_t *bytes, uint64_t /*count*/, volatile uint32_t *mailbox)
{
    for (uint32_t seen = 1, order; threadIdx.x == 0 && (order = mailbox[0]); __nanosleep(20000))
        if (order != seen) {
            ++*bytes;
            __threadfence_system();
            mailbox[1] = seen = order;
            __threadfence_system();
        }
}
