/* shim/executor/resident.cuh, and the host's side of the task ring in executor.c. A warp is one
 * agent, and warp 0 has thread 0. The model that includes this defines `killed`, and the cells. */
#define HOST 0
#define WARP(number) (1 + (number))
#define THREAD_0 WARP(0)
#define ROUND_PAGES (WARPS * GROUP_PAGES)

mtype = { DRAIN, PRE_COPY, APPLY };
#define task_of(kind, items) ((kind) * 32 + (items))
#define kind_of(task) ((task) / 32)
#define items_of(task) ((task) % 32)

#define SKIPPED 254
/* Pre-copying finds this many pending pages in a group, and only the first has changed. */
#define pending_in(group) (GROUP_PAGES - (group) % GROUP_PAGES)

/* struct device_state, and the plan in shared memory, for whose accesses the cell PLAN stands. */
byte task_position = START, items_done, reserved;
byte plan_task, plan_first, plan_count, plan_position;

bool is_running[WARPS];
byte running_warps, arrived;
bit barrier_phase;
byte tasks_posted = START;

inline syncthreads(fence) {
    atomic {
        phase = barrier_phase;
        arrived++;
        if
        :: arrived == WARPS -> d_step {
            arrived = 0;
            barrier_phase = !barrier_phase;
            if
            :: scope(fence) != REMOVED ->
                for (each : 1 .. WARPS - 1) { happens_before(WARP(each), THREAD_0) }
                for (each : 1 .. WARPS - 1) { happens_before(THREAD_0, WARP(each)) }
            :: else
            fi;
            skip
        }
        :: else
        fi;
        barrier_phase != phase;
        phase = 0
    }
}

/* Thread 0 alone writes the counter that it takes its position from. */
inline round_capacity() {
    if
    :: kind_of(plan_task) == APPLY ->
        plan_position = value[CONSUMED];
        load_acquire(THREAD_0, PUBLISHED, seen, DEVICE_AVAILABLE);
        plan_count = smaller(minus(seen, plan_position), ROUND_PAGES)
    :: else ->
        plan_position = value[PUBLISHED];
        load_acquire(THREAD_0, CONSUMED, seen, DEVICE_ROOM);
        plan_count = (SLOTS - minus(plan_position, seen) < ROUND_PAGES -> 0 :
                      (kind_of(plan_task) == DRAIN -> ROUND_PAGES : WARPS))
    fi
}

/* A lease may end before any round but its first: its time is up, or it was asked to leave. */
inline plan_round() {
    atomic {
        plan_count = 0;
        if
        :: !is_first -> seen = task_position
        :: load_acquire(THREAD_0, TASKS_PUBLISHED, seen, DEVICE_AVAILABLE)
        fi;
        is_first = false
    }
    atomic {
        if
        :: seen != task_position ->
            load(THREAD_0, TASK(task_position), plan_task);
            assert(plan_task != STALE);
            value[TASK(task_position)] = plan_task; /* the next round reads it again */
            plan_first = items_done;
            round_capacity();
            plan_count = smaller(plan_count, items_of(plan_task) - plan_first);
            reserved = plan_position
        :: else
        fi;
        store(THREAD_0, PLAN, 1);
        seen = 0
    }
}

inline warp_reserve(wanted) {
    if
    :: scope(WARP_RESERVE) == REMOVED -> position = reserved; reserved = plus(position, wanted)
    :: atomic { scope(WARP_RESERVE) != REMOVED -> position = reserved;
                reserved = plus(position, wanted) }
    fi
}

/* The including model says what a page holds: page_content(item) and applied(content, item). */
inline run_round() {
    atomic {
        count = (plan_count + WARPS - 1) / WARPS;
        item = warp * count;
        count = (item >= plan_count -> 0 : smaller(count, plan_count - item));
        position = plus(plan_position, item);
        item = plan_first + item;
        count = (count > 0 && kind_of(plan_task) == PRE_COPY -> pending_in(item) : count)
    }
    if
    :: count > 0 && kind_of(plan_task) != APPLY -> warp_reserve(count)
    :: else
    fi;
    do
    :: atomic { count > 0 ->
        if
        :: kind_of(plan_task) == APPLY ->
            load(WARP(warp), SLOT(position), seen);
            applied(seen, item);
            item++
        :: kind_of(plan_task) == DRAIN ->
            seen = page_content(DRAIN, item);
            store(WARP(warp), SLOT(position), seen);
            item++
        :: kind_of(plan_task) == PRE_COPY ->
            seen = (count == pending_in(item) -> page_content(PRE_COPY, item) : SKIPPED);
            store(WARP(warp), SLOT(position), seen)
        fi;
        seen = 0;
        position = plus(position, 1);
        count--
    }
    :: atomic { count == 0 -> item = 0; position = 0; break }
    od
}

inline finish_round() {
    if
    :: atomic { kind_of(plan_task) == APPLY ->
        store_release(THREAD_0, CONSUMED, plus(plan_position, plan_count), DEVICE_CONSUME) }
    :: atomic { kind_of(plan_task) != APPLY ->
        store_release(THREAD_0, PUBLISHED, reserved, DEVICE_PUBLISH) }
    fi;
    atomic {
        items_done = plan_first + plan_count;
        if
        :: items_done == items_of(plan_task) ->
            items_done = 0;
            task_position = plus(task_position, 1);
            store_release(THREAD_0, TASKS_CONSUMED, task_position, DEVICE_CONSUME)
        :: else
        fi
    }
}

active [WARPS] proctype executor() provided (!killed) {
    byte warp = _pid, seen, item, count, position;
    bit phase, is_first;
    do
    :: atomic { is_running[warp] -> is_first = warp == 0 }
        do
        ::  if
            :: warp == 0 -> plan_round()
            :: else
            fi;
            syncthreads(BARRIER_AFTER_PLAN);
            atomic {
                if
                :: warp == WARPS - 1 -> load(WARP(warp), PLAN, seen); assert(seen != STALE); seen = 0
                :: else
                fi;
                if
                :: plan_count == 0 -> is_running[warp] = false; running_warps--; break
                :: else
                fi
            }
            run_round();
            syncthreads(BARRIER_AFTER_ROUND);
            if
            :: warp == 0 -> finish_round()
            :: else
            fi
        od
    od
}

inline executor_task_count(tasks) {
    load_acquire(HOST, TASKS_CONSUMED, tasks, HOST_ROOM);
    tasks = minus(tasks_posted, tasks)
}

inline executor_post(task) {
    atomic {
        executor_task_count(seen);
        assert(seen < TASK_SLOTS);
        seen = 0;
        store(HOST, TASK(tasks_posted), task);
        tasks_posted = plus(tasks_posted, 1)
    }
    store_release(HOST, TASKS_PUBLISHED, tasks_posted, HOST_PUBLISH)
}

/* The stream query that finds a lease over. */
inline executor_poll() {
    running_warps == 0;
    d_step { for (each : 0 .. WARPS - 1) { happens_before(WARP(each), HOST) } skip }
}

inline executor_lease() {
    d_step {
        for (each : 0 .. WARPS - 1) {
            happens_before(HOST, WARP(each));
            is_running[each] = true
        }
        running_warps = WARPS
    }
}
