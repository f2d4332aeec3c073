/* One pkft-logd and the channel to it: starting it, and seeing how it fares. */
#ifndef PKFT_SHIM_EPOCH_LINK_H
#define PKFT_SHIM_EPOCH_LINK_H

#include "logger/channel.h"

/* Starts a daemon, and waits until it holds the member's lock. */
int link_open(const struct channel_request *request, struct channel_header **header,
              struct error *error);
/* The daemon drains the channel and ends. */
void link_hang_up(struct channel_header *header);
/* Accepts NULL. A daemon that still lives drains the channel and ends. */
void link_close(struct channel_header *header);

/* The daemon's own failure, or -EPIPE if it has died without one. */
int link_health(struct channel_header *header, struct error *error);

/* Grows whenever the daemon does anything. */
uint64_t link_progress(struct channel_header *header);

#endif
