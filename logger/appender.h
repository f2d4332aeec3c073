/* Appends records to a branch's segments: frames them, gathers small ones, keeps one write in
 * flight, and rolls to a new segment when one is full.
 *
 * After any failure every call fails in the same way. A failed sync may have dropped the pages that
 * it could not write, so a second one that succeeded would prove nothing. */
#ifndef PKFT_LOGGER_APPENDER_H
#define PKFT_LOGGER_APPENDER_H

#include <limits.h>

#include "common/buffer.h"
#include "logger/folder.h"
#include "logger/format.h"
#include "logger/storage.h"

/* The body is `fixed` and then `rest`. */
struct new_record {
    uint32_t type;
    struct iovec fixed, rest, payload;
};

typedef ARRAY(struct reference) reference_list;

/* Its user sets the first six fields and zeroes the others. */
struct appender {
    struct storage *storage;
    const char *folder;
    uint64_t segment_bytes;  /* a segment that has reached this size gets no more records */
    uint64_t boundary_bytes; /* 0, or one of this size gets no more epochs */
    uint64_t former_generation;
    reference_list *references; /* NULL, or gets one for each record */

    struct segment_header segment;
    char path[PATH_MAX], draft[PATH_MAX]; /* the second is "" once the file has its name */
    int fd;
    bool open;
    uint64_t end;                   /* of the segment, with what is still gathered */
    uint64_t total_bytes;           /* of all records */
    struct buffer gathered, flying; /* bytes not yet written, and those of the write in flight */
    struct buffer plain, packed;
    struct storage_write write;
    bool writing;
    struct record_chain chain; /* the records since the last commit */
    struct reference last;

    int failure_code;
    struct error failure;
};

/* Makes the branch's first segment appear, durable and with its first record; -EBUSY if the
 * generation has been taken. */
int appender_start(struct appender *appender, uint64_t generation, const struct new_record *first,
                   struct error *error);

/* Starts a base or a pack as a draft, which fencing the owner of `generation` removes. */
int appender_draft(struct appender *appender, struct segment_name name, uint64_t generation,
                   struct error *error);
/* Gives the draft its name, durably. -ESTALE if it has been removed. */
int appender_publish(struct appender *appender, struct error *error);

/* A payload must stay as it is until another record with a payload has been added. */
int appender_add(struct appender *appender, const struct new_record *record, struct error *error);
int appender_add_table(struct appender *appender, uint32_t type, const void *items, size_t count,
                       size_t item_bytes, struct error *error);

/* Everything that was added is durable on return. */
int appender_sync(struct appender *appender, struct error *error);

static inline struct position appender_position(const struct appender *appender)
{
    return (struct position){appender->segment.index, appender->end};
}

/* Waits for the write in flight, and drops what is still gathered, and any draft. */
void appender_release(struct appender *appender);

#endif
