/* Finds where the newest version of an epoch's pages lies, by going backwards through the entries
 * alone. Each page of the epoch is one bit, extent after extent. */
#ifndef PKFT_LOGGER_SELECTION_H
#define PKFT_LOGGER_SELECTION_H

#include "logger/index.h"
#include "logger/page_record.h"

struct wanted_record {
    const struct record *record;
    uint64_t entries[MAX_PAGE_ENTRIES / 64];
};

struct selection {
    const struct log *log;
    const struct log_epoch *epoch;
    struct cursor cursor;
    struct page_record *pages;

    struct log_extent *extents;
    uint64_t *first_bit; /* of each extent, and then the end of the last */
    uint64_t *found, *zero;
    uint64_t *needed; /* with `is_narrowed`, no other page is looked for */
    bool is_narrowed;
    uint64_t missing_count, zero_count;
    ARRAY(struct wanted_record) wanted; /* newest first */
};

/* The caller releases it, after a failure too. */
int selection_init(struct selection *selection, const struct log *log,
                   const struct log_epoch *epoch, struct error *error);
void selection_release(struct selection *selection);

/* One of these is called, once. The first selects what log_read_changes() gives. */
int select_changes(struct selection *selection, uint64_t from);
int select_range(struct selection *selection, struct log_range range);

uint64_t wanted_bytes(const struct wanted_record *wanted);

/* Reads the data pages, oldest first, of those items of `wanted` that still have a record. */
int selection_visit_data(struct selection *selection, log_page_visitor *visit, void *context);
/* `bitmap` is `found` or `zero`. */
int selection_visit_runs(const struct selection *selection, const uint64_t *bitmap,
                         log_run_visitor *visit, void *context);

#endif
