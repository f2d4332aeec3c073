/* Counts references to work, and tracks its predecessors. */
#include "tests/simgpu/streams/work.h"

#include <stdlib.h>

#include "common/clock.h"
#include "tests/simgpu/base/report.h"

struct work *work_new(enum work_kind kind)
{
    struct work *work = must_allocate(sizeof *work);
    work->kind = kind;
    work->references = 1;
    return work;
}

static void release(struct work *work)
{
    if (work && --work->references == 0)
        free(work);
}

void work_hold(struct work **holder, struct work *work)
{
    if (work)
        work->references++;
    release(*holder);
    *holder = work;
}

void work_follow(struct work *work, struct work *predecessor)
{
    if (!work_is_pending(predecessor))
        return;
    predecessor->references++;
    must(ARRAY_PUSH(&work->predecessors, predecessor));
}

bool work_is_ready(struct work *work)
{
    for (; work->predecessors.count > 0; work->predecessors.count--) {
        struct work *predecessor = work->predecessors.items[work->predecessors.count - 1];
        if (!predecessor->is_done)
            return false;
        release(predecessor);
    }
    return true;
}

void work_finish(struct work *work)
{
    work->is_done = true;
    work->done_ns = clock_now_ns();
    if (work->workspace)
        space_remove(work->workspace);
    if (work->conclude)
        work->conclude(work->owned);
    free(work->owned);
    free(work->predecessors.items);
    release(work);
}
