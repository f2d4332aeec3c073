/* Turns pages, tape and commits into records, in the order that makes an epoch durable: its
 * records, a sync, its commit, and a sync again. */
#include "logger/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "common/clock.h"
#include "common/map.h"
#include "logger/appender.h"
#include "logger/index.h"

#define TAPE_RECORD_BYTES MIB
#define PAYLOAD_BYTES ((size_t)MAX_PAGE_ENTRIES * PAGE_BYTES)

struct writer {
    struct appender appender;
    char *folder;
    char *former_segment; /* the last that the former owner wrote */
    uint64_t generation;
    struct branch_record branch;

    /* As of the last commit, or of the parent. */
    struct log_extent *extents;
    size_t extent_count;
    uint64_t commit_count;

    /* The open epoch. Pages wait until a record is full, so that they share its padding. */
    struct page_entry entries[MAX_PAGE_ENTRIES];
    size_t entry_count, payload_bytes;
    char *payload, *payload_in_flight;
    struct buffer tape;
    uint64_t data_pages, zero_pages;
    struct map page_ends; /* extent id -> one past its highest page, in place of a pointer */
};

static int out_of_memory(const char *folder, struct error *error)
{
    return path_error(error, -ENOMEM, "write to", folder);
}

static int follow_log(struct writer *writer, const struct log *log, uint64_t parent_epoch,
                      struct error *error)
{
    writer->generation = log->branches.count + 1;
    writer->branch.first_epoch = log->epochs.count + 1;
    if (log->segments.count) {
        writer->branch.former_bytes = log->branches.items[log->branches.count - 1].file_bytes;
        writer->former_segment = strdup(log->segments.items[log->segments.count - 1].path);
        if (!writer->former_segment)
            return out_of_memory(log->folder, error);
    }
    if (parent_epoch == 0)
        return 0;

    const struct log_epoch *parent;
    int status = log_choose_epoch(log, parent_epoch, &parent, error);
    if (status < 0)
        return status;
    writer->branch.parent_epoch = parent_epoch;
    writer->branch.parent_seal = records_of(log, parent)->commit.header.checksum;
    writer->extent_count = parent->extent_count;
    return log_read_extents(log, parent, &writer->extents, error);
}

static int writer_init(struct writer *writer, const struct writer_options *options,
                       struct error *error)
{
    writer->folder = strdup(options->member_folder);
    writer->payload = aligned_alloc(PAGE_BYTES, PAYLOAD_BYTES);
    writer->payload_in_flight = aligned_alloc(PAGE_BYTES, PAYLOAD_BYTES);
    if (!writer->folder || !writer->payload || !writer->payload_in_flight)
        return out_of_memory(options->member_folder, error);
    writer->appender.storage = options->storage;
    writer->appender.folder = writer->folder;
    writer->appender.segment_bytes = options->segment_bytes;

    struct log *log;
    int status = log_open(writer->folder, &log, error);
    if (status == 0)
        status = follow_log(writer, log, options->parent_epoch, error);
    log_close(log);
    return status;
}

int writer_open(const struct writer_options *options, struct writer **opened, struct error *error)
{
    struct writer *writer = calloc(1, sizeof *writer);
    int status =
        writer ? writer_init(writer, options, error) : out_of_memory(options->member_folder, error);
    if (status < 0)
        writer_close(writer);
    *opened = status < 0 ? NULL : writer;
    return status;
}

void writer_close(struct writer *writer)
{
    if (!writer)
        return;
    appender_release(&writer->appender);
    map_release(&writer->page_ends, NULL);
    buffer_release(&writer->tape);
    free(writer->payload_in_flight);
    free(writer->payload);
    free(writer->extents);
    free(writer->former_segment);
    free(writer->folder);
    free(writer);
}

/* An owner that was killed may have left its last commit, or its last segment's name, in the page
 * cache only. The new branch is about to rest on them. */
static int sync_former_owner(const struct writer *writer, struct error *error)
{
    if (!writer->former_segment)
        return 0;
    int status = storage_sync_path(writer->appender.storage, writer->former_segment, error);
    return status < 0 ? status : storage_sync_path(writer->appender.storage, writer->folder, error);
}

int writer_begin(struct writer *writer, const struct log_branch_info *info, struct error *error)
{
    if (info->mode == 0 || info->fingerprint_version != FINGERPRINT_VERSION ||
        !memchr(info->device_name, '\0', sizeof info->device_name))
        return error_set(error, -EPROTO, "the description of the branch is not valid");
    int status = sync_former_owner(writer, error);
    if (status < 0)
        return status;
    writer->branch.wall_ns = clock_wall_ns();
    writer->branch.info = *info;
    struct new_record record = {RECORD_BRANCH, .fixed = {&writer->branch, sizeof writer->branch}};
    return appender_start(&writer->appender, writer->generation, &record, error);
}

static int flush_pages(struct writer *writer, struct error *error)
{
    if (writer->entry_count == 0)
        return 0;
    char *filled = writer->payload;
    struct new_record record = {
        RECORD_PAGES, .fixed = {writer->entries, writer->entry_count * sizeof *writer->entries},
        .payload = {filled, writer->payload_bytes}};
    if (writer->payload_bytes) {
        writer->payload = writer->payload_in_flight;
        writer->payload_in_flight = filled;
    }
    writer->entry_count = writer->payload_bytes = 0;
    return appender_add(&writer->appender, &record, error);
}

static bool extends_zero_run(const struct page_entry *last, uint64_t extent, uint32_t page)
{
    return last->encoding == ENCODING_ZERO && last->extent == extent &&
           (uint64_t)last->page + last->count == page && last->count < MAX_ZERO_RUN;
}

static void add_zero_page(struct writer *writer, uint64_t extent, uint32_t page)
{
    struct page_entry *next = &writer->entries[writer->entry_count];
    if (writer->entry_count && extends_zero_run(next - 1, extent, page))
        next[-1].count++;
    else
        writer->entries[writer->entry_count++] =
            (struct page_entry){extent, page, 1, ENCODING_ZERO, 0};
    writer->zero_pages++;
}

static void add_data_page(struct writer *writer, uint64_t extent, uint32_t page, const void *bytes)
{
    /* The checksum is of the copy, which nobody else can change. */
    void *copy = memcpy(writer->payload + writer->payload_bytes, bytes, PAGE_BYTES);
    writer->entries[writer->entry_count++] =
        (struct page_entry){extent, page, 1, ENCODING_RAW, checksum(copy, PAGE_BYTES, 0)};
    writer->payload_bytes += PAGE_BYTES;
    writer->data_pages++;
}

static uint64_t page_end(const struct writer *writer, uint64_t extent)
{
    return (uintptr_t)map_get(&writer->page_ends, extent);
}

int writer_add_page(struct writer *writer, uint64_t extent, uint32_t page, const void *bytes,
                    struct error *error)
{
    if (extent == 0)
        return error_set(error, -EPROTO, "a page belongs to extent 0");
    if (page >= page_end(writer, extent) &&
        map_put(&writer->page_ends, extent, (void *)((uintptr_t)page + 1)) < 0)
        return out_of_memory(writer->folder, error);
    if (bytes)
        add_data_page(writer, extent, page, bytes);
    else
        add_zero_page(writer, extent, page);
    return writer->entry_count == MAX_PAGE_ENTRIES ? flush_pages(writer, error) : 0;
}

static int flush_tape(struct writer *writer, struct error *error)
{
    if (writer->tape.length == 0)
        return 0;
    struct new_record record = {RECORD_TAPE, .fixed = {writer->tape.bytes, writer->tape.length}};
    writer->tape.length = 0;
    return appender_add(&writer->appender, &record, error);
}

int writer_add_tape(struct writer *writer, const void *bytes, size_t length, struct error *error)
{
    int status = 0;
    for (size_t done = 0; status == 0 && done < length;) {
        size_t part = min_u64(length - done, TAPE_RECORD_BYTES - writer->tape.length);
        if (buffer_append(&writer->tape, (const char *)bytes + done, part) < 0)
            return out_of_memory(writer->folder, error);
        done += part;
        if (writer->tape.length == TAPE_RECORD_BYTES)
            status = flush_tape(writer, error);
    }
    return status;
}

static int check_extents(const struct writer *writer, const struct log_extent *extents,
                         size_t count, struct error *error)
{
    const char *problem = extents_problem(extents, count);
    if (problem)
        return error_set(error, -EPROTO, "%s", problem);
    for (const struct log_extent *extent = extents; extent != extents + count; extent++) {
        const struct log_extent *before =
            log_extents_find(writer->extents, writer->extent_count, extent->id);
        if (before && before->length != extent->length)
            return error_set(error, -EPROTO, "extent %" PRIu64 " changed its length", extent->id);
        if (page_end(writer, extent->id) > extent_page_count(extent))
            return error_set(error, -EPROTO, "page %" PRIu64 " lies beyond extent %" PRIu64,
                             page_end(writer, extent->id) - 1, extent->id);
    }
    return 0;
}

static bool extents_are_logged(const struct writer *writer, const struct log_extent *extents,
                               size_t count)
{
    return writer->commit_count && count == writer->extent_count &&
           (count == 0 || memcmp(extents, writer->extents, count * sizeof *extents) == 0);
}

static int add_extents(struct writer *writer, const struct log_extent *extents, size_t count,
                       struct error *error)
{
    struct log_extent *copy = reallocarray(writer->extents, count + 1, sizeof *copy);
    if (!copy)
        return out_of_memory(writer->folder, error);
    for (size_t i = 0; i < count; i++)
        copy[i] = extents[i];
    writer->extents = copy;
    writer->extent_count = count;

    struct extents_record table = {(uint32_t)count, sizeof *copy};
    struct new_record record = {RECORD_EXTENTS, .fixed = {&table, sizeof table},
                                .rest = {copy, count * sizeof *copy}};
    return appender_add(&writer->appender, &record, error);
}

/* A reader takes a barrier as proof that everything before it was durable. */
static int add_barrier(struct writer *writer, const struct new_record *barrier, struct error *error)
{
    int status = appender_sync(&writer->appender, error);
    if (status == 0)
        status = appender_add(&writer->appender, barrier, error);
    return status < 0 ? status : appender_sync(&writer->appender, error);
}

static int add_commit(struct writer *writer, const struct log_cut *cut, struct error *error)
{
    struct commit_record commit = {
        .epoch = writer->branch.first_epoch + writer->commit_count++,
        .wall_ns = clock_wall_ns(),
        .chain = writer->appender.chain,
        .data_pages = writer->data_pages,
        .zero_pages = writer->zero_pages,
        .extent_count = writer->extent_count,
        .cut = *cut,
    };
    for (size_t i = 0; i < writer->extent_count; i++)
        commit.protected_bytes += writer->extents[i].length;
    writer->data_pages = writer->zero_pages = 0;
    map_release(&writer->page_ends, NULL);
    struct new_record record = {RECORD_COMMIT, .fixed = {&commit, sizeof commit}};
    return add_barrier(writer, &record, error);
}

int writer_commit(struct writer *writer, const struct log_cut *cut,
                  const struct log_extent *extents, size_t extent_count, struct error *error)
{
    /* The small records go first, where they fill what would be padding before the pages. */
    int status = check_extents(writer, extents, extent_count, error);
    if (status == 0)
        status = flush_tape(writer, error);
    if (status == 0 && !extents_are_logged(writer, extents, extent_count))
        status = add_extents(writer, extents, extent_count, error);
    if (status == 0)
        status = flush_pages(writer, error);
    return status < 0 ? status : add_commit(writer, cut, error);
}

int writer_add_note(struct writer *writer, uint64_t kind, const char *text, struct error *error)
{
    struct note_record note = {kind};
    struct new_record record = {RECORD_NOTE, .fixed = {&note, sizeof note},
                                .rest = {(void *)text, strlen(text)}};
    return appender_add(&writer->appender, &record, error);
}

int writer_sync(struct writer *writer, struct error *error)
{
    return appender_sync(&writer->appender, error);
}

int writer_revoke(struct writer *writer, uint64_t first, uint64_t last, const char *reason,
                  struct error *error)
{
    uint64_t before = writer->branch.first_epoch - 1;
    struct revoke_record range = {before + first, before + last};
    struct new_record record = {RECORD_REVOKE, .fixed = {&range, sizeof range},
                                .rest = {(void *)reason, strlen(reason)}};
    int status = appender_add(&writer->appender, &record, error);
    /* Without a barrier, a damaged revocation would pass for tail and bring its epochs back. */
    return status < 0 ? status
                      : add_barrier(writer, &(struct new_record){.type = RECORD_SYNCED}, error);
}
