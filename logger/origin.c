/* Finds a program's leader among its ancestors, and reads how that process was started. */
#include "logger/origin.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "logger/identity.h"
#include "logger/launch.h"
#include "logger/process.h"

enum {
    MAX_ANCESTORS = 4096
};

static bool preloads_shim(pid_t pid)
{
    char **environment = process_read_strings(pid, "environ");
    const char *rest = strings_value(environment, "LD_PRELOAD");
    bool found = false;
    while (*rest && !found) {
        char library[PATH_MAX];
        size_t length = strcspn(rest, ": ");
        snprintf(library, sizeof library, "%.*s", (int)length, rest);
        found = strcmp(basename(library), "libpkft.so") == 0;
        rest += length + (rest[length] != '\0');
    }
    free(environment);
    return found;
}

/* What a supervisor starts is a command of its own, even under a shell that has the shim. The
 * supervisor forks for each attempt, so the nearest one stands for one start of the command. */
static bool is_supervisor(pid_t pid)
{
    return process_runs(pid, "pkft-run") || process_runs(pid, "pkft-restore");
}

/* An ancestor without the shim does not end the walk: it may only have overwritten its initial
 * environment, as servers do to set their title. */
static void find_leader(pid_t program, struct origin *origin)
{
    pid_t pid = program;
    struct process_stat stat;
    origin->leader = program;
    for (unsigned depth = 0; depth < MAX_ANCESTORS && !origin->is_supervised &&
                             process_read_stat(pid, &stat) == 0 && stat.parent > 0;
         depth++) {
        pid = stat.parent;
        origin->is_supervised = is_supervisor(pid);
        if (origin->is_supervised || preloads_shim(pid))
            origin->leader = pid;
    }
}

/* bash and zsh name in `_` the command that they start, and keep PWD right when they do. */
static bool was_started_by_shell(const struct run_record *run)
{
    const char *started = basename(strings_value(run->environment, "_"));
    for (size_t i = 0; *started && i < 3 && run->command[i]; i++)
        if (strcmp(started, basename(run->command[i])) == 0)
            return true;
    return false;
}

static bool has_run_cd(const struct run_record *run, char *const *program_environment)
{
    const char *left = strings_value(program_environment, "OLDPWD");
    return *left && strcmp(left, strings_value(run->environment, "OLDPWD")) != 0;
}

/* Linux does not keep the directory in which a process started. Its present one is wrong if it has
 * moved since, and its initial PWD is wrong if its launcher did not update that. */
static char *leader_start_directory(pid_t leader, const struct run_record *run,
                                    char *const *program_environment)
{
    char present[PATH_MAX];
    process_read_link(leader, "cwd", present);
    const char *initial = strings_value(run->environment, "PWD");
    bool prefer_initial =
        !*present || was_started_by_shell(run) || has_run_cd(run, program_environment);
    char *resolved = prefer_initial && *initial == '/' ? realpath(initial, NULL) : NULL;
    return resolved ? resolved : strdup(present);
}

static void name_member(char *const *command, char *const *environment, struct origin *origin)
{
    uint64_t rank = identity_rank(environment);
    origin->ranked = rank != 0;
    if (origin->ranked)
        snprintf(origin->member_name, sizeof origin->member_name, RANK_MEMBER, rank - 1);
    else
        command_label(command, origin->member_name);
}

static int read_start(pid_t pid, char ***command, char ***environment, struct error *error)
{
    *command = process_read_strings(pid, "cmdline");
    *environment = *command ? process_read_strings(pid, "environ") : NULL;
    /* A process that is not dumpable hides its environment, and can be protected all the same. */
    if (*command && !*environment && errno == EACCES)
        *environment = strings_split("", 0, "");
    if (*environment && **command)
        return 0;
    int code = *environment ? -ESRCH : -errno;
    error_set(error, code, "cannot read how /proc/%d was started: %s", pid, strerror(-code));
    return code;
}

/* A supervisor's own arguments still have the command as it was given, whatever that has become by
 * exec since. */
static void keep_what_follows_dashes(char **words)
{
    char **rest = words;
    while (*rest && strcmp(*rest++, "--") != 0)
        continue;
    while ((*words++ = *rest++))
        continue;
}

static char *supervisor_directory(pid_t supervisor)
{
    char present[PATH_MAX];
    process_read_link(supervisor, "cwd", present);
    return strdup(present);
}

static int describe_run(pid_t program, const char *start_directory,
                        char *const *program_environment, struct origin *origin,
                        struct error *error)
{
    struct run_record *run = &origin->run;
    pid_t leader = origin->leader;
    int status = read_start(leader, &run->command, &run->environment, error);
    if (status < 0)
        return status;
    run->start_wall_ns = clock_wall_ns();
    run->leader = process_name_uniquely(leader);
    if (origin->is_supervised) {
        keep_what_follows_dashes(run->command);
        run->working_directory = supervisor_directory(leader);
    } else {
        run->working_directory = leader == program
                                     ? strdup(start_directory)
                                     : leader_start_directory(leader, run, program_environment);
    }
    if (!run->leader || !run->working_directory)
        return error_set(error, -ENOMEM, "no memory to describe the run");
    return 0;
}

int origin_find(pid_t program, const char *start_directory, struct origin *origin,
                struct error *error)
{
    char **command, **environment;
    *origin = (struct origin){0};
    int status = read_start(program, &command, &environment, error);
    if (status == 0) {
        name_member(command, environment, origin);
        find_leader(program, origin);
        status = describe_run(program, start_directory, environment, origin, error);
    }
    free(command);
    free(environment);
    return status;
}
