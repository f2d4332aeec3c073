/* How a process in regions mode becomes a member: of the unfinished run of its name, or of a new
 * one. It chooses its branch's parent only once it holds the member's lock. */
#ifndef PKFT_LOGGER_JOIN_H
#define PKFT_LOGGER_JOIN_H

#include "logger/channel.h"
#include "logger/origin.h"
#include "logger/storage.h"
#include "logger/watch.h"

struct join {
    struct channel_header *header;
    const struct channel_request *request;
    const struct origin *origin;
    const struct watch *watch;
    struct storage *storage;
    struct error *error;
};

/* Takes the header through DAEMON_JOINED to DAEMON_OWNING. Returns a descriptor that holds the
 * member's lock. For a standby, -ESHUTDOWN if the owner has finished. */
int join_member(const struct join *join, char member_folder[PATH_MAX]);

/* False if the program has ended, or hung up, without beginning a branch. */
bool join_await_parent(const struct join *join, uint64_t *parent_epoch);

#endif
