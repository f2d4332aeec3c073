/* Moves what the shim and the device publish in the channel into the log. */
#ifndef PKFT_LOGGER_DRAIN_H
#define PKFT_LOGGER_DRAIN_H

#include "logger/upkeep.h"
#include "logger/watch.h"

/* Returns once the program has ended or unmapped the channel, and all that it left is durable.
 * Input that breaks the channel's rules is -EPROTO, and the log gets a note of it. */
int drain_channel(struct upkeep *upkeep, const struct watch *watch, struct error *error);

#endif
