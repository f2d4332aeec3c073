/* Reads large payloads past the page cache, several at a time, while their reader checks the one
 * before. It is only ever a shortcut: what it cannot read is read the ordinary way. */
#ifndef PKFT_LOGGER_READ_AHEAD_H
#define PKFT_LOGGER_READ_AHEAD_H

#include <linux/aio_abi.h>

#include "logger/segment.h"

enum {
    READ_AHEAD_SLOTS = 4
};

/* A zeroed one takes no record. */
struct read_ahead {
    aio_context_t context;
    char *buffers;
    uint64_t added, taken; /* slots are used in turn */
    struct read_slot {
        const struct record *record;
        bool is_done, is_whole;
    } slots[READ_AHEAD_SLOTS];
};

void read_ahead_start(struct read_ahead *ahead);
void read_ahead_release(struct read_ahead *ahead);

bool read_ahead_is_full(const struct read_ahead *ahead);
/* Returns whether the record's payload is on its way. There must be room. */
bool read_ahead_add(struct read_ahead *ahead, const struct record *record);

/* For each record, in the order of adding: its payload, which lasts until the next add; or NULL. */
const char *read_ahead_take(struct read_ahead *ahead, const struct record *record);

#endif
