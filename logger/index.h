/* An open log as the logger's own files see it: where each epoch's records lie. */
#ifndef PKFT_LOGGER_INDEX_H
#define PKFT_LOGGER_INDEX_H

#include "logger/reader.h"
#include "logger/segment.h"

/* A record that the epoch lacks has no segment. */
struct epoch_records {
    struct record commit, extents, regions, blob;
    size_t first, end; /* its page and tape records, in log->records */
    uint64_t seal;
};

struct branch_records {
    struct record start;
    uint64_t owner;
    bool carries_on;
    struct position barrier_end; /* of its last barrier, or else of its first record */
    struct position needed_end;  /* after this come only records that no commit follows */
};

struct revocation {
    struct revoke_record range;
    const char *reason;
};

/* The walk through the newest branch, which a refresh takes up again. */
struct scan {
    struct log *log;
    struct cursor cursor;
    struct log_branch *branch;
    struct branch_records *branch_records;
    size_t segment;       /* in log->segments */
    struct record record; /* the one being read */
    bool record_is_valid; /* if so, a failure is about what it says, and is never a torn write */
    uint64_t prefetched_end;
    bool is_in_base;
    bool is_orphan; /* its parent has been compacted away, so its epochs are left out */

    uint64_t newest_epoch, next_epoch;
    uint64_t scanned_bytes, committed_bytes;
    struct record extents, regions;
    ARRAY(struct revocation) revocations;

    /* Since the last commit. */
    struct record_chain chain;
    struct record blob;
    size_t first_record;
    uint64_t tape_bytes;
};

typedef ARRAY(struct segment *) segment_list;

/* `branches` is allocated once, since other items point at it. */
struct log {
    char *folder;
    struct head head; /* read before all else */
    struct segment *base;
    struct base_record base_record;
    segment_list segments; /* of the branches, from where the base ends */
    segment_list sources;  /* the other files that the base refers to */

    ARRAY(struct log_branch) branches;
    ARRAY(struct branch_records) branch_records;
    ARRAY(struct log_epoch) epochs;
    ARRAY(struct epoch_records) epoch_records;
    ARRAY(struct record) records;
    uint64_t page_entries; /* in those */
    ARRAY(struct log_note) notes;
    ARRAY(char *) texts; /* owns every string that the others point at */
    struct scan scan;
    struct error loss;
    bool is_spoiled; /* by a refresh that failed half way */
};

static inline const struct epoch_records *records_of(const struct log *log,
                                                     const struct log_epoch *epoch)
{
    return &log->epoch_records.items[epoch - log->epochs.items];
}

static inline const struct branch_records *records_of_branch(const struct log *log,
                                                             const struct log_branch *branch)
{
    return &log->branch_records.items[branch - log->branches.items];
}

/* NULL for a base too. */
static inline const struct log_epoch *parent_of(const struct log *log,
                                                const struct log_epoch *epoch)
{
    return log_find_epoch(log, epoch->parent);
}

/* Reads the base, and then all of the segments. */
int index_build(struct log *log, struct error *error);
/* Reads on in the newest branch, whose segments have grown or become more. */
int index_extend(struct log *log, struct error *error);

typedef ARRAY(const struct record *) record_list;

/* The records of the tape along an epoch's line, newest first. The caller frees tape->items. */
int log_list_tape(const struct log *log, const struct log_epoch *epoch, record_list *tape,
                  struct error *error);

/* Finds a file that the base refers to, and opens it if need be. */
int log_find_source(struct log *log, struct segment_name name, const struct segment **found,
                    struct error *error);

/* As log_mark_common_steps(), but counts only epochs that can be neither revoked nor lost. */
int log_mark_settled_steps(const struct log *log, uint64_t ranks, bool *is_settled,
                           struct error *error);

#endif
