/* Frees the disk space of a member that is not running. */
#ifndef PKFT_LOGGER_PRUNE_H
#define PKFT_LOGGER_PRUNE_H

#include "logger/storage.h"

/* Takes the member's lock, or gives -EBUSY; drops the tail; and compacts. `keep` is how many of the
 * newest epochs stay, even if the audit had passed none of them; or 0 for what the program kept. */
int prune_member(struct storage *storage, const char *member_folder, uint64_t keep,
                 struct error *error);

#endif
