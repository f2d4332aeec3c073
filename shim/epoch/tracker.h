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

enum audit_kind {
    AUDIT_IN_CUT,
    AUDIT_IN_BACKGROUND,
    AUDIT_KINDS
};

/* The ring through which pages are applied. */
struct inbound {
    struct page_ring on_host, on_device;
    uint64_t filled, posted;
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
    bool may_have_suspects;
    uint64_t audit_cursors[AUDIT_KINDS]; /* the next group of each rotation */
    struct inbound inbound;
};

int tracker_init(struct tracker *tracker, unsigned slot, CUcontext context, uint64_t staging_bytes,
                 struct error *error);
/* Releases what does not go with the context. */
void tracker_release(struct tracker *tracker);

/* Makes no driver call; tracker_flush_forgotten() must come before the next lease. */
int tracker_forget(struct tracker *tracker, struct extent *extent);
int tracker_flush_forgotten(struct tracker *tracker, struct error *error);

/* Brings the device's table up to date with this context's extents. */
int tracker_update(struct tracker *tracker, struct extents *extents,
                   const struct fingerprint_key *key, struct error *error);

/* Makes the pages of the written ranges pending, unless a scan will reach them. */
int tracker_touch(struct tracker *tracker, const struct extents *extents,
                  const struct write_set *writes, struct error *error);
/* The pages that lie wholly within the ranges count as zeros, until they are written. */
int tracker_discard(struct tracker *tracker, const struct extents *extents,
                    const struct ranges *discarded, struct error *error);
int tracker_demote(struct tracker *tracker, const struct extent *extent, struct error *error);

/* Makes the pages pending that cards or a scan name. */
int tracker_fold(struct tracker *tracker, const struct write_set *writes, struct error *error);
/* After a fold of the cards, while no twin runs. */
int tracker_clear_cards(struct tracker *tracker, struct error *error);

struct range tracker_groups_of(const struct extent *extent);

/* Each of these leaves the totals in `totals` once the stream has run. */
int tracker_capture(struct tracker *tracker, struct audit_slice slice, struct error *error);
int tracker_seal(struct tracker *tracker, const struct extent *extent, uint64_t audited_commits,
                 struct error *error);
int tracker_read_totals(struct tracker *tracker, struct error *error);

#endif
