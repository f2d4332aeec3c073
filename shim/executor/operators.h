/* Writes the executor's PTX with operators that are specialised for the geometry of regions. */
#ifndef PKFT_SHIM_EXECUTOR_OPERATORS_H
#define PKFT_SHIM_EXECUTOR_OPERATORS_H

#include <stdint.h>

#include "common/buffer.h"

/* How many pages a scanner takes at once in a region of such blocks: a power of two, or 0 if only
 * the general operators fit. `block_bytes` is 0 for a region without blocks. */
unsigned operators_tile_pages(uint64_t address, uint64_t length, uint64_t block_bytes);

/* `tiles` is the OR of the tile sizes that need a scanner. 0 or -ENOMEM. */
int operators_write(const char *general_ptx, unsigned tiles, struct buffer *ptx);

#endif
