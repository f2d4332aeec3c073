/* Allocates physical memory against each device's capacity, and fills it with garbage. */
#include "tests/simgpu/memory/backing.h"

#include <stdlib.h>
#include <sys/mman.h>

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

struct backing *backing_new(int device, uint64_t bytes)
{
    if (bytes > backing_free_bytes(device))
        return NULL;
    bytes = round_up(bytes, PAGE_BYTES);
    uint8_t *host = host_pages_map(bytes);
    if (!host)
        return NULL;

    used_bytes[device] += bytes;
    uint64_t chunks = divide_up(bytes, CHUNK_BYTES);
    struct backing backing = {
        .device = device,
        .references = 1,
        .host = host,
        .bytes = bytes,
        .written = must_allocate(bytes / PAGE_BYTES),
        .touched = must_allocate(chunks * sizeof(bool)),
        .untouched_chunks = chunks,
    };
    return must_copy(&backing, sizeof backing);
}

void backing_release(struct backing *backing)
{
    if (--backing->references > 0)
        return;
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
