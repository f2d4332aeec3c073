/* Brings the regions to the state of an epoch, from nothing or from another epoch. */
#ifndef PKFT_SHIM_REGIONS_REFILL_H
#define PKFT_SHIM_REGIONS_REFILL_H

#include "logger/reader.h"
#include "shim/regions/table.h"

/* `*held` is the number of the epoch that the regions hold, or 0, and is kept true even by a
 * failure. -EILSEQ, before anything is written, if they are not the regions that were saved. */
int regions_refill(struct region_table *table, const struct log *log, const struct log_epoch *epoch,
                   uint64_t *held, struct error *error);

#endif
