/* Turns pages, tape and commits into records, in the order that makes an epoch durable: its
 * records, a sync, its commit, and a sync again. */
#include "logger/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/map.h"
#include "logger/head.h"
#include "logger/owner.h"
#include "logger/page_batch.h"
#include "logger/succession.h"
#include "logger/tail.h"

struct writer {
    struct writer_options options;
    char *folder;
    struct succession plan;
    struct token token;
    struct appender appender;
    struct head head;
    int head_fd;
    struct position needed_end; /* what follows may be dropped after a failure */
    bool has_resigned;
    struct writer_summary summary;

    /* As of the last commit, or of the parent. */
    struct log_extent *extents;
    size_t extent_count;
    struct buffer regions;

    /* The open epoch. */
    struct page_batch pages;
    struct buffer tape;
    uint64_t data_pages, zero_pages, blob_bytes;
    struct map page_ends; /* extent id -> one past its highest page, in place of a pointer */
};

static int out_of_memory(const char *folder, struct error *error)
{
    return path_error(error, -ENOMEM, "write to", folder);
}

static int writer_init(struct writer *writer, const struct writer_options *options,
                       struct error *error)
{
    writer->head_fd = -1;
    writer->options = *options;
    writer->options.member_folder = writer->folder = strdup(options->member_folder);
    if (!writer->folder || page_batch_init(&writer->pages, &writer->appender) < 0)
        return out_of_memory(options->member_folder, error);

    const struct succession *plan = &writer->plan;
    int status = succession_plan(options, &writer->plan, error);
    writer->extents = plan->extents;
    writer->extent_count = plan->extent_count;
    writer->appender = (struct appender){.storage = options->storage,
                                         .folder = writer->folder,
                                         .segment_bytes = options->segment_bytes,
                                         .former_generation = plan->former_generation};
    writer->summary = (struct writer_summary){.generation = plan->generation,
                                              .parent_epoch = plan->branch.parent_epoch,
                                              .first_epoch = plan->branch.first_epoch,
                                              .follows_full_disk = plan->ran_out_of_room};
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

static int write_head(struct writer *writer, struct error *error)
{
    return head_write(writer->options.storage, writer->folder, writer->head_fd, &writer->head,
                      error);
}

/* That frees a full disk, and hides a commit whose sync failed. A follower may have seen that
 * commit, so the head keeps its number from being used again. */
static void drop_own_tail(struct writer *writer)
{
    writer->head.ran_out_of_room = is_out_of_room(writer->appender.failure_code);
    write_head(writer, NULL);
    tail_drop(writer->options.storage, writer->folder, writer->plan.generation, writer->needed_end,
              NULL);
}

void writer_resign(struct writer *writer)
{
    struct storage *storage = writer->options.storage;
    if (writer->has_resigned)
        return;
    writer->has_resigned = true;
    appender_release(&writer->appender);
    bool was_owner = *writer->token.path && storage->remove(storage, writer->token.path) == 0;
    if (!was_owner || writer->head_fd < 0)
        return;
    owner_fence(storage, writer->folder, writer->plan.generation, NULL);
    if (writer->appender.failure_code)
        drop_own_tail(writer);
}

void writer_close(struct writer *writer)
{
    if (!writer)
        return;
    writer_resign(writer);
    if (writer->head_fd >= 0)
        close(writer->head_fd);
    page_batch_release(&writer->pages);
    map_release(&writer->page_ends, NULL);
    buffer_release(&writer->tape);
    buffer_release(&writer->regions);
    free(writer->extents);
    free(writer->folder);
    free(writer);
}

const struct writer_summary *writer_summary(struct writer *writer)
{
    writer->summary.written_bytes = writer->appender.total_bytes;
    return &writer->summary;
}

int writer_check_ownership(const struct writer *writer, struct error *error)
{
    return *writer->token.path ? token_check(&writer->token, error) : 0;
}

struct compaction writer_compaction(const struct writer *writer)
{
    return (struct compaction){.storage = writer->options.storage,
                               .member_folder = writer->folder,
                               .generation = writer->plan.generation,
                               .token = &writer->token,
                               .retention = {.keep = writer->options.keep}};
}

void writer_roll_at(struct writer *writer, uint64_t bytes)
{
    writer->appender.boundary_bytes = bytes;
}

/* A former owner on another host may have compacted the parent away since the plan was made. */
static int check_plan_holds(const struct writer *writer, struct error *error)
{
    struct listing listing;
    int status = folder_list(writer->folder, &listing, error);
    bool has_new_base = listing.base != writer->plan.base;
    bool is_taken = listing_last_segment(&listing).generation >= writer->plan.generation;
    listing_release(&listing);
    if (status == 0 && is_taken)
        return error_set(error, -EBUSY, "another process has begun to write to %s", writer->folder);
    if (status < 0 || !has_new_base)
        return status;

    struct succession again;
    status = succession_plan(&writer->options, &again, error);
    free(again.extents);
    if (status == 0 && again.branch.first_epoch != writer->plan.branch.first_epoch)
        return error_set(error, -EBUSY, "another process is still writing to %s", writer->folder);
    return status;
}

/* An owner that was killed may have left its last commit, or its last segment's name, in the page
 * cache only. The new branch is about to rest on them. */
static int sync_former_owner(const struct writer *writer, struct error *error)
{
    char path[PATH_MAX];
    struct storage *storage = writer->options.storage;
    if (writer->plan.last_segment.generation == 0)
        return 0;
    return segment_path(path, writer->folder, writer->plan.last_segment, error)
               ?: storage_sync_path(storage, path, error)
                  ?: storage_sync_path(storage, writer->folder, error);
}

static int take_over(struct writer *writer, struct error *error)
{
    struct storage *storage = writer->options.storage;
    uint64_t generation = writer->plan.generation;
    return token_create(&writer->token, storage, writer->folder, generation, error)
               ?: owner_fence(storage, writer->folder, generation - 1, error)
                  ?: check_plan_holds(writer, error) ?: sync_former_owner(writer, error);
}

static int start_head(struct writer *writer, struct error *error)
{
    writer->needed_end = appender_position(&writer->appender);
    writer->head = (struct head){.generation = writer->plan.generation,
                                 .branch_id = writer->appender.segment.branch_id,
                                 .owner = writer->options.owner,
                                 .end = writer->needed_end,
                                 .next_epoch = writer->plan.branch.first_epoch};
    writer->head_fd = head_create(writer->options.storage, writer->folder, error);
    return writer->head_fd < 0 ? writer->head_fd : write_head(writer, error);
}

int writer_begin(struct writer *writer, const struct log_branch_info *info, struct error *error)
{
    struct succession *plan = &writer->plan;
    if (info->mode == 0 || info->fingerprint_version != FINGERPRINT_VERSION ||
        !memchr(info->device_name, '\0', sizeof info->device_name))
        return error_set(error, -EPROTO, "the description of the branch is not valid");
    plan->branch.wall_ns = clock_wall_ns();
    plan->branch.info = *info;
    struct new_record record = {RECORD_BRANCH, .fixed = {&plan->branch, sizeof plan->branch}};
    int status = take_over(writer, error)
                     ?: appender_start(&writer->appender, plan->generation, &record, error);
    if (status == 0 && plan->empty_generation)
        status = tail_drop(writer->options.storage, writer->folder, plan->empty_generation,
                           (struct position){0, 0}, error);
    return status < 0 ? status : start_head(writer, error);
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
    writer->data_pages += bytes != NULL;
    writer->zero_pages += bytes == NULL;
    return bytes ? page_batch_add(&writer->pages, extent, page, bytes, error)
                 : page_batch_add_zeros(&writer->pages, extent, page, 1, error);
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

int writer_set_regions(struct writer *writer, const struct log_region *regions, size_t count,
                       struct error *error)
{
    struct buffer *logged = &writer->regions;
    size_t length = count * sizeof *regions;
    if (length == logged->length && (length == 0 || memcmp(regions, logged->bytes, length) == 0))
        return 0;
    for (size_t i = 0; i < count; i++)
        if (!memchr(regions[i].name, '\0', REGION_TEXT_BYTES) ||
            !memchr(regions[i].tag, '\0', REGION_TEXT_BYTES))
            return error_set(error, -EPROTO, "a region's name or tag has no end");
    logged->length = 0;
    if (buffer_append(logged, regions, length) < 0)
        return out_of_memory(writer->folder, error);
    return appender_add_table(&writer->appender, RECORD_REGIONS, regions, count, sizeof *regions,
                              error);
}

int writer_set_blob(struct writer *writer, const void *bytes, size_t length, struct error *error)
{
    struct new_record record = {RECORD_BLOB, .fixed = {(void *)bytes, length}};
    writer->blob_bytes = length;
    return appender_add(&writer->appender, &record, error);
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
    return writer->summary.commit_count && count == writer->extent_count &&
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
    return appender_add_table(&writer->appender, RECORD_EXTENTS, copy, count, sizeof *copy, error);
}

/* A reader takes a barrier as proof that everything before it was durable. */
static int add_barrier(struct writer *writer, const struct new_record *barrier, struct error *error)
{
    int status =
        appender_add(&writer->appender, barrier, error) ?: appender_sync(&writer->appender, error);
    if (status == 0)
        writer->head.end = writer->needed_end = appender_position(&writer->appender);
    return status;
}

static struct commit_record describe_commit(const struct writer *writer, const struct log_cut *cut)
{
    struct commit_record commit = {
        .epoch = writer->head.next_epoch,
        .wall_ns = clock_wall_ns(),
        .chain = writer->appender.chain,
        .data_pages = writer->data_pages,
        .zero_pages = writer->zero_pages,
        .extent_count = writer->extent_count,
        .region_count = writer->regions.length / sizeof(struct log_region),
        .cut = *cut,
    };
    for (size_t i = 0; i < writer->extent_count; i++)
        commit.protected_bytes += writer->extents[i].length;
    return commit;
}

/* Only the second check of the token is needed to keep the promise; see owner.c. */
static int add_commit(struct writer *writer, const struct log_cut *cut, struct error *error)
{
    int status = appender_sync(&writer->appender, error) ?: token_check(&writer->token, error);
    if (status < 0)
        return status;
    struct commit_record commit = describe_commit(writer, cut);
    writer->head.next_epoch++;
    status = add_barrier(
        writer, &(struct new_record){RECORD_COMMIT, .fixed = {&commit, sizeof commit}}, error);
    if (status < 0)
        return status;

    writer->head.epoch = commit.epoch;
    writer->head.seal = writer->appender.last.header.checksum;
    writer->summary.commit_count++;
    writer->summary.committed_bytes = writer->appender.total_bytes;
    writer->summary.state_bytes = commit.protected_bytes + writer->blob_bytes;
    writer->data_pages = writer->zero_pages = writer->blob_bytes = 0;
    map_release(&writer->page_ends, NULL);
    return token_check(&writer->token, error) ?: write_head(writer, error);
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
        status = page_batch_flush(&writer->pages, error);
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

int writer_revoke_back(struct writer *writer, uint64_t last, uint64_t count, const char *reason,
                       struct error *error)
{
    uint64_t before = writer->plan.branch.first_epoch - 1, own = min_u64(count, last);
    struct revoke_record range = {before + last - own + 1, before + last,
                                  writer->plan.branch.carries_on ? count - own : 0};
    if (own == 0 && range.ancestors == 0)
        return 0;
    struct new_record record = {RECORD_REVOKE, .fixed = {&range, sizeof range},
                                .rest = {(void *)reason, strlen(reason)}};
    int status =
        appender_add(&writer->appender, &record, error) ?: appender_sync(&writer->appender, error);
    if (status < 0)
        return status;
    writer->needed_end = appender_position(&writer->appender);
    writer->head.last_revoked_epoch = max_u64(writer->head.last_revoked_epoch, range.last_epoch);

    /* Without a barrier, a damaged revocation would pass for tail and bring its epochs back. */
    status = add_barrier(writer, &(struct new_record){.type = RECORD_SYNCED}, error);
    if (status < 0)
        return status;
    writer->head.revocation_end = writer->head.end;
    return write_head(writer, error);
}
