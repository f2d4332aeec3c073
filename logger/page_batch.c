/* Fills one payload while the one before it is being written. */
#include "logger/page_batch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"

#define PAYLOAD_BYTES ((size_t)MAX_PAGE_ENTRIES * PAGE_BYTES)

int page_batch_init(struct page_batch *batch, struct appender *appender)
{
    batch->appender = appender;
    batch->entry_count = batch->payload_bytes = 0;
    batch->payload = storage_allocate_bulk(PAYLOAD_BYTES);
    batch->payload_in_flight = storage_allocate_bulk(PAYLOAD_BYTES);
    return batch->payload && batch->payload_in_flight ? 0 : -ENOMEM;
}

void page_batch_release(struct page_batch *batch)
{
    free(batch->payload_in_flight);
    free(batch->payload);
    batch->payload = batch->payload_in_flight = NULL;
}

int page_batch_flush(struct page_batch *batch, struct error *error)
{
    if (batch->entry_count == 0)
        return 0;
    char *filled = batch->payload;
    struct new_record record = {
        RECORD_PAGES, .fixed = {batch->entries, batch->entry_count * sizeof *batch->entries},
        .payload = {filled, batch->payload_bytes}};
    if (batch->payload_bytes) {
        batch->payload = batch->payload_in_flight;
        batch->payload_in_flight = filled;
    }
    batch->entry_count = batch->payload_bytes = 0;
    return appender_add(batch->appender, &record, error);
}

static int add_entry(struct page_batch *batch, struct page_entry entry, struct error *error)
{
    batch->entries[batch->entry_count++] = entry;
    return batch->entry_count == MAX_PAGE_ENTRIES ? page_batch_flush(batch, error) : 0;
}

int page_batch_add(struct page_batch *batch, uint64_t extent, uint32_t page, const void *bytes,
                   struct error *error)
{
    /* The checksum is of the copy, which nobody else can change. */
    void *copy = memcpy(batch->payload + batch->payload_bytes, bytes, PAGE_BYTES);
    batch->payload_bytes += PAGE_BYTES;
    return add_entry(
        batch, (struct page_entry){extent, page, 1, ENCODING_RAW, checksum(copy, PAGE_BYTES, 0)},
        error);
}

/* Returns how many of the pages the last entry has taken on. */
static uint64_t extend_zero_run(struct page_batch *batch, uint64_t extent, uint64_t page,
                                uint64_t count)
{
    struct page_entry *last = batch->entry_count ? &batch->entries[batch->entry_count - 1] : NULL;
    if (!last || last->encoding != ENCODING_ZERO || last->extent != extent ||
        (uint64_t)last->page + last->count != page)
        return 0;
    count = min_u64(count, MAX_ZERO_RUN - last->count);
    last->count += count;
    return count;
}

int page_batch_add_zeros(struct page_batch *batch, uint64_t extent, uint64_t page, uint64_t count,
                         struct error *error)
{
    int status = 0;
    for (uint64_t done = extend_zero_run(batch, extent, page, count);
         status == 0 && done < count;) {
        uint16_t run = (uint16_t)min_u64(count - done, MAX_ZERO_RUN);
        status = add_entry(
            batch, (struct page_entry){extent, (uint32_t)(page + done), run, ENCODING_ZERO, 0},
            error);
        done += run;
    }
    return status;
}
