/* Packs and unpacks the trees of archive.h. */
#include "tests/unit/disk/archive.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/folder.h"
#include "tests/unit/disk/require.h"
#include "tests/unit/logger/support.h"

void archive_add(struct buffer *archive, const char *path, const void *bytes, size_t length)
{
    buffer_append(archive, path, strlen(path) + 1);
    buffer_append(archive, &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
    REQUIRE(buffer_append(archive, bytes, length) == 0, "no memory");
}

bool archive_next(const struct buffer *archive, size_t *at, struct archived *file)
{
    uint32_t length;
    size_t left = archive->length - *at;
    size_t path_bytes = left ? strnlen(archive->bytes + *at, left) + 1 : 0;
    if (path_bytes < 2 || left < path_bytes + sizeof length)
        return false;
    char *path = archive->bytes + *at;
    memcpy(&length, path + path_bytes, sizeof length);
    *file = (struct archived){path, path + path_bytes + sizeof length,
                              min_u64(length, left - path_bytes - sizeof length),
                              path[path_bytes - 2] == '/'};
    *at += path_bytes + sizeof length + file->length;
    return true;
}

static int by_bytes(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
}

static int is_no_dot_link(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* `folder` ends with a slash, and its first `root_length` bytes are left out of paths. */
static void add_folder(const char *folder, size_t root_length, struct buffer *archive)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_no_dot_link, by_bytes);
    REQUIRE(count >= 0, "%s", folder);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        struct buffer bytes = {0};
        path_format(path, NULL, "%s%s/", folder, entries[i]->d_name);
        bool is_folder = access(path, F_OK) == 0;
        if (!is_folder) {
            path[strlen(path) - 1] = '\0';
            REQUIRE(buffer_read_file(&bytes, path) == 0, "%s", path);
        }
        archive_add(archive, path + root_length, bytes.bytes, bytes.length);
        if (is_folder)
            add_folder(path, root_length, archive);
        buffer_release(&bytes);
        free(entries[i]);
    }
    free(entries);
}

void archive_read_folder(const char *folder, struct buffer *archive)
{
    char root[PATH_MAX];
    path_format(root, NULL, "%s/", folder);
    add_folder(root, strlen(root), archive);
}

static void unpack_one(int root, const struct archived *file)
{
    if (file->path[0] == '/' || strstr(file->path, ".."))
        return;
    if (file->is_folder) {
        mkdirat(root, file->path, S_IRWXU);
        return;
    }
    int fd = openat(root, file->path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    REQUIRE(fd < 0 || (write_all(fd, file->bytes, file->length) == 0 && close(fd) == 0), "%s",
            file->path);
}

void archive_unpack(const struct buffer *archive, const char *folder)
{
    if (access(folder, F_OK) == 0)
        scratch_remove(folder);
    int root = mkdir(folder, S_IRWXU) == 0 ? open(folder, O_RDONLY | O_DIRECTORY) : -1;
    REQUIRE(root >= 0, "%s", folder);
    struct archived file;
    for (size_t at = 0; archive_next(archive, &at, &file);)
        unpack_one(root, &file);
    close(root);
}

void archive_make_scratch(char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "/dev/shm/pkft-test-XXXXXX");
    if (!mkdtemp(folder))
        scratch_create(folder);
}
