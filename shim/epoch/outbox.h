/* What the shim has to tell its daemon: the tape, and other messages at their places in it. Each is
 * kept until a commit behind it is durable, so that a new daemon can be told again. Nothing here
 * waits or locks. A zeroed outbox is empty. */
#ifndef PKFT_SHIM_EPOCH_OUTBOX_H
#define PKFT_SHIM_EPOCH_OUTBOX_H

#include "logger/channel.h"
#include "shim/epoch/spool.h"

struct parcel {
    enum channel_message_type type;
    uint64_t tape_position;
    uint64_t commits_before;
    struct buffer body;
};

struct outbox {
    struct spool tape;
    ARRAY(struct parcel) parcels;
    struct buffer regions, release; /* the latest of each, which a new daemon needs too */
    uint64_t commits;
    bool failed; /* a message was lost for want of memory */

    /* How far the ring has taken them. */
    uint64_t tape_sent;
    size_t parcels_sent, body_sent;
    bool is_in_parcel;

    /* The newest commit that is durable. */
    uint64_t settled_commits, settled_tape;
    struct log_cut settled_cut;
};

/* The body is the two parts. */
void outbox_post(struct outbox *outbox, enum channel_message_type type, const void *head,
                 size_t head_bytes, const void *tail, size_t tail_bytes);

/* Something was lost, and nothing more is sent. */
bool outbox_has_gap(const struct outbox *outbox);
bool outbox_is_sent(const struct outbox *outbox);

/* Where the pages of the oldest commit that is not settled end, or UINT64_MAX if there is none. */
uint64_t outbox_awaited_page_position(const struct outbox *outbox);

/* Writes what fits; false if that is nothing. */
bool outbox_send(struct outbox *outbox, struct byte_ring *ring);

/* Forgets all up to that many commits. */
void outbox_settle(struct outbox *outbox, uint64_t durable_commits);

/* Keeps the tape's memory small, by spilling it to files. False if it is still too large. */
bool outbox_trim(struct outbox *outbox);

/* Starts again behind the settled commits, and drops the later ones. False if outbox_trim() has had
 * to forget some of that tape. */
bool outbox_rewind(struct outbox *outbox);

void outbox_release(struct outbox *outbox);

#endif
