/* What pkft-inspect knows about runs, gathered once for both its tables and its JSON. A log that
 * cannot be read is a fact about its member, and no reason to hide the others. */
#ifndef PKFT_RESTORE_INSPECT_VIEW_H
#define PKFT_RESTORE_INSPECT_VIEW_H

#include "restore/inspect/contents.h"
#include "restore/runs.h"

struct kernel_view {
    char *name;
    const char *reason; /* why it is opaque; NULL if it is tracked */
    bool is_resumable;
};

struct member_view {
    const struct catalog_run *run;
    const struct catalog_member *member;
    uint64_t disk_bytes;
    int problem_code; /* 0, or why the log cannot be read or failed its verification */
    struct error problem;

    struct log *log; /* NULL if it cannot be opened; the rest is then empty */
    const struct log_branch *branches;
    const struct log_epoch *epochs;
    size_t branch_count, epoch_count;
    const struct log_branch *newest_branch;
    const struct log_epoch *newest_epoch;
    const struct log_epoch *restore_epoch; /* the one that pkft-restore would take, or NULL */
    struct error no_restore;               /* why it is NULL */
    ARRAY(struct kernel_view) kernels;
    const char *protection_ended; /* on the newest branch, or NULL */

    uint64_t audited_epoch; /* the newest that the audit is known to have passed, or 0 */
    uint64_t replay_ns;     /* a high estimate, up to `restore_epoch` */

    const struct log_epoch *detailed; /* NULL, or the epoch that the user asked about */
    struct contents contents;         /* of that, or else of the last; see view_read_contents() */
};

struct run_view {
    const struct catalog_run *run;
    struct member_view *members; /* run->member_count of them */
    uint64_t disk_bytes;
    struct log_medium medium; /* zeroed if it is unknown */
    uint64_t epoch_count;
    uint64_t last_epoch_wall_ns; /* 0 if there is none */
};

struct view {
    struct run_view *runs;
    size_t run_count;
    bool verified_quickly;
};

static inline bool has_step(const struct log_epoch *epoch)
{
    return epoch->branch->info.mode == LOG_MODE_REGIONS;
}

/* Of the matching runs, which must outlive the view; 0 or -ENOMEM. */
int view_open(struct view *view, const struct runs *runs);
void view_close(struct view *view);

/* The end of the current line; or, if that is empty, the newest epoch; or NULL. */
const struct log_epoch *view_last_epoch(const struct member_view *view);

/* Of the newest branch, or NULL. */
const char *view_mode_name(const struct member_view *view);

int view_read_contents(struct member_view *view, struct error *error);

/* Reads all data, or only the tables, and records what is wrong as the member's problem. */
void view_verify(struct view *view, bool quickly);

/* The first problem of the run or its members, or 0. `error` may be NULL. */
int view_problem(const struct run_view *run, struct error *error);

#endif
