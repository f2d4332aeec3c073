/* Drives the shim's epoch layer by itself, with a sink that takes pages at once. For each round it
 * prints the GB/s of pkft and of the baseline. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "shim/epoch/apply.h"
#include "shim/epoch/capture.h"
#include "shim/memory/cards.h"
#include "tests/bench/device/gpu.h"
#include "tests/bench/device/shapes.h"

static struct extents extents;
static struct epochs epochs = {.extents = &extents};
static struct error error;
static CUdeviceptr memory;
static uint64_t bytes;
static char *pinned;
static struct channel_commit last_commit;
static uint64_t commits;

static void require(int status)
{
    if (status >= 0)
        return;
    fprintf(stderr, "epochs: %s\n", error.text);
    exit(1);
}

static void keep_commit(struct sink *sink, const struct channel_commit *commit,
                        const struct log_extent *list, size_t count)
{
    (void)sink, (void)list, (void)count;
    last_commit = *commit;
    commits++;
}

static int take_pages(struct sink *sink, uint64_t *durable_commits, struct error *unused)
{
    (void)unused;
    struct ring *ring = sink->pages.ring;
    ring_consume(ring, load_acquire(&ring->published));
    if (ring->consumed >= last_commit.page_position)
        *durable_commits = commits;
    return 0;
}

static void open_epochs(uint64_t staging_bytes)
{
    static struct sink sink = {.commit = keep_commit, .attend = take_pages};
    struct ring *ring = aligned_alloc(PAGE_BYTES, page_ring_bytes(CHANNEL_PAGE_SLOTS));
    if (!ring)
        abort();
    sink.pages = (struct page_ring){memset(ring, 0, sizeof *ring), CHANNEL_PAGE_SLOTS};
    epochs.sink = &sink;
    for (unsigned i = 0; i < 2 * PAGE_BYTES / 4; i++)
        epochs.key.words[i % 2][i / 2] = (uint32_t)digest_mix(i + 1);
    require(tracker_init(&epochs.trackers[0], 0, gpu_open(), staging_bytes, &error));
}

static void protect(CUdeviceptr address)
{
    memory = address;
    struct extent extent = {.id = 1, .address = memory, .length = bytes, .kind = EXTENT_ALLOCATION};
    require(extents_add(&extents, &extent) < 0 ? error_no_memory(&error) : 0);
}

static void scan(void)
{
    struct capture_result result;
    epochs.written.everything = true;
    require(capture_epoch(&epochs, (struct capture_request){.must_close = true}, &result, &error));
}

static void drain(void)
{
    require(epochs_wait(&epochs, epochs_is_ready, &error));
}

static void read_plainly(void)
{
    CUdeviceptr nowhere = 0;
    gpu_launch(gpu_kernel("read_all"), bytes / 16 / READ_CHUNKS, (void *[]){&memory, &nowhere});
    CHECK(cuStreamSynchronize(NULL));
}

static void download(void)
{
    CHECK(cuMemcpyDtoH_v2(pinned, memory, bytes));
}

static void upload(void)
{
    CHECK(cuMemcpyHtoD_v2(memory, pinned, bytes));
    CHECK(cuStreamSynchronize(NULL));
}

static int read_pinned(struct source *source, struct applier *applier, struct digest *expected,
                       struct error *failure)
{
    (void)source;
    int status = 0;
    *expected = last_commit.cut.digest;
    for (uint32_t page = 0; page < bytes / PAGE_BYTES && status == 0; page++)
        status = apply_page(applier, extents.list.items, page, pinned + (size_t)page * PAGE_BYTES,
                            failure);
    return status;
}

static void apply(void)
{
    require(apply_epoch(&epochs, &(struct source){read_pinned}, &error));
}

/* Its first lease starts within the cut, a moment before the clock. */
static void stage_everything(void)
{
    static unsigned char value;
    CHECK(cuMemsetD8_v2(memory, 1 + value++ % 255, bytes));
    CHECK(cuStreamSynchronize(NULL));
    scan();
}

/* As in a new process, no fingerprint is known and the memory holds something else. */
static void forget_everything(void)
{
    download();
    CHECK(cuMemsetD8_v2(memory, 0, bytes));
    CHECK(cuStreamSynchronize(NULL));
    require(epochs_forget(&epochs, extents.list.items) < 0 ? error_no_memory(&error) : 0);
}

static double rate_of(void (*step)(void))
{
    uint64_t start = clock_now_ns();
    step();
    return (double)bytes / (double)(clock_now_ns() - start);
}

static const struct comparison {
    const char *name;
    void (*prepare)(void), (*subject)(void), (*baseline)(void);
} comparisons[] = {
    {"scan", drain, scan, read_plainly},
    {"drain", stage_everything, drain, download},
    {"apply", forget_everything, apply, upload},
};

static void compare(const struct comparison *comparison, uint64_t rounds)
{
    open_epochs(comparison->subject == drain ? bytes : min_u64(bytes, 64 * MIB));
    protect(gpu_allocate(bytes));
    if (comparison->subject != scan)
        CHECK(cuMemHostAlloc((void **)&pinned, bytes, 0));
    scan();
    drain();
    read_plainly();
    while (rounds--) {
        comparison->prepare();
        double ours = rate_of(comparison->subject);
        printf("%f %f\n", ours, rate_of(comparison->baseline));
    }
}

static int define_extents(struct epochs *unused, struct tracker *tracker, struct error *failure)
{
    (void)unused;
    return tracker_update(tracker, &extents, &epochs.key, failure);
}

static int cut_without_audit(struct epochs *unused, struct tracker *tracker, struct error *failure)
{
    (void)unused;
    return tracker_fold(tracker, &(struct write_set){.cards = true}, failure)
               ?: tracker_clear_cards(tracker, failure)
               ?: tracker_capture(tracker, (struct audit_slice){0}, failure);
}

/* For the software GPU's counts. No page is pending, as after a first epoch, which would take long.
 */
static void cut_after_one_page(void)
{
    CUdeviceptr address;
    open_epochs(MIB);
    CHECK(cuMemAlloc_v2(&address, bytes));
    protect(address);
    require(epochs_for_all(&epochs, define_extents, &error));
    const struct tracker *tracker = &epochs.trackers[0];
    CHECK(cuMemsetD2D32_v2((CUdeviceptr)&tracker->table.groups->head.pending, sizeof(struct group),
                           0, 1, tracker->table.group_count));

    uint64_t card = (memory + bytes / 2) / PAGE_BYTES % CARD_COUNT;
    CHECK(cuMemsetD8_v2(cards_address(0) + card, CARD_DIRTY, 1));
    CHECK(cuStreamSynchronize(NULL));
    require(epochs_for_all(&epochs, cut_without_audit, &error));
    printf("%ju\n", (uintmax_t)tracker->totals->counts.changed);
}

int main(int argc, char **argv)
{
    driver_load();
    bytes = argc > 2 ? strtoull(argv[2], NULL, 10) * MIB : 0;
    if (argc == 3 && strcmp(argv[1], "one-page") == 0) {
        cut_after_one_page();
        return 0;
    }
    for (size_t i = 0; argc == 4 && i < COUNT_OF(comparisons); i++) {
        if (strcmp(argv[1], comparisons[i].name) == 0) {
            compare(&comparisons[i], strtoull(argv[3], NULL, 10));
            return 0;
        }
    }
    fprintf(stderr, "usage: epochs scan|drain|apply MIB ROUNDS, or epochs one-page MIB\n");
    return 2;
}
