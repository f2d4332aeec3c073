/* Starts the daemon, frames messages for it, and watches its health. */
#include "shim/epoch/daemon.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/install.h"
#include "common/spawn.h"
#include "shim/driver/wait.h"

static struct daemon *daemon_of(struct sink *sink)
{
    return (struct daemon *)((char *)sink - offsetof(struct daemon, sink));
}

static void frame(struct buffer *out, enum channel_message_type type, const void *head,
                  size_t head_bytes, const void *tail, size_t tail_bytes)
{
    struct channel_message header = {type, (uint32_t)(head_bytes + tail_bytes)};
    buffer_append(out, &header, sizeof header);
    buffer_append(out, head, head_bytes);
    buffer_append(out, tail, tail_bytes);
}

static void frame_tape(struct daemon *daemon)
{
    struct buffer *tape = &daemon->tape;
    for (size_t at = 0; at < tape->length; at += CHANNEL_MAX_TAPE_BYTES)
        frame(&daemon->outbox, CHANNEL_TAPE, tape->bytes + at,
              min_u64(tape->length - at, CHANNEL_MAX_TAPE_BYTES), NULL, 0);
    daemon->outbox.failed |= tape->failed;
    tape->length = 0;
    if (tape->capacity > CHANNEL_MESSAGE_BYTES)
        buffer_release(tape);
}

/* After a failed append the outbox has a gap, and none of it may be sent. */
static void flush(struct daemon *daemon)
{
    struct buffer *outbox = &daemon->outbox;
    if (!daemon->has_begun || daemon->is_closed)
        return;
    frame_tape(daemon);
    if (outbox->failed || outbox->length == 0)
        return;

    daemon->sent += byte_ring_write(&daemon->messages, outbox->bytes + daemon->sent,
                                    outbox->length - daemon->sent);
    doorbell_ring(&daemon->header->to_daemon);
    if (daemon->sent < outbox->length / 2)
        return;
    outbox->length -= daemon->sent;
    memmove(outbox->bytes, outbox->bytes + daemon->sent, outbox->length);
    daemon->sent = 0;
    if (outbox->length == 0 && outbox->capacity > CHANNEL_MESSAGE_BYTES)
        buffer_release(outbox);
}

/* The message goes behind all of the tape so far. */
static void send_message(struct daemon *daemon, enum channel_message_type type, const void *head,
                         size_t head_bytes, const void *tail, size_t tail_bytes)
{
    pthread_mutex_lock(&daemon->lock);
    if (!daemon->is_closed) {
        frame_tape(daemon);
        frame(&daemon->outbox, type, head, head_bytes, tail, tail_bytes);
        flush(daemon);
    }
    pthread_mutex_unlock(&daemon->lock);
}

void daemon_send_tape(struct daemon *daemon, const void *head, size_t head_bytes, const void *tail,
                      size_t tail_bytes)
{
    pthread_mutex_lock(&daemon->lock);
    if (!daemon->is_closed) {
        buffer_append(&daemon->tape, head, head_bytes);
        buffer_append(&daemon->tape, tail, tail_bytes);
    }
    pthread_mutex_unlock(&daemon->lock);
}

void daemon_send_note(struct daemon *daemon, enum note_kind kind, const char *text)
{
    uint64_t word = kind;
    send_message(daemon, CHANNEL_NOTE, &word, sizeof word, text, strlen(text));
}

size_t daemon_backlog(struct daemon *daemon)
{
    pthread_mutex_lock(&daemon->lock);
    size_t bytes = daemon->tape.length + daemon->outbox.length - daemon->sent;
    pthread_mutex_unlock(&daemon->lock);
    return bytes;
}

static void commit(struct sink *sink, const struct channel_commit *epoch,
                   const struct log_extent *extents, size_t extent_count)
{
    send_message(daemon_of(sink), CHANNEL_COMMIT, epoch, sizeof *epoch, extents,
                 extent_count * sizeof *extents);
}

static void revoke_epochs(struct sink *sink, uint64_t count, const char *reason)
{
    send_message(daemon_of(sink), CHANNEL_REVOKE, &count, sizeof count, reason, strlen(reason));
}

static int reported_failure(const struct channel_header *header, struct error *error)
{
    if (load_acquire(&header->state) != DAEMON_FAILED)
        return 0;
    return error_set(error, header->failure_code < 0 ? (int)header->failure_code : -EIO, "%.*s",
                     (int)sizeof header->failure.text, header->failure.text);
}

static int check_health(struct channel_header *header, struct error *error)
{
    int held = pthread_mutex_trylock(&header->daemon_alive);
    if (held == 0 || held == EOWNERDEAD)
        pthread_mutex_unlock(&header->daemon_alive);
    return reported_failure(header, error)
               ?: held == EBUSY ? 0
                                : error_set(error, -EPIPE, "pkft-logd has died");
}

static int attend(struct sink *sink, uint64_t *durable_commits, struct error *error)
{
    struct daemon *daemon = daemon_of(sink);
    pthread_mutex_lock(&daemon->lock);
    flush(daemon);
    bool has_gap = daemon->outbox.failed;
    pthread_mutex_unlock(&daemon->lock);

    *durable_commits = load_acquire(&daemon->header->durable_commits);
    if (ring_room(sink->pages.ring, sink->pages.slots, load_acquire(&sink->pages.ring->published)) <
        sink->pages.slots)
        doorbell_ring(&daemon->header->to_daemon);
    return has_gap ? error_no_memory(error) : check_health(daemon->header, error);
}

void daemon_init(struct daemon *daemon)
{
    *daemon = (struct daemon){
        .sink = {.commit = commit, .revoke = revoke_epochs, .attend = attend},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

static struct channel_header *map_channel(int fd, const struct channel_request *request)
{
    struct channel_header *header =
        mmap(NULL, channel_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header == MAP_FAILED)
        return NULL;
    madvise(header, channel_bytes(), MADV_DONTFORK);

    header->request = *request;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&header->daemon_alive, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return header;
}

static int await_service(const struct channel_header *header, pid_t pid, struct error *error)
{
    struct patience patience = patience_for(STUCK_NS);
    for (bool is_gone = false; load_acquire(&header->state) == DAEMON_STARTING;
         is_gone = getsid(pid) < 0)
        if (is_gone || !patience_pause(&patience))
            return error_set(error, -EIO, "pkft-logd did not start; run it by hand to see why");
    return reported_failure(header, error);
}

int daemon_start(struct daemon *daemon, const struct channel_request *request, struct error *error)
{
    char program[PATH_MAX];
    int status = install_find_program("pkft-logd", program, error);
    if (status < 0)
        return status;

    int fd = spawn_create_input("pkft-channel", channel_bytes());
    if (fd < 0)
        return error_set(error, fd, "cannot share memory with %s: %s", program, strerror(-fd));
    struct channel_header *header = map_channel(fd, request);
    pid_t pid = header ? spawn_detached((char *[]){program, NULL}, fd, -1) : -errno;
    close(fd);
    if (!header || pid < 0)
        return error_set(error, -EIO, "cannot start %s: %s", program, strerror(-pid));

    daemon->header = header;
    daemon->messages = channel_messages(header);
    daemon->sink.pages = channel_pages(header);
    return await_service(header, pid, error);
}

void daemon_begin(struct daemon *daemon, const struct log_branch_info *info)
{
    struct channel_message header = {CHANNEL_BEGIN, sizeof *info};
    pthread_mutex_lock(&daemon->lock);
    /* The ring is still empty, so this goes in whole, ahead of the outbox. */
    byte_ring_write(&daemon->messages, &header, sizeof header);
    byte_ring_write(&daemon->messages, info, sizeof *info);
    daemon->has_begun = true;
    doorbell_ring(&daemon->header->to_daemon);
    pthread_mutex_unlock(&daemon->lock);
}

void daemon_close(struct daemon *daemon)
{
    pthread_mutex_lock(&daemon->lock);
    flush(daemon);
    daemon->is_closed = true;
    buffer_release(&daemon->tape);
    buffer_release(&daemon->outbox);
    daemon->sent = 0;
    pthread_mutex_unlock(&daemon->lock);
}

void daemon_mark_finished(struct daemon *daemon)
{
    if (daemon->header)
        store_release(&daemon->header->finished, 1);
}
