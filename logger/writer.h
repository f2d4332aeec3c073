/* Writes one branch of a member's log. The caller holds the member's lock.
 *
 * Input that would make a wrong log is refused with -EPROTO, and notes can still be written after
 * that. After a failure of the storage, nothing can. */
#ifndef PKFT_LOGGER_WRITER_H
#define PKFT_LOGGER_WRITER_H

#include <stddef.h>

#include "logger/records.h"
#include "logger/storage.h"

#define WRITER_SEGMENT_BYTES (256 * MIB)

struct writer_options {
    struct storage *storage;
    const char *member_folder;
    uint64_t parent_epoch; /* 0 starts from nothing */
    uint64_t segment_bytes;
};

struct writer;

/* Reads what the member holds and checks the parent. It changes nothing. */
int writer_open(const struct writer_options *options, struct writer **opened, struct error *error);
/* Accepts NULL. Whatever has not been synced may be dropped. */
void writer_close(struct writer *writer);

/* Starts the branch, in a new file. It comes before all that follows. */
int writer_begin(struct writer *writer, const struct log_branch_info *info, struct error *error);

/* The bytes are copied. NULL is a zero page. */
int writer_add_page(struct writer *writer, uint64_t extent, uint32_t page, const void *bytes,
                    struct error *error);
int writer_add_tape(struct writer *writer, const void *bytes, size_t length, struct error *error);

/* The epoch is durable on return. */
int writer_commit(struct writer *writer, const struct log_cut *cut,
                  const struct log_extent *extents, size_t extent_count, struct error *error);

/* Durable with the next commit, revocation or writer_sync(). */
int writer_add_note(struct writer *writer, uint64_t kind, const char *text, struct error *error);
int writer_sync(struct writer *writer, struct error *error);

/* Revokes the branch's commits from the `first` to the `last`, counting from 1, whether or not they
 * have been made yet. Durable on return. */
int writer_revoke(struct writer *writer, uint64_t first, uint64_t last, const char *reason,
                  struct error *error);

#endif
