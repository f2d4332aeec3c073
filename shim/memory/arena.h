/* Serves one context's allocations from a window at a fixed address, so that a later run can have
 * the same pointers. Small allocations share granules, in whole pages; a large one has its own.
 *
 * The functions are thread-safe. Mapping may wait for running kernels, so callers hold no lock that
 * other threads need in order to submit work. */
#ifndef PKFT_SHIM_MEMORY_ARENA_H
#define PKFT_SHIM_MEMORY_ARENA_H

#include <pthread.h>

#include "common/ranges.h"
#include "shim/driver/driver.h"

struct arena {
    pthread_mutex_t lock;
    CUdevice device;
    uint64_t window; /* 0 until the first allocation */
    struct ranges used;
    ARRAY(struct range) mappings;
    ARRAY(CUdevice) peers;
};

void arena_init(struct arena *arena, CUdevice device);
/* Unmaps everything, which the driver does not do when the context goes. */
void arena_release(struct arena *arena);

/* With *address 0, chooses one. Otherwise takes exactly that one, or gives -EAGAIN if it is in use.
 * -ENOMEM means that the GPU is full. */
int arena_allocate(struct arena *arena, uint64_t bytes, uint64_t *address, struct error *error);
/* False if an allocation of that size would now need no new mapping. It never waits. */
bool arena_may_map(struct arena *arena, uint64_t bytes);
/* No kernel may still be using the memory. */
void arena_free(struct arena *arena, uint64_t address, uint64_t bytes);

/* The mapping that backs an allocation. */
struct range arena_mapping_of(uint64_t address, uint64_t bytes);

/* Opens present and future allocations to another GPU, or closes them. */
int arena_set_peer(struct arena *arena, CUdevice peer, bool allowed, struct error *error);

#endif
