/* The shim's end of the channel to pkft-logd, through one daemon after another. Messages wait in an
 * outbox until the ring has room, so sending never waits for the daemon. Sending is thread-safe,
 * and may be done from a host callback; it may also begin before the daemon does. The other calls
 * are serialised by the caller. */
#ifndef PKFT_SHIM_EPOCH_DAEMON_H
#define PKFT_SHIM_EPOCH_DAEMON_H

#include <pthread.h>

#include "common/clock.h"
#include "shim/epoch/outbox.h"
#include "shim/epoch/sink.h"

/* A daemon that has work and does none for so long is not waited for. */
#define STALL_NS (10 * SECOND)

struct daemon {
    struct sink sink;
    struct channel_header *header;  /* NULL until one has started */
    struct channel_header *adopted; /* the one whose page ring the GPU may know */
    struct channel_request request;
    struct log_branch_info info;
    uint64_t earlier_commits; /* made durable by earlier daemons */
    bool is_finished;

    /* 0 while there is a daemon, though it may be stalled; otherwise why there is none. */
    int failure_code;
    struct error failure;
    uint64_t progress, watched_ns, stalled_ns;
    uint64_t paced_commits, busy_ns; /* its time at work since that commit */
    bool is_slow;                    /* one epoch has kept it at work for STALL_NS */

    pthread_mutex_t lock; /* of what follows; nothing else is taken under it */
    struct byte_ring messages;
    struct outbox outbox;
    bool is_sending, is_closed;
};

void daemon_init(struct daemon *daemon);

/* Starts pkft-logd, and waits until it holds the member's lock. If it fails, the daemon counts as
 * lost and can be replaced. */
int daemon_start(struct daemon *daemon, const struct channel_request *request, struct error *error);
/* Nothing reaches the log before this. */
void daemon_begin(struct daemon *daemon, const struct log_branch_info *info);

/* The two parts stay together on the tape. */
void daemon_send_tape(struct daemon *daemon, const void *head, size_t head_bytes, const void *tail,
                      size_t tail_bytes);
void daemon_send_note(struct daemon *daemon, enum note_kind kind, const char *text);
void daemon_send_regions(struct daemon *daemon, const struct log_region *regions, size_t count);
void daemon_send_blob(struct daemon *daemon, const void *bytes, size_t length);
void daemon_send_release(struct daemon *daemon, uint64_t step);

/* Of this process's newest durable commit, as of the sink's last `attend`; false if it has none. */
bool daemon_durable_cut(struct daemon *daemon, struct log_cut *cut);
uint64_t daemon_cut_requests(const struct daemon *daemon);

/* The tape that this process has made, and how much of it the ring has yet to take. */
uint64_t daemon_tape_bytes(struct daemon *daemon);
uint64_t daemon_unsent_tape(struct daemon *daemon);
bool daemon_has_sent_all(struct daemon *daemon);
/* See outbox_trim(). */
bool daemon_trim(struct daemon *daemon);

/* It has neither stalled nor been lost, as of the sink's last `attend`. */
bool daemon_is_serving(const struct daemon *daemon);
/* False for a failure that another daemon would meet too. */
bool daemon_can_be_replaced(int failure_code);

/* Gives a daemon up, with the epoch that is in flight. It ends once it has drained its channel. */
void daemon_hang_up(struct daemon *daemon, const char *reason);
/* For a lost daemon: what to ask of the next, which link_open() starts; and carrying on with that,
 * behind the last durable epoch. After -EAGAIN another must be asked for. */
void daemon_describe_successor(const struct daemon *daemon, struct channel_request *request);
int daemon_replace(struct daemon *daemon, struct channel_header *successor, struct error *error);

/* Sends what fits, and drops all that is sent later. The daemon keeps the lock while the program
 * lives, so that no restore runs beside it. */
void daemon_close(struct daemon *daemon);
/* The run needs no restore. It takes no lock. */
void daemon_mark_finished(struct daemon *daemon);

#endif
