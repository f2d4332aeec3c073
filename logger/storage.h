/* The one way by which anything in a log directory is created, written, synced, renamed or removed.
 * A test puts its own backend here to fail each operation in turn. */
#ifndef PKFT_LOGGER_STORAGE_H
#define PKFT_LOGGER_STORAGE_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "common/error.h"

/* It and its bytes must stay as they are from start_write() until wait_write() has returned. */
struct storage_write {
    int fd;
    uint64_t offset;
    struct iovec parts[2];
};

/* A second part of this size is worth sending to the device at once. */
#define STORAGE_BULK_BYTES (UINT64_C(2) << 20)

/* Operations return 0 or a negative errno unless they say otherwise. What they create is private
 * to its owner. At most one write is in flight, and nothing else is done meanwhile. */
struct storage {
    int (*make_folder)(struct storage *storage, const char *path);
    /* Returns a descriptor for writing; -EEXIST if the file is there. */
    int (*create)(struct storage *storage, const char *path);
    int (*start_write)(struct storage *storage, const struct storage_write *write);
    /* Returns how many bytes were written, which may be fewer than were asked for. */
    ssize_t (*wait_write)(struct storage *storage, const struct storage_write *write);
    int (*sync)(struct storage *storage, int fd);
    /* Of a folder, or of a file that is not open. */
    int (*sync_path)(struct storage *storage, const char *path);
    /* -EEXIST rather than replace a file, or a folder that holds something. */
    int (*rename)(struct storage *storage, const char *from, const char *to);
    /* A file or an empty folder. */
    int (*remove)(struct storage *storage, const char *path);
    void (*release)(struct storage *storage);
    /* Shortens a file. */
    int (*truncate)(struct storage *storage, const char *path, uint64_t bytes);
};

static inline bool is_out_of_room(int code)
{
    return code == -ENOSPC || code == -EDQUOT;
}

/* Memory that suits direct I/O, or NULL; free() releases it. */
void *storage_allocate_bulk(size_t bytes);

/* Plain system calls. It has no state, so releasing it is optional. */
struct storage *storage_pwrite(void);

/* Writes pages by io_uring, so that the caller fills one buffer while another is written, and past
 * the page cache where it can. NULL where the kernel lacks io_uring or a container forbids it. */
struct storage *storage_open_uring(void);

/* Waits for a write that was started, and carries on with it for as long as it comes up short. */
int storage_finish_write(struct storage *storage, struct storage_write *write);

/* Starts a write and finishes it. */
int storage_write_at(struct storage *storage, int fd, uint64_t offset, const void *bytes,
                     size_t length);

/* One that is not there counts as removed. */
int storage_remove(struct storage *storage, const char *path, struct error *error);

/* Creates a file with these bytes and syncs it, though not its folder. */
int storage_put_file(struct storage *storage, const char *path, const void *bytes, size_t length,
                     struct error *error);

int storage_sync_path(struct storage *storage, const char *path, struct error *error);

#endif
