/* Opens a member's log, and answers from its index: epochs, their extents and their tape. */
#include "logger/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "logger/index.h"

/* A segment that the listing lacks is loaded by the name that it should have, which reports it. */
static struct segment_name next_name(const struct log *log, struct segment_name listed)
{
    if (log->segments.count == 0)
        return (struct segment_name){1, 1};
    const struct segment_header *last = &log->segments.items[log->segments.count - 1].header;
    if (listed.generation == last->generation)
        return (struct segment_name){last->generation, last->index + 1};
    return (struct segment_name){last->generation + 1, 1};
}

static int load_segments(struct log *log, const segment_names *names, struct error *error)
{
    if (ARRAY_RESERVE(&log->segments, names->count) < 0)
        return path_error(error, -ENOMEM, "read", log->folder);
    for (size_t i = 0; i < names->count; i++) {
        struct segment_name name = next_name(log, names->items[i]);
        struct segment *segment = &log->segments.items[log->segments.count++];
        *segment = (struct segment){0};
        int status = segment_load(segment, log->folder, name, error);
        if (status < 0)
            return status;
        if (name.index > 1 && segment->header.branch_id != segment[-1].header.branch_id)
            return segment_damaged(segment, 0, error, "the segment belongs to another log");
    }
    return 0;
}

static int index_branches(struct log *log, struct error *error)
{
    const struct segment *segments = log->segments.items;
    size_t count = log->segments.count;
    if (count && ARRAY_RESERVE(&log->branches, segments[count - 1].header.generation) < 0)
        return path_error(error, -ENOMEM, "read", log->folder);

    int status = 0;
    for (size_t first = 0, end = 1; status == 0 && first < count; first = end++) {
        while (end < count && segments[end].header.index > 1)
            end++;
        status = index_add_branch(log, &segments[first], end - first, error);
    }
    return status;
}

static int load(struct log *log, const char *member_folder, struct error *error)
{
    log->folder = realpath(member_folder, NULL);
    if (!log->folder)
        return path_error(error, -errno, "open", member_folder);

    segment_names names = {0};
    int status = folder_list_segments(log->folder, &names, error);
    if (status == 0)
        status = load_segments(log, &names, error);
    free(names.items);
    return status < 0 ? status : index_branches(log, error);
}

int log_open(const char *member_folder, struct log **opened, struct error *error)
{
    struct log *log = calloc(1, sizeof *log);
    int status =
        log ? load(log, member_folder, error) : path_error(error, -ENOMEM, "open", member_folder);
    if (status < 0)
        log_close(log);
    *opened = status < 0 ? NULL : log;
    return status;
}

void log_close(struct log *log)
{
    if (!log)
        return;
    for (size_t i = 0; i < log->segments.count; i++)
        free(log->segments.items[i].path);
    for (size_t i = 0; i < log->texts.count; i++)
        free(log->texts.items[i]);
    free(log->texts.items);
    free(log->notes.items);
    free(log->records.items);
    free(log->epoch_records.items);
    free(log->epochs.items);
    free(log->branches.items);
    free(log->segments.items);
    free(log->folder);
    free(log);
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

const struct log_epoch *log_find_epoch(const struct log *log, uint64_t number)
{
    return number >= 1 && number <= log->epochs.count ? &log->epochs.items[number - 1] : NULL;
}

static const struct log_epoch *current_tip(const struct log *log)
{
    const struct log_epoch *newest = log_find_epoch(log, log->epochs.count);
    if (!newest)
        return NULL;
    const struct log_branch *branch = &log->branches.items[log->branches.count - 1];
    return newest->branch == branch ? newest : log_find_epoch(log, branch->parent_epoch);
}

static int explain_no_epoch(const struct log *log, struct error *error)
{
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
    const struct log_epoch *tip = current_tip(log);
    if (!tip)
        return explain_no_epoch(log, error);
    for (const struct log_epoch *epoch = tip; epoch; epoch = log_find_epoch(log, epoch->parent))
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
    if (!epoch)
        return error_set(error, -ENOENT, "%s has no epoch %" PRIu64 "; it has %zu", log->folder,
                         number, log->epochs.count);
    if (epoch->unrestorable)
        return error_set(error, -ENOENT, "epoch %" PRIu64 " of %s cannot be restored (%s)", number,
                         log->folder, epoch->unrestorable);
    *chosen = epoch;
    return 0;
}

static int decode_extents(struct cursor *cursor, const struct record *record, uint64_t count,
                          struct log_extent **extents)
{
    struct extents_record table = {0};
    memcpy(&table, cursor->body.items, min_u64(sizeof table, record->header.body_bytes));
    if (table.count != count || table.item_bytes == 0 ||
        record->header.body_bytes != sizeof table + count * table.item_bytes)
        return segment_damaged(record->segment, record->offset, cursor->error,
                               "a table of extents has the wrong size");

    *extents = calloc(count + 1, sizeof **extents);
    if (!*extents)
        return path_error(cursor->error, -ENOMEM, "read", record->segment->path);
    for (size_t i = 0; i < count; i++)
        memcpy(&(*extents)[i], cursor->body.items + sizeof table + i * table.item_bytes,
               min_u64(table.item_bytes, sizeof **extents));
    const char *problem = extents_problem(*extents, count);
    if (problem)
        return segment_damaged(record->segment, record->offset, cursor->error, "%s", problem);
    return 0;
}

int log_read_extents(const struct log *log, const struct log_epoch *epoch,
                     struct log_extent **extents, struct error *error)
{
    const struct record *record = &records_of(log, epoch)->extents;
    struct cursor cursor = {.error = error};
    *extents = NULL;
    int status = cursor_read_body(&cursor, record);
    if (status == 0)
        status = decode_extents(&cursor, record, epoch->extent_count, extents);
    cursor_release(&cursor);
    if (status < 0) {
        free(*extents);
        *extents = NULL;
    }
    return status;
}

static int append_epoch_tape(const struct log *log, const struct log_epoch *epoch,
                             struct cursor *cursor, struct buffer *tape)
{
    const struct epoch_records *records = records_of(log, epoch);
    for (size_t i = records->first; i < records->end; i++) {
        const struct record *record = &log->records.items[i];
        if (record->header.type != RECORD_TAPE)
            continue;
        int status = cursor_read_body(cursor, record);
        if (status < 0)
            return status;
        if (buffer_append(tape, cursor->body.items, record->header.body_bytes) < 0)
            return path_error(cursor->error, -ENOMEM, "read the tape of", log->folder);
    }
    return 0;
}

int log_read_tape(const struct log *log, const struct log_epoch *epoch, struct buffer *tape,
                  struct error *error)
{
    ARRAY(uint64_t) line = {0};
    int status = 0;
    for (; epoch && status == 0; epoch = log_find_epoch(log, epoch->parent))
        if (ARRAY_PUSH(&line, epoch->number) < 0)
            status = path_error(error, -ENOMEM, "read the tape of", log->folder);

    struct cursor cursor = {.error = error};
    for (size_t i = line.count; status == 0 && i-- > 0;)
        status = append_epoch_tape(log, log_find_epoch(log, line.items[i]), &cursor, tape);
    cursor_release(&cursor);
    free(line.items);
    return status;
}
