/* What /proc says about another process, and the lists of strings that it says it in. */
#ifndef PKFT_LOGGER_PROCESS_H
#define PKFT_LOGGER_PROCESS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/array.h"

struct process_stat {
    pid_t parent;
    uint64_t start_ticks; /* since boot; tells it from a later process with the same id */
    uint64_t cpu_ticks;
    bool is_busy;    /* running, ready to run, or waiting for a disk */
    bool is_stopped; /* by a signal or a debugger */
    bool ended;      /* though its parent has not yet waited for it */
};

int process_read_stat(pid_t pid, struct process_stat *stat);
bool process_is_alive(pid_t pid);

typedef ARRAY(pid_t) process_ids;

/* Lists `root` and its descendants that have not ended, parents first. The caller frees
 * tree->items, after a failure too. */
int process_list_tree(pid_t root, process_ids *tree);

/* Reads "cwd", "exe" or the like; gives "" if it cannot. */
void process_read_link(pid_t pid, const char *link, char target[PATH_MAX]);
/* Whether its executable has this file name. */
bool process_runs(pid_t pid, const char *program);

/* A text that no other process on any host, before or after a reboot, has. The caller frees it;
 * NULL if there is no memory. */
char *process_name_uniquely(pid_t pid);

/* A digest that an exec changes, or 0 while the process has no memory. */
uint64_t process_read_image(pid_t pid);

/* Reads "cmdline" or "environ"; NULL, with errno set, if it cannot. */
char **process_read_strings(pid_t pid, const char *file);

/* Of the NUL-separated strings, those that start with `prefix`, without it. The list ends with
 * NULL, and one free() releases it all. NULL if there is no memory. */
char **strings_split(const char *bytes, size_t length, const char *prefix);

/* The value in a list of "NAME=value", or "" if it has none. */
const char *strings_value(char *const *assignments, const char *name);

#endif
