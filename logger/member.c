/* A member's lock and identity, and the marks that say whether it and its run are finished.
 *
 * The lock is an open-file lock on an empty file, and its length is the owner's two process ids.
 * So anyone can ask who holds it without taking it, and the answer is never stale. */
#include "logger/member.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/util.h"
#include "logger/catalog.h"
#include "logger/folder.h"
#include "logger/process.h"

#define IDENTITY_FILE "identity"
#define OPEN_FILE "open"

struct identity_file {
    uint64_t checksum; /* of the rest of the file */
    struct identity identity;
};

static int lock_path(char path[PATH_MAX], const char *member_folder, struct error *error)
{
    return path_format(path, error, "%s/" LOCK_FILE, member_folder);
}

/* The mark names the newest generation, so a new branch outdates it without touching it. */
static int finished_path(char path[PATH_MAX], const char *member_folder, struct error *error)
{
    segment_names names = {0};
    int status = folder_list_segments(member_folder, &names, error);
    uint64_t generation = names.count ? names.items[names.count - 1].generation : 0;
    free(names.items);
    if (status < 0)
        return status;
    return path_format(path, error, "%s/%06" PRIu64 ".finished", member_folder, generation);
}

static int read_lock(const char *member_folder, struct member_status *status, struct error *error)
{
    char path[PATH_MAX];
    *status = (struct member_status){.state = MEMBER_UNFINISHED};
    int result = lock_path(path, member_folder, error);
    if (result < 0)
        return result;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT ? 0 : path_error(error, -errno, "open", path);

    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_len = 1};
    if (fcntl(fd, F_OFD_GETLK, &lock) < 0) {
        result = path_error(error, -errno, "test the lock", path);
    } else if (lock.l_type != F_UNLCK) {
        status->state = MEMBER_RUNNING;
        status->daemon_pid = (pid_t)(lock.l_len >> 32);
        status->program_pid = (pid_t)(lock.l_len & INT32_MAX);
        status->program_alive = process_is_alive(status->program_pid);
    }
    close(fd);
    return result;
}

static int in_use(const char *member_folder, const struct member_status *status,
                  struct error *error)
{
    if (status->state != MEMBER_RUNNING)
        return error_set(error, -EBUSY, "%s is in use", member_folder);
    return error_set(error, -EBUSY, "%s is in use by process %d%s and its pkft-logd (process %d)",
                     member_folder, status->program_pid,
                     status->program_alive ? "" : ", which has ended or is on another host,",
                     status->daemon_pid);
}

static int open_lock_file(struct storage *storage, const char *path)
{
    int fd = storage->create(storage, path);
    if (fd != -EEXIST)
        return fd;
    fd = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

int member_lock(struct storage *storage, const char *member_folder, pid_t program,
                struct error *error)
{
    char path[PATH_MAX];
    int result = lock_path(path, member_folder, error);
    if (result < 0)
        return result;
    int fd = open_lock_file(storage, path);
    if (fd < 0)
        return path_error(error, fd, "open", path);

    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = (off_t)getpid() << 32 | program};
    if (fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return fd;
    result = -errno;
    close(fd);
    if (result != -EAGAIN && result != -EACCES)
        return path_error(error, result, "lock", path);
    struct member_status status;
    result = read_lock(member_folder, &status, error);
    return result < 0 ? result : in_use(member_folder, &status, error);
}

static int make_mark(struct storage *storage, const char *path, const char *folder,
                     struct error *error)
{
    int fd = storage->create(storage, path);
    if (fd >= 0)
        close(fd);
    else if (fd != -EEXIST)
        return path_error(error, fd, "create", path);
    return storage_sync_path(storage, folder, error);
}

int member_mark_finished(struct storage *storage, const char *member_folder, struct error *error)
{
    char path[PATH_MAX];
    int status = finished_path(path, member_folder, error);
    return status < 0 ? status : make_mark(storage, path, member_folder, error);
}

void member_run_folder(const char *member_folder, char run_folder[PATH_MAX])
{
    snprintf(run_folder, PATH_MAX, "%.*s", (int)(strrchr(member_folder, '/') - member_folder),
             member_folder);
}

int member_hold_run_open(struct storage *storage, const char *member_folder, struct error *error)
{
    char run_folder[PATH_MAX], path[PATH_MAX];
    member_run_folder(member_folder, run_folder);
    int status = path_format(path, error, "%s/" OPEN_FILE, run_folder);
    return status < 0 ? status : make_mark(storage, path, run_folder, error);
}

bool run_is_held_open(const char *run_folder)
{
    char path[PATH_MAX];
    return path_format(path, NULL, "%s/" OPEN_FILE, run_folder) == 0 && access(path, F_OK) == 0;
}

/* The first segment's sync of the folder makes the new name durable. */
int member_write_identity(struct storage *storage, const char *member_folder,
                          const struct identity *identity, struct error *error)
{
    char draft[PATH_MAX], path[PATH_MAX];
    struct identity_file file = {checksum(identity, sizeof *identity, 0), *identity};
    int status = path_format(draft, error, "%s/." IDENTITY_FILE, member_folder);
    if (status == 0)
        status = path_format(path, error, "%s/" IDENTITY_FILE, member_folder);
    if (status == 0)
        status = storage_put_file(storage, draft, &file, sizeof file, error);
    if (status < 0)
        return status;
    status = storage->rename(storage, draft, path);
    return status < 0 ? path_error(error, status, "create", path) : 0;
}

void member_discard(struct storage *storage, const char *member_folder)
{
    static const char *const files[] = {"." IDENTITY_FILE, IDENTITY_FILE, LOCK_FILE};
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (path_format(path, NULL, "%s/%s", member_folder, files[i]) == 0)
            storage->remove(storage, path);
    storage->remove(storage, member_folder);
}

static int decode_identity(const char *path, const struct buffer *content,
                           struct identity *identity, struct error *error)
{
    const struct identity_file *file = (const struct identity_file *)content->bytes;
    if (content->length < sizeof *file ||
        file->checksum != checksum(&file->identity, content->length - sizeof file->checksum, 0))
        return error_set(error, -EBADMSG, "%s is damaged at offset 0: it fails its checksum", path);
    *identity = file->identity;
    return 0;
}

int catalog_member_identity(const char *member_folder, struct identity *identity,
                            struct error *error)
{
    char path[PATH_MAX];
    *identity = (struct identity){0};
    int status = path_format(path, error, "%s/" IDENTITY_FILE, member_folder);
    if (status < 0)
        return status;
    struct buffer content = {0};
    status = buffer_read_file(&content, path);
    if (status == 0)
        status = decode_identity(path, &content, identity, error);
    else
        status = status == -ENOENT ? 0 : path_error(error, status, "read", path);
    buffer_release(&content);
    return status;
}

int catalog_member_status(const char *member_folder, struct member_status *status,
                          struct error *error)
{
    /* The lock first: a daemon makes the mark before it lets the lock go. */
    int result = read_lock(member_folder, status, error);
    if (result < 0 || status->state == MEMBER_RUNNING)
        return result;
    char path[PATH_MAX];
    result = finished_path(path, member_folder, error);
    if (result == 0 && access(path, F_OK) == 0)
        status->state = MEMBER_FINISHED;
    return result;
}

int catalog_mark_finished(const char *member_folder, struct error *error)
{
    struct member_status member;
    int status = read_lock(member_folder, &member, error);
    if (status == 0 && member.state == MEMBER_RUNNING)
        return in_use(member_folder, &member, error);
    return status < 0 ? status : member_mark_finished(storage_pwrite(), member_folder, error);
}

int catalog_finish_run(const struct catalog_run *run, struct error *error)
{
    char path[PATH_MAX];
    int status = path_format(path, error, "%s/" OPEN_FILE, run->folder);
    for (size_t i = 0; status == 0 && i < run->member_count; i++)
        if (run->members[i].status.state != MEMBER_FINISHED)
            status = catalog_mark_finished(run->members[i].folder, error);
    if (status < 0 || !run_is_held_open(run->folder))
        return status;

    struct storage *storage = storage_pwrite();
    status = storage->remove(storage, path);
    return status < 0 ? path_error(error, status, "remove", path)
                      : storage_sync_path(storage, run->folder, error);
}
