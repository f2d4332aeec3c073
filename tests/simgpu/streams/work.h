/* One item of work for the device, and what it must wait for. Guarded by the driver's lock. */
#ifndef PKFT_SIMGPU_WORK_H
#define PKFT_SIMGPU_WORK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "common/array.h"
#include "tests/simgpu/memory/space.h"
#include "tests/simgpu/scheduler/memop.h"
#include "tests/simgpu/scheduler/scheduler.h"
#include "tests/simgpu/scheduler/transfer.h"

enum work_kind {
    WORK_MARK, /* only takes its place in the order */
    WORK_GRAPH_START,
    WORK_KERNEL,
    WORK_TRANSFER,
    WORK_MEMOP, /* keeps its hardware queue until it is done */
    WORK_CALLBACK
};

struct work {
    enum work_kind kind;
    union {
        size_t node_count;
        struct grid grid;
        struct transfer transfer;
        struct memop memop;
        /* Gets `owned` and the sticky error, if any, on a thread of its own. */
        void (*callback)(void *owned, int fault);
    };
    /* Both are freed when the work is done. */
    void *owned;
    struct region *workspace;
    /* If not NULL, gets `owned` under the lock when the work is done, even after a fault. */
    void (*conclude)(void *owned);

    unsigned references;
    ARRAY(struct work *) predecessors;
    bool is_issued, is_done;
    uint64_t serial, done_ns;
    struct channel *channel;
    unsigned queue;
    TAILQ_ENTRY(work) in_queue; /* a hardware queue; once issued, the list of what executes it */
    TAILQ_ENTRY(work) in_channel;
};

TAILQ_HEAD(work_list, work);

/* With one reference, which submission takes over. */
struct work *work_new(enum work_kind kind);
/* Makes *holder refer to `work`. Either may be NULL. */
void work_hold(struct work **holder, struct work *work);
/* `predecessor` may be NULL. */
void work_follow(struct work *work, struct work *predecessor);
bool work_is_ready(struct work *work);
/* Gives up the submission's reference. */
void work_finish(struct work *work);

static inline bool work_is_pending(const struct work *work)
{
    return work && !work->is_done;
}

#endif
