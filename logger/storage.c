/* The storage backend of plain system calls, and the steps that every backend shares. */
#include "logger/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"
#include "logger/folder.h"

#define MAX_BEHIND_BYTES (32 * MIB)

static int or_errno(int result)
{
    return result < 0 ? -errno : result;
}

static int plain_make_folder(struct storage *storage, const char *path)
{
    (void)storage;
    return or_errno(mkdir(path, S_IRWXU));
}

static int plain_create(struct storage *storage, const char *path)
{
    (void)storage;
    return or_errno(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

/* The device works while the caller goes on, but never falls so far behind that another file's sync
 * would wait long. The wait takes over the duty of reporting a failure from the next sync. */
static int write_behind(int fd, uint64_t offset, uint64_t length)
{
    sync_file_range(fd, (off_t)offset, (off_t)length, SYNC_FILE_RANGE_WRITE);
    if (offset <= MAX_BEHIND_BYTES || sync_file_range(fd, 0, (off_t)(offset - MAX_BEHIND_BYTES),
                                                      SYNC_FILE_RANGE_WAIT_BEFORE) == 0)
        return 0;
    return errno == ENOSYS || errno == EPERM || errno == EINVAL ? 0 : -errno;
}

static ssize_t plain_wait_write(struct storage *storage, const struct storage_write *write)
{
    (void)storage;
    ssize_t wrote = pwritev(write->fd, write->parts, COUNT_OF(write->parts), (off_t)write->offset);
    if (wrote < 0)
        return -errno;
    bool is_bulk = write->parts[1].iov_len >= STORAGE_BULK_BYTES;
    return (is_bulk ? write_behind(write->fd, write->offset, (uint64_t)wrote) : 0) ?: wrote;
}

/* There is no background to start it in: the wait does the work. */
static int plain_start_write(struct storage *storage, const struct storage_write *write)
{
    (void)storage;
    (void)write;
    return 0;
}

static int plain_sync(struct storage *storage, int fd)
{
    (void)storage;
    return or_errno(fdatasync(fd));
}

static int plain_sync_path(struct storage *storage, const char *path)
{
    (void)storage;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int status = or_errno(fsync(fd));
    close(fd);
    /* Some network file systems cannot sync a folder, and have no need to. */
    return status == -EINVAL ? 0 : status;
}

/* NFS has no RENAME_NOREPLACE, but link() and the rename of a folder refuse in the same way. */
static int rename_without_flags(const char *from, const char *to)
{
    struct stat source;
    if (stat(from, &source) < 0)
        return -errno;
    if (S_ISDIR(source.st_mode)) {
        int status = or_errno(rename(from, to));
        return status == -ENOTEMPTY || status == -ENOTDIR ? -EEXIST : status;
    }
    return link(from, to) < 0 ? -errno : or_errno(unlink(from));
}

static int plain_rename(struct storage *storage, const char *from, const char *to)
{
    (void)storage;
    int status = or_errno(renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE));
    return status == -EINVAL || status == -ENOSYS ? rename_without_flags(from, to) : status;
}

static int plain_remove(struct storage *storage, const char *path)
{
    (void)storage;
    return or_errno(remove(path));
}

static int plain_truncate(struct storage *storage, const char *path, uint64_t bytes)
{
    (void)storage;
    return or_errno(truncate(path, (off_t)bytes));
}

static void plain_release(struct storage *storage)
{
    (void)storage;
}

struct storage *storage_pwrite(void)
{
    static struct storage plain = {
        .make_folder = plain_make_folder,
        .create = plain_create,
        .start_write = plain_start_write,
        .wait_write = plain_wait_write,
        .sync = plain_sync,
        .sync_path = plain_sync_path,
        .rename = plain_rename,
        .remove = plain_remove,
        .release = plain_release,
        .truncate = plain_truncate,
    };
    return &plain;
}

/* With huge pages the kernel pins, and the device is told of, 512 times fewer pieces. */
void *storage_allocate_bulk(size_t bytes)
{
    void *memory = aligned_alloc(STORAGE_BULK_BYTES, round_up(bytes, STORAGE_BULK_BYTES));
    if (memory)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

/* Returns how many bytes are left. */
static size_t advance_write(struct storage_write *write, size_t written)
{
    size_t left = 0;
    write->offset += written;
    for (size_t i = 0; i < COUNT_OF(write->parts); i++) {
        struct iovec *part = &write->parts[i];
        size_t taken = min_u64(written, part->iov_len);
        if (taken)
            *part = (struct iovec){(char *)part->iov_base + taken, part->iov_len - taken};
        written -= taken;
        left += part->iov_len;
    }
    return left;
}

int storage_finish_write(struct storage *storage, struct storage_write *write)
{
    for (;;) {
        ssize_t wrote = storage->wait_write(storage, write);
        if (wrote < 0 && wrote != -EINTR)
            return (int)wrote;
        if (advance_write(write, wrote < 0 ? 0 : (size_t)wrote) == 0)
            return 0;
        int status = wrote == 0 ? -EIO : storage->start_write(storage, write);
        if (status < 0)
            return status;
    }
}

int storage_write_at(struct storage *storage, int fd, uint64_t offset, const void *bytes,
                     size_t length)
{
    struct storage_write write = {.fd = fd, .offset = offset, .parts = {{(void *)bytes, length}}};
    int status = storage->start_write(storage, &write);
    return status < 0 ? status : storage_finish_write(storage, &write);
}

int storage_remove(struct storage *storage, const char *path, struct error *error)
{
    int status = storage->remove(storage, path);
    return status < 0 && status != -ENOENT ? path_error(error, status, "remove", path) : 0;
}

int storage_put_file(struct storage *storage, const char *path, const void *bytes, size_t length,
                     struct error *error)
{
    int fd = storage->create(storage, path);
    if (fd < 0)
        return path_error(error, fd, "create", path);
    int status = storage_write_at(storage, fd, 0, bytes, length);
    if (status == 0)
        status = storage->sync(storage, fd);
    close(fd);
    return status < 0 ? path_error(error, status, "write", path) : 0;
}

int storage_sync_path(struct storage *storage, const char *path, struct error *error)
{
    int status = storage->sync_path(storage, path);
    return status < 0 ? path_error(error, status, "sync", path) : 0;
}
