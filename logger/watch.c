/* Waits on a pidfd, or polls where the kernel or a container offers none. */
#include "logger/watch.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "logger/process.h"
#include "ringbuf/ring.h"

#define POLL_NS (20 * MILLISECOND)

static bool pidfd_saw_end(int pidfd)
{
    struct pollfd program = {.fd = pidfd, .events = POLLIN};
    return pidfd >= 0 && poll(&program, 1, -1) == 1 && (program.revents & POLLIN);
}

static bool still_runs(const struct watch *watch)
{
    struct process_stat stat;
    if (process_read_stat(watch->program, &stat) < 0)
        return process_is_alive(watch->program);
    return !stat.ended && stat.start_ticks == watch->start_ticks;
}

static void *wait_for_end(void *argument)
{
    struct watch *watch = argument;
    while (!pidfd_saw_end(watch->pidfd) && still_runs(watch))
        clock_sleep_ns(POLL_NS);
    /* Pairs with the acquire in watch_has_ended(). */
    store_release(&watch->ended, 1);
    doorbell_ring(watch->bell);
    return NULL;
}

int watch_start(struct watch *watch, pid_t program, struct doorbell *bell, struct error *error)
{
    struct process_stat stat = {0};
    process_read_stat(program, &stat);
    *watch = (struct watch){.program = program,
                            .bell = bell,
                            .pidfd = (int)syscall(SYS_pidfd_open, program, 0),
                            .start_ticks = stat.start_ticks};
    if (!still_runs(watch))
        return error_set(error, -ESRCH, "there is no process %d to protect", program);

    pthread_t thread;
    int failure = pthread_create(&thread, NULL, wait_for_end, watch);
    if (failure)
        return error_set(error, -failure, "cannot watch process %d: %s", program,
                         strerror(failure));
    pthread_detach(thread);
    return 0;
}

bool watch_has_ended(const struct watch *watch)
{
    /* Pairs with the release in wait_for_end(). */
    return load_acquire(&watch->ended);
}
