/* Questions about a run's folder that the file system answers, whatever the log's format. */
#ifndef PKFT_RESTORE_FOLDER_H
#define PKFT_RESTORE_FOLDER_H

#include <limits.h>
#include <stdint.h>

#include "logger/catalog.h"

/* The folder need not exist. */
int folder_make_absolute(const char *folder, char absolute[PATH_MAX], struct error *error);

/* The disk space of all that can be seen in it. */
uint64_t folder_disk_bytes(const char *folder);

/* -ENOTSUP, naming the file, if another user owns or can write anything in the run's folder, or can
 * replace the folder within the log directory. */
int folder_check_private(const char *dir, const struct catalog_run *run, struct error *error);

/* Renames a run that is not in use to NAME-diverged.N, which is `new_id`. */
int folder_set_aside(const char *dir, const struct catalog_run *run, char new_id[PATH_MAX],
                     struct error *error);

/* Warns if the directory, which need not exist yet, is only in memory. */
void folder_tell_durability(const char *absolute_dir);

#endif
