/* One page in the registers of one warp. It is loaded once; its fingerprint and every copy come
 * from those registers, so they agree even while the program writes the page. */
#ifndef PKFT_SHIM_EXECUTOR_PAGE_CUH
#define PKFT_SHIM_EXECUTOR_PAGE_CUH

#include "shim/executor/device.h"

#define DEVICE static __device__ __forceinline__

constexpr unsigned ALL_LANES = ~0U;
constexpr unsigned CHUNK_BYTES = sizeof(uint4);
constexpr unsigned LANE_CHUNKS = PAGE_BYTES / CHUNK_BYTES / 32;

/* A paused grid, which borrows this code, has blocks of any shape. */
DEVICE unsigned lane()
{
#ifdef PKFT_BORROWED_GRID
    unsigned number;
    asm("mov.u32 %0, %%laneid;" : "=r"(number));
    return number;
#else
    return threadIdx.x % 32;
#endif
}

DEVICE unsigned warp()
{
    return threadIdx.x / 32;
}

/* A lane's nth chunk is the page's chunk 32 * n + lane, so each access is coalesced. */
DEVICE unsigned chunk_index(unsigned nth)
{
    return 32 * nth + lane();
}

DEVICE uint64_t warp_sum(uint64_t value)
{
#pragma unroll
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

DEVICE uint64_t atomic_add(uint64_t *word, uint64_t value)
{
    return atomicAdd(reinterpret_cast<unsigned long long *>(word), value);
}

/* One atomic for the whole warp; every lane gets the old value. */
DEVICE uint64_t warp_reserve(uint64_t *counter, uint64_t count)
{
    uint64_t first = lane() == 0 ? atomic_add(counter, count) : 0;
    return __shfl_sync(ALL_LANES, first, 0);
}

DEVICE bool is_whole_page(const void *address, unsigned bytes)
{
    return bytes == PAGE_BYTES && reinterpret_cast<uintptr_t>(address) % CHUNK_BYTES == 0;
}

DEVICE uint32_t load_word_bytewise(const uint8_t *address, unsigned offset, unsigned bytes)
{
    uint32_t word = 0;
#pragma unroll 1
    for (unsigned at = offset; at < min(offset + 4, bytes); at++)
        word |= static_cast<uint32_t>(__ldcg(address + at)) << 8 * (at - offset);
    return word;
}

DEVICE uint4 load_chunk_bytewise(const uint8_t *address, unsigned chunk, unsigned bytes)
{
    unsigned offset = chunk * CHUNK_BYTES;
    return {load_word_bytewise(address, offset, bytes),
            load_word_bytewise(address, offset + 4, bytes),
            load_word_bytewise(address, offset + 8, bytes),
            load_word_bytewise(address, offset + 12, bytes)};
}

/* What a chunk adds to one half of a fingerprint, with that chunk of the key. */
DEVICE uint64_t chunk_sum(uint4 m, uint4 k)
{
    return static_cast<uint64_t>(m.x + k.x) * (m.y + k.y) +
           static_cast<uint64_t>(m.z + k.z) * (m.w + k.w);
}

/* A paused grid has no registers or shared memory for the rest, and brings its own. */
#ifndef PKFT_BORROWED_GRID

struct page {
    uint4 chunks[LANE_CHUNKS];
};

DEVICE page page_load(const void *address)
{
    page loaded;
#pragma unroll
    for (unsigned nth = 0; nth < LANE_CHUNKS; nth++)
        loaded.chunks[nth] = __ldcg(static_cast<const uint4 *>(address) + chunk_index(nth));
    return loaded;
}

DEVICE void page_store(void *address, const page &stored)
{
#pragma unroll
    for (unsigned nth = 0; nth < LANE_CHUNKS; nth++)
        static_cast<uint4 *>(address)[chunk_index(nth)] = stored.chunks[nth];
}

/* A module variable or a region may start and end anywhere. What it lacks of a page reads as zeros.
 */
DEVICE page page_load_part(const uint8_t *address, unsigned bytes)
{
    if (is_whole_page(address, bytes))
        return page_load(address);

    page loaded;
#pragma unroll
    for (unsigned nth = 0; nth < LANE_CHUNKS; nth++)
        loaded.chunks[nth] = load_chunk_bytewise(address, chunk_index(nth), bytes);
    return loaded;
}

DEVICE bool page_is_zero(const page &tested)
{
    uint32_t bits = 0;
#pragma unroll
    for (const uint4 &chunk : tested.chunks)
        bits |= chunk.x | chunk.y | chunk.z | chunk.w;
    return __all_sync(ALL_LANES, bits == 0);
}

/* The key is twice the size of a page, so a block that has pages to read keeps a copy. */
static __shared__ uint4 block_key[2][PAGE_BYTES / CHUNK_BYTES];

/* For all threads of the block. */
DEVICE void block_load_key(const fingerprint_key *key)
{
    static_assert(BLOCK_THREADS == PAGE_BYTES / CHUNK_BYTES,
                  "a thread loads one chunk of each half");
#pragma unroll
    for (unsigned half = 0; half < 2; half++)
        block_key[half][threadIdx.x] =
            __ldg(reinterpret_cast<const uint4 *>(key->words[half]) + threadIdx.x);
    __syncthreads();
}

/* common/fingerprint.h defines the result. Every lane gets it. */
DEVICE fingerprint page_fingerprint(const page &hashed)
{
    fingerprint print;
#pragma unroll
    for (unsigned half = 0; half < 2; half++) {
        uint64_t sum = 0;
#pragma unroll
        for (unsigned nth = 0; nth < LANE_CHUNKS; nth++)
            sum += chunk_sum(hashed.chunks[nth], block_key[half][chunk_index(nth)]);
        print.half[half] = warp_sum(sum);
    }
    return print;
}

/* That of the bytes which a store has taken, given what it was before. */
DEVICE fingerprint page_fingerprint_as_stored(const page &, fingerprint print)
{
    return print;
}

#endif
#endif
