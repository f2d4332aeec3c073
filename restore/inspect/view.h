/* What pkft-inspect knows about runs, gathered once for both its tables and its JSON. A log that
 * cannot be read is a fact about its member, and no reason to hide the others. */
#ifndef PKFT_RESTORE_INSPECT_VIEW_H
#define PKFT_RESTORE_INSPECT_VIEW_H

#include "logger/reader.h"
#include "restore/runs.h"

struct kernel_view {
    char *name;
    const char *reason; /* why it is opaque; NULL if it is tracked */
};

struct member_view {
    const struct catalog_member *member;
    int problem_code; /* 0, or why the log cannot be read or failed its verification */
    struct error problem;

    struct log *log; /* NULL if it cannot be opened; the rest is then empty */
    const struct log_branch *branches;
    const struct log_epoch *epochs;
    size_t branch_count, epoch_count;
    const struct log_branch *newest_branch;
    const struct log_epoch *newest_epoch;
    const struct log_epoch *restore_epoch; /* the one that pkft-restore would take, or NULL */
    ARRAY(struct kernel_view) kernels;
    const char *protection_ended; /* on the newest branch, or NULL */

    const struct log_epoch *detailed; /* NULL, or the epoch whose `extents` were read */
    struct log_extent *extents;
};

struct run_view {
    const struct catalog_run *run;
    struct member_view *members; /* run->member_count of them */
    uint64_t disk_bytes;
    uint64_t epoch_count;
    uint64_t last_epoch_wall_ns; /* 0 if there is none */
};

struct view {
    struct run_view *runs;
    size_t run_count;
};

/* Of the matching runs, which must outlive the view; 0 or -ENOMEM. */
int view_open(struct view *view, const struct runs *runs);
void view_close(struct view *view);

/* Reads the extents of this epoch in each member that has it; -ENOENT if none has. */
int view_read_extents(struct run_view *run, uint64_t epoch, struct error *error);

/* Reads all data, and records what is wrong as the member's problem. */
void view_verify(struct view *view);

/* The first problem of the run or its members, or 0. `error` may be NULL. */
int view_problem(const struct run_view *run, struct error *error);

const char *extent_kind_name(uint32_t kind);

#endif
