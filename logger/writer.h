/* Writes one branch of a member's log. The caller holds the member's lock.
 *
 * Input that would make a wrong log is refused with -EPROTO, and notes can still be written after
 * that. After a failure of the storage, nothing can. A writer that has been fenced gives -ESTALE.
 */
#ifndef PKFT_LOGGER_WRITER_H
#define PKFT_LOGGER_WRITER_H

#include <stdbool.h>
#include <stddef.h>

#include "logger/compaction.h"
#include "logger/records.h"
#include "logger/storage.h"

#define WRITER_SEGMENT_BYTES (256 * MIB)

struct writer_options {
    struct storage *storage;
    const char *member_folder;
    uint64_t parent_epoch; /* 0 starts from nothing */
    uint64_t segment_bytes;
    uint64_t keep, carries_on; /* as in struct channel_request */
    uint64_t owner;            /* a digest that names the program's process */
};

struct writer_summary {
    uint64_t generation, parent_epoch, first_epoch;
    bool follows_full_disk;
    uint64_t written_bytes;
    /* As of the last commit. */
    uint64_t commit_count, committed_bytes, state_bytes;
};

struct writer;

/* Reads what the member holds and checks the parent. It changes nothing. */
int writer_open(const struct writer_options *options, struct writer **opened, struct error *error);
/* Gives the member up, after which it can be neither written nor compacted through this writer.
 * Whatever has not been synced may be dropped. */
void writer_resign(struct writer *writer);
/* Accepts NULL. It resigns, if it has not. */
void writer_close(struct writer *writer);

const struct writer_summary *writer_summary(struct writer *writer);
int writer_check_ownership(const struct writer *writer, struct error *error);
/* What compact() needs to run beside this writer, until it is closed. */
struct compaction writer_compaction(const struct writer *writer);
/* From now on a segment of this size gets no more epochs. */
void writer_roll_at(struct writer *writer, uint64_t bytes);

/* Fences every former owner and starts the branch, in a new file. It comes before all that follows.
 */
int writer_begin(struct writer *writer, const struct log_branch_info *info, struct error *error);

/* The bytes are copied. NULL is a zero page. */
int writer_add_page(struct writer *writer, uint64_t extent, uint32_t page, const void *bytes,
                    struct error *error);
int writer_add_tape(struct writer *writer, const void *bytes, size_t length, struct error *error);
/* They hold for the commits that follow. */
int writer_set_regions(struct writer *writer, const struct log_region *regions, size_t count,
                       struct error *error);
/* For the next commit only. */
int writer_set_blob(struct writer *writer, const void *bytes, size_t length, struct error *error);

/* The epoch is durable on return. */
int writer_commit(struct writer *writer, const struct log_cut *cut,
                  const struct log_extent *extents, size_t extent_count, struct error *error);

/* Durable with the next commit, revocation or writer_sync(). */
int writer_add_note(struct writer *writer, uint64_t kind, const char *text, struct error *error);
int writer_sync(struct writer *writer, struct error *error);

/* Revokes `count` epochs, backwards from the branch's `last` commit. That counts from 1, and may be
 * the next one. A branch that carries on reaches into its process's earlier ones. Durable on
 * return.
 */
int writer_revoke_back(struct writer *writer, uint64_t last, uint64_t count, const char *reason,
                       struct error *error);

#endif
