/* At the end of a replay, puts an epoch's pages into the extents that the program has made again.
 */
#ifndef PKFT_SHIM_RUNTIME_REFILL_H
#define PKFT_SHIM_RUNTIME_REFILL_H

#include "logger/reader.h"
#include "shim/tape/player.h"

/* The gate is held. -EILSEQ if the extents are not the epoch's, and -ENOTSUP if a restored word
 * points at something that has moved. */
int refill(const struct log *log, const struct log_epoch *epoch, const struct player *player,
           struct error *error);

#endif
