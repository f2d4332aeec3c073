/* The checker of histories, and the history of the real executor on the software GPU. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/ringbuf/history.h"
#include "tests/unit/shim/rig.h"

TestSuite(histories, .timeout = 300);

/* A side is written as "1-4:ab 5-6:", for calls from 1 to 4 that moved two items, and so on. */
static void read_side(struct side *side, const char *text)
{
    for (char *at = (char *)text; *at;) {
        struct operation operation = {.start = strtoul(at, &at, 10)};
        operation.end = strtoul(at + 1, &at, 10);
        for (at++; *at && *at != ' '; at++, operation.moved++)
            history_add_item(side, (uint64_t)*at);
        history_add_operation(side, operation);
    }
}

Test(histories, only_what_a_queue_of_two_could_do_is_accepted)
{
    static const struct {
        const char *what, *producer, *consumer;
        bool is_linearizable;
    } cases[] = {
        {"one after the other", "1-2:ab 3-4: 7-8:c", "5-6:a 9-10:bc 11-12:", true},
        {"a read that overlaps its write", "2-5:a", "1-3:a", true},
        {"empty during a write", "1-6:a", "2-3: 4-5:a", true},
        {"full during a read", "1-2:ab 4-5: 6-7:c", "3-8:a", true},
        {"a read before its write", "3-4:a", "1-2:a", false},
        {"empty after a write", "1-2:a", "3-4: 5-6:a", false},
        {"half of a write, then empty", "1-8:ab", "2-3:a 4-5: 6-7:b", false},
        {"full after a read", "1-2:ab 5-6:", "3-4:a", false},
        {"more than fits", "1-2:ab 3-4:c", "5-6:ab 7-8:c", false},
        {"out of order", "1-2:a 3-4:b", "5-6:ba", false},
        {"twice", "1-2:a", "3-4:a 5-6:a", false},
        {"a later write overtakes", "3-4:b 1-2:a", "5-6:ba", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct history history = {.capacity = 2};
        read_side(&history.producer, cases[i].producer);
        read_side(&history.consumer, cases[i].consumer);
        cr_expect_eq(history_is_linearizable(&history), cases[i].is_linearizable, "%s",
                     cases[i].what);
        history_release(&history);
    }
}

enum {
    CUTS = 3,
    PAGES = 400
};

static struct history history = {.capacity = SINK_SLOTS};
static uint64_t may_stop;

/* An item says which page it is, and which cut's bytes begin and end it. */
static uint64_t item_of(uint64_t page, uint64_t first_byte, uint64_t last_byte)
{
    return page << 16 | first_byte << 8 | last_byte;
}

static void *consume(void *unused)
{
    struct page_ring pages = rig.sink.pages;
    for (uint64_t position = 0;;) {
        bool stops = load_acquire(&may_stop);
        uint64_t start = history_now(), moved = min_u64(ring_available(pages.ring, position), 1);
        if (moved) {
            const unsigned char *bytes = page_ring_payload(pages, position);
            history_add_item(&history.consumer, item_of(page_ring_tag(pages, position)->page,
                                                        bytes[0], bytes[PAGE_BYTES - 1]));
            ring_consume(pages.ring, ++position);
        }
        history_add_operation(&history.consumer, (struct operation){start, history_now(), moved});
        if (!moved && stops)
            return unused;
        if (!moved)
            clock_sleep_ns(MILLISECOND);
    }
}

/* Each page of a cut is a call that lasts from the cut's start until its task is seen done. They
 * may take effect in any order, so the one tried is that in which they came out. */
static void add_calls(const struct operation *cuts)
{
    static bool is_added[CUTS][PAGES];
    for (size_t i = 0; i < history.consumer.items.count; i++) {
        uint64_t item = history.consumer.items.items[i], page = item >> 16, cut = (item & 0xff) - 1;
        cr_assert(cut < CUTS && page < PAGES && !is_added[cut][page], "item %zu was never sent", i);
        is_added[cut][page] = true;
        history_add_item(&history.producer, item_of(page, cut + 1, cut + 1));
        history_add_operation(&history.producer, cuts[cut]);
    }
    cr_assert_eq(history.producer.items.count, CUTS * PAGES);
}

Test(histories, the_executors_warps_fill_the_page_ring_as_one_queue)
{
    rig_open(PAGES);
    rig.is_stalled = true;
    uint64_t address = rig_add(0, PAGES * PAGE_BYTES);
    pthread_t consumer;
    cr_assert_eq(pthread_create(&consumer, NULL, consume, NULL), 0);

    struct operation cuts[CUTS];
    for (int cut = 0; cut < CUTS; cut++) {
        rig_write(address, (unsigned char)(cut + 1), PAGES * PAGE_BYTES);
        cuts[cut] = (struct operation){.start = history_now(), .moved = 1};
        cr_assert(rig_cut(true));
        cr_assert_eq(epochs_wait(&rig.epochs, epochs_is_drained, &rig.error), 0);
        cuts[cut].end = history_now();
    }
    store_release(&may_stop, 1);
    pthread_join(consumer, NULL);

    add_calls(cuts);
    cr_assert(history_is_linearizable(&history));
    history_release(&history);
}
