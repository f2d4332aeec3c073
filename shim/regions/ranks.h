/* A process's rank, and what the ranks of one launch of a job agree on. */
#ifndef PKFT_SHIM_REGIONS_RANKS_H
#define PKFT_SHIM_REGIONS_RANKS_H

#include <stdbool.h>

#include "logger/launch.h"

struct rank {
    uint64_t number, count;
};

/* From the launcher's variables. A process that has none is rank 0 of 1. */
int rank_read(struct rank *rank, struct error *error);

/* Shows the others that a rank is in a launch, until its process ends or joins another. */
struct presence {
    void *mapping;
};

/* Joins the launch that other ranks are in, or begins one. The member's lock is held. */
int launch_join(struct presence *presence, const char *member_folder, const struct log *log,
                uint64_t ranks, struct agreement *agreement, struct error *error);

#endif
