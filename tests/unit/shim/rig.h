/* The epoch layer on the software GPU, with a sink that keeps the log in memory. */
#ifndef PKFT_TESTS_UNIT_SHIM_RIG_H
#define PKFT_TESTS_UNIT_SHIM_RIG_H

#include "shim/epoch/capture.h"

enum {
    MAX_EXTENTS = 4,
    MAX_EXTENT_PAGES = 1500,
    SINK_SLOTS = 2 * ROUND_PAGES
};

struct rig {
    struct sink sink;
    struct extents extents;
    struct epochs epochs;
    struct error error;
    bool is_stalled; /* the sink takes no pages */

    /* The log. */
    char *pages[MAX_EXTENTS + 1];    /* by extent id */
    uint64_t data_pages, zero_pages; /* since the last cut */
    struct capture_result result;
    struct channel_commit commit;
    uint64_t commits, revoked;
};

extern struct rig rig;

void rig_open(uint64_t staging_pages);
/* A new extent of patterned bytes, `offset` bytes into an allocation. Ids count from 1. */
uint64_t rig_add(uint64_t offset, uint64_t length);

/* Changes device memory, with and without telling the epochs. */
void rig_write(uint64_t address, unsigned char value, uint64_t length);
void rig_write_unseen(uint64_t address, unsigned char value, uint64_t length);

/* Cuts and drains; true if the epoch was committed. */
bool rig_cut(bool must_close);

/* The log equals device memory, and the commit's digest is the one that the host computes. */
void rig_check(void);

#endif
