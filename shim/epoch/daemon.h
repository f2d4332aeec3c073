/* The shim's end of the channel to pkft-logd. Messages wait in an outbox until the ring has room,
 * so sending never waits for the daemon. Sending is thread-safe, and may be done from a host
 * callback; it may also begin before the daemon does. */
#ifndef PKFT_SHIM_EPOCH_DAEMON_H
#define PKFT_SHIM_EPOCH_DAEMON_H

#include <pthread.h>

#include "common/buffer.h"
#include "shim/epoch/sink.h"

struct daemon {
    struct sink sink;
    struct channel_header *header; /* NULL until it is started */

    pthread_mutex_t lock; /* of what follows; nothing else is taken under it */
    struct byte_ring messages;
    struct buffer tape;   /* not yet framed */
    struct buffer outbox; /* framed messages, */
    size_t sent;          /* of which the ring has taken this much */
    bool has_begun, is_closed;
};

void daemon_init(struct daemon *daemon);

/* Starts pkft-logd, and waits until it holds the member's lock. */
int daemon_start(struct daemon *daemon, const struct channel_request *request, struct error *error);
/* Nothing reaches the log before this. */
void daemon_begin(struct daemon *daemon, const struct log_branch_info *info);

/* The two parts stay together on the tape. */
void daemon_send_tape(struct daemon *daemon, const void *head, size_t head_bytes, const void *tail,
                      size_t tail_bytes);
void daemon_send_note(struct daemon *daemon, enum note_kind kind, const char *text);

/* Bytes that the ring has not taken yet. */
size_t daemon_backlog(struct daemon *daemon);

/* Sends what fits, and drops all that is sent later. The daemon keeps the lock while the program
 * lives, so that no restore runs beside it. */
void daemon_close(struct daemon *daemon);
/* The run needs no restore. */
void daemon_mark_finished(struct daemon *daemon);

#endif
