/* Pages on their way from the GPU to the log: shim/epoch/capture.c, the executor and
 * logger/drain.c. The first epoch laps the page ring, and a second is pre-copied. The program may be
 * killed at any step. No page is wrong, lost or repeated; an epoch is committed only when whole; and
 * one that was wholly published is committed. */
/* test_models.py gives the sizes: WARPS, GROUP_PAGES, SLOTS, STAGED, EPOCHS. */
#define TASK_SLOTS 2

#define DAEMON (WARPS + 1)
#define WATCHER (WARPS + 2)
#define AGENTS (WARPS + 3)
#define ON_DEVICE(agent) (agent >= 1 && agent <= WARPS)

#define PUBLISHED 0
#define CONSUMED 1
#define TASKS_PUBLISHED 2
#define TASKS_CONSUMED 3
#define MESSAGES 4
#define DURABLE 5
#define ENDED 6
#define COUNTERS 7
#define PLAN 7
#define COMMIT 8
#define LOG 9
#define TASK(position) (10 + (position) % TASK_SLOTS)
#define SLOT(position) (10 + TASK_SLOTS + (position) % SLOTS)
#define CELLS (10 + TASK_SLOTS + SLOTS)

bool may_be_killed, killed;
byte epoch, commit_position;

/* A page holds its epoch, and a number of its own within that. */
#define page_content(kind, item) (1 + 32 * epoch + (kind == PRE_COPY -> 1 + item : item))
#define staged_in(number) (number == 0 -> STAGED : 1)
#define pages_in(number) (number == 0 -> STAGED : 1 + WARPS)
#define applied(content, item) assert(false)

#include "memory.pml"
#include "executor.pml"

#define ring_has_room (SLOTS - minus(value[PUBLISHED], value[CONSUMED]) >= ROUND_PAGES)

/* epochs_wait(), less the polls that find nothing. */
inline wait_until_drained() {
    do
    :: atomic {
        executor_poll();
        executor_task_count(seen);
        if
        :: seen == 0 -> break
        :: else -> seen = 0
        fi;
        ring_has_room;
        executor_lease()
    }
    od
}

proctype shim() provided (!killed) {
    byte seen, staged;
    do
    :: epoch < EPOCHS ->
        if
        :: epoch > 0 -> executor_post(task_of(PRE_COPY, WARPS)); wait_until_drained()
        :: else
        fi;
        staged = staged_in(epoch);
        executor_post(task_of(DRAIN, staged));
        atomic {
            commit_position = plus(value[PUBLISHED], staged);
            store(HOST, COMMIT, commit_position)
        }
        store_release(HOST, MESSAGES, epoch + 1, HOST_PUBLISH);
        wait_until_drained();
        do
        :: atomic {
            value[DURABLE] > epoch;
            load_acquire(HOST, DURABLE, seen, DURABLE_LOAD);
            if
            :: seen > epoch -> load(HOST, LOG, seen); epoch++; assert(seen == epoch); seen = 0; break
            :: else -> seen = 0
            fi
        }
        od
    :: else -> break
    od;
    assert(scope(THE_END) != REMOVED)
}

/* The kernel reports the end once the program's threads and its GPU context are gone. */
proctype watcher() {
    if
    :: atomic {
        may_be_killed;
        killed = true;
        d_step { for (each : HOST .. WARPS) { happens_before(each, WATCHER) } skip }
        store_release(WATCHER, ENDED, 1, ENDED_STORE)
    }
    :: timeout -> assert(value[DURABLE] == EPOCHS)
    fi
}

inline take_messages() {
    atomic {
        load_acquire(DAEMON, MESSAGES, seen, HOST_AVAILABLE);
        if
        :: seen > received && received == value[DURABLE] ->
            load(DAEMON, COMMIT, awaited);
            assert(awaited != STALE);
            received++;
            worked = true
        :: else
        fi;
        seen = 0
    }
}

#define commit_is_waiting (received > value[DURABLE])

inline take_pages() {
    atomic {
        load_acquire(DAEMON, PUBLISHED, count, HOST_AVAILABLE);
        count = minus(count, position);
        assert(count <= SLOTS);
        count = (commit_is_waiting -> smaller(count, minus(awaited, position)) : count);
        count = smaller(count, ROUND_PAGES)
    }
    do
    :: atomic { count > 0 ->
        load(DAEMON, SLOT(position), seen);
        if
        :: seen != SKIPPED ->
            assert(seen != STALE && seen > 0 && (seen - 1) / 32 == value[DURABLE]);
            assert(!(logged >> (seen - 1) % 32 & 1));
            logged = logged | 1 << (seen - 1) % 32
        :: else
        fi;
        seen = 0;
        position = plus(position, 1);
        worked = true;
        count--
    }
    :: atomic { count == 0 ->
        if
        :: position != value[CONSUMED] -> store_release(DAEMON, CONSUMED, position, HOST_CONSUME)
        :: else
        fi;
        break
    }
    od
}

inline commit_if_whole() {
    if
    :: commit_is_waiting && awaited == position ->
        assert(logged == (1 << pages_in(value[DURABLE])) - 1);
        logged = 0;
        awaited = 0;
        store(DAEMON, LOG, received);
        store_release(DAEMON, DURABLE, received, DURABLE_STORE);
        worked = true
    :: else
    fi
}

proctype daemon() {
    byte position = START, received, awaited, seen, count;
    bit ending, worked;
    int logged;
    do
    ::  atomic {
            /* A turn that could find nothing is left out. */
            value[ENDED] || value[MESSAGES] > received || value[PUBLISHED] != position;
            load_acquire(DAEMON, ENDED, ending, ENDED_LOAD)
        }
        take_messages();
        take_pages();
        atomic {
            commit_if_whole();
            if
            :: ending && !worked -> break
            :: else -> worked = false; ending = false
            fi
        }
    od;
    assert(value[DURABLE] == value[MESSAGES] || value[PUBLISHED] != commit_position)
}

init {
    atomic {
        choose_fences();
        start_counter(PUBLISHED);
        start_counter(CONSUMED);
        start_counter(TASKS_PUBLISHED);
        start_counter(TASKS_CONSUMED);
        select (may_be_killed : 0 .. 1);
        run shim();
        run daemon();
        run watcher()
    }
}
