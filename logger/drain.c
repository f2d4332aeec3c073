/* The daemon's loop. A commit may arrive before its pages, and then waits for them. Messages are
 * still read meanwhile, so the shim is not held up, but their tape is kept for the next epoch. */
#include "logger/drain.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "logger/inbox.h"

#define SHORTEST_SLEEP_NS (50 * MICROSECOND)
#define LONGEST_SLEEP_IN_COMMIT_NS (2 * MILLISECOND)
/* Notes come in bursts, one for each kernel, and share a sync. */
#define NOTE_DELAY_NS (100 * MILLISECOND)
#define MAX_EARLY_TAPE_BYTES (64 * MIB)

/* Each ring gets a turn of this size, so that neither starves the other. */
enum {
    TURN_MESSAGES = 256,
    TURN_PAGES = 256
};

struct drain {
    struct channel_header *header;
    struct writer *writer;
    struct upkeep *upkeep;
    struct error *error;
    struct inbox inbox;
    struct page_ring pages;
    uint64_t page_position;
    bool begun;
    uint64_t commits_received, commits_durable;
    uint64_t notes_due_ns; /* 0 if all are durable */

    /* The commit that waits for its pages, and the tape that came after it. */
    struct buffer commit, early_tape;
    bool abandoned; /* its pages will never come, so only notes and revocations still count */
};

static bool commit_is_waiting(const struct drain *drain)
{
    return drain->commit.length > 0;
}

static const struct channel_commit *waiting_commit(const struct drain *drain)
{
    return (const struct channel_commit *)drain->commit.bytes;
}

static uint64_t leading_word(const struct drain *drain)
{
    uint64_t word;
    memcpy(&word, drain->inbox.body.items, sizeof word);
    return word;
}

static const char *trailing_text(const struct drain *drain)
{
    return drain->inbox.body.items + sizeof(uint64_t);
}

static int keep_body(struct drain *drain, struct buffer *kept)
{
    if (buffer_append(kept, drain->inbox.body.items, drain->inbox.body.count) < 0)
        return error_set(drain->error, -ENOMEM, "no memory to hold a message");
    return 0;
}

static int take_begin(struct drain *drain)
{
    int status = writer_begin(drain->writer, (const void *)drain->inbox.body.items, drain->error);
    drain->begun = status == 0;
    return status;
}

static int take_tape(struct drain *drain)
{
    if (drain->abandoned)
        return 0;
    if (commit_is_waiting(drain))
        return keep_body(drain, &drain->early_tape);
    return writer_add_tape(drain->writer, drain->inbox.body.items, drain->inbox.body.count,
                           drain->error);
}

static int take_commit(struct drain *drain)
{
    drain->commits_received++;
    if (drain->abandoned)
        return 0;
    if (leading_word(drain) < drain->page_position)
        return error_set(drain->error, -EPROTO,
                         "a commit's pages end at %" PRIu64 ", but %" PRIu64 " were published",
                         leading_word(drain), drain->page_position);
    return keep_body(drain, &drain->commit);
}

static int take_note(struct drain *drain)
{
    if (drain->notes_due_ns == 0)
        drain->notes_due_ns = clock_now_ns() + NOTE_DELAY_NS;
    return writer_add_note(drain->writer, leading_word(drain), trailing_text(drain), drain->error);
}

static int take_revoke(struct drain *drain)
{
    return writer_revoke_back(drain->writer, drain->commits_received, leading_word(drain),
                              trailing_text(drain), drain->error);
}

static int take_regions(struct drain *drain)
{
    if (drain->abandoned)
        return 0;
    return writer_set_regions(drain->writer, (const void *)drain->inbox.body.items,
                              drain->inbox.body.count / sizeof(struct log_region), drain->error);
}

static int take_blob(struct drain *drain)
{
    if (drain->abandoned)
        return 0;
    return writer_set_blob(drain->writer, drain->inbox.body.items, drain->inbox.body.count,
                           drain->error);
}

static int take_release(struct drain *drain)
{
    drain->upkeep->released_step = max_u64(drain->upkeep->released_step, leading_word(drain));
    return 0;
}

static int take_message(struct drain *drain)
{
    static int (*const takers[])(struct drain *) = {
        [CHANNEL_BEGIN] = take_begin,   [CHANNEL_TAPE] = take_tape,
        [CHANNEL_COMMIT] = take_commit, [CHANNEL_NOTE] = take_note,
        [CHANNEL_REVOKE] = take_revoke, [CHANNEL_REGIONS] = take_regions,
        [CHANNEL_BLOB] = take_blob,     [CHANNEL_RELEASE] = take_release,
    };
    uint32_t type = drain->inbox.message.type;
    if (drain->begun == (type == CHANNEL_BEGIN))
        return error_set(drain->error, -EPROTO, "the first message, and only it, begins a branch");
    return takers[type](drain);
}

static bool message_must_wait(const struct drain *drain)
{
    uint32_t type = drain->inbox.message.type;
    return commit_is_waiting(drain) &&
           (type == CHANNEL_COMMIT || type == CHANNEL_REGIONS || type == CHANNEL_BLOB ||
            (type == CHANNEL_TAPE && drain->early_tape.length >= MAX_EARLY_TAPE_BYTES));
}

static int take_messages(struct drain *drain)
{
    for (unsigned taken = 0; taken < TURN_MESSAGES; taken++) {
        int status = inbox_receive(&drain->inbox, drain->error);
        if (status <= 0 || message_must_wait(drain))
            return status < 0 ? status : 0;
        status = take_message(drain);
        if (status < 0)
            return status;
        inbox_drop(&drain->inbox);
    }
    return 0;
}

static int take_page(struct drain *drain)
{
    struct page_tag tag =
        *(volatile struct page_tag *)page_ring_tag(drain->pages, drain->page_position);
    if (tag.content == PAGE_SKIPPED)
        return 0;
    if (tag.content != PAGE_DATA && tag.content != PAGE_ZERO)
        return error_set(drain->error, -EPROTO, "a page has the unknown content %" PRIu32,
                         tag.content);
    const void *bytes =
        tag.content == PAGE_DATA ? page_ring_payload(drain->pages, drain->page_position) : NULL;
    return writer_add_page(drain->writer, tag.extent, tag.page, bytes, drain->error);
}

static int take_pages(struct drain *drain)
{
    uint64_t count = ring_available(drain->pages.ring, drain->page_position);
    if (count > drain->pages.slots)
        return error_set(drain->error, -EPROTO, "the page ring holds more than it can");
    if (commit_is_waiting(drain))
        count = min_u64(count, waiting_commit(drain)->page_position - drain->page_position);
    if (count == 0 || !upkeep_allows_pages(drain->upkeep))
        return 0;

    for (count = min_u64(count, TURN_PAGES); count; count--, drain->page_position++) {
        int status = take_page(drain);
        if (status < 0)
            return status;
    }
    ring_consume(drain->pages.ring, drain->page_position);
    return 0;
}

static int commit_if_whole(struct drain *drain)
{
    if (!commit_is_waiting(drain) || waiting_commit(drain)->page_position != drain->page_position)
        return 0;
    const struct channel_commit *commit = waiting_commit(drain);
    size_t extent_count = (drain->commit.length - sizeof *commit) / sizeof(struct log_extent);
    int status = writer_commit(drain->writer, &commit->cut, (const struct log_extent *)(commit + 1),
                               extent_count, drain->error);
    if (status < 0)
        return status;
    /* Pairs with the shim's acquire, after which it may publish the next epoch's pages. */
    store_release(&drain->header->durable_commits, ++drain->commits_durable);

    drain->commit.length = 0;
    drain->notes_due_ns = 0;
    status = writer_add_tape(drain->writer, drain->early_tape.bytes, drain->early_tape.length,
                             drain->error);
    buffer_release(&drain->early_tape);
    return status;
}

static int sync_notes(struct drain *drain, uint64_t now_ns)
{
    if (drain->notes_due_ns == 0 || now_ns < drain->notes_due_ns)
        return 0;
    drain->notes_due_ns = 0;
    return writer_sync(drain->writer, drain->error);
}

/* Changes whenever a turn gets anything done. */
static uint64_t work_done(const struct drain *drain)
{
    return drain->inbox.ring.position + drain->page_position + drain->commits_received +
           drain->commits_durable;
}

static int take_turn(struct drain *drain)
{
    int status = take_messages(drain);
    if (status == 0 && drain->begun)
        status = upkeep_tend(drain->upkeep, drain->error);
    if (status == 0 && drain->begun && !drain->abandoned)
        status = take_pages(drain);
    if (status == 0)
        status = commit_if_whole(drain);
    return status < 0 ? status : sync_notes(drain, clock_now_ns());
}

/* The device cannot ring the doorbell, so the page ring is polled. Sleeping for a share of the time
 * since the last sign of life costs little when idle, and adds only that share to any wait. */
static uint64_t sleep_ns(const struct drain *drain, uint64_t idle_ns)
{
    uint64_t longest = commit_is_waiting(drain) ? LONGEST_SLEEP_IN_COMMIT_NS : UPKEEP_POLL_NS;
    return min_u64(max_u64(idle_ns / 4, SHORTEST_SLEEP_NS), longest);
}

static int take_turns(struct drain *drain, const struct watch *watch)
{
    struct doorbell *bell = &drain->header->to_daemon;
    uint64_t active_ns = clock_now_ns();
    for (;;) {
        /* Read before the turn, so that a turn which then finds nothing has seen everything. The
         * acquire pairs with the shim's release as it hangs up. */
        uint32_t rings = doorbell_count(bell);
        bool ending = watch_has_ended(watch) || load_acquire(&drain->header->hung_up);
        if (ending)
            upkeep_stop(drain->upkeep);
        uint64_t work_before = work_done(drain);
        int status = take_turn(drain);
        if (status < 0)
            return status;

        bool worked = work_done(drain) != work_before;
        if (!worked && ending)
            return 0;
        if (!worked)
            doorbell_wait(bell, rings, sleep_ns(drain, clock_now_ns() - active_ns));
        if (worked || doorbell_count(bell) != rings)
            active_ns = clock_now_ns();
    }
}

static int drain_to_end(struct drain *drain, const struct watch *watch)
{
    int status = take_turns(drain, watch);
    if (status == 0 && commit_is_waiting(drain)) {
        drain->commit.length = 0;
        drain->abandoned = true;
        status = take_turns(drain, watch);
    }
    return status < 0 ? status : sync_notes(drain, UINT64_MAX);
}

int drain_channel(struct upkeep *upkeep, const struct watch *watch, struct error *error)
{
    struct channel_header *header = upkeep->header;
    struct writer *writer = upkeep->writer;
    struct drain drain = {.header = header,
                          .writer = writer,
                          .upkeep = upkeep,
                          .error = error,
                          .inbox = {.ring = channel_messages(header)},
                          .pages = channel_pages(header)};
    int status = drain_to_end(&drain, watch);
    if (status == -EPROTO)
        error_set(error, status, "pkft-logd got invalid input: %s", error->text);
    if (status < 0 && status != -ESTALE && drain.begun &&
        writer_add_note(writer, NOTE_PROTECTION_ENDED, error->text, NULL) == 0)
        writer_sync(writer, NULL);

    buffer_release(&drain.early_tape);
    buffer_release(&drain.commit);
    free(drain.inbox.body.items);
    return status;
}
