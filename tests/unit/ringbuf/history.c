/* Wing and Gong's search for an order of the operations. The queue's state follows from how many
 * operations each side has done, so each such pair is visited once. */
#include "tests/unit/ringbuf/history.h"

#include <stdlib.h>
#include <string.h>

#include "common/map.h"
#include "common/util.h"

struct point {
    size_t produced, consumed; /* operations */
    uint64_t held;             /* items */
};

struct search {
    ARRAY(struct point) open;
    struct map visited;
};

static void require(bool has_memory)
{
    if (!has_memory)
        abort();
}

uint64_t history_now(void)
{
    static uint64_t ticks;
    return __atomic_add_fetch(&ticks, 1, __ATOMIC_RELAXED);
}

void history_add_item(struct side *side, uint64_t item)
{
    require(ARRAY_PUSH(&side->items, item) == 0);
}

void history_add_operation(struct side *side, struct operation operation)
{
    require(ARRAY_PUSH(&side->operations, operation) == 0);
}

/* For each operation, the earliest end of it and those after it. */
static uint64_t *deadlines_of(const struct side *side)
{
    size_t count = side->operations.count;
    uint64_t *deadlines = calloc(count + 1, sizeof *deadlines);
    require(deadlines);
    deadlines[count] = UINT64_MAX;
    while (count--)
        deadlines[count] = min_u64(side->operations.items[count].end, deadlines[count + 1]);
    return deadlines;
}

/* The next operation, unless one that is still to come ended before it began. */
static const struct operation *next_of(const struct side *side, size_t done, uint64_t deadline)
{
    if (done == side->operations.count || side->operations.items[done].start > deadline)
        return NULL;
    return &side->operations.items[done];
}

static bool could_move(const struct operation *operation, uint64_t most)
{
    return operation && (operation->moved ? operation->moved <= most : most == 0);
}

static void reach(struct search *search, struct point point)
{
    uint64_t key = ((uint64_t)point.produced << 32 | point.consumed) + 1;
    if (!map_get(&search->visited, key))
        require(map_put(&search->visited, key, search) == 0 &&
                ARRAY_PUSH(&search->open, point) == 0);
}

static bool has_legal_order(const struct history *history)
{
    const struct side *producer = &history->producer, *consumer = &history->consumer;
    uint64_t *put_by = deadlines_of(producer), *taken_by = deadlines_of(consumer);
    struct search search = {0};
    bool is_found = false;
    for (reach(&search, (struct point){0}); search.open.count > 0 && !is_found;) {
        struct point at = search.open.items[--search.open.count];
        uint64_t deadline = min_u64(put_by[at.produced], taken_by[at.consumed]);
        const struct operation *put = next_of(producer, at.produced, deadline);
        const struct operation *take = next_of(consumer, at.consumed, deadline);
        if (could_move(put, history->capacity - at.held))
            reach(&search, (struct point){at.produced + 1, at.consumed, at.held + put->moved});
        if (could_move(take, at.held))
            reach(&search, (struct point){at.produced, at.consumed + 1, at.held - take->moved});
        is_found = deadline == UINT64_MAX;
    }
    map_release(&search.visited, NULL);
    free(search.open.items);
    free(put_by);
    free(taken_by);
    return is_found;
}

static bool is_first_in_first_out(const struct history *history)
{
    size_t taken = history->consumer.items.count;
    return taken <= history->producer.items.count &&
           (taken == 0 || memcmp(history->consumer.items.items, history->producer.items.items,
                                 taken * sizeof(uint64_t)) == 0);
}

bool history_is_linearizable(const struct history *history)
{
    return is_first_in_first_out(history) && has_legal_order(history);
}

void history_release(struct history *history)
{
    free(history->producer.operations.items);
    free(history->producer.items.items);
    free(history->consumer.operations.items);
    free(history->consumer.items.items);
}
