/* The definition of a page's fingerprint and of an epoch's digest. Logs store digests, so neither
 * may change without a new FINGERPRINT_VERSION.
 *
 * A fingerprint is two NH hashes (the universal hash of UMAC) under independent random keys. With
 * the page as 32-bit words m and a key k, each is the sum, modulo 2^64, of
 * ((m[2i] + k[2i]) mod 2^32) * ((m[2i+1] + k[2i+1]) mod 2^32). Two different pages collide in one
 * with probability at most 2^-32, and so in both with at most 2^-64, if the pages do not depend on
 * the key. */
#ifndef PKFT_COMMON_FINGERPRINT_H
#define PKFT_COMMON_FINGERPRINT_H

#include <stdint.h>

#include "common/util.h"

#ifdef __CUDACC__
#define FINGERPRINT_FUNCTION static __device__ __forceinline__
#else
#define FINGERPRINT_FUNCTION static inline
#endif

enum {
    FINGERPRINT_VERSION = 1
};

struct fingerprint_key {
    uint32_t words[2][PAGE_BYTES / 4];
};

struct fingerprint {
    uint64_t half[2];
};

/* Each half is the sum, modulo 2^64, of digest_term() over every page of every extent. */
struct digest {
    uint64_t half[2];
};

/* A bijection that spreads each bit over the word: the finaliser of SplitMix64. */
FINGERPRINT_FUNCTION uint64_t digest_mix(uint64_t word)
{
    word = (word ^ (word >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ (word >> 27)) * UINT64_C(0x94d049bb133111eb);
    return word ^ (word >> 31);
}

/* Binds one half of a fingerprint to its page, so that a page in the wrong place is noticed. */
FINGERPRINT_FUNCTION uint64_t digest_term(uint64_t extent, uint32_t page, uint64_t half)
{
    return digest_mix(digest_mix(digest_mix(extent) + page) ^ half);
}

#ifndef __CUDACC__
/* The host's way to the same values, for checking a log without a GPU. NULL is a zero page. */
struct fingerprint fingerprint_page(const struct fingerprint_key *key, const void *page);
void digest_add(struct digest *digest, uint64_t extent, uint32_t page, struct fingerprint print);
#endif

#endif
