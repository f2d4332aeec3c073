/* The head: a small file that says how far the newest branch has been synced. It is never synced
 * itself, so it may be absent or behind, but it is never ahead. */
#ifndef PKFT_LOGGER_HEAD_H
#define PKFT_LOGGER_HEAD_H

#include "logger/format.h"
#include "logger/storage.h"

#define HEAD_FILE "head"

/* All zeros unless there is a valid one. */
void head_read(const char *member_folder, struct head *head);

/* Makes a new file, which a former owner cannot reach; returns its descriptor. */
int head_create(struct storage *storage, const char *member_folder, struct error *error);
int head_write(struct storage *storage, const char *member_folder, int fd, struct head *head,
               struct error *error);

#endif
