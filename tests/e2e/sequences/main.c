/* Runs a seed's lanes in rounds, each with new threads, and prints a digest for each thread.
 * With TEST_KILL=STEP,MICROSECONDS the process gets SIGKILL that long after that step. */
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "tests/e2e/sequences/sequence.h"

enum {
    MAX_LANES = 4,
    MAX_ROUNDS = 3
};

struct program program = {.capture_lock = PTHREAD_RWLOCK_INITIALIZER};

static unsigned long kill_step, kill_delay_us, steps_taken;

struct worker {
    pthread_t thread;
    struct lane *lanes[MAX_LANES];
    unsigned lane_count, steps_per_lane;
    bool opens, closes;
};

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(1);
}

void check(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS)
        fail("error %d from %s", result, call);
}

static void start_fuse(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec delay = {.it_value = clock_timespec(kill_delay_us * MICROSECOND + 1)};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0 ||
        timer_settime(timer, 0, &delay, NULL) < 0)
        fail("cannot set a timer");
}

static void open_lane(struct lane *lane)
{
    streams_open(lane);
    memory_open(lane);
    code_reload(lane);
}

static void close_lane(struct lane *lane)
{
    graph_drop(lane);
    for (unsigned i = 0; i < BUFFERS; i++)
        memory_check_device(lane, &lane->buffers[i]);
    code_close(lane);
    memory_close(lane);
    streams_close(lane);
    release_kept(lane);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    CHECK(cuCtxSetCurrent(program.context));
    for (unsigned i = 0; worker->opens && i < worker->lane_count; i++)
        open_lane(worker->lanes[i]);
    for (unsigned i = 0; i < worker->steps_per_lane * worker->lane_count; i++) {
        take_step(worker->lanes[i % worker->lane_count]);
        if (__atomic_add_fetch(&steps_taken, 1, __ATOMIC_RELAXED) == kill_step)
            start_fuse();
    }
    for (unsigned i = 0; i < worker->lane_count; i++)
        (worker->closes ? close_lane : streams_leave_thread)(worker->lanes[i]);
    return NULL;
}

/* The first worker is the main thread. */
static void run_round(struct dice *dice, struct lane *lanes, unsigned lane_count,
                      struct worker pattern)
{
    struct worker workers[MAX_LANES] = {pattern, pattern, pattern, pattern};
    unsigned count = one_in(dice, 2) ? lane_count : 1 + below(dice, lane_count);
    for (unsigned i = 0, first = below(dice, count); i < lane_count; i++) {
        struct worker *worker = &workers[(first + i) % count];
        worker->lanes[worker->lane_count++] = &lanes[i];
    }

    program.has_one_thread = count == 1;
    for (unsigned i = 1; i < count; i++)
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            fail("cannot start a thread");
    work(&workers[0]);
    for (unsigned i = 1; i < count; i++)
        pthread_join(workers[i].thread, NULL);

    for (unsigned i = 0; i < count; i++) {
        uint64_t digest = 0;
        for (unsigned nth = 0; nth < workers[i].lane_count; nth++)
            digest = checksum_word(workers[i].lanes[nth]->digest, digest);
        printf("thread %u: %016" PRIx64 "\n", i, digest);
    }
    fflush(stdout);
}

static void open_program(struct dice *dice)
{
    for (unsigned i = 0; i < FEATURE_COUNT; i++)
        program.has[i] = i < WITH_MAPPINGS ? !one_in(dice, 3) : one_in(dice, 16);
    program.has[WITH_OPAQUE_KERNELS] &= one_in(dice, 2);

    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&program.context, 0));
    CHECK(cuCtxSetCurrent(program.context));
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CHECK(cuMemPoolCreate(&program.pool, &properties));
    for (unsigned i = 0; i <= program.has[WITH_OPAQUE_KERNELS]; i++)
        code_load(&program.shared_code[i], i, program.has[WITH_LIBRARIES] && one_in(dice, 2));
}

int main(int argc, char **argv)
{
    if (argc != 5)
        fail("usage: sequence SEED STEPS PTX FATBIN");
    struct dice dice = {.seed = strtoull(argv[1], NULL, 10)};
    unsigned long steps = strtoul(argv[2], NULL, 10);
    program.images[0] = argv[3];
    program.images[1] = argv[4];
    char *fuse = getenv("TEST_KILL");
    if (fuse) {
        kill_step = strtoul(fuse, &fuse, 10);
        kill_delay_us = *fuse ? strtoul(fuse + 1, NULL, 10) : 0;
    }
    open_program(&dice);

    static struct lane lanes[MAX_LANES];
    unsigned lane_count = 1 + below(&dice, MAX_LANES), rounds = 1 + below(&dice, MAX_ROUNDS);
    for (unsigned i = 0; i < lane_count; i++)
        lanes[i] = (struct lane){.dice.seed = below(&dice, UINT64_MAX), .number = i};
    for (unsigned round = 0; round < rounds; round++)
        run_round(&dice, lanes, lane_count,
                  (struct worker){.steps_per_lane = divide_up(steps, rounds * lane_count),
                                  .opens = round == 0,
                                  .closes = round == rounds - 1});

    while (kill_step)
        pause();
    return 0;
}
