/* Kernels' stores to host memory, on their way there. The device sees them at once. The host sees
 * them after a seeded delay, in any order, unless a fence or the kernel's end releases them first.
 * Callers hold the space lock. */
#ifndef PKFT_SIMGPU_HELD_H
#define PKFT_SIMGPU_HELD_H

#include <stddef.h>
#include <stdint.h>

/* Both numbers are nonzero and never used again. */
struct writer {
    uint64_t grid, block;
};

void held_store(const struct writer *writer, uint8_t *host, const void *bytes, size_t length);
void held_load(const uint8_t *host, void *bytes, size_t length);

/* Fences are cumulative: after a device-wide fence, any block's system fence releases the stores.
 */
void held_fence_device(const struct writer *writer);
void held_fence_system(const struct writer *writer);
void held_release_grid(uint64_t grid);
void held_release_all(void);
/* Releases the stores whose delay is over. Returns when the next is due, or UINT64_MAX. */
uint64_t held_release_due(uint64_t now_ns);

#endif
