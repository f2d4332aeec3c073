/* The executor's `page` for a paused grid, whose threads have only the program's kernel's
 * registers. It is read piece by piece: once for its fingerprint, and again if it is stored. The
 * second reading takes a fingerprint too, so the one that is kept is of the very bytes that are
 * logged. It comes before the executor's other headers. */
#ifndef PKFT_SHIM_KERNELS_PAUSED_PAGE_CUH
#define PKFT_SHIM_KERNELS_PAUSED_PAGE_CUH

#define PKFT_BORROWED_GRID
#include "shim/executor/page.cuh"

static __device__ const fingerprint_key *grid_key;

/* With no bytes it is all zeros. */
struct page {
    const uint8_t *address;
    unsigned bytes;
    /* Of its last reading. */
    mutable bool is_zero;
    mutable fingerprint print;
};

DEVICE page page_load_part(const uint8_t *address, unsigned bytes)
{
    return {address, bytes};
}

DEVICE void page_read(const page &read, uint4 *copy)
{
    uint64_t sums[2] = {};
    uint32_t bits = 0;
#pragma unroll 1
    for (unsigned chunk = lane(); chunk < PAGE_BYTES / CHUNK_BYTES; chunk += 32) {
        uint4 data = is_whole_page(read.address, read.bytes)
                         ? __ldcg(reinterpret_cast<const uint4 *>(read.address) + chunk)
                         : load_chunk_bytewise(read.address, chunk, read.bytes);
        if (copy)
            copy[chunk] = data;
        bits |= data.x | data.y | data.z | data.w;
#pragma unroll
        for (unsigned half = 0; half < 2; half++)
            sums[half] +=
                chunk_sum(data, reinterpret_cast<const uint4 *>(grid_key->words[half])[chunk]);
    }
    read.is_zero = __all_sync(ALL_LANES, bits == 0);
    read.print = {{warp_sum(sums[0]), warp_sum(sums[1])}};
}

DEVICE fingerprint page_fingerprint(const page &hashed)
{
    page_read(hashed, nullptr);
    return hashed.print;
}

DEVICE bool page_is_zero(const page &hashed)
{
    return hashed.is_zero;
}

DEVICE void page_store(void *address, const page &stored)
{
    page_read(stored, static_cast<uint4 *>(address));
}

DEVICE fingerprint page_fingerprint_as_stored(const page &stored, fingerprint)
{
    return stored.print;
}

#endif
