/* Opens, refreshes and closes a log: finds the files that make it up, and holds it against its
 * head.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "logger/head.h"
#include "logger/index.h"

enum {
    MAX_OPEN_ATTEMPTS = 100
};

static int add_file(struct log *log, segment_list *list, struct segment_name name,
                    struct error *error)
{
    struct segment *segment;
    int status = segment_open(log->folder, name, &segment, error);
    if (status == 0 && ARRAY_PUSH(list, segment) < 0) {
        segment_close(segment);
        return path_error(error, -ENOMEM, "read", log->folder);
    }
    return status;
}

static struct segment *last_of(const segment_list *list)
{
    return list->items[list->count - 1];
}

int log_find_source(struct log *log, struct segment_name name, const struct segment **found,
                    struct error *error)
{
    *found = log->segments.items[0];
    for (size_t i = log->sources.count; !segment_name_equals(segment_name_of(*found), name); i--) {
        if (i == 0) {
            int status = add_file(log, &log->sources, name, error);
            *found = status < 0 ? NULL : last_of(&log->sources);
            return status;
        }
        *found = log->sources.items[i - 1];
    }
    return 0;
}

static int load_base(struct log *log, uint64_t index, struct error *error)
{
    int status =
        segment_open(log->folder, (struct segment_name){BASE_GENERATION, index}, &log->base, error);
    if (status < 0)
        return status;
    struct cursor cursor = {.error = error};
    struct record record = {.segment = log->base, .offset = sizeof log->base->header};
    status = cursor_read_header(&cursor, &record);
    if (status == 0)
        status = cursor_read_body(&cursor, &record);
    if (status == 0)
        cursor_copy_body(&cursor, &log->base_record, sizeof log->base_record);
    cursor_release(&cursor);
    if (status == 0 && (record.header.type != RECORD_BASE || !log->base_record.generation ||
                        !log->base_record.end.index))
        return segment_damaged(log->base, record.offset, error, "a record is out of place");
    return status;
}

static struct segment_name base_end(const struct log *log)
{
    return (struct segment_name){log->base_record.generation, log->base_record.end.index};
}

/* One that the listing lacks gets the name that it should have, and opening it reports that. */
static struct segment_name last_segment_of(const struct log *log, const struct listing *listing,
                                           uint64_t generation)
{
    if (generation <= base_end(log).generation)
        generation = base_end(log).generation;
    struct segment_name last = generation == base_end(log).generation
                                   ? base_end(log)
                                   : (struct segment_name){generation, 1};
    for (size_t i = 0; i < listing->segments.count; i++)
        if (listing->segments.items[i].generation == generation)
            last.index = max_u64(last.index, listing->segments.items[i].index);
    return last;
}

static int check_same_branch(const struct segment *earlier, const struct segment *later,
                             struct error *error)
{
    if (later->header.index == 1 ? earlier->header.generation != later->header.former_generation
                                 : earlier->header.branch_id != later->header.branch_id)
        return segment_damaged(later, 0, error, "the segment belongs to another log");
    return 0;
}

static void reverse(segment_list *list)
{
    for (size_t i = 0; i < list->count / 2; i++) {
        struct segment *early = list->items[i];
        list->items[i] = list->items[list->count - 1 - i];
        list->items[list->count - 1 - i] = early;
    }
}

/* Newest first: each header names the segment before it, whose size is final by then. */
static int load_segments(struct log *log, const struct listing *listing, struct error *error)
{
    segment_list *segments = &log->segments;
    struct segment_name name =
        last_segment_of(log, listing, listing_last_segment(listing).generation);
    while (name.generation) {
        int status = add_file(log, segments, name, error);
        if (status == 0 && segments->count > 1)
            status =
                check_same_branch(last_of(segments), segments->items[segments->count - 2], error);
        if (status < 0)
            return status;
        if (segment_name_equals(name, base_end(log)))
            break;
        uint64_t former = last_of(segments)->header.former_generation;
        if (former >= name.generation)
            return segment_damaged(last_of(segments), 0, error,
                                   "the segment's header is not valid");
        if (--name.index == 0)
            name = last_segment_of(log, listing, former);
    }
    reverse(segments);
    return 0;
}

/* Of the head's branch; zeros if none of that is left. */
static struct position synced_end(const struct log *log)
{
    bool is_there =
        log->segments.count && last_of(&log->segments)->header.generation == log->head.generation;
    return is_there ? log->scan.branch_records->barrier_end : (struct position){0, 0};
}

static bool head_is_outdated(const struct log *log)
{
    const struct segment_header *last =
        log->segments.count ? &last_of(&log->segments)->header : NULL;
    return last &&
           (last->generation == log->head.generation ? last->branch_id != log->head.branch_id
                                                     : last->generation > log->head.generation);
}

/* An older epoch is still exact, unless the log has also forgotten that it was revoked. */
static int compare_with_head(struct log *log, struct error *error)
{
    const struct head *head = &log->head;
    struct position end = synced_end(log);
    log->loss.text[0] = '\0';
    if (head_is_outdated(log) || !position_is_before(end, head->end))
        return 0;

    char path[PATH_MAX];
    struct segment_name name = {head->generation, head->end.index};
    uint64_t offset = end.index == name.index ? end.offset : 0;
    int status = segment_path(path, log->folder, name, error);
    if (status < 0)
        return status;
    if (position_is_before(end, head->revocation_end))
        return error_set(error, -EBADMSG, "%s is damaged at offset %" PRIu64 ": %s", path, offset,
                         "records that revoked epochs are missing");
    if (head->epoch)
        error_set(&log->loss, 0,
                  "epoch %" PRIu64 " was committed, but is lost: %s is cut short or damaged after "
                  "offset %" PRIu64,
                  head->epoch, path, offset);
    else
        error_set(&log->loss, 0, "the newest branch, which had no epoch, is lost: %s is missing",
                  path);
    return 0;
}

static int load(struct log *log, const char *member_folder, struct error *error)
{
    log->folder = realpath(member_folder, NULL);
    if (!log->folder)
        return path_error(error, -errno, "open", member_folder);

    struct listing listing;
    head_read(log->folder, &log->head);
    int status = folder_list(log->folder, &listing, error);
    if (status == 0 && listing.base)
        status = load_base(log, listing.base, error);
    if (status == 0)
        status = load_segments(log, &listing, error);
    listing_release(&listing);
    if (status == 0)
        status = index_build(log, error);
    return status < 0 ? status : compare_with_head(log, error);
}

static int open_once(const char *member_folder, struct log **opened, struct error *error)
{
    struct log *log = calloc(1, sizeof *log);
    int status =
        log ? load(log, member_folder, error) : path_error(error, -ENOMEM, "open", member_folder);
    if (status < 0)
        log_close(log);
    *opened = status < 0 ? NULL : log;
    return status;
}

/* The owner may remove or shorten a file just now. Only damage that is seen twice is real. */
int log_open(const char *member_folder, struct log **opened, struct error *error)
{
    struct error cause = {""}, former;
    int status, attempts = 0;
    do {
        former = cause;
        status = open_once(member_folder, opened, &cause);
    } while ((status == -EBADMSG || status == -ESTALE) && strcmp(cause.text, former.text) != 0 &&
             ++attempts < MAX_OPEN_ATTEMPTS);
    return status < 0 ? error_set(error, status, "%s", cause.text) : 0;
}

static uint64_t base_index(const struct log *log)
{
    return log->base ? log->base->header.index : 0;
}

/* Moving on to a new base frees the old files, and waits only until the follower has passed it. */
static bool should_take_base(const struct log *log, uint64_t index, uint64_t needed)
{
    if (index == base_index(log))
        return false;
    struct log probe = {.folder = log->folder};
    bool would_drop_needed =
        needed && (load_base(&probe, index, NULL) < 0 || probe.base_record.epoch > needed);
    segment_close(probe.base);
    return !would_drop_needed;
}

static int add_new_segments(struct log *log, uint64_t last_index, struct error *error)
{
    segment_list *segments = &log->segments;
    struct segment *grown = last_of(segments);
    struct segment_name name = segment_name_of(grown);
    uint64_t former_bytes = grown->bytes;
    /* It was listed with its successors, so it has its final size if there are any. */
    int status = segment_measure_again(grown, error);
    if (status == 0 && (grown->bytes < former_bytes || last_index < name.index))
        return -ESTALE;
    while (status == 0 && name.index++ < last_index) {
        status = add_file(log, segments, name, error);
        if (status == 0)
            status =
                check_same_branch(segments->items[segments->count - 2], last_of(segments), error);
    }
    return status;
}

static int hold_files(const segment_list *list)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < list->count; i++)
        status = segment_hold_file(list->items[i]);
    return status;
}

/* Any failure means that the log must be opened anew. */
static int extend(struct log *log, uint64_t needed)
{
    struct error ignored;
    struct listing listing;
    head_read(log->folder, &log->head);
    int status = folder_list(log->folder, &listing, &ignored);
    struct segment_name last = listing_last_segment(&listing);
    uint64_t base = listing.base;
    listing_release(&listing);
    if (status < 0 || log->is_spoiled || log->segments.count == 0 ||
        last.generation != log->scan.branch->generation || should_take_base(log, base, needed))
        return -ESTALE;
    status = (log->base ? segment_hold_file(log->base) : 0) ?: hold_files(&log->sources)
             ?: hold_files(&log->segments) ?: add_new_segments(log, last.index, &ignored);
    if (status == 0)
        status = index_extend(log, &ignored);
    return status < 0 ? status : compare_with_head(log, &ignored);
}

int log_refresh(struct log **log, uint64_t needed, struct error *error)
{
    if (extend(*log, needed) == 0)
        return 0;
    (*log)->is_spoiled = true;
    struct log *fresh;
    int status = log_open((*log)->folder, &fresh, error);
    if (status < 0)
        return status;
    log_close(*log);
    *log = fresh;
    return 0;
}

static void for_each_file(struct log *log, void (*act)(struct segment *segment))
{
    for (size_t i = 0; i < log->segments.count; i++)
        act(log->segments.items[i]);
    for (size_t i = 0; i < log->sources.count; i++)
        act(log->sources.items[i]);
    if (log->base)
        act(log->base);
}

void log_release_files(struct log *log)
{
    for_each_file(log, segment_release_file);
}

void log_close(struct log *log)
{
    if (!log)
        return;
    for_each_file(log, segment_close);
    for (size_t i = 0; i < log->texts.count; i++)
        free(log->texts.items[i]);
    free(log->scan.revocations.items);
    free(log->texts.items);
    free(log->notes.items);
    free(log->records.items);
    free(log->epoch_records.items);
    free(log->epochs.items);
    free(log->branch_records.items);
    free(log->branches.items);
    free(log->sources.items);
    free(log->segments.items);
    free(log->folder);
    free(log);
}
