/* Each chunk is a mapping of its own. A spilled one maps a file, so no descriptor stays open. */
#include "shim/epoch/spool.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/frozen_environment.h"

static size_t chunk_index(const struct spool *spool, uint64_t position)
{
    return position / SPOOL_CHUNK_BYTES - spool->start / SPOOL_CHUNK_BYTES;
}

static bool add_chunk(struct spool *spool)
{
    if (!spool->spare) {
        void *chunk = mmap(NULL, SPOOL_CHUNK_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        spool->spare = chunk == MAP_FAILED ? NULL : chunk;
    }
    if (!spool->spare || ARRAY_PUSH(&spool->chunks, spool->spare) < 0)
        return false;
    spool->spare = NULL;
    return true;
}

static void recycle(struct spool *spool, char *chunk)
{
    if (spool->spare)
        munmap(chunk, SPOOL_CHUNK_BYTES);
    else
        spool->spare = chunk;
}

void spool_append(struct spool *spool, const void *bytes, size_t length)
{
    while (length && !spool->failed) {
        size_t offset = spool->end % SPOOL_CHUNK_BYTES;
        spool->failed = offset == 0 && !add_chunk(spool);
        if (spool->failed)
            return;
        size_t part = min_u64(length, SPOOL_CHUNK_BYTES - offset);
        memcpy(spool->chunks.items[spool->chunks.count - 1] + offset, bytes, part);
        bytes = (const char *)bytes + part;
        length -= part;
        spool->end += part;
    }
}

const char *spool_read(const struct spool *spool, uint64_t position, size_t *length)
{
    size_t offset = position % SPOOL_CHUNK_BYTES;
    *length = min_u64(spool->end - position, SPOOL_CHUNK_BYTES - offset);
    return spool->chunks.items[chunk_index(spool, position)] + offset;
}

void spool_drop_before(struct spool *spool, uint64_t position)
{
    if (position <= spool->start)
        return;
    size_t dropped = chunk_index(spool, position);
    spool->start = position;
    if (dropped == 0)
        return;

    for (size_t i = 0; i < dropped; i++) {
        if (i < spool->spilled)
            munmap(spool->chunks.items[i], SPOOL_CHUNK_BYTES);
        else
            recycle(spool, spool->chunks.items[i]);
    }
    spool->spilled -= min_u64(spool->spilled, dropped);
    spool->chunks.count -= dropped;
    memmove(spool->chunks.items, spool->chunks.items + dropped,
            spool->chunks.count * sizeof(char *));
}

uint64_t spool_memory_bytes(const struct spool *spool)
{
    return (spool->chunks.count - spool->spilled) * SPOOL_CHUNK_BYTES;
}

/* A write beyond the limit on file sizes would send the program a signal. */
static int create_file(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < SPOOL_CHUNK_BYTES)
        return -1;
    const char *folder = frozen_getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/pkft-tape-XXXXXX", folder && *folder ? folder : "/var/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static bool spill_chunk(struct spool *spool)
{
    char **chunk = &spool->chunks.items[spool->spilled];
    int fd = create_file();
    if (fd < 0)
        return false;
    void *mapped = write_all(fd, *chunk, SPOOL_CHUNK_BYTES) == 0
                       ? mmap(NULL, SPOOL_CHUNK_BYTES, PROT_READ, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    close(fd);
    if (mapped == MAP_FAILED)
        return false;
    recycle(spool, *chunk);
    *chunk = mapped;
    spool->spilled++;
    return true;
}

void spool_spill(struct spool *spool, uint64_t limit)
{
    /* The last chunk is still being filled. */
    while (spool_memory_bytes(spool) > max_u64(limit, SPOOL_CHUNK_BYTES) && spill_chunk(spool))
        continue;
}

void spool_release(struct spool *spool)
{
    for (size_t i = 0; i < spool->chunks.count; i++)
        munmap(spool->chunks.items[i], SPOOL_CHUNK_BYTES);
    if (spool->spare)
        munmap(spool->spare, SPOOL_CHUNK_BYTES);
    free(spool->chunks.items);
    *spool = (struct spool){0};
}
