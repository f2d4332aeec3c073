/* The outbox gives a daemon, and its successor, the tape and the messages in their order. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "shim/epoch/outbox.h"

enum {
    RING_BYTES = 64
};

static struct outbox outbox;

static void release(void)
{
    outbox_release(&outbox);
}

TestSuite(outbox, .fini = release, .timeout = 120);

static void tape(const char *text)
{
    spool_append(&outbox.tape, text, strlen(text));
}

static void post_word(enum channel_message_type type, uint64_t word)
{
    outbox_post(&outbox, type, &word, sizeof word, NULL, 0);
}

static void commit(uint64_t step)
{
    struct channel_commit epoch = {.page_position = step, .cut.step = step};
    outbox_post(&outbox, CHANNEL_COMMIT, &epoch, sizeof epoch, NULL, 0);
}

/* Through a ring that is smaller than a commit. */
static struct buffer receive_all(uint64_t capacity)
{
    struct ring *ring = calloc(1, byte_ring_bytes(capacity));
    struct byte_ring sender = {ring, capacity, 0}, receiver = sender;
    struct buffer stream = {0};
    while (outbox_send(&outbox, &sender)) {
        size_t length = sender.position - receiver.position;
        cr_assert_eq(buffer_extend(&stream, length), 0);
        byte_ring_read(&receiver, stream.bytes + stream.length - length, length);
    }
    cr_assert(outbox_is_sent(&outbox));
    free(ring);
    return stream;
}

/* The tape stands as it is, and any other message as <type:its first word>. */
static void expect_to_receive(const char *expected)
{
    struct buffer stream = receive_all(RING_BYTES), text = {0};
    for (size_t at = 0; at < stream.length;) {
        struct channel_message header;
        uint64_t word;
        memcpy(&header, stream.bytes + at, sizeof header);
        at += sizeof header;
        if (header.type == CHANNEL_TAPE) {
            buffer_append(&text, stream.bytes + at, header.length);
        } else {
            memcpy(&word, stream.bytes + at, sizeof word);
            buffer_printf(&text, "<%u:%u>", header.type, (unsigned)word);
        }
        at += header.length;
    }
    cr_expect_str_eq(text.bytes ?: "", expected);
    buffer_release(&stream);
    buffer_release(&text);
}

Test(outbox, messages_keep_their_places_in_the_tape)
{
    tape("a tape that is longer than the ring, and so is sent as several messages");
    commit(1);
    post_word(CHANNEL_NOTE, 2);
    tape("more");
    expect_to_receive(
        "a tape that is longer than the ring, and so is sent as several messages<3:1><4:2>more");
    expect_to_receive("");
}

Test(outbox, a_successor_gets_all_behind_the_durable_commit_but_no_other_commit)
{
    post_word(CHANNEL_REGIONS, 7);
    tape("one");
    commit(1);
    tape("two");
    post_word(CHANNEL_NOTE, 2);
    post_word(CHANNEL_BLOB, 9);
    commit(2);
    tape("three");
    expect_to_receive("<6:7>one<3:1>two<4:2><7:9><3:2>three");
    cr_expect_eq(outbox_awaited_page_position(&outbox), 1);

    outbox_settle(&outbox, 1);
    cr_expect_eq(outbox.settled_cut.step, 1);
    cr_expect_eq(outbox_awaited_page_position(&outbox), 2);
    cr_assert(outbox_rewind(&outbox));
    commit(3);
    expect_to_receive("two<4:2>three<6:7><3:3>");
}

Test(outbox, a_revocation_that_is_sent_again_counts_only_the_commits_that_exist)
{
    commit(1);
    commit(2);
    post_word(CHANNEL_REVOKE, 1);
    post_word(CHANNEL_REVOKE, 2);
    expect_to_receive("<3:1><3:2><5:1><5:2>");
    outbox_settle(&outbox, 1);
    for (unsigned losses = 0; losses < 2; losses++) {
        cr_assert(outbox_rewind(&outbox));
        expect_to_receive("<5:1>");
    }
}

static void tape_mebibytes(unsigned count)
{
    static char bytes[MIB];
    for (unsigned i = 0; i < count; i++)
        spool_append(&outbox.tape, memset(bytes, (int)i, sizeof bytes), sizeof bytes);
}

Test(outbox, a_spilled_tape_reads_as_it_was_written)
{
    tape("x");
    tape_mebibytes(13);
    spool_spill(&outbox.tape, 0);
    cr_assert_eq(spool_memory_bytes(&outbox.tape), SPOOL_CHUNK_BYTES);
    spool_drop_before(&outbox.tape, 5 * MIB);
    for (uint64_t mebibyte = 5; mebibyte < 13; mebibyte++) {
        size_t length;
        const char *bytes = spool_read(&outbox.tape, mebibyte * MIB, &length);
        cr_expect(bytes[0] == (char)(mebibyte - 1) && bytes[1] == (char)mebibyte);
    }
}

Test(outbox, with_nowhere_to_spill_it_forgets_what_was_sent_and_cannot_rewind)
{
    setenv("TMPDIR", "/dev/null/nowhere", 1);
    tape_mebibytes(260);
    cr_assert_not(outbox_trim(&outbox));
    cr_assert(outbox_rewind(&outbox));

    outbox.tape_sent = 8 * MIB;
    cr_assert(outbox_trim(&outbox));
    cr_assert_not(outbox_rewind(&outbox));
}
