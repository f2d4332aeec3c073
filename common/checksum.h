/* Checksums and digests on the host: XXH3, linked statically so that the shim needs only libc. */
#ifndef PKFT_COMMON_CHECKSUM_H
#define PKFT_COMMON_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

/* Passing one checksum as the seed of the next chains them. Logs store these values. */
static inline uint64_t checksum(const void *bytes, size_t length, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, length, seed);
}

static inline uint64_t checksum_word(uint64_t word, uint64_t seed)
{
    return checksum(&word, sizeof word, seed);
}

#endif
