/* What a producer and a consumer did to a ring and when, and whether a bounded queue that does one
 * thing at a time could have done the same. */
#ifndef PKFT_TESTS_UNIT_RINGBUF_HISTORY_H
#define PKFT_TESTS_UNIT_RINGBUF_HISTORY_H

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"

/* As with a pipe, a call may move fewer items than it could. It moves none only if the queue is
 * full, or empty. */
struct operation {
    uint64_t start, end; /* from history_now() */
    uint64_t moved;
};

/* Operations, and the items that they moved, in the order in which they must take effect. */
struct side {
    ARRAY(struct operation) operations;
    ARRAY(uint64_t) items;
};

struct history {
    uint64_t capacity;
    struct side producer, consumer;
};

/* One clock for all threads. ThreadSanitizer takes no order from it, so it hides no race. */
uint64_t history_now(void);

/* Each aborts without memory. */
void history_add_item(struct side *side, uint64_t item);
void history_add_operation(struct side *side, struct operation operation);
bool history_is_linearizable(const struct history *history);

void history_release(struct history *history);

#endif
