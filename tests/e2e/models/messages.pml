/* The shim's bytes on their way to the daemon: ringbuf/byte_ring.c, the doorbell, and the loop of
 * logger/drain.c. Pieces have any length, and the program may be killed at any step. The daemon
 * gets exactly what was published, in order. Its sleep here has no timeout, so a lost wake-up is a
 * failure too. */
/* test_models.py gives the sizes: SLOTS, BYTES. */

#define HOST 0
#define DAEMON 1
#define WATCHER 2
#define AGENTS 3
#define ON_DEVICE(agent) false

#define PUBLISHED 0
#define CONSUMED 1
#define BELL 2
#define ENDED 3
#define COUNTERS 4
#define SLOT(position) (4 + (position) % SLOTS)
#define CELLS (4 + SLOTS)

#include "memory.pml"

bool may_be_killed, killed, daemon_has_left;
byte written, taken;

inline doorbell_ring(ringer) {
    store_release(ringer, BELL, value[BELL] + 1, BELL_RING)
}

/* Any number from 1 to what `count` holds, unless that is 0. */
inline shorten(count) {
    do
    :: count > 1 -> count--
    :: break
    od
}

#define position_of(bytes) plus(START, bytes)

proctype shim() provided (!killed) {
    byte count;
    do
    :: atomic { written < BYTES && minus(position_of(written), value[CONSUMED]) < SLOTS ->
            load_acquire(HOST, CONSUMED, count, HOST_ROOM);
            count = SLOTS - minus(position_of(written), count);
            count = smaller(count, BYTES - written);
            shorten(count)
        }
        if
        :: count > 0 ->
            do
            :: atomic { count > 0 -> store(HOST, SLOT(START + written), 1 + written); written++;
                        count-- }
            :: else -> break
            od;
            store_release(HOST, PUBLISHED, position_of(written), HOST_PUBLISH);
            doorbell_ring(HOST)
        :: else
        fi
    od
}

/* The kernel reports the end once the program's threads are gone. */
proctype watcher() {
    if
    :: atomic { may_be_killed -> killed = true; happens_before(HOST, WATCHER) }
    :: atomic { timeout -> assert(taken == BYTES && scope(THE_END) != REMOVED);
                happens_before(HOST, WATCHER) }
    fi;
    store_release(WATCHER, ENDED, 1, ENDED_STORE);
    doorbell_ring(WATCHER);
    timeout -> assert(daemon_has_left && position_of(taken) == value[PUBLISHED])
}

proctype daemon() {
    byte rings, count, seen;
    bit ending;
    do
    ::  atomic { load_acquire(DAEMON, BELL, rings, BELL_COUNT) }
        atomic { load_acquire(DAEMON, ENDED, ending, ENDED_LOAD) }
        atomic {
            load_acquire(DAEMON, PUBLISHED, count, HOST_AVAILABLE);
            count = minus(count, position_of(taken));
            assert(count <= SLOTS);
            shorten(count)
        }
        if
        :: atomic { count > 0 -> rings = 0; ending = false }
            do
            :: atomic { count > 0 -> load(DAEMON, SLOT(START + taken), seen); taken++;
                        assert(seen == taken); seen = 0; count-- }
            :: else -> break
            od;
            store_release(DAEMON, CONSUMED, position_of(taken), HOST_CONSUME)
        :: count == 0 && ending -> break
        :: atomic { count == 0 && !ending && value[BELL] != rings -> rings = 0 } /* the futex */
        fi
    od;
    daemon_has_left = true
}

init {
    atomic {
        choose_fences();
        start_counter(PUBLISHED);
        start_counter(CONSUMED);
        select (may_be_killed : 0 .. 1);
        run shim();
        run daemon();
        run watcher()
    }
}
