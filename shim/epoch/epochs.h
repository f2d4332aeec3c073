/* The epochs of a process, over all of its contexts: what has been written since the last cut, and
 * the one epoch that is in flight. Calls are serialised by the caller. */
#ifndef PKFT_SHIM_EPOCH_EPOCHS_H
#define PKFT_SHIM_EPOCH_EPOCHS_H

#include "shim/epoch/sink.h"
#include "shim/epoch/tracker.h"
#include "shim/memory/layout.h"

/* In commits. */
struct rotation {
    uint64_t start;  /* at its first slice */
    uint64_t passed; /* the start of the last that has ended */
};

struct epochs {
    struct extents *extents;
    struct sink *sink;
    struct fingerprint_key key;
    bool audits_everything;
    struct tracker trackers[MAX_CONTEXTS];
    CUcontext ring_context; /* which has the sink's ring registered, or NULL */
    struct ring *registered_ring;
    CUdeviceptr ring_on_device; /* in that context */
    uint64_t sink_losses;       /* as of the last start; after another, the tasks are void */

    struct write_set written;
    struct ranges discarded; /* after those ranges were written, but perhaps before the rest */
    bool is_concurrent;      /* the program's work may run during the cut */
    bool is_aliased;         /* a write may reach pages that neither its cards nor its range name */
    unsigned pauses;         /* calls under way that wait for running kernels */

    uint64_t captures, commits, durable_commits;
    uint64_t audit_clock;  /* counts commits too, but never goes back */
    uint64_t last_changed; /* pages in the last epoch; 0 if that was the first, which has all */
    uint64_t last_page_position; /* where they end in the sink's ring */

    /* An epoch is open while it is being pre-copied. */
    struct open_epoch {
        unsigned pre_copies;
        uint64_t changed; /* at its last capture */
        uint64_t stall_ns, missed_pages, flags;
        bool begins_rotation;
        const struct extent *broken; /* during the pass that gauges its breach */
    } open;
    bool pre_copy_is_futile; /* the last one did not shrink */

    struct rotation rotations[AUDIT_KINDS];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define FOR_EACH_TRACKER(tracker, epochs)                                                          \
    for (struct tracker *tracker = epochs_next_tracker(epochs, NULL); tracker;                     \
         (tracker) = epochs_next_tracker(epochs, tracker))
/* NOLINTEND(bugprone-macro-parentheses) */
struct tracker *epochs_next_tracker(struct epochs *epochs, struct tracker *previous);

/* Starts to count epochs for another sink. Nothing is in flight. */
void epochs_begin_anew(struct epochs *epochs, struct sink *sink);

/* For a context that no longer exists. Its extents have been forgotten. */
void epochs_drop_context(struct epochs *epochs, unsigned slot);

/* The executor no longer reads the extent, once any running lease has ended. */
int epochs_forget(struct epochs *epochs, struct extent *extent);

/* Until the matching resume, the running lease ends early and no other starts. */
void epochs_pause(struct epochs *epochs);
void epochs_resume(struct epochs *epochs);

/* The next capture must start over. */
bool epochs_has_lost_sink(const struct epochs *epochs);
bool epochs_has_tasks(struct epochs *epochs);
bool epochs_is_leased(struct epochs *epochs);
/* Pages have yet to be sent, or a commit to become durable. It makes no driver call. */
bool epochs_is_in_flight(struct epochs *epochs);
/* No epoch is in flight, unless it waits for its next capture. */
bool epochs_is_ready(struct epochs *epochs);

/* Pins a page ring, unless one is, and unpins it. Both may wait for running kernels. */
int epochs_register_ring(struct epochs *epochs, struct page_ring pages, struct error *error);
void epochs_unregister_ring(struct epochs *epochs);

/* There must be none running. */
int epochs_lease(struct epochs *epochs, struct tracker *tracker, struct error *error);
/* Starts a lease if there is work and none is running. It does not wait. */
int epochs_advance(struct epochs *epochs, struct error *error);

/* Advances until `is_done`; -ETIMEDOUT if nothing moves for a long time. */
int epochs_wait(struct epochs *epochs, bool (*is_done)(struct epochs *), struct error *error);
bool epochs_is_drained(struct epochs *epochs);

/* Runs `step` for each tracker with its context current, then waits for all their kernels. */
int epochs_for_all(struct epochs *epochs,
                   int (*step)(struct epochs *, struct tracker *, struct error *),
                   struct error *error);

/* The sum of the digests that were last read back. */
struct digest epochs_digest(struct epochs *epochs);

#endif
