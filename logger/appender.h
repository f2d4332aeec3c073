/* Appends records to a branch's segments: frames them, gathers small ones, keeps one write in
 * flight, and rolls to a new segment when one is full.
 *
 * After any failure every call fails in the same way. A failed sync may have dropped the pages that
 * it could not write, so a second one that succeeded would prove nothing. */
#ifndef PKFT_LOGGER_APPENDER_H
#define PKFT_LOGGER_APPENDER_H

#include <limits.h>

#include "common/buffer.h"
#include "logger/format.h"
#include "logger/storage.h"

/* The body is `fixed` and then `rest`. */
struct new_record {
    uint32_t type;
    struct iovec fixed, rest, payload;
};

/* Its user sets the first three fields and zeroes the others. */
struct appender {
    struct storage *storage;
    const char *folder;
    uint64_t segment_bytes; /* a segment that has reached this size gets no more records */

    struct segment_header segment;
    char path[PATH_MAX];
    int fd;
    bool open;
    uint64_t end;                   /* of the segment, with what is still gathered */
    struct buffer gathered, flying; /* bytes not yet written, and those of the write in flight */
    struct storage_write write;
    bool writing;
    struct record_chain chain; /* the records since the last commit */

    int failure_code;
    struct error failure;
};

/* Makes the branch's first segment appear, durable and with its first record; -EBUSY if the
 * generation has been taken. */
int appender_start(struct appender *appender, uint64_t generation, const struct new_record *first,
                   struct error *error);

/* A payload must stay as it is until another record with a payload has been added. */
int appender_add(struct appender *appender, const struct new_record *record, struct error *error);

/* Everything that was added is durable on return. */
int appender_sync(struct appender *appender, struct error *error);

/* Waits for the write in flight, and drops what is still gathered. */
void appender_release(struct appender *appender);

#endif
