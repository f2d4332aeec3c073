/* Reads and checks a record of pages. */
#include "logger/page_record.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/checksum.h"
#include "logger/bitmap.h"

static int malformed(const struct record *record, struct error *error)
{
    return segment_damaged(record->segment, record->offset, error,
                           "a record's entries do not match its pages");
}

int page_record_read_entries(struct page_record *pages, struct cursor *cursor,
                             const struct record *record)
{
    uint32_t body_bytes = record_plain_bytes(&record->header);
    if (body_bytes > sizeof pages->entries || body_bytes % sizeof *pages->entries)
        return malformed(record, cursor->error);
    int status = cursor_read_body(cursor, record);
    if (status < 0)
        return status;
    pages->record = record;
    pages->count = body_bytes / sizeof *pages->entries;
    memcpy(pages->entries, cursor->body.items, body_bytes);

    uint64_t payload_bytes = 0;
    for (size_t i = 0; i < pages->count; i++) {
        const struct page_entry *entry = &pages->entries[i];
        if (entry->encoding > ENCODING_RAW)
            return segment_too_new(record->segment, record->offset, cursor->error,
                                   "an unknown encoding of pages");
        if (entry->encoding == ENCODING_RAW && entry->count != 1)
            return malformed(record, cursor->error);
        payload_bytes += entry->encoding == ENCODING_RAW ? PAGE_BYTES : 0;
        pages->bytes[i] = NULL;
    }
    return payload_bytes == record->header.payload_bytes ? 0 : malformed(record, cursor->error);
}

static uint64_t slot_offset(const struct page_record *pages, size_t slot)
{
    return record_payload_offset(&pages->record->header, pages->record->offset) + slot * PAGE_BYTES;
}

static int read_slots(const struct page_record *pages, struct cursor *cursor, size_t first,
                      size_t end)
{
    if (first == end)
        return 0;
    return cursor_read(cursor, pages->record->segment, slot_offset(pages, first),
                       cursor->body.items + first * PAGE_BYTES, (end - first) * PAGE_BYTES);
}

int page_record_check_data(struct page_record *pages, const char *payload, const uint64_t *wanted,
                           struct error *error)
{
    for (size_t i = 0, slot = 0; i < pages->count; i++) {
        const struct page_entry *entry = &pages->entries[i];
        if (entry->encoding != ENCODING_RAW)
            continue;
        const char *bytes = payload + slot++ * PAGE_BYTES;
        if (wanted && !bitmap_has(wanted, i))
            continue;
        if (checksum(bytes, PAGE_BYTES, 0) != entry->checksum)
            return segment_damaged(pages->record->segment, slot_offset(pages, slot - 1), error,
                                   "page %" PRIu32 " of extent %" PRIu64 " fails its checksum",
                                   entry->page, entry->extent);
        pages->bytes[i] = bytes;
    }
    return 0;
}

int page_record_read_data(struct page_record *pages, struct cursor *cursor, const uint64_t *wanted)
{
    if (ARRAY_RESERVE(&cursor->body, pages->record->header.payload_bytes) < 0)
        return path_error(cursor->error, -ENOMEM, "read", pages->record->segment->path);

    /* Each run of wanted slots is one read. */
    size_t first = 0, slot = 0;
    for (size_t i = 0; i < pages->count; i++) {
        if (pages->entries[i].encoding != ENCODING_RAW)
            continue;
        if (!wanted || bitmap_has(wanted, i)) {
            slot++;
            continue;
        }
        int status = read_slots(pages, cursor, first, slot);
        if (status < 0)
            return status;
        first = ++slot;
    }
    return read_slots(pages, cursor, first, slot)
               ?: page_record_check_data(pages, cursor->body.items, wanted, cursor->error);
}

int page_record_check_range(const struct page_record *pages, const struct page_entry *entry,
                            const struct log_extent *extent, struct error *error)
{
    if ((uint64_t)entry->page + entry->count <= extent_page_count(extent))
        return 0;
    return segment_damaged(pages->record->segment, pages->record->offset, error,
                           "a page lies beyond the end of extent %" PRIu64, extent->id);
}

int page_is_missing(const struct record *commit, uint64_t extent, uint64_t page,
                    struct error *error)
{
    return segment_damaged(commit->segment, commit->offset, error,
                           "the epoch committed here lacks page %" PRIu64 " of extent %" PRIu64,
                           page, extent);
}
