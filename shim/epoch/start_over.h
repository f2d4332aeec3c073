/* After the sink has lost its consumer, the log may lack any page that was sent. */
#ifndef PKFT_SHIM_EPOCH_START_OVER_H
#define PKFT_SHIM_EPOCH_START_OVER_H

#include "shim/epoch/epochs.h"

/* Drops the epoch that was in flight, makes every page unknown, and moves to the sink's new ring.
 * No lease is running. */
int epochs_start_over(struct epochs *epochs, struct error *error);

#endif
