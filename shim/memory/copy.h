/* The one form of every copy and memset: a box of rows, from one place to another. */
#ifndef PKFT_SHIM_MEMORY_COPY_H
#define PKFT_SHIM_MEMORY_COPY_H

#include "shim/driver/driver.h"
#include "shim/memory/extents.h"
#include "shim/memory/pinned.h"
#include "shim/memory/write_set.h"

enum place_kind {
    PLACE_UNIFIED, /* an address, until copy_resolve() has found what lies there */
    PLACE_DEVICE,
    PLACE_PAGEABLE,
    PLACE_PINNED,
    PLACE_ARRAY,
    PLACE_VALUE, /* a memset's source: `address` is the value and `pitch` its size */
};

struct place {
    enum place_kind kind;
    uint64_t address;
    uint64_t pitch, slice_pitch;
};

struct copy {
    struct place to, from;
    uint64_t width, height, depth; /* the width is in bytes */
};

struct copy copy_linear(struct place to, struct place from, uint64_t bytes);
struct copy copy_from_3d(const CUDA_MEMCPY3D *box);
struct copy copy_fill(uint64_t address, uint64_t pitch, uint64_t value, unsigned value_bytes,
                      uint64_t count, uint64_t rows);

/* Finds the true kind of both places. Pinned memory gets its host address. */
void copy_resolve(struct copy *copy, const struct extents *extents, const struct pinned *pinned);

static inline bool place_is_host(const struct place *place)
{
    return place->kind == PLACE_PAGEABLE || place->kind == PLACE_PINNED;
}

static inline uint64_t copy_bytes(const struct copy *copy)
{
    return copy->width * copy->height * copy->depth;
}

static inline uint64_t copy_rows(const struct copy *copy)
{
    return copy->width ? copy->height * copy->depth : 0;
}

/* The address of one row of a place. */
uint64_t copy_row(const struct copy *copy, const struct place *place, uint64_t row);
/* From the first byte of a place to its last. */
struct range copy_span(const struct copy *copy, const struct place *place);

void copy_add_writes(const struct copy *copy, struct write_set *writes);

/* A digest of all that is the same in every run: not the host's addresses, nor its bytes. */
uint64_t copy_digest(const struct copy *copy, const struct extents *extents);

#endif
