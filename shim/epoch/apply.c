/* The host fills a page ring for each context and posts a task for each batch, so reading the log
 * overlaps with the executor's copying. */
#include "shim/epoch/apply.h"

#include <errno.h>
#include <string.h>

enum {
    BATCH_PAGES = 512,
    INBOUND_SLOTS = 4 * BATCH_PAGES
};

struct applier {
    struct epochs *epochs;
    enum task_kind kind;
};

static int open_inbound(struct inbound *inbound, struct error *error)
{
    void *memory;
    CUdeviceptr on_device = 0;
    int status = DRIVER(error, cuMemHostAlloc, &memory, page_ring_bytes(INBOUND_SLOTS),
                        CU_MEMHOSTALLOC_DEVICEMAP);
    if (status < 0)
        return status;
    inbound->on_host = (struct page_ring){memset(memory, 0, sizeof(struct ring)), INBOUND_SLOTS};
    status = DRIVER(error, cuMemHostGetDevicePointer_v2, &on_device, memory, 0);
    inbound->on_device = (struct page_ring){(struct ring *)on_device, INBOUND_SLOTS};
    return status;
}

static void post_batch(const struct applier *applier, struct tracker *tracker)
{
    struct inbound *inbound = &tracker->inbound;
    ring_publish(inbound->on_host.ring, inbound->filled);
    executor_post(
        &tracker->executor,
        (struct task){applier->kind, inbound->filled - inbound->posted, inbound->on_device});
    inbound->posted = inbound->filled;
}

static bool every_ring_has_room(struct epochs *epochs)
{
    FOR_EACH_TRACKER (tracker, epochs)
        if (executor_task_count(&tracker->executor) >= INBOUND_SLOTS / BATCH_PAGES)
            return false;
    return true;
}

int apply_page(struct applier *applier, const struct extent *extent, uint32_t page,
               const void *bytes, struct error *error)
{
    struct inbound *inbound = &applier->epochs->trackers[extent->context].inbound;
    *page_ring_tag(inbound->on_host, inbound->filled) =
        (struct page_tag){extent->first_group, page, bytes ? PAGE_DATA : PAGE_ZERO};
    if (bytes)
        memcpy(page_ring_payload(inbound->on_host, inbound->filled), bytes, PAGE_BYTES);
    if (++inbound->filled - inbound->posted < BATCH_PAGES)
        return 0;

    struct epochs *epochs = applier->epochs;
    post_batch(applier, &epochs->trackers[extent->context]);
    return epochs_advance(epochs, error) ?: epochs_wait(epochs, every_ring_has_room, error);
}

static int prepare(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    return (tracker->inbound.on_device.ring ? 0 : open_inbound(&tracker->inbound, error))
               ?: tracker_update(tracker, epochs->extents, &epochs->key, error);
}

static int read_digest(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    (void)epochs;
    return tracker_read_totals(tracker, error);
}

static int put_pages(struct applier applier, struct source *source, struct digest *expected,
                     struct error *error)
{
    struct epochs *epochs = applier.epochs;
    int status = epochs_for_all(epochs, prepare, error);
    if (status < 0)
        return status;

    /* Even after a failure no page stays in a ring, to be applied with the next epoch's. */
    status = source->read(source, &applier, expected, error);
    FOR_EACH_TRACKER (tracker, epochs)
        post_batch(&applier, tracker);
    int drained = epochs_wait(epochs, epochs_is_drained, status < 0 ? NULL : error);
    return status ?: drained;
}

static int check_digest(struct epochs *epochs, struct digest expected, struct error *error)
{
    int status = epochs_for_all(epochs, read_digest, error);
    struct digest found = epochs_digest(epochs);
    if (status == 0 && memcmp(&found, &expected, sizeof found) != 0)
        return error_set(
            error, -EBADMSG,
            "the pages on the GPU do not have the epoch's digest; run pkft-inspect verify");
    return status;
}

static int verify(struct epochs *epochs, struct error *error)
{
    FOR_EACH_TRACKER (tracker, epochs)
        executor_post(&tracker->executor,
                      (struct task){.kind = TASK_VERIFY, .items = tracker->table.group_count});
    return epochs_wait(epochs, epochs_is_drained, error);
}

int apply_epoch(struct epochs *epochs, struct source *source, struct error *error)
{
    /* Memory that is mapped twice is verified only once every context has applied its pages. */
    struct digest expected = {{0, 0}};
    int status = put_pages((struct applier){epochs, TASK_APPLY}, source, &expected, error)
                     ?: verify(epochs, error) ?: check_digest(epochs, expected, error);

    /* After a failure a lease may still be reading the rings, which then go with their contexts. */
    FOR_EACH_TRACKER (tracker, epochs) {
        driver_enter(tracker->context);
        if (!epochs_is_leased(epochs) && tracker->inbound.on_host.ring)
            driver.cuMemFreeHost(tracker->inbound.on_host.ring);
        tracker->inbound = (struct inbound){0};
        driver_leave();
    }
    return status;
}

int apply_changes(struct epochs *epochs, struct source *source, struct error *error)
{
    struct digest expected = {{0, 0}};
    return put_pages((struct applier){epochs, TASK_PATCH}, source, &expected, error)
               ?: check_digest(epochs, expected, error);
}
