/* Selects the versions of pages that an epoch holds. */
#include "logger/selection.h"

#include <errno.h>
#include <inttypes.h>

#include "logger/bitmap.h"
#include "logger/read_ahead.h"

#define PREFETCH_LEAD_BYTES ((int64_t)(16 * MIB))
/* Setting it up and taking it down costs as much as this gains. */
#define DIRECT_IO_BYTES (64 * MIB)

static int out_of_memory(const struct selection *selection)
{
    return path_error(selection->cursor.error, -ENOMEM, "read the pages of",
                      selection->log->folder);
}

static uint64_t page_count(const struct selection *selection)
{
    return selection->first_bit[selection->epoch->extent_count];
}

int selection_init(struct selection *selection, const struct log *log,
                   const struct log_epoch *epoch, struct error *error)
{
    *selection = (struct selection){
        .log = log, .epoch = epoch, .cursor = {.error = error, .headers_only = true}};
    size_t count = epoch->extent_count;
    int status = log_read_extents(log, epoch, &selection->extents, error);
    if (status < 0)
        return status;
    selection->first_bit = calloc(count + 1, sizeof *selection->first_bit);
    if (!selection->first_bit)
        return out_of_memory(selection);
    for (size_t i = 0; i < count; i++)
        selection->first_bit[i + 1] =
            selection->first_bit[i] + extent_page_count(&selection->extents[i]);

    selection->missing_count = page_count(selection);
    selection->found = bitmap_create(selection->missing_count);
    selection->zero = bitmap_create(selection->missing_count);
    selection->pages = malloc(sizeof *selection->pages);
    return selection->found && selection->zero && selection->pages ? 0 : out_of_memory(selection);
}

void selection_release(struct selection *selection)
{
    free(selection->wanted.items);
    free(selection->needed);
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

static uint64_t first_bit_of(const struct selection *selection, const struct log_extent *extent)
{
    return selection->first_bit[extent - selection->extents];
}

static bool is_missing(const struct selection *selection, uint64_t bit)
{
    return !bitmap_has(selection->found, bit) &&
           (!selection->is_narrowed || bitmap_has(selection->needed, bit));
}

/* Returns whether the entry holds the newest version of any page. */
static bool claim_pages(struct selection *selection, const struct page_entry *entry,
                        const struct log_extent *extent)
{
    uint64_t missing_before = selection->missing_count;
    uint64_t first = first_bit_of(selection, extent) + entry->page;
    for (uint64_t bit = first; bit < first + entry->count; bit++) {
        if (!is_missing(selection, bit))
            continue;
        bitmap_add(selection->found, bit);
        if (entry->encoding == ENCODING_ZERO) {
            bitmap_add(selection->zero, bit);
            selection->zero_count++;
        }
        selection->missing_count--;
    }
    return selection->missing_count < missing_before;
}

static int claim_from_entries(struct selection *selection)
{
    const struct page_record *pages = selection->pages;
    struct wanted_record wanted = {0};
    for (size_t i = pages->count; i-- > 0;) {
        const struct page_entry *entry = &pages->entries[i];
        const struct log_extent *extent = live_extent(selection, entry->extent);
        if (!extent)
            continue;
        int status = page_record_check_range(pages, entry, extent, selection->cursor.error);
        if (status < 0)
            return status;
        if (claim_pages(selection, entry, extent) && entry->encoding == ENCODING_RAW) {
            wanted.record = pages->record;
            bitmap_add(wanted.entries, i);
        }
    }
    if (wanted.record && ARRAY_PUSH(&selection->wanted, wanted) < 0)
        return out_of_memory(selection);
    return 0;
}

/* On another line, the extent of that id may be longer. */
static void need_pages(struct selection *selection, const struct log_extent *extent, uint64_t first,
                       uint64_t count)
{
    uint64_t end = min_u64(first + count, extent_page_count(extent));
    for (uint64_t page = first; page < end; page++)
        bitmap_add(selection->needed, first_bit_of(selection, extent) + page);
}

static int need_entries(struct selection *selection)
{
    for (size_t i = 0; i < selection->pages->count; i++) {
        const struct page_entry *entry = &selection->pages->entries[i];
        const struct log_extent *extent = live_extent(selection, entry->extent);
        if (extent)
            need_pages(selection, extent, entry->page, entry->count);
    }
    return 0;
}

/* Opening a log reads a base's references, and does not touch the records themselves. */
static void prefetch_entries(const struct log *log, const struct epoch_records *records)
{
    for (size_t i = records->end; i-- > records->first;) {
        const struct record *record = &log->records.items[i];
        if (record->header.type == RECORD_PAGES)
            segment_prefetch(record->segment, record->offset,
                             record_payload_offset(&record->header, record->offset));
    }
}

static int take_epoch(struct selection *selection, const struct log_epoch *epoch,
                      int (*take_entries)(struct selection *selection))
{
    const struct epoch_records *records = records_of(selection->log, epoch);
    if (epoch->is_base)
        prefetch_entries(selection->log, records);
    int status = 0;
    for (size_t i = records->end;
         status == 0 && selection->missing_count && i-- > records->first;) {
        const struct record *record = &selection->log->records.items[i];
        if (record->header.type == RECORD_PAGES)
            status = page_record_read_entries(selection->pages, &selection->cursor, record)
                         ?: take_entries(selection);
    }
    return status;
}

static int report_missing_page(const struct selection *selection)
{
    uint64_t bit = 0;
    while (!is_missing(selection, bit))
        bit++;
    size_t index = 0;
    while (selection->first_bit[index + 1] <= bit)
        index++;
    return page_is_missing(&records_of(selection->log, selection->epoch)->commit,
                           selection->extents[index].id, bit - selection->first_bit[index],
                           selection->cursor.error);
}

static int select_from_line(struct selection *selection, const struct log_epoch *epoch)
{
    int status = 0;
    for (; status == 0 && epoch && selection->missing_count;
         epoch = parent_of(selection->log, epoch))
        status = take_epoch(selection, epoch, claim_from_entries);
    return status == 0 && selection->missing_count ? report_missing_page(selection) : status;
}

static int select_needed(struct selection *selection, const struct log_epoch *epoch)
{
    selection->is_narrowed = true;
    selection->missing_count = 0;
    for (uint64_t word = 0; word <= page_count(selection) / 64; word++)
        selection->missing_count +=
            (uint64_t)__builtin_popcountll(selection->needed[word] & ~selection->found[word]);
    return select_from_line(selection, epoch);
}

static int need_extents_absent_from(struct selection *selection, const struct log_epoch *other)
{
    struct log_extent *extents;
    int status = log_read_extents(selection->log, other, &extents, selection->cursor.error);
    for (size_t i = 0; status == 0 && i < selection->epoch->extent_count; i++) {
        const struct log_extent *extent = &selection->extents[i];
        if (!log_extents_find(extents, other->extent_count, extent->id))
            need_pages(selection, extent, 0, extent_page_count(extent));
    }
    free(extents);
    return status;
}

/* What the other line changed after the fork must be taken from before it. */
static int undo_other_line(struct selection *selection, const struct log_epoch *other,
                           const struct log_epoch *fork)
{
    selection->needed = bitmap_create(page_count(selection));
    int status =
        selection->needed ? need_extents_absent_from(selection, other) : out_of_memory(selection);
    for (; status == 0 && other != fork; other = parent_of(selection->log, other))
        status = take_epoch(selection, other, need_entries);
    return status < 0 ? status : select_needed(selection, fork);
}

static const struct log_epoch *common_ancestor(const struct log *log, const struct log_epoch *a,
                                               const struct log_epoch *b)
{
    while (a && b && a != b)
        if (a->number > b->number)
            a = parent_of(log, a);
        else
            b = parent_of(log, b);
    return a == b ? a : NULL;
}

int select_changes(struct selection *selection, uint64_t from)
{
    const struct log *log = selection->log;
    const struct log_epoch *epoch = selection->epoch, *other = log_find_epoch(log, from);
    const struct log_epoch *fork = common_ancestor(log, epoch, other);
    if (!fork)
        return select_from_line(selection, epoch);
    int status = 0;
    for (; status == 0 && epoch != fork; epoch = parent_of(log, epoch))
        status = take_epoch(selection, epoch, claim_from_entries);
    return status < 0 || other == fork ? status : undo_other_line(selection, other, fork);
}

int select_range(struct selection *selection, struct log_range range)
{
    const struct log_extent *extent = live_extent(selection, range.extent);
    if (!extent || range.offset > extent->length || range.length > extent->length - range.offset)
        return error_set(selection->cursor.error, -EINVAL,
                         "epoch %" PRIu64 " has no %" PRIu64 " bytes at offset %" PRIu64
                         " of extent %" PRIu64,
                         selection->epoch->number, range.length, range.offset, range.extent);
    selection->needed = bitmap_create(page_count(selection));
    if (!selection->needed)
        return out_of_memory(selection);
    uint64_t first = range.offset / PAGE_BYTES;
    if (range.length)
        need_pages(selection, extent, first,
                   divide_up(range.offset + range.length, PAGE_BYTES) - first);
    return select_needed(selection, selection->epoch);
}

uint64_t wanted_bytes(const struct wanted_record *wanted)
{
    uint64_t pages = 0;
    for (size_t i = 0; i < COUNT_OF(wanted->entries); i++)
        pages += (uint64_t)__builtin_popcountll(wanted->entries[i]);
    return pages * PAGE_BYTES;
}

static int visit_record(struct selection *selection, const struct wanted_record *wanted,
                        const char *payload, log_page_visitor *visit, void *context)
{
    struct page_record *pages = selection->pages;
    int status = page_record_read_entries(pages, &selection->cursor, wanted->record);
    if (status == 0)
        status = payload ? page_record_check_data(pages, payload, wanted->entries,
                                                  selection->cursor.error)
                         : page_record_read_data(pages, &selection->cursor, wanted->entries);
    for (size_t i = 0; status >= 0 && i < pages->count; i++) {
        if (!pages->bytes[i])
            continue;
        const struct log_extent *extent = live_extent(selection, pages->entries[i].extent);
        status = visit(context, &(struct log_page){extent, (size_t)(extent - selection->extents),
                                                   pages->entries[i].page, pages->bytes[i]});
    }
    return status < 0 ? status : 0;
}

/* Returns how many bytes are on their way. A few pages are cheaper to read one by one. */
static uint64_t prefetch(struct read_ahead *direct, const struct wanted_record *wanted)
{
    const struct record *record = wanted->record;
    uint64_t bytes = record ? wanted_bytes(wanted) : 0;
    if (record && bytes >= record->header.payload_bytes / 8 && !read_ahead_add(direct, record))
        segment_prefetch(record->segment, record->offset,
                         record_end(&record->header, record->offset));
    return bytes;
}

static bool is_worth_direct_io(const struct selection *selection)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < selection->wanted.count && bytes < DIRECT_IO_BYTES; i++)
        bytes += selection->wanted.items[i].record ? wanted_bytes(&selection->wanted.items[i]) : 0;
    return bytes >= DIRECT_IO_BYTES;
}

int selection_visit_data(struct selection *selection, log_page_visitor *visit, void *context)
{
    const struct wanted_record *wanted = selection->wanted.items;
    struct read_ahead direct = {0};
    if (is_worth_direct_io(selection))
        read_ahead_start(&direct);
    size_t ahead = selection->wanted.count;
    int64_t lead_bytes = 0;
    int status = 0;
    for (size_t i = selection->wanted.count; status == 0 && i-- > 0;) {
        while (ahead && lead_bytes < PREFETCH_LEAD_BYTES && !read_ahead_is_full(&direct))
            lead_bytes += (int64_t)prefetch(&direct, &wanted[--ahead]);
        if (!wanted[i].record)
            continue;
        lead_bytes -= (int64_t)wanted_bytes(&wanted[i]);
        status = visit_record(selection, &wanted[i], read_ahead_take(&direct, wanted[i].record),
                              visit, context);
    }
    read_ahead_release(&direct);
    return status;
}

int selection_visit_runs(const struct selection *selection, const uint64_t *bitmap,
                         log_run_visitor *visit, void *context)
{
    for (size_t i = 0; i < selection->epoch->extent_count; i++) {
        uint64_t start = selection->first_bit[i], end = selection->first_bit[i + 1];
        for (uint64_t bit = start; (bit = bitmap_next(bitmap, true, bit, end)) < end;) {
            uint64_t count = bitmap_next(bitmap, false, bit, end) - bit;
            int status =
                visit(context, &(struct log_run){&selection->extents[i], i, bit - start, count});
            if (status < 0)
                return status;
            bit += count;
        }
    }
    return 0;
}
