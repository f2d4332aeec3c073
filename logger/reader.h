/* Reads one member's log: what it holds, the state at any epoch, and whether it is sound. It never
 * writes and takes no lock, so it may run inside the program and beside a live writer. A log shows
 * what was committed when it was opened or refreshed. It holds its files open, so compaction takes
 * nothing away from it.
 *
 * Failures are -EBADMSG for damage (with the file and offset), -ENOENT where there is nothing to
 * restore, -ENOTSUP for a newer format, -ESTALE if a file that it did not hold has been compacted
 * away since, or the errno of a failed read. */
#ifndef PKFT_LOGGER_READER_H
#define PKFT_LOGGER_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"
#include "logger/records.h"

/* What one process wrote, from its start or from its resume. */
struct log_branch {
    uint64_t generation;   /* names the branch; rises from 1 */
    uint64_t parent_epoch; /* where it resumed, or 0 */
    uint64_t wall_ns;      /* when it began */
    uint64_t keep;         /* how many of the newest epochs it keeps, or 0 for all */
    uint64_t file_bytes;   /* all of its files */
    uint64_t tail_bytes;   /* of those, after its last commit */
    const char *torn;      /* NULL, or the file and offset at which the tail stops being readable */
    struct log_branch_info info;
};

struct log_epoch {
    uint64_t number; /* rises from 1 across all of the member's branches */
    uint64_t parent; /* the epoch that it builds on, or 0 */
    bool is_base;    /* compaction has folded its ancestors into it, so its parent is gone */
    const struct log_branch *branch;
    uint64_t wall_ns; /* when it was committed */
    struct log_cut cut;

    /* What this epoch added. A page that was sent twice counts twice. */
    uint64_t data_pages, zero_pages;
    uint64_t logged_bytes; /* on disk: pages, tape and all overhead */
    uint64_t tape_bytes;

    /* The state at this epoch. */
    uint64_t total_tape_bytes;
    uint64_t extent_count;
    uint64_t protected_bytes;
    uint64_t region_count, blob_bytes;

    const char *unrestorable; /* NULL, or why it must not be restored */
};

struct log_note {
    const struct log_branch *branch;
    uint64_t after_epoch; /* the branch's newest epoch at the time, or its parent epoch */
    uint64_t kind;        /* enum note_kind */
    const char *text;
};

struct log;

/* Reads record headers and commits, but neither pages nor tape. A member that has no branch yet
 * opens as an empty log. */
int log_open(const char *member_folder, struct log **opened, struct error *error);
/* Accepts NULL. Branches, epochs and notes live until then, or until a refresh. */
void log_close(struct log *log);

/* Closes the files, for a log that stays open while the program runs. A read opens them
 * one by one, and a refresh holds them all again. */
void log_release_files(struct log *log);

/* Takes in what has been written since, at a cost that depends only on how much that is. `*log` may
 * be replaced; after a failure it can still be refreshed or closed. Where it can, it keeps the
 * epoch `needed` (or 0) though compaction has dropped it, so that a follower can ask what changed
 * since. */
int log_refresh(struct log **log, uint64_t needed, struct error *error);

/* NULL, or a sentence that says which committed epoch is missing from the log's end. Whoever shows
 * or restores the log should print it. */
const char *log_loss(const struct log *log);

/* NULL, or why the newest branch takes no more epochs. */
const char *log_protection_ended(const struct log *log);

/* Each is oldest first. Compaction drops the oldest, and numbers may have gaps. */
const struct log_branch *log_branches(const struct log *log, size_t *count);
const struct log_epoch *log_epochs(const struct log *log, size_t *count);
const struct log_note *log_notes(const struct log *log, size_t *count);

/* NULL if there is none. The epoch may be unrestorable. */
const struct log_epoch *log_find_epoch(const struct log *log, uint64_t number);

/* The epoch `number`, or for 0 the newest restorable one on the current line, which is the newest
 * branch and its ancestors. -ENOENT, with the reason, if it is absent or unrestorable. */
int log_choose_epoch(const struct log *log, uint64_t number, const struct log_epoch **chosen,
                     struct error *error);

/* The newest epoch of the current line, restorable or not; or NULL. */
const struct log_epoch *log_current_tip(const struct log *log);

/* A reader can see the newest commit before its sync is over. If its daemon died just after that
 * sync, this stays false until the next branch begins. */
bool log_epoch_is_durable(const struct log *log, const struct log_epoch *epoch);

/* Gives epoch->region_count regions; the caller frees them. */
int log_read_regions(const struct log *log, const struct log_epoch *epoch,
                     struct log_region **regions, struct error *error);

/* Appends epoch->blob_bytes. */
int log_read_blob(const struct log *log, const struct log_epoch *epoch, struct buffer *blob,
                  struct error *error);

/* Gives epoch->extent_count extents by rising id; the caller frees them. */
int log_read_extents(const struct log *log, const struct log_epoch *epoch,
                     struct log_extent **extents, struct error *error);

/* Appends the tape from the start of the run to the epoch: epoch->total_tape_bytes in all. */
int log_read_tape(const struct log *log, const struct log_epoch *epoch, struct buffer *tape,
                  struct error *error);

/* Valid during the visit only. */
struct log_page {
    const struct log_extent *extent;
    size_t extent_index; /* in what log_read_extents() gives */
    uint32_t page;       /* within the extent */
    const void *bytes;   /* PAGE_BYTES that have passed their checksum, or NULL for zeros */
};

/* A negative result ends the reading and is returned, with `error` as the visitor left it. */
typedef int log_page_visitor(void *context, const struct log_page *page);

/* Visits every page of every extent of the epoch once: data in the order of the files, then the
 * zero pages. If the log lacks a page, it fails before the first visit. */
int log_read_pages(const struct log *log, const struct log_epoch *epoch, log_page_visitor *visit,
                   void *context, struct error *error);

/* The same, for only those of its pages that may differ in the epoch numbered `from`. That may be
 * older, newer, revoked or on another branch. If it is 0 or gone, all pages may differ. */
int log_read_changes(const struct log *log, uint64_t from, const struct log_epoch *epoch,
                     log_page_visitor *visit, void *context, struct error *error);

/* Consecutive pages of one extent. */
struct log_run {
    const struct log_extent *extent;
    size_t extent_index;
    uint64_t first_page, page_count;
};

typedef int log_run_visitor(void *context, const struct log_run *run);

/* Names, in order, the pages that log_read_changes() would give, and reads none of them. */
int log_list_changes(const struct log *log, uint64_t from, const struct log_epoch *epoch,
                     log_run_visitor *visit, void *context, struct error *error);

struct log_range {
    uint64_t extent; /* its id */
    uint64_t offset, length;
};

/* -EINVAL if the range is not within an extent of the epoch. */
int log_read_range(const struct log *log, const struct log_epoch *epoch, struct log_range range,
                   void *bytes, struct error *error);

/* A step is common if every rank has it, restorable, on its current line and with one history. Sets
 * a flag for each of log_epochs(), and reads the other ranks' logs to do so. With fewer than two
 * `ranks`, only this log counts. */
int log_mark_common_steps(const struct log *log, uint64_t ranks, bool *is_common,
                          struct error *error);

/* What a folder is stored on. */
struct log_medium {
    const char *kind;     /* "disk", "memory", "dax" or "shared" */
    const char *survives; /* such as "a crash of the program, but not a reboot" */
};

int log_find_medium(const char *folder, struct log_medium *medium, struct error *error);

/* Told of each further `bytes` that have passed. They add up to at most the branches' file_bytes.
 */
typedef void log_progress(void *context, uint64_t bytes);

/* Checks every checksum of every epoch, and that each restorable epoch has all of its pages and
 * that they give its digest. `progress` may be NULL. */
int log_verify(const struct log *log, log_progress *progress, void *context, struct error *error);

#endif
