/* Physical device memory. It lives at a host address that the program never learns, and gets its
 * garbage a chunk at a time when first touched, so that a large allocation costs nothing. */
#ifndef PKFT_SIMGPU_BACKING_H
#define PKFT_SIMGPU_BACKING_H

#include <stdbool.h>
#include <stdint.h>

#include "tests/simgpu/memory/ranges.h"

struct backing {
    int device;
    unsigned references;
    uint8_t *host;
    uint64_t bytes;
    uint8_t *written; /* per page: nonzero if written since the last snapshot */
    bool *touched;    /* per chunk */
    uint64_t untouched_chunks;
    int fd;           /* -1 until it is shared with other processes */
    bool is_imported; /* and so counted by another process */
};

uint64_t backing_free_bytes(int device);
/* Whole pages, with one reference; NULL if the device or the host has no room. */
struct backing *backing_new(int device, uint64_t bytes);
void backing_release(struct backing *backing);
/* Moves the bytes into a file in memory, unless they are there. Needs the space lock. 0 or -errno.
 */
int backing_share(struct backing *backing);
/* Takes over such a file of another process, even when it gives NULL. */
struct backing *backing_import(int device, int fd, uint64_t bytes);

/* Must precede any access to these bytes. */
void backing_touch(struct backing *backing, uint64_t offset, uint64_t bytes);
/* Touches one byte, and gives the offsets around it that need no further touch. */
struct range backing_touch_around(struct backing *backing, uint64_t offset);

/* Anonymous host pages that a forked child does not inherit, or NULL. */
void *host_pages_map(uint64_t bytes);
/* `bytes` is a multiple of 8. */
void fill_with_garbage(void *memory, uint64_t bytes);

#endif
