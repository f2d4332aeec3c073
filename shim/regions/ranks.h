/* A process's rank, and what the ranks of one launch of a job agree on. */
#ifndef PKFT_SHIM_REGIONS_RANKS_H
#define PKFT_SHIM_REGIONS_RANKS_H

#include <stdbool.h>

#include "logger/reader.h"

struct rank {
    uint64_t number, count;
};

/* From the launcher's variables. A process that has none is rank 0 of 1. */
int rank_read(struct rank *rank, struct error *error);

struct agreement {
    uint64_t history; /* marks the branches of this launch */
    uint64_t step;    /* the newest that every rank had as it began, or PKFT_NEWEST if none */
};

struct launch {
    struct agreement agreement;
    void *presence; /* a mapping that shows the others that this rank is in the launch, or NULL */
};

/* Joins the launch that other ranks are in, or begins one. The member's lock is held. */
int launch_join(struct launch *launch, const char *member_folder, const struct log *log,
                uint64_t ranks, struct error *error);
void launch_leave(struct launch *launch);

#endif
