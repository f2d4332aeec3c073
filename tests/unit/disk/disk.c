/* The operations of disk.h. Files are known by inode, so descriptors and paths need no tracking. */
#include "tests/unit/disk/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"
#include "logger/folder.h"
#include "tests/unit/disk/archive.h"
#include "tests/unit/disk/require.h"

/* A path's last part, and the folder that holds it. */
struct place {
    struct node *folder;
    char name[NAME_MAX + 1];
};

static struct disk *disk_of(struct storage *storage)
{
    return (struct disk *)storage;
}

/* An empty path stands for the descriptor. */
static struct node *node_at(struct disk *disk, int fd, const char *path)
{
    struct stat file;
    REQUIRE(fstatat(fd, path, &file, AT_EMPTY_PATH) == 0, "%s", path);
    return map_get(&disk->nodes, file.st_ino);
}

static struct place place_of(struct disk *disk, const char *path)
{
    char copy[PATH_MAX];
    struct place place;
    snprintf(copy, sizeof copy, "%s", path);
    snprintf(place.name, sizeof place.name, "%s", basename(copy));
    place.folder = node_at(disk, AT_FDCWD, dirname(copy));
    REQUIRE(place.folder, "%s is not on the disk", path);
    return place;
}

static struct node *add_node(struct disk *disk, const char *path)
{
    struct stat file;
    REQUIRE(stat(path, &file) == 0, "%s", path);
    struct node *node = platter_add(&disk->platter, S_ISDIR(file.st_mode));
    REQUIRE(map_put(&disk->nodes, file.st_ino, node) == 0, "no memory");
    return node;
}

static struct node *add_named_node(struct disk *disk, const char *path)
{
    struct place place = place_of(disk, path);
    struct node *node = add_node(disk, path);
    node_relink(place.folder, "", place.name, node);
    return node;
}

static bool is_struck_by(const struct disk *disk, enum fault fault)
{
    return disk->fault == fault && disk->operations == disk->faulty_operation;
}

static bool has_been(const struct disk *disk, enum fault fault)
{
    return disk->fault == fault && disk->operations >= disk->faulty_operation;
}

/* Gives the error, if any, that keeps the operation from being done. */
static int begin(struct disk *disk, bool needs_space)
{
    if (disk->observe)
        disk->observe(disk);
    disk->operations++;
    int status = 0;
    if (is_struck_by(disk, FAULT_EIO) || has_been(disk, FAULT_KILLED))
        status = -EIO;
    else if (needs_space && has_been(disk, FAULT_FULL))
        status = -ENOSPC;
    disk->has_struck |= status < 0;
    return status;
}

static int end(struct disk *disk, int status)
{
    if (status < 0 || !is_struck_by(disk, FAULT_LATE_EIO))
        return status;
    disk->has_struck = true;
    return -EIO;
}

static int disk_make_folder(struct storage *storage, const char *path)
{
    struct disk *disk = disk_of(storage);
    int status = begin(disk, true) ?: disk->real->make_folder(disk->real, path);
    if (status == 0)
        add_named_node(disk, path);
    return end(disk, status);
}

static int disk_create(struct storage *storage, const char *path)
{
    struct disk *disk = disk_of(storage);
    int fd = begin(disk, true) ?: disk->real->create(disk->real, path);
    if (fd < 0)
        return fd;
    add_named_node(disk, path);
    int status = end(disk, 0);
    if (status < 0)
        close(fd);
    return status ?: fd;
}

static void gather(const struct storage_write *write, struct buffer *bytes)
{
    bytes->length = 0;
    for (size_t i = 0; i < COUNT_OF(write->parts); i++)
        buffer_append(bytes, write->parts[i].iov_base, write->parts[i].iov_len);
}

/* False if that would leave nothing. */
static bool halve(struct storage_write *write)
{
    size_t kept = (write->parts[0].iov_len + write->parts[1].iov_len) / 2;
    if (kept == 0)
        return false;
    write->parts[0].iov_len = min_u64(write->parts[0].iov_len, kept);
    write->parts[1].iov_len = kept - write->parts[0].iov_len;
    return true;
}

static int disk_start_write(struct storage *storage, const struct storage_write *write)
{
    struct disk *disk = disk_of(storage);
    int status = begin(disk, true);
    disk->started = *write;
    if ((is_struck_by(disk, FAULT_SHORT) || is_struck_by(disk, FAULT_FULL)) &&
        halve(&disk->started)) {
        disk->has_struck = true;
        status = 0;
    }
    gather(&disk->started, &disk->started_bytes);
    status = status ?: disk->real->start_write(disk->real, &disk->started);
    disk->is_writing = status == 0;
    disk->page_writes += write->parts[1].iov_len > 0;
    disk->direct_writes += (fcntl(write->fd, F_GETFL) & O_DIRECT) != 0;
    return status;
}

/* A write that was started is done, whatever its caller is told. */
static ssize_t disk_wait_write(struct storage *storage, const struct storage_write *write)
{
    struct disk *disk = disk_of(storage);
    struct buffer bytes = {0};
    gather(&disk->started, &bytes);
    REQUIRE(
        write->offset == disk->started.offset &&
            (!bytes.length || memcmp(bytes.bytes, disk->started_bytes.bytes, bytes.length) == 0),
        "a write changed while it was in flight");
    ssize_t wrote = disk->real->wait_write(disk->real, &disk->started);
    REQUIRE(wrote >= 0, "the real write: %s", strerror((int)-wrote));
    node_write(node_at(disk, write->fd, ""), write->offset, bytes.bytes, (size_t)wrote);
    buffer_release(&bytes);
    disk->is_writing = false;
    return begin(disk, false) ?: wrote;
}

static int sync_node(struct disk *disk, struct node *node, int status)
{
    if (is_struck_by(disk, FAULT_EIO)) {
        node_lose_writes(node);
        disk->has_lost_writes = true;
    }
    if (status == 0 && !node_is_synced(node) && ++disk->syncs != disk->ignored_sync)
        node_sync(node);
    return end(disk, status);
}

static int disk_sync(struct storage *storage, int fd)
{
    struct disk *disk = disk_of(storage);
    int status = begin(disk, false) ?: disk->real->sync(disk->real, fd);
    return sync_node(disk, node_at(disk, fd, ""), status);
}

static int disk_sync_path(struct storage *storage, const char *path)
{
    struct disk *disk = disk_of(storage);
    if (access(path, F_OK) < 0)
        return -errno;
    struct node *node = node_at(disk, AT_FDCWD, path);
    if (!node)
        return 0; /* a folder above the disk */
    return sync_node(disk, node, begin(disk, false) ?: disk->real->sync_path(disk->real, path));
}

static int disk_rename(struct storage *storage, const char *from, const char *to)
{
    struct disk *disk = disk_of(storage);
    int status = begin(disk, true) ?: disk->real->rename(disk->real, from, to);
    if (status < 0)
        return status;
    struct place old = place_of(disk, from), new = place_of(disk, to);
    if (old.folder != new.folder)
        node_relink(old.folder, old.name, "", NULL);
    node_relink(new.folder, old.folder == new.folder ? old.name : "", new.name,
                node_at(disk, AT_FDCWD, to));
    return end(disk, 0);
}

static int disk_remove(struct storage *storage, const char *path)
{
    struct disk *disk = disk_of(storage);
    int status = begin(disk, false) ?: disk->real->remove(disk->real, path);
    if (status < 0)
        return status;
    struct place place = place_of(disk, path);
    node_relink(place.folder, place.name, "", NULL);
    return end(disk, 0);
}

static int disk_truncate(struct storage *storage, const char *path, uint64_t bytes)
{
    struct disk *disk = disk_of(storage);
    int status = begin(disk, false) ?: disk->real->truncate(disk->real, path, bytes);
    if (status == 0)
        node_truncate(node_at(disk, AT_FDCWD, path), bytes);
    return end(disk, status);
}

static void disk_release(struct storage *storage)
{
    (void)storage;
}

static void adopt_folder(struct disk *disk, const char *folder)
{
    struct buffer archive = {0};
    struct archived file;
    add_node(disk, folder);
    archive_read_folder(folder, &archive);
    for (size_t at = 0; archive_next(&archive, &at, &file);) {
        char path[PATH_MAX];
        path_format(path, NULL, "%s/%s", folder, file.path);
        node_write(add_named_node(disk, path), 0, file.bytes, file.length);
    }
    for (size_t i = 0; i < disk->platter.nodes.count; i++)
        node_sync(disk->platter.nodes.items[i]);
    buffer_release(&archive);
}

void disk_open(struct disk *disk, struct storage *real, const char *folder)
{
    *disk = (struct disk){.real = real,
                          .storage = {.make_folder = disk_make_folder,
                                      .create = disk_create,
                                      .start_write = disk_start_write,
                                      .wait_write = disk_wait_write,
                                      .sync = disk_sync,
                                      .sync_path = disk_sync_path,
                                      .rename = disk_rename,
                                      .remove = disk_remove,
                                      .truncate = disk_truncate,
                                      .release = disk_release}};
    adopt_folder(disk, folder);
}

void disk_close(struct disk *disk)
{
    platter_release(&disk->platter);
    map_release(&disk->nodes, NULL);
    buffer_release(&disk->started_bytes);
}
