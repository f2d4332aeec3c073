/* The address space that all devices share: which regions exist and who may touch them.
 * A change needs the driver's lock and takes the space lock itself. A look-up needs either lock.
 * The contents belong to the holder of the space lock: the device thread, while it executes. */
#ifndef PKFT_SIMGPU_SPACE_H
#define PKFT_SIMGPU_SPACE_H

#include <stdbool.h>
#include <stdint.h>

#include "tests/simgpu/memory/backing.h"
#include "tests/simgpu/memory/ranges.h"

enum region_kind {
    REGION_ALLOCATED,
    REGION_VARIABLE,
    REGION_WORKSPACE, /* the driver's own */
    REGION_POOLED,
    REGION_IMPORTED, /* another process allocated it */
    REGION_MAPPED,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_REGISTERED
};

struct region {
    struct range range; /* device addresses */
    enum region_kind kind;
    uint64_t id;
    int device;
    unsigned readers, writers; /* a bit per device */
    uint8_t *host;             /* where the first byte really is */
    struct backing *backing;   /* NULL for host memory */
    struct range reserved;     /* addresses that go with the region, if any */
    struct range registered;   /* host addresses */
    bool in_snapshot;          /* it existed at the last snapshot */
    /* The API's */
    void *owner; /* a context, or NULL */
    unsigned flags, open_count;
    bool is_freed; /* but kept for the work that is queued */
    bool syncs_copies;
    void *details;                          /* by kind */
    void (*release_details)(void *details); /* or NULL */
};

void space_lock(void);
void space_unlock(void);
/* Returns when the slice that is executing has ended, or after a second. */
void space_wait_for_device(void);

/* Each returns NULL when there is no room. */
struct region *space_allocate(enum region_kind kind, int device, uint64_t bytes,
                              uint64_t alignment);
/* Gives new addresses to part of a backing, whose reference it takes over, even when it fails. */
struct region *space_place(enum region_kind kind, struct backing *backing, struct range part,
                           uint64_t alignment);
struct region *space_allocate_managed(int device, uint64_t bytes);
struct region *space_allocate_pinned(int device, uint64_t bytes);
struct region *space_register(int device, void *host, uint64_t bytes);
/* At addresses that the caller has reserved. No device has access at first. */
struct region *space_map(uint64_t address, uint64_t bytes, struct backing *backing);
/* For the driver's own writes to a new region, which no work can know of yet. */
uint8_t *space_expose(const struct region *region);
void space_set_access(struct region *region, unsigned readers, unsigned writers);
void space_remove(struct region *region);
void space_remove_owned(const void *owner);

/* Changes whenever an earlier look-up may have become wrong. */
uint64_t space_generation(void);
const struct range_table *space_regions(void);
/* The first region that overlaps these device addresses, or NULL. */
struct region *space_find(uint64_t address, uint64_t bytes);
/* Likewise for the host addresses of registered memory. */
struct region *space_find_registered(uint64_t host, uint64_t bytes);

static inline uint8_t *region_byte(const struct region *region, uint64_t address)
{
    return region->host + (address - region->range.start);
}

static inline uint64_t region_backing_offset(const struct region *region, uint64_t address)
{
    return (uint64_t)(region_byte(region, address) - region->backing->host);
}

static inline bool region_is_on_host(const struct region *region)
{
    return region->kind == REGION_PINNED || region->kind == REGION_REGISTERED;
}

static inline bool region_is_host_visible(const struct region *region)
{
    return region_is_on_host(region) || region->kind == REGION_MANAGED;
}

#endif
