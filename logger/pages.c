/* Streams an epoch's pages. A first pass goes backwards through the entries alone, to find each
 * page's newest version; a second goes forwards and reads only those. */
#include <errno.h>

#include "logger/bitmap.h"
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
    uint64_t *first_bit; /* of each extent in the bitmaps, and then the end of the last */
    uint64_t *found, *zero;
    uint64_t missing_count;
    ARRAY(struct wanted_record) wanted; /* newest first */
};

static int out_of_memory(const struct selection *selection)
{
    return path_error(selection->cursor.error, -ENOMEM, "read the pages of",
                      selection->log->folder);
}

static int selection_init(struct selection *selection)
{
    size_t count = selection->epoch->extent_count;
    int status = log_read_extents(selection->log, selection->epoch, &selection->extents,
                                  selection->cursor.error);
    if (status < 0)
        return status;
    selection->first_bit = calloc(count + 1, sizeof *selection->first_bit);
    if (!selection->first_bit)
        return out_of_memory(selection);
    for (size_t i = 0; i < count; i++)
        selection->first_bit[i + 1] =
            selection->first_bit[i] + extent_page_count(&selection->extents[i]);

    selection->missing_count = selection->first_bit[count];
    selection->found = bitmap_create(selection->missing_count);
    selection->zero = bitmap_create(selection->missing_count);
    selection->pages = malloc(sizeof *selection->pages);
    return selection->found && selection->zero && selection->pages ? 0 : out_of_memory(selection);
}

static void selection_release(struct selection *selection)
{
    free(selection->wanted.items);
    free(selection->zero);
    free(selection->found);
    free(selection->first_bit);
    free(selection->extents);
    free(selection->pages);
    cursor_release(&selection->cursor);
}

static const struct log_extent *live_extent(const struct selection *selection, uint64_t id)
{
    return log_extents_find(selection->extents, selection->epoch->extent_count, id);
}

/* Returns whether the entry holds the newest version of any page. */
static bool claim_pages(struct selection *selection, const struct page_entry *entry,
                        const struct log_extent *extent)
{
    uint64_t missing_before = selection->missing_count;
    uint64_t first = selection->first_bit[extent - selection->extents] + entry->page;
    for (uint64_t bit = first; bit < first + entry->count; bit++) {
        if (bitmap_has(selection->found, bit))
            continue;
        bitmap_add(selection->found, bit);
        if (entry->encoding == ENCODING_ZERO)
            bitmap_add(selection->zero, bit);
        selection->missing_count--;
    }
    return selection->missing_count < missing_before;
}

static int select_from_record(struct selection *selection, const struct record *record)
{
    struct page_record *pages = selection->pages;
    int status = page_record_read_entries(pages, &selection->cursor, record);
    if (status < 0)
        return status;

    struct wanted_record wanted = {0};
    for (size_t i = pages->count; i-- > 0;) {
        const struct page_entry *entry = &pages->entries[i];
        const struct log_extent *extent = live_extent(selection, entry->extent);
        if (!extent)
            continue;
        status = page_record_check_range(pages, entry, extent, selection->cursor.error);
        if (status < 0)
            return status;
        if (claim_pages(selection, entry, extent) && entry->encoding == ENCODING_RAW) {
            wanted.record = record;
            bitmap_add(wanted.entries, i);
        }
    }
    if (wanted.record && ARRAY_PUSH(&selection->wanted, wanted) < 0)
        return out_of_memory(selection);
    return 0;
}

static int select_from_epoch(struct selection *selection, const struct log_epoch *epoch)
{
    const struct epoch_records *records = records_of(selection->log, epoch);
    int status = 0;
    for (size_t i = records->end; status == 0 && selection->missing_count && i-- > records->first;)
        if (selection->log->records.items[i].header.type == RECORD_PAGES)
            status = select_from_record(selection, &selection->log->records.items[i]);
    return status;
}

static int report_missing_page(const struct selection *selection)
{
    uint64_t bit = bitmap_first_absent(selection->found);
    size_t index = 0;
    while (selection->first_bit[index + 1] <= bit)
        index++;
    return page_is_missing(&records_of(selection->log, selection->epoch)->commit,
                           selection->extents[index].id, bit - selection->first_bit[index],
                           selection->cursor.error);
}

static int select_from_line(struct selection *selection)
{
    const struct log_epoch *epoch = selection->epoch;
    int status;
    do {
        status = select_from_epoch(selection, epoch);
        epoch = log_find_epoch(selection->log, epoch->parent);
    } while (status == 0 && epoch && selection->missing_count);
    return status == 0 && selection->missing_count ? report_missing_page(selection) : status;
}

static int visit_record(struct selection *selection, const struct wanted_record *wanted,
                        log_page_visitor *visit, void *context)
{
    struct page_record *pages = selection->pages;
    int status = page_record_read_entries(pages, &selection->cursor, wanted->record);
    if (status == 0)
        status = page_record_read_data(pages, &selection->cursor, wanted->entries);
    for (size_t i = 0; status >= 0 && i < pages->count; i++) {
        if (!pages->bytes[i])
            continue;
        const struct log_extent *extent = live_extent(selection, pages->entries[i].extent);
        status = visit(context, &(struct log_page){extent, (size_t)(extent - selection->extents),
                                                   pages->entries[i].page, pages->bytes[i]});
    }
    return status;
}

static int visit_zeros(const struct selection *selection, size_t index, log_page_visitor *visit,
                       void *context)
{
    uint64_t first = selection->first_bit[index];
    int status = 0;
    for (uint64_t bit = first; status >= 0 && bit < selection->first_bit[index + 1]; bit++)
        if (bitmap_has(selection->zero, bit))
            status = visit(context, &(struct log_page){&selection->extents[index], index,
                                                       (uint32_t)(bit - first), NULL});
    return status;
}

static int read_selected(const struct log *log, const struct log_epoch *epoch, bool whole_line,
                         log_page_visitor *visit, void *context, struct error *error)
{
    struct selection selection = {
        .log = log, .epoch = epoch, .cursor = {.error = error, .headers_only = true}};
    int status = selection_init(&selection);
    if (status == 0)
        status = whole_line ? select_from_line(&selection) : select_from_epoch(&selection, epoch);

    cursor_release(&selection.cursor);
    selection.cursor = (struct cursor){.error = error};
    for (size_t i = selection.wanted.count; status >= 0 && i-- > 0;)
        status = visit_record(&selection, &selection.wanted.items[i], visit, context);
    for (size_t i = 0; status >= 0 && i < epoch->extent_count; i++)
        status = visit_zeros(&selection, i, visit, context);
    selection_release(&selection);
    return status < 0 ? status : 0;
}

int log_read_pages(const struct log *log, const struct log_epoch *epoch, log_page_visitor *visit,
                   void *context, struct error *error)
{
    return read_selected(log, epoch, true, visit, context, error);
}

int log_read_changes(const struct log *log, const struct log_epoch *epoch, log_page_visitor *visit,
                     void *context, struct error *error)
{
    return read_selected(log, epoch, false, visit, context, error);
}
