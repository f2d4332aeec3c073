/* An entry is an answer, then a checksum of it and its key. It is written under a name of its own
 * and renamed; it is not synced, since the checksum refuses whatever a crash leaves. The entries
 * that were used longest ago make room, and so do files that a killed writer left. */
#include "ptxrewrite/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/array.h"
#include "common/clock.h"

enum {
    KEY_DIGITS = 2 * sizeof(XXH128_hash_t),
    NAME_BYTES = 2 * KEY_DIGITS + 1,
};

static XXH128_hash_t hash_pair(XXH128_hash_t first, const void *bytes, size_t length)
{
    XXH128_hash_t pair[] = {first, XXH3_128bits(bytes, length)};
    return XXH3_128bits(pair, sizeof pair);
}

static bool make_key(XXH128_hash_t *key, const struct buffer *input, const char *options)
{
    struct buffer program = {0};
    bool was_read = buffer_read_file(&program, "/proc/self/exe") == 0;
    *key = hash_pair(XXH3_128bits(options, strlen(options)), program.bytes, program.length);
    *key = hash_pair(*key, input->bytes, input->length);
    buffer_release(&program);
    return was_read;
}

/* Opens a folder within `parent`, making it if need be, and closes `parent`. */
static int descend(int parent, const char *name)
{
    if (parent == -1)
        return -1;
    mkdirat(parent, name, 0700);
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent != AT_FDCWD)
        close(parent);
    return folder;
}

/* An entry is code that will run, so no one else may be able to write one. */
static int only_if_private(int folder)
{
    struct stat status;
    if (folder < 0 || (fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
                       (status.st_mode & (S_IRWXG | S_IRWXO)) == 0))
        return folder;
    close(folder);
    return -1;
}

/* The XDG specification says to ignore a relative path. */
static int open_cache_home(void)
{
    const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (chosen && chosen[0] == '/')
        return descend(AT_FDCWD, chosen);
    if (home && home[0] == '/')
        return descend(open(home, O_PATH | O_DIRECTORY | O_CLOEXEC), ".cache");
    return -1;
}

void cache_open(struct cache_slot *slot, uint64_t limit_bytes, const struct buffer *input,
                const char *options)
{
    *slot = (struct cache_slot){.shelf = -1, .shelf_bytes = limit_bytes / CACHE_SHELVES};
    if (!make_key(&slot->key, input, options))
        return;
    snprintf(slot->name, sizeof slot->name, "%016" PRIx64 "%016" PRIx64, slot->key.high64,
             slot->key.low64);
    const char first_digit[] = {slot->name[0], '\0'};
    int root = only_if_private(descend(descend(open_cache_home(), "pkft"), "twins"));
    slot->shelf = descend(root, first_digit);
}

void cache_close(struct cache_slot *slot)
{
    if (slot->shelf >= 0)
        close(slot->shelf);
    slot->shelf = -1;
}

static bool strip_checksum(const struct cache_slot *slot, struct buffer *entry)
{
    if (entry->length < sizeof(XXH128_hash_t))
        return false;
    entry->length -= sizeof(XXH128_hash_t);
    XXH128_hash_t sum = hash_pair(slot->key, entry->bytes, entry->length);
    bool matches = memcmp(&sum, entry->bytes + entry->length, sizeof sum) == 0;
    entry->bytes[entry->length] = '\0';
    return matches;
}

bool cache_load(const struct cache_slot *slot, struct buffer *answer)
{
    int fd = slot->shelf < 0 ? -1 : openat(slot->shelf, slot->name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_valid = buffer_read_fd(answer, fd) == 0 && strip_checksum(slot, answer);
    if (is_valid)
        futimens(fd, NULL);
    else
        buffer_release(answer);
    close(fd);
    return is_valid;
}

struct file {
    char name[NAME_BYTES];
    uint64_t bytes, used_ns;
};

typedef ARRAY(struct file) file_list;

static uint64_t charge_for(uint64_t bytes)
{
    return max_u64(bytes, CACHE_LEAST_ENTRY_BYTES);
}

/* Passes over files that are not named as entries are. */
static int list_shelf(int shelf, file_list *files)
{
    struct dirent **names;
    int count = scandirat(shelf, ".", &names, NULL, NULL);
    if (count < 0)
        return -errno;
    int result = ARRAY_RESERVE(files, (size_t)count);
    for (int i = 0; i < count; i++) {
        const char *name = names[i]->d_name;
        struct stat status;
        if (result == 0 && strspn(name, "0123456789abcdef") == KEY_DIGITS &&
            strlen(name) < NAME_BYTES && fstatat(shelf, name, &status, 0) == 0) {
            struct file *file = &files->items[files->count++];
            memcpy(file->name, name, strlen(name) + 1);
            file->bytes = charge_for((uint64_t)status.st_size);
            file->used_ns =
                (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;
        }
        free(names[i]);
    }
    free(names);
    return result;
}

static int newest_first(const void *a, const void *b)
{
    const struct file *first = a, *second = b;
    return (first->used_ns < second->used_ns) - (first->used_ns > second->used_ns);
}

static bool make_room(const struct cache_slot *slot, uint64_t wanted_bytes)
{
    file_list files = {0};
    bool can_fit = wanted_bytes <= slot->shelf_bytes && list_shelf(slot->shelf, &files) == 0;
    if (files.count > 0)
        qsort(files.items, files.count, sizeof *files.items, newest_first);
    for (size_t i = 0; i < files.count; i++) {
        wanted_bytes += files.items[i].bytes;
        if (wanted_bytes > slot->shelf_bytes)
            unlinkat(slot->shelf, files.items[i].name, 0);
    }
    free(files.items);
    return can_fit;
}

void cache_store(const struct cache_slot *slot, const struct buffer *answer)
{
    if (slot->shelf < 0 || !make_room(slot, charge_for(answer->length + sizeof(XXH128_hash_t))))
        return;
    char draft[NAME_BYTES];
    snprintf(draft, sizeof draft, "%s.%x.%" PRIx64, slot->name, getpid(), clock_wall_ns());
    int fd = openat(slot->shelf, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    XXH128_hash_t sum = hash_pair(slot->key, answer->bytes, answer->length);
    bool is_whole =
        write_all(fd, answer->bytes, answer->length) == 0 && write_all(fd, &sum, sizeof sum) == 0;
    if (close(fd) < 0 || !is_whole || renameat(slot->shelf, draft, slot->shelf, slot->name) < 0)
        unlinkat(slot->shelf, draft, 0);
}
