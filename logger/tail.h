/* Drops the end of a branch, which nobody writes any more. */
#ifndef PKFT_LOGGER_TAIL_H
#define PKFT_LOGGER_TAIL_H

#include "logger/format.h"
#include "logger/storage.h"

/* An `end` of zeros drops all of its segments. */
int tail_drop(struct storage *storage, const char *member_folder, uint64_t generation,
              struct position end, struct error *error);

#endif
