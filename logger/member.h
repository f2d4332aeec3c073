/* What the owner of a member does to its folder besides writing segments. catalog.h has the calls
 * by which others look on. */
#ifndef PKFT_LOGGER_MEMBER_H
#define PKFT_LOGGER_MEMBER_H

#include <limits.h>
#include <stdbool.h>

#include "common/resume.h"
#include "logger/storage.h"

/* Returns a descriptor that holds the lock until it is closed, or -EBUSY. */
int member_lock(struct storage *storage, const char *member_folder, pid_t program,
                struct error *error);

int member_mark_finished(struct storage *storage, const char *member_folder, struct error *error);

/* Written once, before the member's first branch. */
int member_write_identity(struct storage *storage, const char *member_folder,
                          const struct identity *identity, struct error *error);

/* Removes a member that has no branch, as far as it can. */
void member_discard(struct storage *storage, const char *member_folder);

/* Keeps the member's run unfinished, whatever its members are, until catalog_finish_run(). */
int member_hold_run_open(struct storage *storage, const char *member_folder, struct error *error);
bool run_is_held_open(const char *run_folder);

void member_run_folder(const char *member_folder, char run_folder[PATH_MAX]);

#endif
