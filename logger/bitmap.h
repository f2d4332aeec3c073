/* Sets of small numbers, one bit for each. */
#ifndef PKFT_LOGGER_BITMAP_H
#define PKFT_LOGGER_BITMAP_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* Empty, or NULL; free() releases it. */
static inline uint64_t *bitmap_create(uint64_t bits)
{
    return calloc(bits / 64 + 1, sizeof(uint64_t));
}

static inline bool bitmap_has(const uint64_t *bitmap, uint64_t bit)
{
    return bitmap[bit / 64] >> (bit % 64) & 1;
}

static inline void bitmap_add(uint64_t *bitmap, uint64_t bit)
{
    bitmap[bit / 64] |= UINT64_C(1) << (bit % 64);
}

/* The set must lack one. */
static inline uint64_t bitmap_first_absent(const uint64_t *bitmap)
{
    uint64_t bit = 0;
    while (bitmap_has(bitmap, bit))
        bit++;
    return bit;
}

#endif
