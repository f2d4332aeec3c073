/* Writes a base: one epoch with all that it needs, in place of its ancestors. */
#ifndef PKFT_LOGGER_BASE_H
#define PKFT_LOGGER_BASE_H

#include "logger/compaction.h"

/* It is published, and durable, on success. `live_percent` is as for repack_pages(). */
int base_write(struct compaction *compaction, const struct log *log, const struct log_epoch *epoch,
               unsigned live_percent, struct error *error);

#endif
