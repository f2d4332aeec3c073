/* Copies into and out of a byte ring, in two parts where the ring wraps. */
#include "ringbuf/byte_ring.h"

#include <string.h>

#include "common/util.h"

size_t byte_ring_write(struct byte_ring *view, const void *bytes, size_t length)
{
    uint64_t room = ring_room(view->ring, view->capacity, view->position);
    length = min_u64(length, min_u64(room, view->capacity));
    if (length == 0)
        return 0;

    char *data = (char *)(view->ring + 1);
    size_t offset = view->position & (view->capacity - 1);
    size_t before_wrap = min_u64(length, view->capacity - offset);
    memcpy(data + offset, bytes, before_wrap);
    memcpy(data, (const char *)bytes + before_wrap, length - before_wrap);
    view->position += length;
    ring_publish(view->ring, view->position);
    return length;
}

size_t byte_ring_read(struct byte_ring *view, void *bytes, size_t length)
{
    uint64_t available = ring_available(view->ring, view->position);
    length = min_u64(length, min_u64(available, view->capacity));
    if (length == 0)
        return 0;

    const char *data = (const char *)(view->ring + 1);
    size_t offset = view->position & (view->capacity - 1);
    size_t before_wrap = min_u64(length, view->capacity - offset);
    memcpy(bytes, data + offset, before_wrap);
    memcpy((char *)bytes + before_wrap, data, length - before_wrap);
    view->position += length;
    ring_consume(view->ring, view->position);
    return length;
}
