/* The daemon's life, from the shim's request to the release of the member's lock. */
#ifndef PKFT_LOGGER_DAEMON_H
#define PKFT_LOGGER_DAEMON_H

#include <sys/stat.h>

#include "logger/channel.h"

struct channel {
    /* It stays mapped until the process ends, since the kernel must then reach `daemon_alive`. */
    struct channel_header *header;
    int watched_fd; /* from watch_reopen_channel() */
    struct stat file;
};

/* False unless the file is a channel. */
bool daemon_map_channel(int fd, struct channel *channel);

/* For the main thread, once. A failure is reported through the header too. */
int daemon_serve(const struct channel *channel);

#endif
