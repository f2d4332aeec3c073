/* An open log as the logger's own files see it: where each epoch's records lie. */
#ifndef PKFT_LOGGER_INDEX_H
#define PKFT_LOGGER_INDEX_H

#include "logger/reader.h"
#include "logger/segment.h"

struct epoch_records {
    struct record commit, extents;
    size_t first, end; /* its page and tape records, in log->records */
};

/* Epoch N is item N - 1 of `epochs` and of `epoch_records`. Segments and branches are allocated
 * once, since other items point at them. */
struct log {
    char *folder;
    ARRAY(struct segment) segments;
    ARRAY(struct log_branch) branches;
    ARRAY(struct log_epoch) epochs;
    ARRAY(struct epoch_records) epoch_records;
    ARRAY(struct record) records;
    ARRAY(struct log_note) notes;
    ARRAY(char *) texts; /* owns every string that the others point at */
};

static inline const struct epoch_records *records_of(const struct log *log,
                                                     const struct log_epoch *epoch)
{
    return &log->epoch_records.items[epoch->number - 1];
}

/* Reads a branch's segments into the index, after every earlier branch. */
int index_add_branch(struct log *log, const struct segment *segments, size_t count,
                     struct error *error);

#endif
