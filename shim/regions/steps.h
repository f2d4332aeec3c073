/* A member's epochs as the program sees them: the restorable ones of the current line, by step. */
#ifndef PKFT_SHIM_REGIONS_STEPS_H
#define PKFT_SHIM_REGIONS_STEPS_H

#include "common/array.h"
#include "logger/reader.h"
#include "shim/pkft.h"

struct step_list {
    ARRAY(struct pkft_step) list; /* oldest first */
};

int steps_list(const struct log *log, uint64_t ranks, struct step_list *steps, struct error *error);

/* -ESRCH if there is no such step. */
int steps_find(const struct log *log, uint64_t step, const struct log_epoch **epoch,
               struct error *error);
/* The newest that every rank has; -ENOENT if there is none. */
int steps_find_common(const struct log *log, uint64_t ranks, const struct log_epoch **epoch,
                      struct error *error);

#endif
