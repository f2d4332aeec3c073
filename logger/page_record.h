/* Decodes one record of pages: its entries first, then as much of its payload as is wanted. */
#ifndef PKFT_LOGGER_PAGE_RECORD_H
#define PKFT_LOGGER_PAGE_RECORD_H

#include "logger/segment.h"

struct page_record {
    const struct record *record;
    size_t count;
    struct page_entry entries[MAX_PAGE_ENTRIES];
    const char *bytes[MAX_PAGE_ENTRIES]; /* NULL, except for the data pages that have been read */
};

int page_record_read_entries(struct page_record *pages, struct cursor *cursor,
                             const struct record *record);

/* Reads and checks the data pages whose entries are in the bitmap; NULL wants them all. They lie in
 * the cursor, until its next use. */
int page_record_read_data(struct page_record *pages, struct cursor *cursor, const uint64_t *wanted);

/* The same, for a payload that is in memory already. */
int page_record_check_data(struct page_record *pages, const char *payload, const uint64_t *wanted,
                           struct error *error);

/* -EBADMSG if the entry reaches beyond the extent. */
int page_record_check_range(const struct page_record *pages, const struct page_entry *entry,
                            const struct log_extent *extent, struct error *error);

/* The -EBADMSG for an epoch that has no version of a page. */
int page_is_missing(const struct record *commit, uint64_t extent, uint64_t page,
                    struct error *error);

#endif
