/* Gathers the references of a new base. What is worth keeping where it lies stays there, and the
 * rest is copied into packs, which are durable on return. */
#ifndef PKFT_LOGGER_REPACK_H
#define PKFT_LOGGER_REPACK_H

#include "logger/appender.h"
#include "logger/compaction.h"
#include "logger/selection.h"

/* Its user sets the first two fields, zeroes the others, and frees references.items. */
struct repack {
    struct compaction *compaction;
    struct error *error;
    reference_list references;
    uint64_t live_bytes;
};

/* A file stays if `live_percent` of it is pages of the selection. */
int repack_pages(struct repack *repack, struct selection *selection, unsigned live_percent);
int repack_tape(struct repack *repack, const struct log *log, const struct log_epoch *epoch);

#endif
