/* Turns records into writes. A file is a draft until its start is durable, so one with a segment's
 * name always has a valid header. */
#include "logger/appender.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "common/checksum.h"
#include "logger/owner.h"

#define MAX_GATHERED_BYTES MIB

enum {
    MIN_COMPRESSED_BYTES = 512,
    COMPRESSION_LEVEL = 1
};

static int fail(struct appender *appender, int code, const char *verb)
{
    return path_error(&appender->failure, code, verb, appender->path);
}

static int finish_write(struct appender *appender)
{
    if (!appender->writing)
        return 0;
    appender->writing = false;
    int status = storage_finish_write(appender->storage, &appender->write);
    return status < 0 ? fail(appender, status, "write") : 0;
}

/* `end` already counts the payload. */
static int start_write(struct appender *appender, struct iovec payload)
{
    int status = finish_write(appender);
    if (status < 0 || appender->gathered.length == 0)
        return status;

    struct buffer emptied = appender->flying;
    emptied.length = 0;
    appender->flying = appender->gathered;
    appender->gathered = emptied;
    appender->write = (struct storage_write){
        .fd = appender->fd,
        .offset = appender->end - payload.iov_len - appender->flying.length,
        .parts = {{appender->flying.bytes, appender->flying.length}, payload},
    };
    status = appender->storage->start_write(appender->storage, &appender->write);
    appender->writing = status == 0;
    return status < 0 ? fail(appender, status, "write") : 0;
}

static int sync_segment(struct appender *appender)
{
    int status = start_write(appender, (struct iovec){0});
    if (status == 0)
        status = finish_write(appender);
    if (status < 0)
        return status;
    status = appender->storage->sync(appender->storage, appender->fd);
    return status < 0 ? fail(appender, status, "sync") : 0;
}

/* Pages and blobs are mostly floating-point numbers, which hardly shrink. */
static bool may_shrink(const struct new_record *record)
{
    size_t length = record->fixed.iov_len + record->rest.iov_len;
    return length >= MIN_COMPRESSED_BYTES && length <= MAX_BODY_BYTES &&
           (record->type == RECORD_TAPE || record->type == RECORD_EXTENTS ||
            record->type == RECORD_REGIONS);
}

/* Returns the length of the plain body if it has put a frame in its place, and else 0. */
static uint32_t compress_body(struct appender *appender, struct new_record *record)
{
    struct buffer *plain = &appender->plain, *packed = &appender->packed;
    plain->length = packed->length = 0;
    buffer_append(plain, record->fixed.iov_base, record->fixed.iov_len);
    if (buffer_append(plain, record->rest.iov_base, record->rest.iov_len) < 0 ||
        buffer_extend(packed, plain->length - plain->length / 8) < 0)
        return 0;
    size_t length = ZSTD_compress(packed->bytes, packed->length, plain->bytes, plain->length,
                                  COMPRESSION_LEVEL);
    if (ZSTD_isError(length))
        return 0;
    record->fixed = (struct iovec){packed->bytes, length};
    record->rest = (struct iovec){0};
    return (uint32_t)plain->length;
}

static int account(struct appender *appender, const struct record_header *header)
{
    appender->last = (struct reference){appender->segment.generation, appender->segment.index,
                                        appender->end, *header};
    appender->end = record_end(header, appender->end);
    appender->total_bytes += appender->end - appender->last.offset;
    if (header->type == RECORD_COMMIT)
        appender->chain = (struct record_chain){0};
    else
        record_chain_add(&appender->chain, header);
    if (appender->references && ARRAY_PUSH(appender->references, appender->last) < 0)
        return fail(appender, -ENOMEM, "write");
    return 0;
}

static bool is_gathered(struct iovec payload)
{
    return payload.iov_len < ALIGNED_PAYLOAD_BYTES;
}

static int gather(struct appender *appender, struct new_record record)
{
    static const char zeros[PAGE_BYTES];
    struct buffer *gathered = &appender->gathered;
    struct record_header header = {.type = record.type,
                                   .payload_bytes = (uint32_t)record.payload.iov_len};
    header.plain_bytes = may_shrink(&record) ? compress_body(appender, &record) : 0;
    header.body_bytes = (uint32_t)(record.fixed.iov_len + record.rest.iov_len);
    size_t padded_bytes =
        record_payload_offset(&header, appender->end) - appender->end - sizeof header;
    size_t start = gathered->length;
    buffer_append(gathered, &header, sizeof header);
    buffer_append(gathered, record.fixed.iov_base, record.fixed.iov_len);
    buffer_append(gathered, record.rest.iov_base, record.rest.iov_len);
    buffer_append(gathered, zeros, padded_bytes - header.body_bytes);
    if (is_gathered(record.payload))
        buffer_append(gathered, record.payload.iov_base, record.payload.iov_len);
    if (gathered->failed)
        return fail(appender, -ENOMEM, "write");

    header.body_checksum = checksum(gathered->bytes + start + sizeof header, padded_bytes, 0);
    header.checksum = record_header_checksum(&header, &appender->segment, appender->end);
    memcpy(gathered->bytes + start, &header, sizeof header);
    return account(appender, &header);
}

static void close_segment(struct appender *appender)
{
    if (appender->open)
        close(appender->fd);
    if (appender->open && *appender->draft)
        appender->storage->remove(appender->storage, appender->draft);
    appender->open = false;
}

static int create_draft(struct appender *appender, uint64_t owning_generation)
{
    struct segment_header *segment = &appender->segment;
    close_segment(appender);
    segment->previous_bytes = appender->end;
    segment->checksum = segment_header_checksum(segment);
    struct segment_name name = {segment->generation, segment->index};
    int status = segment_path(appender->path, appender->folder, name, &appender->failure)
                     ?: owner_name_draft(appender->draft, appender->folder, owning_generation,
                                         &appender->failure);
    if (status < 0)
        return status;

    appender->fd = appender->storage->create(appender->storage, appender->draft);
    if (appender->fd < 0)
        return fail(appender, appender->fd, "create");
    appender->open = true;
    appender->end = sizeof *segment;
    if (buffer_append(&appender->gathered, segment, sizeof *segment) < 0)
        return fail(appender, -ENOMEM, "write");
    return 0;
}

static int publish_draft(struct appender *appender)
{
    int status = sync_segment(appender);
    if (status < 0)
        return status;
    status = appender->storage->rename(appender->storage, appender->draft, appender->path);
    if (status == -EEXIST)
        return error_set(&appender->failure, -EBUSY, "%s was created by another process meanwhile",
                         appender->path);
    if (status == -ENOENT)
        return owner_was_fenced(appender->folder, &appender->failure);
    if (status < 0)
        return fail(appender, status, "create");
    appender->draft[0] = '\0';
    return storage_sync_path(appender->storage, appender->folder, &appender->failure);
}

static int open_next_segment(struct appender *appender, const struct new_record *first)
{
    appender->segment.index++;
    int status = create_draft(appender, appender->segment.generation);
    if (status == 0 && first)
        status = gather(appender, *first);
    return status < 0 ? status : publish_draft(appender);
}

static int roll_if_full(struct appender *appender)
{
    bool is_between_epochs = appender->chain.count == 0; /* and so all is synced */
    if (is_between_epochs && appender->boundary_bytes &&
        appender->end >= appender->boundary_bytes && appender->gathered.length == 0)
        return open_next_segment(appender, NULL);
    if (appender->end < max_u64(appender->segment_bytes, appender->boundary_bytes))
        return 0;
    return sync_segment(appender) ?: open_next_segment(appender, NULL);
}

/* The write in flight may hold the payload before this one, whose buffer is then used again. */
static int add(struct appender *appender, const struct new_record *record)
{
    int status = roll_if_full(appender) ?: gather(appender, *record);
    if (status < 0)
        return status;
    if (!is_gathered(record->payload))
        return start_write(appender, record->payload);
    if (appender->gathered.length >= MAX_GATHERED_BYTES)
        return start_write(appender, (struct iovec){0});
    return record->payload.iov_len ? finish_write(appender) : 0;
}

static int report(const struct appender *appender, struct error *error)
{
    if (appender->failure_code == 0)
        return 0;
    return error_set(error, appender->failure_code, "%s", appender->failure.text);
}

static int describe_file(struct appender *appender, struct segment_name name)
{
    appender->segment = (struct segment_header){.magic = SEGMENT_MAGIC,
                                                .version = FORMAT_VERSION,
                                                .generation = name.generation,
                                                .index = name.index,
                                                .former_generation = appender->former_generation};
    return draw_random_id(&appender->segment.branch_id, &appender->failure);
}

int appender_start(struct appender *appender, uint64_t generation, const struct new_record *first,
                   struct error *error)
{
    appender->failure_code = describe_file(appender, (struct segment_name){generation, 0})
                                 ?: open_next_segment(appender, first);
    return report(appender, error);
}

int appender_draft(struct appender *appender, struct segment_name name, uint64_t generation,
                   struct error *error)
{
    appender->segment_bytes = UINT64_MAX;
    appender->failure_code = describe_file(appender, name) ?: create_draft(appender, generation);
    return report(appender, error);
}

int appender_publish(struct appender *appender, struct error *error)
{
    if (appender->failure_code == 0)
        appender->failure_code = publish_draft(appender);
    return report(appender, error);
}

int appender_add_table(struct appender *appender, uint32_t type, const void *items, size_t count,
                       size_t item_bytes, struct error *error)
{
    struct table_record table = {(uint32_t)count, (uint32_t)item_bytes};
    struct new_record record = {type, .fixed = {&table, sizeof table},
                                .rest = {(void *)items, count * item_bytes}};
    return appender_add(appender, &record, error);
}

int appender_add(struct appender *appender, const struct new_record *record, struct error *error)
{
    if (appender->failure_code == 0)
        appender->failure_code = add(appender, record);
    return report(appender, error);
}

int appender_sync(struct appender *appender, struct error *error)
{
    if (appender->failure_code == 0)
        appender->failure_code = sync_segment(appender);
    return report(appender, error);
}

void appender_release(struct appender *appender)
{
    finish_write(appender);
    close_segment(appender);
    buffer_release(&appender->gathered);
    buffer_release(&appender->flying);
    buffer_release(&appender->plain);
    buffer_release(&appender->packed);
}
