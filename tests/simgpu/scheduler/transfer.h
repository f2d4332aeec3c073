/* The copy engine: copies and memsets of up to three dimensions. Addresses are looked up, and bytes
 * read, when the transfer executes. */
#ifndef PKFT_SIMGPU_TRANSFER_H
#define PKFT_SIMGPU_TRANSFER_H

#include <stdbool.h>
#include <stdint.h>

#include "tests/simgpu/scheduler/slice.h"

enum end_kind {
    END_DEVICE,
    END_HOST_VISIBLE, /* pinned or managed, by its device address */
    END_PAGEABLE
};

struct transfer_end {
    enum end_kind kind;
    uint64_t address, pitch, layer_pitch;
    int device; /* of END_DEVICE */
};

struct transfer {
    struct transfer_end to, from;
    uint64_t width_bytes, height, depth;
    unsigned element_bytes; /* nonzero for a memset, which has no `from` */
    uint32_t element;
    uint64_t start_ns; /* nothing moves earlier */
    uint64_t moved_bytes;
};

static inline uint64_t transfer_bytes(const struct transfer *transfer)
{
    return transfer->width_bytes * transfer->height * transfer->depth;
}

static inline bool transfer_is_done(const struct transfer *transfer)
{
    return transfer->moved_bytes == transfer_bytes(transfer);
}

/* Where a row starts; the rows of all layers are counted together. */
static inline uint64_t transfer_row(const struct transfer *transfer, const struct transfer_end *end,
                                    uint64_t row)
{
    return end->address + row / transfer->height * end->layer_pitch +
           row % transfer->height * end->pitch;
}

/* Moves a slice's worth. Needs the space lock. */
void transfer_run(struct transfer *transfer, struct slice *slice);

#endif
