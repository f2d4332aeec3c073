/* The runs of a log directory that a user's words could mean. */
#ifndef PKFT_RESTORE_RUNS_H
#define PKFT_RESTORE_RUNS_H

#include <limits.h>

#include "common/array.h"
#include "logger/catalog.h"

struct run_filter {
    const char *dir;
    const char *name; /* NULL for every run */
    /* The name may also be a run's id, NAME.ORDINAL. With a slash after it, it is only an id. */
    bool name_may_be_id;
};

struct runs {
    char dir[PATH_MAX]; /* absolute */
    struct catalog catalog;
    ARRAY(const struct catalog_run *) matches; /* in the catalog's order */
};

/* Replaces what `runs` held, which may be zeroed. */
int runs_read(struct runs *runs, const struct run_filter *filter, struct error *error);
void runs_release(struct runs *runs);

/* Like runs_read(), but first waits, within a bound, for the daemons of the matching runs' dead
 * programs to drain and unlock. What is still running afterwards is reported as running. */
int runs_read_settled(struct runs *runs, const struct run_filter *filter, struct error *error);

/* Says whether the directory, any run or the name is missing, and returns -ENOENT. */
int runs_explain_none(const struct runs *runs, const struct run_filter *filter,
                      struct error *error);

/* Lists the matches on stderr, and returns -EINVAL. `option` is how to choose one. */
int runs_refuse_several(const struct runs *runs, const struct run_filter *filter,
                        const char *option, struct error *error);

/* By its members' logs; false if none has begun. */
bool run_is_of_regions(const struct catalog_run *run);
/* Whether a launcher has started this tool as one rank, and those that use the run may be others of
 * the job. The rank's own pkft_open finds out whether its member is free. */
bool run_is_shared_by_ranks(const struct catalog_run *run);

const char *run_id(const struct catalog_run *run);
const char *state_name(enum member_state state);

#endif
