/* The host fills a page ring for each context and posts a task for each batch, so reading the log
 * overlaps with the executor's copying. */
#include "shim/epoch/apply.h"

#include <errno.h>
#include <string.h>

enum {
    BATCH_PAGES = 512,
    INBOUND_SLOTS = 4 * BATCH_PAGES
};

struct inbound {
    struct page_ring on_host, on_device;
    uint64_t filled, posted;
};

struct applier {
    struct epochs *epochs;
    struct inbound inbound[MAX_CONTEXTS];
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

static void post_batch(struct inbound *inbound, struct tracker *tracker)
{
    ring_publish(inbound->on_host.ring, inbound->filled);
    executor_post(&tracker->executor,
                  (struct task){TASK_APPLY, inbound->filled - inbound->posted, inbound->on_device});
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
    struct inbound *inbound = &applier->inbound[extent->context];
    *page_ring_tag(inbound->on_host, inbound->filled) =
        (struct page_tag){extent->first_group, page, bytes ? PAGE_DATA : PAGE_ZERO};
    if (bytes)
        memcpy(page_ring_payload(inbound->on_host, inbound->filled), bytes, PAGE_BYTES);
    if (++inbound->filled - inbound->posted < BATCH_PAGES)
        return 0;

    struct epochs *epochs = applier->epochs;
    post_batch(inbound, &epochs->trackers[extent->context]);
    return epochs_advance(epochs, error) ?: epochs_wait(epochs, every_ring_has_room, error);
}

static int define_extents(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    return tracker_update(tracker, epochs->extents, &epochs->key, error);
}

static int read_digest(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    (void)epochs;
    return tracker_read_totals(tracker, error);
}

static int apply_and_verify(struct applier *applier, struct source *source, struct error *error)
{
    struct epochs *epochs = applier->epochs;
    struct digest expected;
    int status = epochs_for_all(epochs, define_extents, error)
                     ?: source->read(source, applier, &expected, error);
    if (status < 0)
        return status;

    /* Memory that is mapped twice is verified only once every context has applied its pages. */
    FOR_EACH_TRACKER (tracker, epochs)
        post_batch(&applier->inbound[tracker->slot], tracker);
    status = epochs_wait(epochs, epochs_is_drained, error);
    FOR_EACH_TRACKER (tracker, epochs)
        executor_post(&tracker->executor,
                      (struct task){.kind = TASK_VERIFY, .items = tracker->table.group_count});
    status = status ?: epochs_wait(epochs, epochs_is_drained, error) ?: epochs_for_all(epochs, read_digest, error);
    if (status < 0)
        return status;

    struct digest found = epochs_digest(epochs);
    if (memcmp(&found, &expected, sizeof found) != 0)
        return error_set(
            error, -EBADMSG,
            "the pages on the GPU do not have the epoch's digest; run pkft-inspect verify");
    return 0;
}

int apply_epoch(struct epochs *epochs, struct source *source, struct error *error)
{
    struct applier applier = {.epochs = epochs};
    int status = 0;
    FOR_EACH_TRACKER (tracker, epochs) {
        driver_enter(tracker->context);
        status = status ?: open_inbound(&applier.inbound[tracker->slot], error);
        driver_leave();
    }
    status = status ?: apply_and_verify(&applier, source, error);

    /* After a failure a lease may still be reading the rings, which then go with their contexts. */
    FOR_EACH_TRACKER (tracker, epochs) {
        driver_enter(tracker->context);
        if (!epochs_is_leased(epochs) && applier.inbound[tracker->slot].on_host.ring)
            driver.cuMemFreeHost(applier.inbound[tracker->slot].on_host.ring);
        driver_leave();
    }
    return status;
}
