/* Answers kept on disk, in pkft/twins under XDG_CACHE_HOME or ~/.cache. Any number of processes may
 * use it at once, and be killed. No failure is reported: it only makes an answer missing. */
#ifndef PKFT_PTXREWRITE_CACHE_H
#define PKFT_PTXREWRITE_CACHE_H

#include <xxhash.h>

#include "common/buffer.h"
#include "common/util.h"

#define CACHE_DEFAULT_BYTES GIB

enum {
    /* Each has an equal part of the limit, so making room lists only that part of the cache. */
    CACHE_SHELVES = 16,
    /* An entry counts as at least this, which bounds their number. */
    CACHE_LEAST_ENTRY_BYTES = 64 << 10,
};

/* The place of one answer. */
struct cache_slot {
    int shelf; /* its folder, or -1 if there is no cache */
    uint64_t shelf_bytes;
    XXH128_hash_t key;
    char name[2 * sizeof(XXH128_hash_t) + 1];
};

/* The key covers the input, the options and the file of the running program. */
void cache_open(struct cache_slot *slot, uint64_t limit_bytes, const struct buffer *input,
                const char *options);
/* Fills an empty buffer, or returns false and leaves it empty. */
bool cache_load(const struct cache_slot *slot, struct buffer *answer);
void cache_store(const struct cache_slot *slot, const struct buffer *answer);
void cache_close(struct cache_slot *slot);

#endif
