/* A queue of bytes that are named by their position, and can be read again until they are dropped.
 * It keeps them in memory, or in deleted temporary files once it is asked to spill. A zeroed spool
 * is empty. */
#ifndef PKFT_SHIM_EPOCH_SPOOL_H
#define PKFT_SHIM_EPOCH_SPOOL_H

#include <stdbool.h>

#include "common/array.h"
#include "common/util.h"

#define SPOOL_CHUNK_BYTES (4 * MIB)

struct spool {
    ARRAY(char *) chunks; /* the first holds `start` */
    size_t spilled;       /* how many of the first chunks are files */
    char *spare;
    uint64_t start, end;
    bool failed; /* an append was lost for want of memory */
};

void spool_append(struct spool *spool, const void *bytes, size_t length);

/* The bytes from `position`, as far as they are contiguous. */
const char *spool_read(const struct spool *spool, uint64_t position, size_t *length);

void spool_drop_before(struct spool *spool, uint64_t position);

uint64_t spool_memory_bytes(const struct spool *spool);
/* Moves the oldest chunks into $TMPDIR or /var/tmp until no more than `limit` bytes are in memory,
 * or there is no room there. */
void spool_spill(struct spool *spool, uint64_t limit);

void spool_release(struct spool *spool);

#endif
