/* Waits on a pidfd, or polls where the kernel or a container offers none. An exec leaves the pidfd
 * as it is, but unmaps the channel. That closes the program's open file, and so frees a lock that
 * was taken through it. */
#include "logger/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "logger/process.h"
#include "ringbuf/ring.h"

#define POLL_NS (20 * MILLISECOND)

int watch_reopen_channel(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int own = open(path, O_RDWR);
    if (own < 0)
        return -1;
    bool is_swapped = flock(fd, LOCK_EX | LOCK_NB) == 0 && dup2(own, fd) == fd;
    close(own);
    return is_swapped ? fd : -1;
}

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

static void announce_end(struct watch *watch)
{
    /* Pairs with the acquire in watch_has_ended(). */
    store_release(&watch->ended, 1);
    doorbell_ring(watch->bell);
}

static void *wait_for_end(void *argument)
{
    struct watch *watch = argument;
    while (!pidfd_saw_end(watch->pidfd) && still_runs(watch))
        clock_sleep_ns(POLL_NS);
    announce_end(watch);
    return NULL;
}

static void *wait_for_unmapping(void *argument)
{
    struct watch *watch = argument;
    if (flock(watch->channel, LOCK_EX) < 0)
        return NULL;
    /* A process has no image while it dies, nor in the middle of an exec. */
    uint64_t image;
    while (!(image = process_read_image(watch->program)) && still_runs(watch))
        clock_sleep_ns(MILLISECOND);
    /* Pairs with the acquire in watch_saw_exec(). */
    store_release(&watch->replaced, image && image != watch->image);
    announce_end(watch);
    return NULL;
}

static int start_thread(struct watch *watch, void *(*wait)(void *), struct error *error)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, wait, watch);
    if (failure)
        return error_set(error, -failure, "cannot watch process %d: %s", watch->program,
                         strerror(failure));
    pthread_detach(thread);
    return 0;
}

int watch_start(struct watch *watch, pid_t program, int channel, struct doorbell *bell,
                struct error *error)
{
    struct process_stat stat = {0};
    process_read_stat(program, &stat);
    *watch = (struct watch){.program = program,
                            .bell = bell,
                            .pidfd = (int)syscall(SYS_pidfd_open, program, 0),
                            .channel = channel,
                            .start_ticks = stat.start_ticks,
                            .image = process_read_image(program)};
    if (!still_runs(watch))
        return error_set(error, -ESRCH, "there is no process %d to protect", program);
    int status = start_thread(watch, wait_for_end, error);
    return status < 0 || channel < 0 ? status : start_thread(watch, wait_for_unmapping, error);
}

/* Some sandboxes show no inode numbers. */
static bool lists_mapping(char *maps, ino_t inode)
{
    char wanted[32];
    snprintf(wanted, sizeof wanted, "%ju", (uintmax_t)inode);
    for (char *line, mapped[32]; (line = strsep(&maps, "\n"));)
        if (strstr(line, "/memfd:") && sscanf(line, "%*s %*s %*s %*s %31s", mapped) == 1 &&
            (strcmp(mapped, wanted) == 0 || strcmp(mapped, "0") == 0))
            return true;
    return false;
}

/* A process that is not dumpable hides its mappings, and so does one whose first thread has ended.
 * It must then at least be one that this user may signal. */
int watch_check_sharing(const struct watch *watch, const struct stat *channel, struct error *error)
{
    char path[32];
    struct buffer maps = {0};
    snprintf(path, sizeof path, "/proc/%d/maps", watch->program);
    bool is_hidden = buffer_read_file(&maps, path) < 0 || maps.length == 0;
    bool is_own =
        channel->st_uid == geteuid() && (is_hidden ? kill(watch->program, 0) == 0 || errno == ESRCH
                                                   : lists_mapping(maps.bytes, channel->st_ino));
    buffer_release(&maps);
    return is_own ? 0
                  : error_set(error, -EPERM,
                              "pkft-logd serves only the program that started it, and that is not "
                              "process %d",
                              watch->program);
}

bool watch_saw_exec(const struct watch *watch)
{
    /* Pairs with the release in wait_for_unmapping(). */
    return load_acquire(&watch->replaced);
}

bool watch_has_ended(const struct watch *watch)
{
    /* Pairs with the release in announce_end(). */
    return load_acquire(&watch->ended);
}
