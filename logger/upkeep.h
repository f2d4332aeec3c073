/* What the daemon does besides draining: it answers tools, notices that it has been fenced, and
 * compacts in a thread of its own. All calls are for the thread that drains. */
#ifndef PKFT_LOGGER_UPKEEP_H
#define PKFT_LOGGER_UPKEEP_H

#include <pthread.h>

#include "common/clock.h"
#include "logger/channel.h"
#include "logger/writer.h"

#define UPKEEP_POLL_NS (15 * MILLISECOND)

/* Its user sets the first two fields and zeroes the others. */
struct upkeep {
    struct channel_header *header;
    struct writer *writer;
    uint64_t released_step;
    uint64_t next_poll_ns;
    bool prune_is_asked, has_stopped;

    /* The pass that is running, or else the last one. */
    struct compaction pass;
    struct writer_summary at_start;
    pthread_t thread;
    bool is_running, answers_prune;
    uint64_t has_ended;
    int status;
    struct error error;

    uint64_t pass_count;
    uint64_t inherited_bytes; /* of the segments that former owners left */
    uint64_t live_bytes, file_bytes, later_bytes, later_epochs;
    uint64_t copied_bytes, copied_ns; /* the pass's last sign of life */
};

/* For each turn, once the branch has begun. */
int upkeep_tend(struct upkeep *upkeep, struct error *error);

/* False while the writer is ahead of a running pass, which would let the log outgrow its bound. */
bool upkeep_allows_pages(struct upkeep *upkeep);

/* Cancels the pass, and starts no other. The second waits for it, before the writer is closed. */
void upkeep_stop(struct upkeep *upkeep);
void upkeep_release(struct upkeep *upkeep);

#endif
