/* Answers from an open log's index: its epochs, and their extents, regions, blob and tape. */
#include "logger/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "logger/index.h"

const char *log_loss(const struct log *log)
{
    return *log->loss.text ? log->loss.text : NULL;
}

const char *log_protection_ended(const struct log *log)
{
    for (size_t i = log->notes.count; i-- > 0 && log->notes.items[i].branch == log->scan.branch;)
        if (log->notes.items[i].kind == NOTE_PROTECTION_ENDED)
            return log->notes.items[i].text;
    return NULL;
}

const struct log_branch *log_branches(const struct log *log, size_t *count)
{
    *count = log->branches.count;
    return log->branches.items;
}

const struct log_epoch *log_epochs(const struct log *log, size_t *count)
{
    *count = log->epochs.count;
    return log->epochs.items;
}

const struct log_note *log_notes(const struct log *log, size_t *count)
{
    *count = log->notes.count;
    return log->notes.items;
}

static int compare_number(const void *number, const void *epoch)
{
    uint64_t a = *(const uint64_t *)number, b = ((const struct log_epoch *)epoch)->number;
    return (a > b) - (a < b);
}

const struct log_epoch *log_find_epoch(const struct log *log, uint64_t number)
{
    return log->epochs.count ? bsearch(&number, log->epochs.items, log->epochs.count,
                                       sizeof *log->epochs.items, compare_number)
                             : NULL;
}

const struct log_epoch *log_current_tip(const struct log *log)
{
    return log_find_epoch(log, log->scan.newest_epoch);
}

bool log_epoch_is_durable(const struct log *log, const struct log_epoch *epoch)
{
    return epoch != &log->epochs.items[log->epochs.count - 1] || epoch->is_base ||
           epoch->branch != log->scan.branch || log->head.seal == records_of(log, epoch)->seal;
}

static int explain_no_epoch(const struct log *log, struct error *error)
{
    if (log_loss(log) && log->head.epoch)
        return error_set(error, -EBADMSG, "%s", log_loss(log));
    for (size_t i = log->notes.count; i-- > 0;)
        if (log->notes.items[i].kind == NOTE_PROTECTION_ENDED)
            return error_set(error, -ENOENT,
                             "%s has no epoch, because protection ended before the first: %s",
                             log->folder, log->notes.items[i].text);
    return error_set(error, -ENOENT, "%s has no committed epoch", log->folder);
}

static int choose_newest(const struct log *log, const struct log_epoch **chosen,
                         struct error *error)
{
    const struct log_epoch *tip = log_current_tip(log);
    if (!tip)
        return explain_no_epoch(log, error);
    for (const struct log_epoch *epoch = tip; epoch; epoch = parent_of(log, epoch))
        if (!epoch->unrestorable) {
            *chosen = epoch;
            return 0;
        }
    return error_set(error, -ENOENT, "%s has no restorable epoch (epoch %" PRIu64 ": %s)",
                     log->folder, tip->number, tip->unrestorable);
}

int log_choose_epoch(const struct log *log, uint64_t number, const struct log_epoch **chosen,
                     struct error *error)
{
    *chosen = NULL;
    if (number == 0)
        return choose_newest(log, chosen, error);
    const struct log_epoch *epoch = log_find_epoch(log, number);
    if (!epoch && number < log->base_record.epoch)
        return error_set(error, -ENOENT,
                         "%s no longer has epoch %" PRIu64 "; its oldest is %" PRIu64
                         ", and PKFT_KEEP says how many stay",
                         log->folder, number, log->base_record.epoch);
    if (!epoch)
        return error_set(error, -ENOENT, "%s has no epoch %" PRIu64 "; it has %zu", log->folder,
                         number, log->epochs.count);
    if (epoch->unrestorable)
        return error_set(error, -ENOENT, "epoch %" PRIu64 " of %s cannot be restored (%s)", number,
                         log->folder, epoch->unrestorable);
    *chosen = epoch;
    return 0;
}

static int read_table(const struct record *record, size_t item_bytes, uint64_t expected_count,
                      void *items_pointer, struct error *error)
{
    struct cursor cursor = {.error = error, .headers_only = true};
    void *items = NULL;
    size_t count = 0;
    int status = cursor_read_table(&cursor, record, item_bytes, &items, &count);
    cursor_release(&cursor);
    if (status == 0 && count != expected_count) {
        free(items);
        items = NULL;
        status =
            segment_damaged(record->segment, record->offset, error, "a table has the wrong size");
    }
    memcpy(items_pointer, &items, sizeof items);
    return status;
}

/* Readers keep something for each page, so a small log must not be able to claim terabytes. */
static const char *size_problem(const struct log *log, const struct log_extent *extents,
                                size_t count)
{
    uint64_t pages = 0;
    for (size_t i = 0; i < count; i++)
        pages += extent_page_count(&extents[i]);
    return pages > (log->page_entries + 1) * MAX_ZERO_RUN
               ? "the extents have more pages than the log holds"
               : NULL;
}

int log_read_extents(const struct log *log, const struct log_epoch *epoch,
                     struct log_extent **extents, struct error *error)
{
    const struct record *record = &records_of(log, epoch)->extents;
    int status = read_table(record, sizeof **extents, epoch->extent_count, extents, error);
    const char *problem = status < 0 ? NULL : extents_problem(*extents, epoch->extent_count) ?: size_problem(log, *extents, epoch->extent_count);
    if (!problem)
        return status;
    free(*extents);
    *extents = NULL;
    return segment_damaged(record->segment, record->offset, error, "%s", problem);
}

int log_read_regions(const struct log *log, const struct log_epoch *epoch,
                     struct log_region **regions, struct error *error)
{
    const struct record *record = &records_of(log, epoch)->regions;
    if (!record->segment) {
        *regions = calloc(1, sizeof **regions);
        return *regions ? 0 : path_error(error, -ENOMEM, "read", log->folder);
    }
    int status = read_table(record, sizeof **regions, epoch->region_count, regions, error);
    for (size_t i = 0; status == 0 && i < epoch->region_count; i++)
        (*regions)[i].name[REGION_TEXT_BYTES - 1] = (*regions)[i].tag[REGION_TEXT_BYTES - 1] = '\0';
    return status;
}

int log_read_blob(const struct log *log, const struct log_epoch *epoch, struct buffer *blob,
                  struct error *error)
{
    const struct record *record = &records_of(log, epoch)->blob;
    struct cursor cursor = {.error = error};
    int status = record->segment ? cursor_append_body(&cursor, record, blob) : 0;
    cursor_release(&cursor);
    return status;
}

int log_list_tape(const struct log *log, const struct log_epoch *epoch, record_list *tape,
                  struct error *error)
{
    for (; epoch; epoch = parent_of(log, epoch)) {
        const struct epoch_records *records = records_of(log, epoch);
        for (size_t i = records->end; i-- > records->first;)
            if (log->records.items[i].header.type == RECORD_TAPE &&
                ARRAY_PUSH(tape, &log->records.items[i]) < 0)
                return path_error(error, -ENOMEM, "read the tape of", log->folder);
    }
    return 0;
}

int log_read_tape(const struct log *log, const struct log_epoch *epoch, struct buffer *tape,
                  struct error *error)
{
    record_list records = {0};
    struct cursor cursor = {.error = error};
    int status = log_list_tape(log, epoch, &records, error);
    for (size_t i = records.count; status == 0 && i-- > 0;)
        status = cursor_append_body(&cursor, records.items[i], tape);
    cursor_release(&cursor);
    free(records.items);
    return status;
}
