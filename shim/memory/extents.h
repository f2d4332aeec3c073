/* The registry of device memory that pkft knows, by address. */
#ifndef PKFT_SHIM_MEMORY_EXTENTS_H
#define PKFT_SHIM_MEMORY_EXTENTS_H

#include <stdbool.h>

#include "common/array.h"
#include "common/ranges.h"
#include "logger/records.h"
#include "shim/memory/promise.h"

/* The ids of allocations count up from 1. The others are digests, with one of these as top bit. */
#define MAPPING_ID_BIT (UINT64_C(1) << 61)
#define VARIABLE_ID_BIT (UINT64_C(1) << 62)
#define THREADS_ID_BIT (UINT64_C(1) << 63)

struct extent {
    uint64_t id;
    uint64_t address;
    uint64_t length; /* what is protected */
    uint64_t size;   /* what the program asked for, which is no more */
    uint64_t call;   /* an allocation's place on the tape, from 1; 0 until it has one */
    enum extent_kind kind;
    enum promise promise;
    unsigned tile_pages;  /* which specialised operators fit it, or 0 */
    unsigned context;     /* the slot of the context whose kernels capture it */
    bool is_pooled;       /* the program allocated it in stream order */
    bool is_dormant;      /* no work can have reached it yet, so epochs leave it out */
    bool is_sealed;       /* it is immutable, and its fingerprints have been taken */
    bool has_groups;      /* it is in that context's page table, */
    uint32_t first_group; /* from this group on */
};

struct extents {
    ARRAY(struct extent) list; /* by rising address */
    bool has_dormant;
};

/* 0 or -ENOMEM. Adding and removing move the other extents. */
int extents_add(struct extents *extents, const struct extent *extent);
void extents_remove(struct extents *extents, const struct extent *extent);

void extents_wake(struct extents *extents);

/* The extent that holds an address, or NULL. */
struct extent *extents_find(const struct extents *extents, uint64_t address);
/* The index of the first extent that ends after an address. */
size_t extents_search(const struct extents *extents, uint64_t address);

bool extents_have(const struct extents *extents, enum promise promise);

/* Whether extents hold every byte of a range. */
bool extents_cover(const struct extents *extents, struct range range);

/* What stands for an address on the tape: itself, unless it moves between runs. */
uint64_t extents_stable_address(const struct extents *extents, uint64_t address);

#endif
