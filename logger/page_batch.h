/* Collects pages until they fill a record, so that they share its header and its write. */
#ifndef PKFT_LOGGER_PAGE_BATCH_H
#define PKFT_LOGGER_PAGE_BATCH_H

#include "logger/appender.h"

struct page_batch {
    struct appender *appender;
    struct page_entry entries[MAX_PAGE_ENTRIES];
    size_t entry_count, payload_bytes;
    char *payload, *payload_in_flight;
};

/* 0 or -ENOMEM. It is released after its appender, and after a failure too. */
int page_batch_init(struct page_batch *batch, struct appender *appender);
void page_batch_release(struct page_batch *batch);

/* The bytes are copied. */
int page_batch_add(struct page_batch *batch, uint64_t extent, uint32_t page, const void *bytes,
                   struct error *error);
int page_batch_add_zeros(struct page_batch *batch, uint64_t extent, uint64_t page, uint64_t count,
                         struct error *error);
int page_batch_flush(struct page_batch *batch, struct error *error);

#endif
