/* Pages on their way back to the GPU: shim/epoch/apply.c and the executor. Tasks are posted while a
 * lease runs, and both rings are lapped. Each page is applied once, with its own bytes. Both ends
 * are in one process, so a kill leaves nothing to check. */
/* test_models.py gives the sizes: WARPS, SLOTS, PAGES. */
#define GROUP_PAGES 1
#define TASK_SLOTS 2
#define BATCH_PAGES (SLOTS / TASK_SLOTS)

#define AGENTS (WARPS + 1)
#define ON_DEVICE(agent) (agent >= 1)

#define PUBLISHED 0
#define CONSUMED 1
#define TASKS_PUBLISHED 2
#define TASKS_CONSUMED 3
#define COUNTERS 4
#define PLAN 4
#define TASK(position) (5 + (position) % TASK_SLOTS)
#define SLOT(position) (5 + TASK_SLOTS + (position) % SLOTS)
#define CELLS (5 + TASK_SLOTS + SLOTS)

#define killed false
bool has_returned;
byte applied_pages;

#define page_content(kind, item) 0
#define applied(content, item) \
    assert(content == 1 + (applied_pages - applied_pages % BATCH_PAGES) + item); applied_pages++

#include "memory.pml"
#include "executor.pml"

/* epochs_wait(), less the polls that find nothing. */
inline wait_for_fewer_tasks_than(limit) {
    do
    :: atomic { minus(tasks_posted, value[TASKS_CONSUMED]) < limit ->
        executor_task_count(seen);
        if
        :: seen < limit -> seen = 0; break
        :: else -> seen = 0
        fi
    }
    :: atomic { running_warps == 0 && tasks_posted != value[TASKS_CONSUMED] ->
        executor_poll();
        executor_lease()
    }
    od
}

proctype shim() {
    byte filled, posted, seen;
    do
    :: atomic { filled < PAGES -> store(HOST, SLOT(START + filled), 1 + filled); filled++ }
        if
        :: filled - posted == BATCH_PAGES || filled == PAGES ->
            store_release(HOST, PUBLISHED, plus(START, filled), HOST_PUBLISH);
            executor_post(task_of(APPLY, filled - posted));
            posted = filled;
            wait_for_fewer_tasks_than(SLOTS / BATCH_PAGES)
        :: else
        fi
    :: filled == PAGES -> break
    od;
    wait_for_fewer_tasks_than(1);
    has_returned = true;
    assert(applied_pages == PAGES && scope(THE_END) != REMOVED)
}

init {
    atomic {
        choose_fences();
        start_counter(PUBLISHED);
        start_counter(CONSUMED);
        start_counter(TASKS_PUBLISHED);
        start_counter(TASKS_CONSUMED);
        run shim()
    }
    timeout -> assert(has_returned)
}
