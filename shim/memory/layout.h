/* The fixed device addresses that pkft uses. Logs hold pointers into the arena, so its place never
 * changes. No known CUDA client, and neither Linux nor ASan, maps anything in this part of the
 * address space by itself. */
#ifndef PKFT_SHIM_MEMORY_LAYOUT_H
#define PKFT_SHIM_MEMORY_LAYOUT_H

#include <stdbool.h>

#include "common/util.h"

enum {
    MAX_CONTEXTS = 24
};

/* The arena has one window for each context. */
#define ARENA_START UINT64_C(0x200000000000)
#define ARENA_WINDOW_BYTES (512 * GIB)

/* So do the card tables. Each is aligned to its size, and has a byte for each page of 64 GiB;
 * addresses further apart share cards. */
#define CARDS_START UINT64_C(0x2f0000000000)
enum {
    CARD_BITS = 24,
    CARD_COUNT = 1 << CARD_BITS,
    CARD_DIRTY = 0,
    CARD_CLEAN = 1
};

/* Address ranges that the program reserves for mappings of its own. */
#define RESERVATIONS_START UINT64_C(0x300000000000)
#define RESERVATIONS_END UINT64_C(0x500000000000)

/* The driver maps device memory in multiples of this. */
#define GRANULE_BYTES (2 * MIB)

static inline bool is_arena_address(uint64_t address)
{
    return address - ARENA_START < MAX_CONTEXTS * ARENA_WINDOW_BYTES;
}

#endif
