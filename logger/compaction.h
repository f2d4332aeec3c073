/* One pass of compaction: folds the epochs that may go into a base, and removes the files that the
 * log no longer needs. It may run beside the member's writer and any number of readers. */
#ifndef PKFT_LOGGER_COMPACTION_H
#define PKFT_LOGGER_COMPACTION_H

#include "logger/owner.h"
#include "logger/retention.h"

struct compaction {
    struct storage *storage;
    const char *member_folder;
    uint64_t generation;       /* the member's newest */
    const struct token *token; /* NULL if the caller has fenced every owner and holds the lock */
    struct retention retention;

    /* Shared with other threads, through load_acquire() and store_release(). */
    uint64_t is_cancelled;
    uint64_t copied_bytes;

    /* What the pass found. */
    uint64_t live_bytes;                /* of pages and blob in the base, or 0 if it made none */
    uint64_t file_bytes;                /* that are left, but for the tape */
    uint64_t later_bytes, later_epochs; /* after the base */
};

static inline int compaction_check_token(const struct compaction *compaction, struct error *error)
{
    return compaction->token ? token_check(compaction->token, error) : 0;
}

/* Whenever it fails or is cut short, the log is as it was or as it would have left it. */
int compact(struct compaction *compaction, struct error *error);

#endif
