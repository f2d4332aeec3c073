/* A stream of bytes between one host producer and one host consumer: counters, then the bytes. */
#ifndef PKFT_RINGBUF_BYTE_RING_H
#define PKFT_RINGBUF_BYTE_RING_H

#include <stddef.h>

#include "ringbuf/ring.h"

/* One side's view of the shared memory. `position` is how far this side has come. */
struct byte_ring {
    struct ring *ring;
    uint64_t capacity;
    uint64_t position;
};

static inline uint64_t byte_ring_bytes(uint64_t capacity)
{
    return sizeof(struct ring) + capacity;
}

/* Both move as many bytes as they can without waiting, and return that number. Whatever the other
 * side has stored in its counter, they stay inside the ring. */
size_t byte_ring_write(struct byte_ring *view, const void *bytes, size_t length);
size_t byte_ring_read(struct byte_ring *view, void *bytes, size_t length);

#endif
