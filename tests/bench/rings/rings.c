/* Moves numbered items from one process to another, through pkft's ring or a baseline, and prints
 * the rate. The consumer checks every item. */
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#if !__has_include(<ck_ring.h>)
#error "the benchmarks need Concurrency Kit: apt-get install libck-dev"
#endif
#include <ck_ring.h>

#include "common/clock.h"
#include "logger/channel.h"

enum {
    SLOTS = CHANNEL_PAGE_SLOTS,
    PAGES_PER_ROUND = 64,
    SPINS_BEFORE_YIELD = 256,
    TIME_LIMIT_SECONDS = 600
};

CK_RING_PROTOTYPE(tag, page_tag)

static struct page_ring ring = {.slots = SLOTS};
static char *source; /* as large as the ring, like the staging buffer that the executor drains */

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "rings: %s\n", what);
    exit(1);
}

/* The other side may share this core. */
static void relax(void)
{
    static unsigned spins;
    if (++spins % SPINS_BEFORE_YIELD == 0)
        sched_yield();
    else
        ck_pr_stall();
}

static uint64_t await_room(uint64_t position)
{
    uint64_t room;
    while ((room = ring_room(ring.ring, SLOTS, position)) == 0)
        relax();
    return room;
}

static uint64_t await_items(uint64_t position)
{
    uint64_t available;
    while ((available = ring_available(ring.ring, position)) == 0)
        relax();
    return available;
}

static struct page_tag tag_of(uint64_t position)
{
    return (struct page_tag){position, (uint32_t)position % SLOTS, PAGE_DATA};
}

static char *source_page(uint64_t position)
{
    return source + position % SLOTS * PAGE_BYTES;
}

static void copy_page(uint64_t position)
{
    /* A size that the compiler cannot see gets the C library's memcpy. */
    static volatile size_t page_bytes = PAGE_BYTES;
    memcpy(page_ring_payload(ring, position), source_page(position), page_bytes);
}

static void copy_pages(uint64_t count)
{
    for (uint64_t position = 0; position < count; position++)
        copy_page(position);
}

/* In rounds, as the executor does. */
static void produce_pages(uint64_t count)
{
    for (uint64_t position = 0; position < count;) {
        uint64_t end = min_u64(count, position + min_u64(await_room(position), PAGES_PER_ROUND));
        for (; position < end; position++) {
            *page_ring_tag(ring, position) = tag_of(position);
            copy_page(position);
        }
        ring_publish(ring.ring, position);
    }
}

/* Like the daemon, it reads pages where they lie. */
static void consume_pages(uint64_t count)
{
    for (uint64_t position = 0; position < count;) {
        uint64_t end = position + min_u64(await_items(position), PAGES_PER_ROUND);
        for (; position < end; position++) {
            const uint64_t *words = page_ring_payload(ring, position);
            uint64_t sum = 0;
            for (size_t i = 0; i < PAGE_BYTES / sizeof *words; i += 8)
                sum += words[i];
            require(page_ring_tag(ring, position)->extent == position, "a tag is out of order");
            require(sum == position % SLOTS * (PAGE_BYTES / 64), "a page is wrong");
        }
        ring_consume(ring.ring, position);
    }
}

/* Each descriptor is published and consumed by itself, as ck_ring does it. */
static void produce_descriptors(uint64_t count)
{
    for (uint64_t position = 0; position < count;) {
        for (uint64_t end = min_u64(count, position + await_room(position)); position < end;) {
            *page_ring_tag(ring, position) = tag_of(position);
            ring_publish(ring.ring, ++position);
        }
    }
}

static void consume_descriptors(uint64_t count)
{
    for (uint64_t position = 0; position < count;) {
        for (uint64_t end = position + await_items(position); position < end;) {
            require(page_ring_tag(ring, position)->extent == position, "a tag is out of order");
            ring_consume(ring.ring, ++position);
        }
    }
}

static void produce_with_ck(uint64_t count)
{
    for (uint64_t position = 0; position < count; position++) {
        struct page_tag tag = tag_of(position);
        while (!ck_ring_enqueue_spsc_tag((ck_ring_t *)ring.ring, page_ring_tag(ring, 0), &tag))
            relax();
    }
}

static void consume_with_ck(uint64_t count)
{
    for (uint64_t position = 0; position < count; position++) {
        struct page_tag tag;
        while (!ck_ring_dequeue_spsc_tag((ck_ring_t *)ring.ring, page_ring_tag(ring, 0), &tag))
            relax();
        require(tag.extent == position, "a tag is out of order");
    }
}

static const struct way {
    const char *name;
    void (*produce)(uint64_t count), (*consume)(uint64_t count);
    double per_item; /* an item per nanosecond, in the printed unit: GB/s or millions a second */
} ways[] = {
    {"pages", produce_pages, consume_pages, PAGE_BYTES},
    {"memcpy", copy_pages, NULL, PAGE_BYTES},
    {"descriptors", produce_descriptors, consume_descriptors, 1000},
    {"ck", produce_with_ck, consume_with_ck, 1000},
};

static void map_memory(void)
{
    ring.ring = mmap(NULL, page_ring_bytes(SLOTS), PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    source = aligned_alloc(PAGE_BYTES, (size_t)SLOTS * PAGE_BYTES);
    require(ring.ring != MAP_FAILED && source, "out of memory");
    for (uint64_t i = 0; i < (uint64_t)SLOTS * PAGE_BYTES / sizeof i; i++)
        ((uint64_t *)source)[i] = i * sizeof i / PAGE_BYTES;
}

/* Left to itself, the scheduler often keeps both sides on one core for the whole run. */
static void take_core(int nth)
{
    cpu_set_t allowed, chosen;
    CPU_ZERO(&chosen);
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "no list of cores");
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed) && nth-- == 0)
            CPU_SET(core, &chosen);
    if (CPU_COUNT(&chosen))
        sched_setaffinity(0, sizeof chosen, &chosen);
}

/* The consumer closes the first pipe when it is ready, and the second when it has everything. */
static void consume_in_child(const struct way *way, uint64_t count, int ready, int done)
{
    alarm(TIME_LIMIT_SECONDS);
    take_core(1);
    for (uint64_t offset = 0; offset < page_ring_bytes(SLOTS); offset += PAGE_BYTES)
        (void)((volatile char *)ring.ring)[offset];
    close(ready);
    if (way->consume)
        way->consume(count);
    close(done);
    _exit(0);
}

static void await_close(const int ends[2])
{
    char byte;
    close(ends[1]);
    require(read(ends[0], &byte, 1) == 0, "a pipe failed");
}

static uint64_t time_transfer(const struct way *way, uint64_t count)
{
    int ready[2], done[2], status;
    require(pipe(ready) == 0 && pipe(done) == 0, "no pipe");
    pid_t child = fork();
    require(child >= 0, "no second process");
    if (child == 0)
        consume_in_child(way, count, ready[1], done[1]);
    alarm(TIME_LIMIT_SECONDS);
    take_core(0);
    await_close(ready);

    uint64_t start = clock_now_ns();
    way->produce(count);
    await_close(done);
    uint64_t elapsed = clock_now_ns() - start;
    require(waitpid(child, &status, 0) == child && status == 0, "the consumer failed");
    return elapsed;
}

int main(int argc, char **argv)
{
    const struct way *way = NULL;
    for (size_t i = 0; argc == 3 && i < COUNT_OF(ways); i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            way = &ways[i];
    require(way, "usage: rings pages|memcpy|descriptors|ck COUNT");
    uint64_t count = strtoull(argv[2], NULL, 10);

    map_memory();
    if (way->produce == produce_with_ck)
        ck_ring_init((ck_ring_t *)ring.ring, SLOTS);
    printf("%f\n", way->per_item * (double)count / (double)time_transfer(way, count));
    return 0;
}
