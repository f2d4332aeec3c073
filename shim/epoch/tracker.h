/* One context's page table and staging buffer, and the kernels that work on them. The context must
 * be current. Launches go into the executor's stream, in order. */
#ifndef PKFT_SHIM_EPOCH_TRACKER_H
#define PKFT_SHIM_EPOCH_TRACKER_H

#include "shim/executor/executor.h"
#include "shim/memory/extents.h"
#include "shim/memory/write_set.h"

struct edits {
    struct edit *items;
    size_t count, capacity;
};

struct tracker {
    CUcontext context; /* NULL if this slot is free */
    unsigned slot;
    struct executor executor;
    struct page_table table;
    uint64_t group_capacity;
    struct ranges used_groups;
    struct edits forgotten; /* extents that are gone, though still in the device's table */
    struct totals *totals;  /* pinned: the latest that were read back */
    bool has_key;
    uint64_t audit_cursor; /* the next group of the rotating slice */
};

int tracker_init(struct tracker *tracker, unsigned slot, CUcontext context, uint64_t staging_bytes,
                 struct error *error);
/* Releases what does not go with the context. */
void tracker_release(struct tracker *tracker);

/* Makes no driver call; tracker_flush_forgotten() must come before the next lease. */
int tracker_forget(struct tracker *tracker, struct extent *extent);
int tracker_flush_forgotten(struct tracker *tracker, struct error *error);

/* Brings the device's table up to date with this context's extents. The GPU must be idle. */
int tracker_update(struct tracker *tracker, struct extents *extents,
                   const struct fingerprint_key *key, struct error *error);

/* Makes the pages that may have been written pending, and clears the cards. */
int tracker_fold(struct tracker *tracker, const struct extents *extents,
                 const struct write_set *writes, struct error *error);

/* Stages changed pages, checking all pages of the `audited` groups, and starts to read the totals.
 */
int tracker_capture(struct tracker *tracker, struct range audited, struct error *error);
int tracker_read_totals(struct tracker *tracker, struct error *error);

#endif
