/* The memory that the shim shares with pkft-logd: a header, a byte ring of messages from the host
 * and a page ring from the device. It is a memfd, so what was published outlives the program.
 *
 * The shim fills in the request and starts `pkft-logd` with the memfd as its standard input, no
 * other open file, and no parent that will wait for it. The daemon takes the member's lock, sets
 * its status, and serves until the program has died or unmapped the channel, as an exec does,
 * and the rings are drained.
 *
 * An epoch is its pages, in any order and with later ones replacing earlier ones, and the tape
 * bytes before its CHANNEL_COMMIT. The commit may be sent before its pages have all been published.
 * No page of the next epoch is published until the daemon has counted this one as durable. */
#ifndef PKFT_LOGGER_CHANNEL_H
#define PKFT_LOGGER_CHANNEL_H

#include <limits.h>
#include <pthread.h>

#include "common/error.h"
#include "common/resume.h"
#include "logger/records.h"
#include "ringbuf/byte_ring.h"
#include "ringbuf/doorbell.h"
#include "ringbuf/page_ring.h"

#define CHANNEL_MAGIC UINT64_C(0x316e686374666b70) /* "pkftchn1" */

enum {
    CHANNEL_MESSAGE_BYTES = 4 << 20,
    CHANNEL_PAGE_SLOTS = 8192
};

enum join_kind {
    JOIN_AS_OWNER = 1,
    JOIN_AS_STANDBY = 2
};

/* Written by the shim before the daemon starts. Paths are absolute. */
struct channel_request {
    uint64_t magic;
    uint64_t pid;
    char start_directory[PATH_MAX];

    /* The first that is given says what to own. A new branch of this member's folder: */
    char resume_member[PATH_MAX];
    uint64_t resume_epoch; /* the branch's parent, or 0 to run afresh */
    /* If not 0, the generation of this program's last daemon, which has ended. The parent is then
     * the newest epoch up to `resume_epoch`, and a generation of another owner gives -ESTALE. */
    uint64_t carries_on;
    /* A new member of this run's folder: */
    char resume_run[PATH_MAX];
    struct identity identity;
    /* A new member of a new run, or of the one that a relative began: */
    char dir[PATH_MAX]; /* where runs are kept */
    char name[256];     /* or "" to derive one */

    uint64_t keep; /* how many of the newest epochs are kept; 0 keeps all until CHANNEL_RELEASE */

    /* 0, or an enum join_kind: the member for `rank` in `resume_run`, if that lies in `dir`, or
     * else in the unfinished run of that name (join.h). */
    uint64_t join, rank, ranks;
};

enum daemon_state {
    DAEMON_STARTING,
    DAEMON_SERVING,
    DAEMON_FAILED,
    /* With a join, these come before DAEMON_SERVING, which follows the first message. */
    DAEMON_JOINED, /* `member_folder` is set */
    DAEMON_OWNING  /* it holds the member's lock */
};

/* Counters and states are read and written with load_acquire() and store_release(). */
struct channel_header {
    struct channel_request request;

    /* Written by the shim. */
    struct doorbell to_daemon; /* rung after each write; the device cannot ring it */
    uint64_t finished;         /* the program is exiting with status 0 */
    uint64_t is_ready;         /* a standby can take over */
    uint64_t chosen_parent;    /* after a join, in place of `resume_epoch`; before CHANNEL_BEGIN */

    uint64_t hung_up; /* nothing more will be sent, though the program lives */

    /* Written by the daemon. */
    uint64_t state; /* enum daemon_state */
    uint64_t durable_commits;
    /* With DAEMON_SERVING: what a new daemon needs to carry on if this one ends. The branch's nth
     * commit is epoch `first_epoch + n - 1`. */
    char member_folder[PATH_MAX];
    uint64_t parent_epoch, first_epoch, generation;
    uint64_t cut_requests; /* how often `pkft-ctl cut` has asked for an epoch */
    int64_t failure_code;  /* with DAEMON_FAILED: a negative errno, and its description */
    struct error failure;
    /* Robust and shared; the shim initialises it, and the daemon's main thread holds it from before
     * DAEMON_SERVING until it ends. That is how the shim learns of the daemon's death. */
    pthread_mutex_t daemon_alive;
};

enum channel_message_type {
    /* struct log_branch_info. Always the first message. Until it comes, a daemon that resumes a
     * member changes nothing in the log. */
    CHANNEL_BEGIN = 1,
    /* Bytes to append to the tape, at most CHANNEL_MAX_TAPE_BYTES of them. */
    CHANNEL_TAPE = 2,
    /* struct channel_commit, then a struct log_extent for each live extent, by rising id. */
    CHANNEL_COMMIT = 3,
    /* A uint64_t enum note_kind, then text with no NUL. */
    CHANNEL_NOTE = 4,
    /* A uint64_t count, then the reason as text. The newest `count` epochs that were committed
     * through this channel may lack a page, and must never be restored. Durable before any later
     * commit. */
    CHANNEL_REVOKE = 5,
    /* A struct log_region for each region. It holds for the commits that follow. */
    CHANNEL_REGIONS = 6,
    /* The program's host state, for the next commit only. */
    CHANNEL_BLOB = 7,
    /* A uint64_t step. Epochs with lower ones may go, but never the step that all ranks have. */
    CHANNEL_RELEASE = 8,
};

enum {
    CHANNEL_MAX_TAPE_BYTES = 1 << 20,
    CHANNEL_MAX_BLOB_BYTES = 256 << 20,
    CHANNEL_MAX_REGIONS = 1 << 18
};

/* Followed by `length` bytes, with no padding. A message may be larger than the ring. */
struct channel_message {
    uint32_t type;
    uint32_t length;
};

struct channel_commit {
    uint64_t page_position; /* the epoch's pages end here in the page ring */
    struct log_cut cut;
};

static inline uint64_t channel_messages_offset(void)
{
    return round_up(sizeof(struct channel_header), PAGE_BYTES);
}

static inline uint64_t channel_pages_offset(void)
{
    return channel_messages_offset() + round_up(byte_ring_bytes(CHANNEL_MESSAGE_BYTES), PAGE_BYTES);
}

static inline uint64_t channel_bytes(void)
{
    return channel_pages_offset() + page_ring_bytes(CHANNEL_PAGE_SLOTS);
}

static inline struct byte_ring channel_messages(struct channel_header *header)
{
    return (struct byte_ring){.ring = (struct ring *)((char *)header + channel_messages_offset()),
                              .capacity = CHANNEL_MESSAGE_BYTES};
}

static inline struct page_ring channel_pages(struct channel_header *header)
{
    return (struct page_ring){.ring = (struct ring *)((char *)header + channel_pages_offset()),
                              .slots = CHANNEL_PAGE_SLOTS};
}

#endif
