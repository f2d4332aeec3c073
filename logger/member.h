/* What the owner of a member does to its folder besides writing segments. catalog.h has the calls
 * by which others look on. */
#ifndef PKFT_LOGGER_MEMBER_H
#define PKFT_LOGGER_MEMBER_H

#include "logger/storage.h"

/* Returns a descriptor that holds the lock until it is closed, or -EBUSY. */
int member_lock(struct storage *storage, const char *member_folder, pid_t program,
                struct error *error);

int member_mark_finished(struct storage *storage, const char *member_folder, struct error *error);

#endif
