/* The byte ring and the doorbell between two processes. A wait here is longer than the tests'
 * timeout, so a lost wake-up is a failure. */
#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"
#include "ringbuf/byte_ring.h"
#include "ringbuf/doorbell.h"

#define FOR_EVER (3600 * SECOND)

enum {
    CAPACITY = 16384,
    LONGEST_PIECE = 3000
};

static struct shared {
    struct doorbell written, read;
    struct ring ring;
    char bytes[CAPACITY];
} * shared;

static void share_memory(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(shared, MAP_FAILED);
}

TestSuite(processes, .init = share_memory, .timeout = 60);

/* It has no period that divides the capacity, so a byte from an earlier lap is noticed. */
static unsigned char byte_at(uint64_t position)
{
    return (unsigned char)(position % 251);
}

static pid_t start_endless_producer(unsigned seed)
{
    pid_t child = fork();
    if (child != 0)
        return child;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct byte_ring view = {.ring = &shared->ring, .capacity = CAPACITY};
    for (;;) {
        unsigned char piece[LONGEST_PIECE];
        size_t length = 1 + (size_t)rand_r(&seed) % LONGEST_PIECE;
        for (size_t i = 0; i < length; i++)
            piece[i] = byte_at(view.position + i);
        uint32_t count = doorbell_count(&shared->read);
        if (byte_ring_write(&view, piece, length))
            doorbell_ring(&shared->written);
        else
            doorbell_wait(&shared->read, count, FOR_EVER);
    }
}

static size_t consume_piece(struct byte_ring *view, unsigned *seed)
{
    unsigned char piece[LONGEST_PIECE];
    uint64_t start = view->position;
    size_t length = byte_ring_read(view, piece, 1 + (size_t)rand_r(seed) % LONGEST_PIECE);
    for (size_t i = 0; i < length; i++)
        if (piece[i] != byte_at(start + i))
            cr_assert_fail("wrong byte at %lu", start + i);
    doorbell_ring(&shared->read);
    return length;
}

Test(processes, a_stream_arrives_whole_up_to_its_producers_death)
{
    unsigned seed = 2;
    struct byte_ring view = {.ring = &shared->ring, .capacity = CAPACITY};
    pid_t producer = start_endless_producer(1);
    cr_assert_gt(producer, 0);
    while (view.position < 16 * MIB) {
        uint32_t count = doorbell_count(&shared->written);
        if (consume_piece(&view, &seed) == 0)
            doorbell_wait(&shared->written, count, FOR_EVER);
    }

    kill(producer, SIGKILL);
    waitpid(producer, NULL, 0);
    while (consume_piece(&view, &seed))
        continue;
    cr_expect_eq(view.position, shared->ring.published);
}

Test(processes, a_ring_before_the_wait_is_not_lost)
{
    uint32_t count = doorbell_count(&shared->written);
    doorbell_ring(&shared->written);
    doorbell_wait(&shared->written, count, FOR_EVER);
    cr_expect_eq(doorbell_count(&shared->written), count + 1);
}

Test(processes, a_wait_that_nobody_ends_lasts_its_timeout)
{
    uint64_t start = clock_now_ns();
    doorbell_wait(&shared->written, doorbell_count(&shared->written), 20 * MILLISECOND);
    cr_expect_geq(clock_now_ns() - start, 20 * MILLISECOND);
}
