/* Sets the rig up, and plays the daemon's part. */
#include "tests/unit/shim/rig.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct rig rig;

static CUcontext open_software_gpu(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/lib/pkft/sim/libcuda.so.1", getenv("TEST_BUILDDIR") ?: ".");
    setenv("SIMGPU_MEMORY", "256MiB", 1);
    cr_assert_not_null(dlopen(path, RTLD_NOW), "%s", dlerror());
    cr_assert(driver_attach());

    CUcontext context;
    cr_assert_eq(driver.cuInit(0), CUDA_SUCCESS);
    cr_assert_eq(driver.cuCtxCreate_v2(&context, 0, 0), CUDA_SUCCESS);
    return context;
}

static void keep_commit(struct sink *sink, const struct channel_commit *commit,
                        const struct log_extent *extents, size_t count)
{
    (void)sink;
    size_t logged = 0;
    for (size_t i = 0; i < rig.extents.list.count; i++)
        logged += rig.extents.list.items[i].promise != PROMISE_IMMUTABLE;
    cr_assert_eq(count, logged);
    for (size_t i = 1; i < count; i++)
        cr_assert_lt(extents[i - 1].id, extents[i].id);
    rig.commit = *commit;
    rig.commits++;
}

static void keep_revocation(struct sink *sink, uint64_t count, const char *reason)
{
    (void)sink;
    (void)reason;
    rig.revoked += count;
}

static void take_page(struct page_ring pages, uint64_t position)
{
    struct page_tag tag = *page_ring_tag(pages, position);
    if (tag.content == PAGE_SKIPPED)
        return;
    cr_assert(tag.extent >= 1 && tag.extent <= MAX_EXTENTS && tag.page < MAX_EXTENT_PAGES);
    char *page = rig.pages[tag.extent] + (size_t)tag.page * PAGE_BYTES;
    if (tag.content == PAGE_ZERO)
        memset(page, 0, PAGE_BYTES);
    else
        memcpy(page, page_ring_payload(pages, position), PAGE_BYTES);
    *(tag.content == PAGE_ZERO ? &rig.zero_pages : &rig.data_pages) += 1;
    /* A slot that is published before it is filled must not pass for its last content. */
    memset(page_ring_tag(pages, position), 0xff, sizeof tag);
}

static int attend(struct sink *sink, uint64_t *durable_commits, struct error *error)
{
    (void)error;
    struct ring *ring = sink->pages.ring;
    while (!rig.is_stalled && ring_available(ring, ring->consumed)) {
        take_page(sink->pages, ring->consumed);
        ring_consume(ring, ring->consumed + 1);
    }
    if (ring->consumed >= rig.commit.page_position)
        *durable_commits = rig.commits;
    return 0;
}

void rig_open(uint64_t staging_pages)
{
    struct ring *ring = aligned_alloc(PAGE_BYTES, page_ring_bytes(SINK_SLOTS));
    memset(ring, 0, sizeof *ring);
    rig.sink = (struct sink){.pages = {ring, SINK_SLOTS},
                             .commit = keep_commit,
                             .revoke = keep_revocation,
                             .attend = attend};
    rig.epochs.sink = &rig.sink;
    rig.epochs.extents = &rig.extents;
    for (unsigned i = 0; i < PAGE_BYTES / 4; i++)
        for (unsigned half = 0; half < 2; half++)
            rig.epochs.key.words[half][i] = (uint32_t)digest_mix(2 * i + half + 1);
    cr_assert_eq(tracker_init(&rig.epochs.trackers[0], 0, open_software_gpu(),
                              staging_pages * PAGE_BYTES, &rig.error),
                 0, "%s", rig.error.text);
}

uint64_t rig_add(uint64_t offset, uint64_t length)
{
    static uint64_t id;
    CUdeviceptr address;
    cr_assert_eq(driver.cuMemAlloc_v2(&address, offset + length), CUDA_SUCCESS);
    rig.pages[++id] = calloc(MAX_EXTENT_PAGES, PAGE_BYTES);

    char *pattern = malloc(length);
    for (uint64_t i = 0; i < length; i++)
        pattern[i] = (char)(digest_mix(id << 32 | i / 64) | 1);
    cr_assert_eq(driver.cuMemcpyHtoD_v2(address + offset, pattern, length) |
                     driver.cuCtxSynchronize(),
                 CUDA_SUCCESS);
    free(pattern);
    struct extent extent = {
        .id = id, .address = address + offset, .length = length, .kind = EXTENT_ALLOCATION};
    cr_assert_eq(extents_add(&rig.extents, &extent), 0);
    return extent.address;
}

void rig_write_unseen(uint64_t address, unsigned char value, uint64_t length)
{
    cr_assert_eq(driver.cuMemsetD8_v2(address, value, length), CUDA_SUCCESS);
    cr_assert_eq(driver.cuStreamSynchronize(NULL), CUDA_SUCCESS);
}

void rig_write(uint64_t address, unsigned char value, uint64_t length)
{
    rig_write_unseen(address, value, length);
    write_set_add(&rig.epochs.written, (struct range){address, address + length});
}

static bool is_taken(struct epochs *epochs)
{
    return epochs_is_ready(epochs) &&
           !ring_available(rig.sink.pages.ring, rig.sink.pages.ring->consumed);
}

bool rig_cut(bool must_close)
{
    rig.data_pages = rig.zero_pages = 0;
    cr_assert_eq(capture_epoch(&rig.epochs, (struct capture_request){.must_close = must_close},
                               &rig.result, &rig.error),
                 0, "%s", rig.error.text);
    if (!rig.is_stalled)
        cr_assert_eq(epochs_wait(&rig.epochs, is_taken, &rig.error), 0, "%s", rig.error.text);
    return rig.result.is_committed;
}

void rig_check(void)
{
    struct digest digest = {{0, 0}};
    for (size_t i = 0; i < rig.extents.list.count; i++) {
        const struct extent *extent = &rig.extents.list.items[i];
        uint64_t padded = round_up(extent->length, PAGE_BYTES);
        char *memory = calloc(padded, 1);
        cr_assert_eq(driver.cuMemcpyDtoH_v2(memory, extent->address, extent->length), CUDA_SUCCESS);
        cr_assert_eq(memcmp(memory, rig.pages[extent->id], padded), 0, "extent %zu", i);
        for (uint32_t page = 0; page < padded / PAGE_BYTES; page++)
            digest_add(&digest, extent->id, page,
                       fingerprint_page(&rig.epochs.key, memory + (size_t)page * PAGE_BYTES));
        free(memory);
    }
    cr_assert_eq(memcmp(&digest, &rig.commit.cut.digest, sizeof digest), 0);
    cr_assert_eq(rig.sink.pages.ring->published, rig.commit.page_position);
}
