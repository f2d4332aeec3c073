/* The storage backend that writes and syncs through io_uring. */
#include <errno.h>
#include <liburing.h>
#include <stdlib.h>

#include "common/util.h"
#include "logger/storage.h"

struct uring_storage {
    struct storage storage;
    struct io_uring ring;
};

static struct io_uring *ring_of(struct storage *storage)
{
    return &((struct uring_storage *)storage)->ring;
}

static int submit(struct io_uring *ring)
{
    int submitted = io_uring_submit(ring);
    return submitted < 0 ? submitted : 0;
}

static int wait_for_result(struct io_uring *ring)
{
    struct io_uring_cqe *completion;
    int status;
    do
        status = io_uring_wait_cqe(ring, &completion);
    while (status == -EINTR);
    if (status < 0)
        return status;
    int result = completion->res;
    io_uring_cqe_seen(ring, completion);
    return result;
}

static int uring_start_write(struct storage *storage, const struct storage_write *write)
{
    struct io_uring_sqe *request = io_uring_get_sqe(ring_of(storage));
    if (!request)
        return -EIO;
    io_uring_prep_writev(request, write->fd, write->parts, COUNT_OF(write->parts), write->offset);
    return submit(ring_of(storage));
}

static ssize_t uring_wait_write(struct storage *storage, const struct storage_write *write)
{
    (void)write;
    return wait_for_result(ring_of(storage));
}

static int uring_sync(struct storage *storage, int fd)
{
    struct io_uring_sqe *request = io_uring_get_sqe(ring_of(storage));
    if (!request)
        return -EIO;
    io_uring_prep_fsync(request, fd, IORING_FSYNC_DATASYNC);
    int status = submit(ring_of(storage));
    return status < 0 ? status : wait_for_result(ring_of(storage));
}

static void uring_release(struct storage *storage)
{
    io_uring_queue_exit(ring_of(storage));
    free(storage);
}

/* A seccomp filter may let a ring be set up, and yet forbid its use. */
static bool ring_works(struct io_uring *ring)
{
    io_uring_prep_nop(io_uring_get_sqe(ring));
    return submit(ring) == 0 && wait_for_result(ring) == 0;
}

struct storage *storage_open_uring(void)
{
    struct uring_storage *uring = malloc(sizeof *uring);
    if (!uring || io_uring_queue_init(1, &uring->ring, 0) < 0) {
        free(uring);
        return NULL;
    }
    uring->storage = *storage_pwrite();
    uring->storage.start_write = uring_start_write;
    uring->storage.wait_write = uring_wait_write;
    uring->storage.sync = uring_sync;
    uring->storage.release = uring_release;
    if (!ring_works(&uring->ring)) {
        uring_release(&uring->storage);
        return NULL;
    }
    return &uring->storage;
}
