/* The runs in a log directory and their members: how each was started, and whether it is running,
 * finished or left unfinished. Nothing here takes or disturbs a member's lock. */
#ifndef PKFT_LOGGER_CATALOG_H
#define PKFT_LOGGER_CATALOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "common/resume.h"
#include "common/settings.h"
#include "logger/records.h"

enum member_state {
    MEMBER_UNFINISHED,
    MEMBER_FINISHED,
    MEMBER_RUNNING, /* a daemon holds its lock */
};

struct member_status {
    enum member_state state;
    /* With MEMBER_RUNNING. The ids are those of the daemon's host and pid namespace. */
    pid_t program_pid, daemon_pid;
    bool program_alive; /* if not, the daemon is draining what the program left */
};

struct catalog_member {
    char *name;
    char *folder; /* absolute; what log_open() takes */
    struct member_status status;
};

/* Strings may hold any byte but NUL. Lists of strings end with NULL. */
struct catalog_run {
    char *name;
    uint64_t ordinal; /* among the runs of this name, from 1 */
    char *folder;     /* absolute; its last part is NAME.ORDINAL */

    /* 0, or why the run's record cannot be read (-EBADMSG, -ENOTSUP...). The next five fields are
     * then zero or empty, never NULL. */
    int problem_code;
    struct error problem;
    uint64_t start_wall_ns;
    char *leader; /* process_name_uniquely() of the process that began it */
    char **command;
    char *working_directory;
    char **settings; /* "NAME=value"; see catalog_records_setting() */
    /* The very file that those came from is this user's, and no other may write it. A check by its
     * path could be shown another, by whoever may rename a folder above it. */
    bool record_is_private;

    struct catalog_member *members; /* by name, with numbers in their natural order */
    size_t member_count;
    /* Running if any member is; finished if it has members, all are, and no tool has yet to see its
     * command succeed; else unfinished. */
    enum member_state state;
};

struct catalog {
    struct catalog_run *runs; /* by name, then by rising ordinal */
    size_t run_count;
};

/* A directory that does not exist has no runs. Whatever else lies in it is ignored. */
int catalog_read(const char *dir, struct catalog *catalog, struct error *error);
void catalog_release(struct catalog *catalog);

/* Of an absolute path. */
bool catalog_is_run_folder(const char *folder);

bool catalog_members_have_finished(const struct catalog_run *run);

/* By the newest branch of the first member that has one which can be read; or else zeros. */
void catalog_describe_run(const struct catalog_run *run, struct log_branch_info *info);

int catalog_member_status(const char *member_folder, struct member_status *status,
                          struct error *error);

/* Durable on return, and holds until a resume starts a new branch. -EBUSY while it is running. */
int catalog_mark_finished(const char *member_folder, struct error *error);

/* For a run whose command has succeeded: marks it and all of its members. */
int catalog_finish_run(const struct catalog_run *run, struct error *error);

/* All zeros if the member has none. */
int catalog_member_identity(const char *member_folder, struct identity *identity,
                            struct error *error);

/* A readable prefix, then a hash of the command, the directory, and any Slurm job and array id in
 * `environment`. */
void catalog_default_name(char *const *command, const char *working_directory,
                          char *const *environment, char name[RUN_NAME_BYTES]);

/* -EINVAL unless settings_is_name(). */
int catalog_check_name(const char *name, struct error *error);

/* Whether a run records this "NAME=value": CUDA's and pkft's settings, but not those that
 * the tools set, nor one whose name suggests a secret. */
bool catalog_records_setting(const char *assignment);

#endif
