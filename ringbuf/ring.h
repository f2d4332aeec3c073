/* The one protocol of pkft's rings, compiled for the host and for the device.
 *
 * A ring is two counters that only grow; an item's slot is its position modulo the capacity, a
 * power of two. Each counter has one writer and is only loaded and stored, because PCIe offers no
 * atomics. Neither side ever waits for the other, and a side that dies leaves the published items
 * whole. Where several producers share a ring (the executor's warps), they reserve positions among
 * themselves and one of them publishes the finished prefix. */
#ifndef PKFT_RINGBUF_RING_H
#define PKFT_RINGBUF_RING_H

#include <stdint.h>

#ifdef __CUDACC__
#define RING_FUNCTION static __device__ __forceinline__

RING_FUNCTION uint64_t load_acquire(const uint64_t *word)
{
    uint64_t value;
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

RING_FUNCTION void store_release(uint64_t *word, uint64_t value)
{
    asm volatile("st.release.sys.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
}
#else
#define RING_FUNCTION static inline

RING_FUNCTION uint64_t load_acquire(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it */
RING_FUNCTION void store_release(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}
#endif

/* Zeroed memory is an empty ring. The counters lie a GPU cache line apart. */
struct ring {
    uint64_t published; /* written by the producer */
    uint64_t unused_after_published[15];
    uint64_t consumed; /* written by the consumer */
    uint64_t unused_after_consumed[15];
};

/* Free slots for a producer that has filled everything before `position`. */
RING_FUNCTION uint64_t ring_room(const struct ring *ring, uint64_t capacity, uint64_t position)
{
    /* The consumer's reads are over before the slots are reused; pairs with ring_consume(). */
    return capacity - (position - load_acquire(&ring->consumed));
}

/* Hands every item before `position` to the consumer. */
RING_FUNCTION void ring_publish(struct ring *ring, uint64_t position)
{
    /* Pairs with the acquire in ring_available(). */
    store_release(&ring->published, position);
}

/* Items ready for a consumer that has read everything before `position`. */
RING_FUNCTION uint64_t ring_available(const struct ring *ring, uint64_t position)
{
    /* Pairs with the release in ring_publish(). */
    return load_acquire(&ring->published) - position;
}

/* Hands every slot before `position` back to the producer. */
RING_FUNCTION void ring_consume(struct ring *ring, uint64_t position)
{
    /* Pairs with the acquire in ring_room(). */
    store_release(&ring->consumed, position);
}

#endif
