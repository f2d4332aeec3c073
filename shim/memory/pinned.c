/* Pinned buffers in an array, behind a range set. */
#include "shim/memory/pinned.h"

#include <errno.h>

#include "shim/memory/zones.h"

static struct range at(uint64_t address, const struct pinned_buffer *buffer)
{
    return (struct range){address, address + buffer->length};
}

int pinned_add(struct pinned *pinned, struct pinned_buffer buffer)
{
    zones_mark(at(buffer.host, &buffer));
    zones_mark(at(buffer.device, &buffer));
    if (ranges_add(&pinned->addresses, at(buffer.host, &buffer)) < 0 ||
        ranges_add(&pinned->addresses, at(buffer.device, &buffer)) < 0)
        return -ENOMEM;
    return ARRAY_PUSH(&pinned->buffers, buffer);
}

void pinned_remove(struct pinned *pinned, const struct pinned_buffer *buffer)
{
    /* A range that stays behind for want of memory only makes a look-up slower. */
    ranges_remove(&pinned->addresses, at(buffer->host, buffer));
    ranges_remove(&pinned->addresses, at(buffer->device, buffer));
    size_t index = (size_t)(buffer - pinned->buffers.items);
    pinned->buffers.items[index] = pinned->buffers.items[--pinned->buffers.count];
}

struct pinned_buffer *pinned_find(const struct pinned *pinned, uint64_t address)
{
    if (!ranges_overlap(&pinned->addresses, (struct range){address, address + 1}))
        return NULL;
    for (size_t i = 0; i < pinned->buffers.count; i++) {
        struct pinned_buffer *buffer = &pinned->buffers.items[i];
        if (address - buffer->host < buffer->length || address - buffer->device < buffer->length)
            return buffer;
    }
    return NULL;
}
