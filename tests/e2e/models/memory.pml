/* Memory as weak as PTX and C11 allow. An access is delayed, as other agents see it, until a
 * release and an acquire whose scopes include both agents have carried it to them. Until then, a
 * load may miss a store, and a store may overtake a load.
 *
 * A model defines AGENTS, ON_DEVICE(agent), CELLS and SLOTS. Its first COUNTERS cells are counters,
 * of which a load may give the last value or the one before. One agent acquires each counter, and
 * any other cell has one reader between two stores. */
#include "fences.pml"

#define STALE 255

/* Counters wrap too, and start just before they do. */
#define COUNTER_END (2 * SLOTS)
#define START (COUNTER_END - 2)
#define plus(position, count) ((position + count) % COUNTER_END)
#define minus(later, sooner) ((later + COUNTER_END - sooner) % COUNTER_END)
#define smaller(a, b) (a < b -> a : b)

/* A bit for each cell whose last access may still be delayed: for each agent, and for whoever
 * acquires a counter's last value or the one before. */
#define LAST(counter) (AGENTS + 2 * (counter))
#define EARLIER(counter) (LAST(counter) + 1)
int delayed[AGENTS + 2 * COUNTERS];
#define is_delayed(cell, agent) (delayed[agent] >> (cell) & 1)

byte value[CELLS], earlier[COUNTERS];
byte writer[COUNTERS], release_scope[COUNTERS];
hidden byte each, from;

#define includes(width, a, b) \
    (width == SYSTEM_SCOPE || (width == DEVICE_SCOPE && ON_DEVICE(a) && ON_DEVICE(b)))

inline start_counter(counter) {
    value[counter] = START;
    earlier[counter] = START
}

/* What a launch, a stream query or the end of a process guarantees. */
inline happens_before(first, second) {
    delayed[second] = delayed[second] & delayed[first]
}

inline access(who, cell) {
    for (each : 0 .. AGENTS + 2 * COUNTERS - 1) {
        delayed[each] = delayed[each] | 1 << (cell)
    }
    delayed[who] = delayed[who] & ~(1 << (cell));
}

inline store(agent, place, stored) {
    d_step {
        assert(!is_delayed(place, agent)); /* or else it could overtake the load before it */
        value[place] = stored;
        access(agent, place)
    }
}

inline load(agent, place, loaded) {
    d_step {
        loaded = (is_delayed(place, agent) -> STALE : value[place]);
        value[place] = 0; /* nobody reads it again, and this spares states */
        access(agent, place)
    }
}

inline store_release(agent, counter, stored, fence) {
    d_step {
        earlier[counter] = value[counter];
        value[counter] = stored;
        access(agent, counter);
        delayed[EARLIER(counter)] = delayed[LAST(counter)];
        happens_before(agent, LAST(counter));
        writer[counter] = agent;
        release_scope[counter] = scope(fence)
    }
}

inline load_acquire(agent, counter, loaded, fence) {
    if
    :: is_delayed(counter, agent) -> loaded = earlier[counter]; from = EARLIER(counter)
    :: loaded = value[counter]; from = LAST(counter);
       delayed[agent] = delayed[agent] & ~(1 << (counter))
    fi;
    if
    :: includes(release_scope[counter], writer[counter], agent) &&
       includes(scope(fence), writer[counter], agent) -> happens_before(from, agent)
    :: else
    fi
}
