/* Reads and writes the head. */
#include "logger/head.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/checksum.h"
#include "logger/folder.h"

static uint64_t head_checksum(const struct head *head)
{
    return checksum(head, offsetof(struct head, checksum), 0);
}

void head_read(const char *member_folder, struct head *head)
{
    char path[PATH_MAX];
    int fd = path_format(path, NULL, "%s/" HEAD_FILE, member_folder) < 0
                 ? -1
                 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || pread(fd, head, sizeof *head, 0) != sizeof *head || head->magic != HEAD_MAGIC ||
        head->checksum != head_checksum(head))
        *head = (struct head){0};
    if (fd >= 0)
        close(fd);
}

int head_create(struct storage *storage, const char *member_folder, struct error *error)
{
    char path[PATH_MAX];
    int status = path_format(path, error, "%s/" HEAD_FILE, member_folder);
    if (status == 0)
        status = storage_remove(storage, path, error);
    if (status < 0)
        return status;
    int fd = storage->create(storage, path);
    return fd < 0 ? path_error(error, fd, "create", path) : fd;
}

int head_write(struct storage *storage, const char *member_folder, int fd, struct head *head,
               struct error *error)
{
    head->magic = HEAD_MAGIC;
    head->checksum = head_checksum(head);
    int status = storage_write_at(storage, fd, 0, head, sizeof *head);
    if (status < 0)
        return error_set(error, status, "cannot write %s/" HEAD_FILE ": %s", member_folder,
                         strerror(-status));
    return 0;
}
