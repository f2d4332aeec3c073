/* Runs the byte ring and the page ring between two threads that sleep on doorbells, and checks the
 * recorded histories. It is a plain program, since ThreadSanitizer crashes criterion. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "ringbuf/byte_ring.h"
#include "ringbuf/doorbell.h"
#include "ringbuf/page_ring.h"
#include "tests/unit/ringbuf/history.h"

enum {
    CAPACITY = 16,
    LONGEST_PIECE = 11,
    DEFAULT_ITEMS = 20000,
    HUNG_SECONDS = 600,
};

/* The counters wrap during the run. */
#define FIRST_POSITION (UINT64_MAX - 1000)

struct end {
    struct ring *ring;
    uint64_t position, items;
    unsigned seed;
    struct side *side;
    struct doorbell *own_bell, *other_bell;
    /* Moves up to `count` items and records them. Returns how many. */
    size_t (*move)(struct end *end, size_t count);
};

static size_t write_bytes(struct end *end, size_t count)
{
    unsigned char piece[LONGEST_PIECE] = {0};
    for (size_t i = 0; i < count; i++)
        piece[i] = (unsigned char)rand_r(&end->seed);
    count = byte_ring_write(&(struct byte_ring){end->ring, CAPACITY, end->position}, piece, count);
    for (size_t i = 0; i < count; i++)
        history_add_item(end->side, piece[i]);
    return count;
}

static size_t read_bytes(struct end *end, size_t count)
{
    unsigned char piece[LONGEST_PIECE];
    count = byte_ring_read(&(struct byte_ring){end->ring, CAPACITY, end->position}, piece, count);
    for (size_t i = 0; i < count; i++)
        history_add_item(end->side, piece[i]);
    return count;
}

/* An item is a page's tag and the last word of its payload. */
static uint64_t *last_word(struct page_ring pages, uint64_t position)
{
    return (uint64_t *)page_ring_payload(pages, position) + PAGE_BYTES / sizeof(uint64_t) - 1;
}

static uint64_t page_item(struct page_ring pages, uint64_t position)
{
    return *last_word(pages, position) << 32 | page_ring_tag(pages, position)->page;
}

static size_t write_pages(struct end *end, size_t count)
{
    struct page_ring pages = {end->ring, CAPACITY};
    count = min_u64(count, ring_room(pages.ring, pages.slots, end->position));
    for (uint64_t at = end->position; at != end->position + count; at++) {
        *page_ring_tag(pages, at) = (struct page_tag){1, (uint32_t)at, PAGE_DATA};
        *last_word(pages, at) = (uint64_t)rand_r(&end->seed);
        history_add_item(end->side, page_item(pages, at));
    }
    ring_publish(pages.ring, end->position + count);
    return count;
}

static size_t read_pages(struct end *end, size_t count)
{
    struct page_ring pages = {end->ring, CAPACITY};
    count = min_u64(count, ring_available(pages.ring, end->position));
    for (uint64_t at = end->position; at != end->position + count; at++)
        history_add_item(end->side, page_item(pages, at));
    ring_consume(pages.ring, end->position + count);
    return count;
}

/* Most calls leave the bell alone, since its own ordering would cover for the ring's. */
static void *run_end(void *argument)
{
    struct end *end = argument;
    for (uint64_t left = end->items, rings = 0, idle = 0; left > 0;) {
        size_t wanted = min_u64(left, 1 + (size_t)rand_r(&end->seed) % LONGEST_PIECE);
        uint64_t start = history_now(), moved = end->move(end, wanted);
        history_add_operation(end->side, (struct operation){start, history_now(), moved});
        end->position += moved;
        left -= moved;
        idle = moved ? 0 : idle + 1;
        if (idle == 3) {
            doorbell_ring(end->other_bell);
            rings = doorbell_count(end->own_bell);
        } else if (idle > 3) {
            doorbell_wait(end->own_bell, (uint32_t)rings, HUNG_SECONDS * SECOND);
            idle = 0;
        }
    }
    doorbell_ring(end->other_bell);
    return NULL;
}

static bool check_ring(const char *name, struct end producer, struct end consumer)
{
    struct doorbell bells[2] = {{0}, {0}};
    struct history history = {.capacity = CAPACITY};
    struct ring *ring = calloc(1, page_ring_bytes(CAPACITY));
    if (!ring)
        return false;
    ring->published = ring->consumed = producer.position = consumer.position = FIRST_POSITION;
    producer.ring = consumer.ring = ring;
    producer.side = &history.producer;
    consumer.side = &history.consumer;
    producer.own_bell = consumer.other_bell = &bells[0];
    consumer.own_bell = producer.other_bell = &bells[1];

    pthread_t thread;
    if (pthread_create(&thread, NULL, run_end, &producer) != 0)
        abort();
    run_end(&consumer);
    pthread_join(thread, NULL);

    bool is_linearizable = history_is_linearizable(&history);
    printf("%s: %zu operations on %" PRIu64 " items are %slinearizable\n", name,
           history.producer.operations.count + history.consumer.operations.count, producer.items,
           is_linearizable ? "" : "NOT ");
    history_release(&history);
    free(ring);
    return is_linearizable;
}

int main(int count, char **words)
{
    const char *given_seed = getenv("TEST_SEED");
    unsigned seed = (unsigned)(given_seed ? strtoul(given_seed, NULL, 10) : clock_now_ns());
    uint64_t items = count > 1 ? strtoull(words[1], NULL, 10) : DEFAULT_ITEMS;
    printf("TEST_SEED=%u\n", seed);
    alarm(HUNG_SECONDS);

    bool bytes =
        check_ring("byte ring", (struct end){.items = items, .seed = seed, .move = write_bytes},
                   (struct end){.items = items, .seed = ~seed, .move = read_bytes});
    bool pages =
        check_ring("page ring", (struct end){.items = items, .seed = seed, .move = write_pages},
                   (struct end){.items = items, .seed = ~seed, .move = read_pages});
    return bytes && pages ? EXIT_SUCCESS : EXIT_FAILURE;
}
