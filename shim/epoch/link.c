/* Maps a channel, spawns the daemon on it, and reads what that says of itself. */
#include "shim/epoch/link.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/install.h"
#include "common/spawn.h"
#include "shim/driver/wait.h"

static int reported_failure(const struct channel_header *header, struct error *error)
{
    if (load_acquire(&header->state) != DAEMON_FAILED)
        return 0;
    return error_set(error, header->failure_code < 0 ? (int)header->failure_code : -EIO, "%.*s",
                     (int)sizeof header->failure.text, header->failure.text);
}

int link_health(struct channel_header *header, struct error *error)
{
    int held = pthread_mutex_trylock(&header->daemon_alive);
    if (held == 0 || held == EOWNERDEAD)
        pthread_mutex_unlock(&header->daemon_alive);
    return reported_failure(header, error)
               ?: held == EBUSY ? 0
                                : error_set(error, -EPIPE, "pkft-logd has died");
}

uint64_t link_progress(struct channel_header *header)
{
    return load_acquire(&channel_messages(header).ring->consumed) +
           load_acquire(&channel_pages(header).ring->consumed) +
           load_acquire(&header->durable_commits);
}

static struct channel_header *map_channel(int fd, const struct channel_request *request)
{
    struct channel_header *header =
        mmap(NULL, channel_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header == MAP_FAILED)
        return NULL;
    madvise(header, channel_bytes(), MADV_DONTFORK);

    header->request = *request;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&header->daemon_alive, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return header;
}

static int await_service(const struct channel_header *header, pid_t pid, struct error *error)
{
    struct patience patience = patience_for(STUCK_NS);
    for (bool is_gone = false; load_acquire(&header->state) == DAEMON_STARTING;
         is_gone = getsid(pid) < 0)
        if (is_gone || !patience_pause(&patience))
            return error_set(error, -EIO, "pkft-logd did not start; run it by hand to see why");
    return reported_failure(header, error);
}

int link_open(const struct channel_request *request, struct channel_header **header,
              struct error *error)
{
    char program[PATH_MAX];
    int status = install_find_program("pkft-logd", program, error);
    if (status < 0)
        return status;

    int fd = spawn_create_input("pkft-channel", channel_bytes());
    if (fd < 0)
        return error_set(error, fd, "cannot share memory with %s: %s", program, strerror(-fd));
    struct channel_header *mapped = map_channel(fd, request);
    pid_t pid = mapped ? spawn_detached((char *[]){program, NULL}, fd, -1) : -errno;
    close(fd);
    status = mapped && pid >= 0
                 ? await_service(mapped, pid, error)
                 : error_set(error, -EIO, "cannot start %s: %s", program, strerror(-pid));
    if (status < 0)
        link_close(mapped);
    else
        *header = mapped;
    return status;
}

void link_hang_up(struct channel_header *header)
{
    store_release(&header->hung_up, 1);
    doorbell_ring(&header->to_daemon);
}

void link_close(struct channel_header *header)
{
    if (!header)
        return;
    link_hang_up(header);
    munmap(header, channel_bytes());
}
