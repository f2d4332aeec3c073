/* The daemon's life, from the shim's request to the release of the member's lock. */
#ifndef PKFT_LOGGER_DAEMON_H
#define PKFT_LOGGER_DAEMON_H

#include "logger/channel.h"

/* NULL unless the file is a channel. It stays mapped until the process ends, since the kernel must
 * then reach `daemon_alive`. */
struct channel_header *daemon_map_channel(int fd);

/* For the main thread, once. A failure is reported through the header too. */
int daemon_serve(struct channel_header *header);

#endif
