/* Paths, and walks over a folder's files. */
#include "restore/folder.h"

#include <errno.h>
#include <fts.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/reader.h"
#include "restore/text.h"

int folder_make_absolute(const char *folder, char absolute[PATH_MAX], struct error *error)
{
    if (realpath(folder, absolute))
        return 0;

    char base[PATH_MAX] = "";
    if (folder[0] != '/' && !getcwd(base, sizeof base))
        return error_set(error, -EIO, "cannot find the working directory: %m");
    if (snprintf(absolute, PATH_MAX, "%s%s%s", base, *base ? "/" : "", folder) >= PATH_MAX)
        return error_set(error, -EINVAL, "this path is too long: %s", folder);
    return 0;
}

static FTS *start_walk(const char *folder)
{
    return fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
}

static bool was_examined(const FTSENT *entry)
{
    return entry->fts_info != FTS_NS && entry->fts_info != FTS_ERR;
}

uint64_t folder_disk_bytes(const char *folder)
{
    FTS *walk = start_walk(folder);
    if (!walk)
        return 0;
    uint64_t bytes = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (was_examined(entry) && entry->fts_info != FTS_DP)
            bytes += (uint64_t)entry->fts_statp->st_blocks * DEV_BSIZE;
    fts_close(walk);
    return bytes;
}

static int cannot_examine(const char *path, int code, struct error *error)
{
    return error_set(error, -ENOTSUP, "cannot tell who may write %s (%s)", path, strerror(code));
}

static int check_private(const char *path, uid_t owner, mode_t mode, struct error *error)
{
    if (owner != geteuid())
        return error_set(error, -ENOTSUP, "%s belongs to another user (uid %u)", path, owner);
    if (S_ISLNK(mode))
        return error_set(error, -ENOTSUP, "%s is a symbolic link, which may lead anywhere", path);
    if (mode & (S_IWGRP | S_IWOTH))
        return error_set(error, -ENOTSUP, "other users can write %s (chmod go-w stops that)", path);
    return 0;
}

/* A directory like /tmp will do: root can do anything anyway, and with the sticky bit nobody else
 * can rename what is ours. */
static int check_log_directory(const char *dir, struct error *error)
{
    struct stat file;
    if (stat(dir, &file) < 0)
        return cannot_examine(dir, errno, error);
    return check_private(dir, file.st_uid == 0 ? geteuid() : file.st_uid,
                         file.st_mode & S_ISVTX ? 0 : file.st_mode, error);
}

/* A live owner's compaction removes files while they are being listed. */
static int check_entry(const FTSENT *entry, struct error *error)
{
    if (was_examined(entry))
        return check_private(entry->fts_path, entry->fts_statp->st_uid, entry->fts_statp->st_mode,
                             error);
    bool has_gone = entry->fts_errno == ENOENT && entry->fts_level > FTS_ROOTLEVEL + 1;
    return has_gone ? 0 : cannot_examine(entry->fts_path, entry->fts_errno, error);
}

int folder_set_aside(const char *dir, const struct catalog_run *run, char new_id[PATH_MAX],
                     struct error *error)
{
    static const char suffix[] = "-diverged";
    char path[2 * PATH_MAX];
    struct error ignored;
    struct member_status member;
    for (size_t i = 0; i < run->member_count; i++)
        if (catalog_member_status(run->members[i].folder, &member, &ignored) == 0 &&
            member.state == MEMBER_RUNNING)
            return error_set(error, -EBUSY, "cannot set %s aside: process %d still uses it",
                             run->folder, member.program_pid);
    for (unsigned ordinal = 1;; ordinal++) {
        snprintf(new_id, PATH_MAX, "%.*s%s.%u", (int)(RUN_NAME_BYTES - sizeof suffix), run->name,
                 suffix, ordinal);
        snprintf(path, sizeof path, "%s/%s", dir, new_id);
        if (rename(run->folder, path) == 0)
            return 0;
        if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR)
            return error_set(error, -EIO, "cannot rename %s to %s: %m", run->folder, path);
    }
}

void folder_tell_durability(const char *absolute_dir)
{
    char path[PATH_MAX];
    struct log_medium medium;
    snprintf(path, sizeof path, "%s", absolute_dir);
    char *slash;
    while (access(path, F_OK) < 0 && (slash = strrchr(path, '/')) > path)
        *slash = '\0';
    if (log_find_medium(path, &medium, NULL) == 0 &&
        (strcmp(medium.kind, "memory") == 0 || strcmp(medium.kind, "dax") == 0))
        tell("%s is in memory, so the log survives %s", absolute_dir, medium.survives);
}

int folder_check_private(const char *dir, const struct catalog_run *run, struct error *error)
{
    int status = check_log_directory(dir, error);
    if (status < 0)
        return status;

    FTS *walk = start_walk(run->folder);
    if (!walk)
        return cannot_examine(run->folder, errno, error);
    for (const FTSENT *entry; status == 0 && (entry = fts_read(walk));)
        status = check_entry(entry, error);
    fts_close(walk);
    if (status == 0 && !run->record_is_private)
        return error_set(error, -ENOTSUP, "%s was not private when it was read", run->folder);
    return status;
}
