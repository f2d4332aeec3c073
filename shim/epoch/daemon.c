/* Feeds the daemon from the outbox, watches its health, and carries on with its successor. */
#include "shim/epoch/daemon.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/units.h"
#include "shim/epoch/link.h"

static struct daemon *daemon_of(struct sink *sink)
{
    return (struct daemon *)((char *)sink - offsetof(struct daemon, sink));
}

static void flush(struct daemon *daemon)
{
    if (daemon->is_sending && outbox_send(&daemon->outbox, &daemon->messages))
        doorbell_ring(&daemon->header->to_daemon);
}

/* The message goes behind all of the tape so far. */
static void send_message(struct daemon *daemon, enum channel_message_type type, const void *head,
                         size_t head_bytes, const void *tail, size_t tail_bytes)
{
    pthread_mutex_lock(&daemon->lock);
    if (!daemon->is_closed) {
        outbox_post(&daemon->outbox, type, head, head_bytes, tail, tail_bytes);
        flush(daemon);
    }
    pthread_mutex_unlock(&daemon->lock);
}

void daemon_send_tape(struct daemon *daemon, const void *head, size_t head_bytes, const void *tail,
                      size_t tail_bytes)
{
    pthread_mutex_lock(&daemon->lock);
    if (!daemon->is_closed) {
        spool_append(&daemon->outbox.tape, head, head_bytes);
        spool_append(&daemon->outbox.tape, tail, tail_bytes);
    }
    pthread_mutex_unlock(&daemon->lock);
}

void daemon_send_note(struct daemon *daemon, enum note_kind kind, const char *text)
{
    uint64_t word = kind;
    send_message(daemon, CHANNEL_NOTE, &word, sizeof word, text, strlen(text));
}

void daemon_send_regions(struct daemon *daemon, const struct log_region *regions, size_t count)
{
    send_message(daemon, CHANNEL_REGIONS, regions, count * sizeof *regions, NULL, 0);
}

void daemon_send_blob(struct daemon *daemon, const void *bytes, size_t length)
{
    send_message(daemon, CHANNEL_BLOB, bytes, length, NULL, 0);
}

void daemon_send_release(struct daemon *daemon, uint64_t step)
{
    send_message(daemon, CHANNEL_RELEASE, &step, sizeof step, NULL, 0);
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

/* Reads the outbox under its lock. */
#define LOCKED(daemon, expression)                                                                 \
    ({                                                                                             \
        pthread_mutex_lock(&(daemon)->lock);                                                       \
        __typeof__(expression) value_ = (expression);                                              \
        pthread_mutex_unlock(&(daemon)->lock);                                                     \
        value_;                                                                                    \
    })

bool daemon_durable_cut(struct daemon *daemon, struct log_cut *cut)
{
    *cut = LOCKED(daemon, daemon->outbox.settled_cut);
    return LOCKED(daemon, daemon->outbox.settled_commits) > 0;
}

uint64_t daemon_cut_requests(const struct daemon *daemon)
{
    return daemon->header ? load_acquire(&daemon->header->cut_requests) : 0;
}

uint64_t daemon_tape_bytes(struct daemon *daemon)
{
    return LOCKED(daemon, daemon->outbox.tape.end);
}

uint64_t daemon_unsent_tape(struct daemon *daemon)
{
    return LOCKED(daemon, daemon->outbox.tape.end - daemon->outbox.tape_sent);
}

bool daemon_has_sent_all(struct daemon *daemon)
{
    return LOCKED(daemon, outbox_is_sent(&daemon->outbox));
}

bool daemon_trim(struct daemon *daemon)
{
    return LOCKED(daemon, outbox_trim(&daemon->outbox));
}

/* The failure has been described. */
static void lose(struct daemon *daemon, int code)
{
    daemon->failure_code = code;
    daemon->sink.losses++;
    pthread_mutex_lock(&daemon->lock);
    daemon->is_sending = false;
    pthread_mutex_unlock(&daemon->lock);
}

static bool holds_items(const struct ring *ring)
{
    return load_acquire(&ring->published) != load_acquire(&ring->consumed);
}

/* While a commit waits for pages that the GPU has yet to send, messages may wait too. */
static bool daemon_has_work(struct daemon *daemon)
{
    const struct ring *pages = daemon->sink.pages.ring;
    if (holds_items(pages))
        return true;
    if (daemon->outbox.commits > daemon->outbox.settled_commits)
        return load_acquire(&pages->published) >= outbox_awaited_page_position(&daemon->outbox);
    return holds_items(daemon->messages.ring);
}

/* A daemon's first epoch holds everything, and may well take long. A stall is told as such. */
static void watch_pace(struct daemon *daemon, uint64_t busy_ns)
{
    uint64_t commits = load_acquire(&daemon->header->durable_commits);
    bool is_counted = daemon->paced_commits && daemon->stalled_ns < STALL_NS;
    daemon->busy_ns = is_counted ? daemon->busy_ns + busy_ns : 0;
    daemon->is_slow |= daemon->busy_ns >= STALL_NS && !daemon->stalled_ns;
    if (commits != daemon->paced_commits)
        daemon->busy_ns = 0;
    daemon->paced_commits = commits;
}

/* Time in which the shim did not look, as when the whole job is suspended, hardly counts. */
static void watch_progress(struct daemon *daemon)
{
    uint64_t now = clock_now_ns(), progress = link_progress(daemon->header);
    uint64_t passed_ns = min_u64(now - daemon->watched_ns, SECOND);
    bool has_work = LOCKED(daemon, daemon_has_work(daemon));
    daemon->stalled_ns =
        has_work && progress == daemon->progress ? daemon->stalled_ns + passed_ns : 0;
    watch_pace(daemon, has_work ? passed_ns : 0);
    daemon->progress = progress;
    daemon->watched_ns = now;
}

/* One that has joined a run has not said where its branch begins until it serves. */
static bool has_no_successor(const struct daemon *daemon, int failure_code)
{
    return daemon_can_be_replaced(failure_code) && !daemon->header->generation;
}

static void serve(struct daemon *daemon)
{
    struct channel_header *header = daemon->header;
    /* Before the count is read, so that the count of a daemon that has ended is its last. */
    int health = link_health(header, &daemon->failure);
    pthread_mutex_lock(&daemon->lock);
    outbox_settle(&daemon->outbox,
                  daemon->earlier_commits + load_acquire(&header->durable_commits));
    flush(daemon);
    pthread_mutex_unlock(&daemon->lock);

    if (holds_items(daemon->sink.pages.ring))
        doorbell_ring(&header->to_daemon);
    if (health < 0)
        lose(daemon, has_no_successor(daemon, health) ? -ENOTSUP : health);
    else
        watch_progress(daemon);
}

static int attend(struct sink *sink, uint64_t *durable_commits, struct error *error)
{
    struct daemon *daemon = daemon_of(sink);
    if (!daemon->failure_code)
        serve(daemon);
    *durable_commits = LOCKED(daemon, daemon->outbox.settled_commits);

    if (LOCKED(daemon, outbox_has_gap(&daemon->outbox)))
        return error_no_memory(error);
    int code = daemon->failure_code;
    if (code)
        return error_set(error, daemon_can_be_replaced(code) ? -ENOTCONN : code, "%s",
                         daemon->failure.text);
    if (daemon->stalled_ns >= STALL_NS)
        return error_set(error, -ENOTCONN, "pkft-logd has made no progress for %s",
                         format_duration(STALL_NS).text);
    return 0;
}

static void adopt(struct sink *sink)
{
    struct daemon *daemon = daemon_of(sink);
    if (daemon->adopted != daemon->header)
        link_close(daemon->adopted);
    daemon->adopted = daemon->header;
}

void daemon_init(struct daemon *daemon)
{
    *daemon = (struct daemon){
        .sink = {.commit = commit, .revoke = revoke_epochs, .attend = attend, .adopt = adopt},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

static void attach(struct daemon *daemon, struct channel_header *header)
{
    struct channel_header *former = daemon->header;
    __atomic_store_n(&daemon->header, header, __ATOMIC_SEQ_CST);
    /* Either this load sees daemon_mark_finished(), or that sees the new header. It may be about to
     * write to the former one. */
    if (__atomic_load_n(&daemon->is_finished, __ATOMIC_SEQ_CST))
        store_release(&header->finished, 1);
    else if (former != daemon->adopted)
        link_close(former);
    daemon->messages = channel_messages(header);
    daemon->sink.pages = channel_pages(header);
    daemon->failure_code = 0;
    daemon->stalled_ns = 0;
    daemon->watched_ns = clock_now_ns();
}

int daemon_start(struct daemon *daemon, const struct channel_request *request, struct error *error)
{
    daemon->request = *request;
    int status = link_open(request, &daemon->adopted, &daemon->failure);
    if (status == 0) {
        attach(daemon, daemon->adopted);
        return 0;
    }
    lose(daemon, status);
    return error_set(error, status, "%s", daemon->failure.text);
}

static void start_sending(struct daemon *daemon)
{
    struct channel_message header = {CHANNEL_BEGIN, sizeof daemon->info};
    pthread_mutex_lock(&daemon->lock);
    /* The ring is still empty, so this goes in whole, ahead of the outbox. */
    byte_ring_write(&daemon->messages, &header, sizeof header);
    byte_ring_write(&daemon->messages, &daemon->info, sizeof daemon->info);
    daemon->is_sending = true;
    doorbell_ring(&daemon->header->to_daemon);
    pthread_mutex_unlock(&daemon->lock);
}

void daemon_begin(struct daemon *daemon, const struct log_branch_info *info)
{
    daemon->info = *info;
    if (!daemon->failure_code)
        start_sending(daemon);
}

void daemon_hang_up(struct daemon *daemon, const char *reason)
{
    if (daemon->failure_code)
        return;
    lose(daemon, error_set(&daemon->failure, -EPIPE, "%s", reason));
    store_release(&daemon->header->hung_up, 1);
}

bool daemon_is_serving(const struct daemon *daemon)
{
    return !daemon->failure_code && daemon->stalled_ns < STALL_NS;
}

bool daemon_can_be_replaced(int failure_code)
{
    return failure_code != -ESTALE && failure_code != -EPROTO && failure_code != -EBADMSG &&
           failure_code != -ENOENT && failure_code != -ENOTSUP;
}

/* The number of the lost daemon's `nth` epoch; the 0th is the one that it began from. */
static uint64_t epoch_number(const struct daemon *daemon, uint64_t nth)
{
    return nth ? daemon->header->first_epoch + nth - 1 : daemon->header->parent_epoch;
}

void daemon_describe_successor(const struct daemon *daemon, struct channel_request *request)
{
    const struct channel_header *lost = daemon->header;
    *request = daemon->request;
    if (!lost)
        return;
    memcpy(request->resume_member, lost->member_folder, sizeof request->resume_member);
    request->carries_on = lost->generation;
    /* One that was killed may have made a commit durable and not said so. One that failed may have
     * written a commit and been unable to sync it. */
    bool has_failed = load_acquire(&lost->state) == DAEMON_FAILED;
    request->resume_epoch = epoch_number(
        daemon, (has_failed ? daemon->outbox.settled_commits : daemon->outbox.commits) -
                    daemon->earlier_commits);
}

/* Settles the commits that the successor has found, and goes back to the last of them. */
static int rewind_to(struct daemon *daemon, uint64_t parent_epoch, struct error *error)
{
    struct outbox *outbox = &daemon->outbox;
    if (daemon->header && parent_epoch >= daemon->header->first_epoch)
        outbox_settle(outbox,
                      daemon->earlier_commits + parent_epoch - daemon->header->first_epoch + 1);
    uint64_t settled = outbox->settled_commits - daemon->earlier_commits;
    bool is_astray = daemon->header && parent_epoch != epoch_number(daemon, settled);
    if (is_astray && outbox->commits == outbox->settled_commits)
        return error_set(error, -EBADMSG, "the log no longer has epoch %" PRIu64,
                         epoch_number(daemon, settled));
    if (!outbox_rewind(outbox))
        return error_set(error, -ENOMEM,
                         "there was no room, in memory or in TMPDIR, to keep the tape for a new "
                         "pkft-logd");
    /* The lost daemon never began its branch, so the search for its commits has ended on the tip of
     * another. They are dropped now, and the next request names the parent. */
    if (is_astray)
        return -EAGAIN;
    daemon->earlier_commits = outbox->settled_commits;
    return 0;
}

int daemon_replace(struct daemon *daemon, struct channel_header *successor, struct error *error)
{
    int status = LOCKED(daemon, rewind_to(daemon, successor->parent_epoch, error));
    if (status < 0) {
        link_close(successor);
        return status;
    }
    attach(daemon, successor);
    start_sending(daemon);
    return 0;
}

void daemon_close(struct daemon *daemon)
{
    pthread_mutex_lock(&daemon->lock);
    flush(daemon);
    daemon->is_closed = true;
    daemon->is_sending = false;
    outbox_release(&daemon->outbox);
    pthread_mutex_unlock(&daemon->lock);
}

void daemon_mark_finished(struct daemon *daemon)
{
    /* Pairs with the store and the load in attach(). */
    __atomic_store_n(&daemon->is_finished, true, __ATOMIC_SEQ_CST);
    struct channel_header *header = __atomic_load_n(&daemon->header, __ATOMIC_SEQ_CST);
    if (header)
        store_release(&header->finished, 1);
}
