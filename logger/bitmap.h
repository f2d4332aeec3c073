/* Sets of small numbers, one bit for each. */
#ifndef PKFT_LOGGER_BITMAP_H
#define PKFT_LOGGER_BITMAP_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "common/util.h"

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

/* The first number from `bit` on that is in the set, or that is not; `end` if there is none. */
static inline uint64_t bitmap_next(const uint64_t *bitmap, bool is_in, uint64_t bit, uint64_t end)
{
    for (; bit < end; bit += 64 - bit % 64) {
        uint64_t word = (is_in ? bitmap[bit / 64] : ~bitmap[bit / 64]) >> (bit % 64);
        if (word)
            return min_u64(bit + (uint64_t)__builtin_ctzll(word), end);
    }
    return end;
}

#endif
