/* The rings in one thread: empty, full, wrapped, and facing a peer whose counter is nonsense. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "ringbuf/byte_ring.h"
#include "ringbuf/page_ring.h"

enum {
    CAPACITY = 8
};

static struct {
    struct ring ring;
    char bytes[CAPACITY];
    char beyond[64];
} memory;
static struct byte_ring producer = {.ring = &memory.ring, .capacity = CAPACITY};
static struct byte_ring consumer = {.ring = &memory.ring, .capacity = CAPACITY};

TestSuite(byte_ring, .timeout = 60);
TestSuite(page_ring, .timeout = 60);

static void reads(size_t asked, const char *wanted)
{
    char got[64] = "";
    cr_assert_eq(byte_ring_read(&consumer, got, asked), strlen(wanted));
    cr_assert_str_eq(got, wanted);
}

Test(byte_ring, zeroed_memory_is_empty)
{
    reads(8, "");
    cr_expect_eq(byte_ring_bytes(CAPACITY), sizeof memory - sizeof memory.beyond);
}

Test(byte_ring, a_full_ring_takes_only_what_was_consumed)
{
    cr_assert_eq(byte_ring_write(&producer, "abcdefghij", 10), 8);
    cr_assert_eq(byte_ring_write(&producer, "ij", 2), 0);
    reads(3, "abc");
    cr_assert_eq(byte_ring_write(&producer, "ijklm", 5), 3);
    reads(20, "defghijk");
    reads(20, "");
}

Test(byte_ring, wraps_at_every_offset_and_at_the_counters_end)
{
    for (uint64_t start = UINT64_MAX - 2 * CAPACITY; start != 2 * CAPACITY; start++) {
        memory.ring.published = memory.ring.consumed = start;
        producer.position = consumer.position = start;
        cr_assert_eq(byte_ring_write(&producer, "abcdefg", 7), 7);
        cr_assert_eq(byte_ring_write(&producer, "hi", 2), 1);
        reads(20, "abcdefgh");
    }
    cr_expect_str_empty(memory.beyond);
}

Test(byte_ring, a_wild_counter_cannot_lead_outside)
{
    char bytes[64];
    memset(bytes, 'x', sizeof bytes);
    memory.ring.consumed = 1000;
    cr_expect_leq(byte_ring_write(&producer, bytes, sizeof bytes), CAPACITY);
    cr_expect_str_empty(memory.beyond);
    memory.ring.published = 1000;
    cr_expect_leq(byte_ring_read(&consumer, bytes, sizeof bytes), CAPACITY);
}

Test(page_ring, payloads_start_on_the_first_page_after_the_tags)
{
    /* 256 bytes of counters, and 16 for each tag. */
    cr_expect_eq(page_ring_payload_offset(128), 4096);
    cr_expect_eq(page_ring_payload_offset(256), 8192);
    cr_expect_eq(page_ring_bytes(8192), (33 + 8192) * 4096);
}

Test(page_ring, slots_do_not_overlap_and_repeat_each_lap)
{
    struct page_ring view = {.ring = calloc(1, page_ring_bytes(256)), .slots = 256};
    for (uint32_t i = 0; i < view.slots; i++) {
        *page_ring_tag(view, i) = (struct page_tag){.extent = 7, .page = i, .content = PAGE_DATA};
        memset(page_ring_payload(view, i), (int)i, PAGE_BYTES);
    }
    cr_expect(view.ring->published == 0 && view.ring->consumed == 0);
    for (uint32_t i = 0; i < view.slots; i++) {
        const unsigned char *payload = page_ring_payload(view, 3 * view.slots + i);
        cr_assert_eq(page_ring_tag(view, 3 * view.slots + i)->page, i);
        cr_assert(payload[0] == i && payload[PAGE_BYTES - 1] == i);
    }
    free(view.ring);
}
