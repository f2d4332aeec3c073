/* Reads little-endian fields from bytes that nobody vouches for. A read that does not fit gives 0
 * or nothing, and is remembered, so a series of reads needs one check at its end. */
#ifndef PKFT_PTXREWRITE_BYTES_H
#define PKFT_PTXREWRITE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const char *start;
    size_t length;
    bool overrun;
};

static inline struct bytes bytes_slice(struct bytes *bytes, uint64_t offset, uint64_t length)
{
    if (offset > bytes->length || length > bytes->length - offset) {
        bytes->overrun = true;
        return (struct bytes){.start = ""};
    }
    return (struct bytes){.start = length ? bytes->start + offset : "", .length = length};
}

/* `width` is at most 8. */
static inline uint64_t bytes_field(struct bytes *bytes, uint64_t offset, size_t width)
{
    uint64_t value = 0;
    struct bytes field = bytes_slice(bytes, offset, width);
    memcpy(&value, field.start, field.length);
    return value;
}

/* Removes bytes from the front, and returns them. An overrun leaves none, which ends any loop. */
static inline struct bytes bytes_take(struct bytes *bytes, uint64_t length)
{
    struct bytes front = bytes_slice(bytes, 0, length);
    if (front.length > 0)
        bytes->start += front.length;
    bytes->length = bytes->overrun ? 0 : bytes->length - front.length;
    return front;
}

static inline uint64_t bytes_take_field(struct bytes *bytes, size_t width)
{
    struct bytes field = bytes_take(bytes, width);
    return bytes_field(&field, 0, width);
}

/* A string that ends within the bytes; "" after an overrun. */
static inline const char *bytes_string(struct bytes *bytes, uint64_t offset)
{
    if (offset < bytes->length && memchr(bytes->start + offset, '\0', bytes->length - offset))
        return bytes->start + offset;
    bytes->overrun = true;
    return "";
}

#endif
