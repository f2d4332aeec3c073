/* The storage backend that writes pages through io_uring. Small writes and syncs are waited for at
 * once, so they are plain calls: the ring would only hand them to another thread. */
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/util.h"
#include "logger/storage.h"

struct uring_storage {
    struct storage storage;
    struct io_uring ring;
    bool lacks_direct_io;
    bool is_direct; /* the write in flight, whose first part has been written already */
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

static bool is_small(const struct storage_write *write)
{
    return write->parts[1].iov_len == 0;
}

static bool suits_direct_io(const struct storage_write *write)
{
    const struct iovec *pages = &write->parts[1];
    uint64_t offset = write->offset + write->parts[0].iov_len;
    return pages->iov_len >= STORAGE_BULK_BYTES &&
           (offset | pages->iov_len | (uintptr_t)pages->iov_base) % PAGE_BYTES == 0;
}

/* The first part is not aligned, and holds the headers that readers want from the cache. If it
 * fails, the whole write is tried the ordinary way and reports that. */
static bool begin_direct(struct uring_storage *uring, const struct storage_write *write)
{
    const struct iovec *headers = &write->parts[0];
    if (uring->lacks_direct_io || !suits_direct_io(write) ||
        pwrite(write->fd, headers->iov_base, headers->iov_len, (off_t)write->offset) !=
            (ssize_t)headers->iov_len)
        return false;
    uring->lacks_direct_io = fcntl(write->fd, F_SETFL, O_DIRECT) < 0;
    return !uring->lacks_direct_io;
}

static int uring_start_write(struct storage *storage, const struct storage_write *write)
{
    struct uring_storage *uring = (struct uring_storage *)storage;
    if (is_small(write))
        return storage_pwrite()->start_write(storage, write);
    struct io_uring_sqe *request = io_uring_get_sqe(&uring->ring);
    if (!request)
        return -EIO;
    uring->is_direct = begin_direct(uring, write);
    if (uring->is_direct)
        io_uring_prep_writev(request, write->fd, &write->parts[1], 1,
                             write->offset + write->parts[0].iov_len);
    else
        io_uring_prep_writev(request, write->fd, write->parts, COUNT_OF(write->parts),
                             write->offset);
    /* Otherwise a file system in memory would do the write before the call returns. */
    io_uring_sqe_set_flags(request, IOSQE_ASYNC);
    return submit(&uring->ring);
}

static ssize_t uring_wait_write(struct storage *storage, const struct storage_write *write)
{
    struct uring_storage *uring = (struct uring_storage *)storage;
    if (is_small(write))
        return storage_pwrite()->wait_write(storage, write);
    ssize_t wrote = wait_for_result(&uring->ring);
    if (!uring->is_direct)
        return wrote;
    fcntl(write->fd, F_SETFL, 0);
    /* A device may want a coarser alignment than a page. The caller starts the write again. */
    uring->lacks_direct_io = wrote == -EINVAL;
    if (uring->lacks_direct_io)
        return -EINTR;
    return wrote < 0 ? wrote : wrote + (ssize_t)write->parts[0].iov_len;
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
    struct uring_storage *uring = calloc(1, sizeof *uring);
    if (!uring || io_uring_queue_init(1, &uring->ring, 0) < 0) {
        free(uring);
        return NULL;
    }
    uring->storage = *storage_pwrite();
    uring->storage.start_write = uring_start_write;
    uring->storage.wait_write = uring_wait_write;
    uring->storage.release = uring_release;
    if (!ring_works(&uring->ring)) {
        uring_release(&uring->storage);
        return NULL;
    }
    return &uring->storage;
}
