/* Where epochs go: to the daemon, or to a test. */
#ifndef PKFT_SHIM_EPOCH_SINK_H
#define PKFT_SHIM_EPOCH_SINK_H

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"
#include "logger/channel.h"

struct sink {
    /* In page-aligned host memory that can be pinned. The executor fills it. */
    struct page_ring pages;

    /* How often a consumer has gone, with whatever was not durable. The next has a new ring. */
    uint64_t losses;

    /* The epoch ends at commit->page_position, which the ring may not have reached yet. */
    void (*commit)(struct sink *sink, const struct channel_commit *commit,
                   const struct log_extent *extents, size_t extent_count);
    /* The newest `count` epochs may lack a page. */
    void (*revoke)(struct sink *sink, uint64_t count, const char *reason);
    /* Tells the consumer to look at the ring, and gives the number of durable commits.
     * -ENOTCONN while it is stalled or gone, which may pass. */
    int (*attend)(struct sink *sink, uint64_t *durable_commits, struct error *error);
    /* After a loss: the GPU no longer knows any earlier ring. */
    void (*adopt)(struct sink *sink);
};

#endif
