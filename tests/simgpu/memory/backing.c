/* Allocates physical memory against each device's capacity, and fills it with garbage. */
#include "tests/simgpu/memory/backing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/util.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"

#define CHUNK_BYTES (2 * MIB)

static uint64_t used_bytes[MAX_DEVICES];

/* The driver and other programs hold some memory, never quite the same amount. */
uint64_t backing_free_bytes(int device)
{
    static uint64_t foreign_bytes;
    if (!foreign_bytes)
        foreign_bytes = (1 + entropy() % (settings.memory_bytes / 128 / PAGE_BYTES)) * PAGE_BYTES;
    return round_down(settings.memory_bytes, PAGE_BYTES) - foreign_bytes - used_bytes[device];
}

void *host_pages_map(uint64_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, bytes, MADV_DONTFORK);
    if (bytes >= CHUNK_BYTES)
        madvise(pages, bytes, MADV_HUGEPAGE);
    return pages;
}

void fill_with_garbage(void *memory, uint64_t bytes)
{
    uint64_t *words = memory;
    uint64_t value = entropy(), step = entropy() | 1;
    for (uint64_t i = 0; i < bytes / sizeof *words; i++, value += step)
        words[i] = value ^ value >> 29;
}

static struct backing *wrap(int device, uint8_t *host, uint64_t bytes)
{
    uint64_t chunks = divide_up(bytes, CHUNK_BYTES);
    struct backing backing = {
        .device = device,
        .references = 1,
        .host = host,
        .bytes = bytes,
        .written = must_allocate(bytes / PAGE_BYTES),
        .touched = must_allocate(chunks * sizeof(bool)),
        .untouched_chunks = chunks,
        .fd = -1,
    };
    return must_copy(&backing, sizeof backing);
}

struct backing *backing_new(int device, uint64_t bytes)
{
    if (bytes > backing_free_bytes(device))
        return NULL;
    bytes = round_up(bytes, PAGE_BYTES);
    uint8_t *host = host_pages_map(bytes);
    if (!host)
        return NULL;
    used_bytes[device] += bytes;
    return wrap(device, host, bytes);
}

static void *map_file(void *place, uint64_t bytes, int fd)
{
    void *pages =
        mmap(place, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (place ? MAP_FIXED : 0), fd, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, bytes, MADV_DONTFORK);
    return pages;
}

int backing_share(struct backing *backing)
{
    if (backing->fd >= 0)
        return 0;
    int fd = memfd_create("simgpu", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    backing_touch(backing, 0, backing->bytes);
    int result = write_all(fd, backing->host, backing->bytes);
    if (result < 0) {
        close(fd);
        return result;
    }
    must(map_file(backing->host, backing->bytes, fd) ? 0 : -ENOMEM);
    backing->fd = fd;
    return 0;
}

struct backing *backing_import(int device, int fd, uint64_t bytes)
{
    uint8_t *host = map_file(NULL, bytes, fd);
    if (!host) {
        close(fd);
        return NULL;
    }
    struct backing *backing = wrap(device, host, bytes);
    memset(backing->touched, true, backing->untouched_chunks * sizeof(bool));
    backing->untouched_chunks = 0;
    backing->fd = fd;
    backing->is_imported = true;
    return backing;
}

void backing_release(struct backing *backing)
{
    if (--backing->references > 0)
        return;
    if (backing->fd >= 0)
        close(backing->fd);
    if (!backing->is_imported)
        used_bytes[backing->device] -= backing->bytes;
    munmap(backing->host, backing->bytes);
    free(backing->written);
    free(backing->touched);
    free(backing);
}

void backing_touch(struct backing *backing, uint64_t offset, uint64_t bytes)
{
    for (uint64_t at = round_down(offset, CHUNK_BYTES); at < offset + bytes; at += CHUNK_BYTES) {
        if (backing->touched[at / CHUNK_BYTES])
            continue;
        fill_with_garbage(backing->host + at, min_u64(CHUNK_BYTES, backing->bytes - at));
        backing->touched[at / CHUNK_BYTES] = true;
        backing->untouched_chunks--;
    }
}

struct range backing_touch_around(struct backing *backing, uint64_t offset)
{
    backing_touch(backing, offset, 1);
    if (backing->untouched_chunks == 0)
        return (struct range){0, backing->bytes};

    uint64_t start = round_down(offset, CHUNK_BYTES), end = start;
    while (start > 0 && backing->touched[start / CHUNK_BYTES - 1])
        start -= CHUNK_BYTES;
    while (end < backing->bytes && backing->touched[end / CHUNK_BYTES])
        end += CHUNK_BYTES;
    return (struct range){start, min_u64(end, backing->bytes) - start};
}
