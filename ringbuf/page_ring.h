/* A ring of pages: counters, then a tag for each slot, then a page-aligned payload for each slot.
 * It carries pages from the device to the daemon, and from the log back to the device. */
#ifndef PKFT_RINGBUF_PAGE_RING_H
#define PKFT_RINGBUF_PAGE_RING_H

#include "common/util.h"
#include "ringbuf/ring.h"

enum page_content {
    PAGE_DATA = 1,
    PAGE_ZERO = 2,    /* all zero; the payload slot is not filled */
    PAGE_SKIPPED = 3, /* reserved for a page that turned out unchanged; it says nothing */
};

struct page_tag {
    uint64_t extent;
    uint32_t page;    /* index within the extent */
    uint32_t content; /* enum page_content */
};

/* One side's view of the shared memory, which itself holds no pointers. */
struct page_ring {
    struct ring *ring;
    uint64_t slots;
};

RING_FUNCTION uint64_t page_ring_payload_offset(uint64_t slots)
{
    return (sizeof(struct ring) + slots * sizeof(struct page_tag) + PAGE_BYTES - 1) / PAGE_BYTES *
           PAGE_BYTES;
}

RING_FUNCTION uint64_t page_ring_bytes(uint64_t slots)
{
    return page_ring_payload_offset(slots) + slots * PAGE_BYTES;
}

RING_FUNCTION struct page_tag *page_ring_tag(struct page_ring view, uint64_t position)
{
    return (struct page_tag *)(view.ring + 1) + (position & (view.slots - 1));
}

RING_FUNCTION void *page_ring_payload(struct page_ring view, uint64_t position)
{
    return (char *)view.ring + page_ring_payload_offset(view.slots) +
           (position & (view.slots - 1)) * PAGE_BYTES;
}

#endif
