/* Turns records into writes. A segment is written under a hidden name until its start is durable,
 * so a file with a segment's name always has a valid header. */
#include "logger/appender.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/checksum.h"
#include "logger/folder.h"

#define MAX_GATHERED_BYTES MIB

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

static int gather(struct appender *appender, const struct new_record *record)
{
    static const char zeros[PAGE_BYTES];
    struct buffer *gathered = &appender->gathered;
    struct record_header header = {
        .type = record->type,
        .body_bytes = (uint32_t)(record->fixed.iov_len + record->rest.iov_len),
        .payload_bytes = (uint32_t)record->payload.iov_len,
    };
    size_t padded_bytes =
        record_payload_offset(&header, appender->end) - appender->end - sizeof header;
    size_t start = gathered->length;
    buffer_append(gathered, &header, sizeof header);
    buffer_append(gathered, record->fixed.iov_base, record->fixed.iov_len);
    buffer_append(gathered, record->rest.iov_base, record->rest.iov_len);
    if (buffer_append(gathered, zeros, padded_bytes - header.body_bytes) < 0)
        return fail(appender, -ENOMEM, "write");

    header.body_checksum = checksum(gathered->bytes + start + sizeof header, padded_bytes, 0);
    header.checksum = record_header_checksum(&header, &appender->segment, appender->end);
    memcpy(gathered->bytes + start, &header, sizeof header);
    appender->end = record_end(&header, appender->end);
    if (record->type == RECORD_COMMIT)
        appender->chain = (struct record_chain){0};
    else
        record_chain_add(&appender->chain, &header);
    return 0;
}

static void close_segment(struct appender *appender)
{
    if (appender->open)
        close(appender->fd);
    appender->open = false;
}

static int publish_draft(struct appender *appender, const char *draft,
                         const struct new_record *first)
{
    appender->end = sizeof appender->segment;
    if (buffer_append(&appender->gathered, &appender->segment, sizeof appender->segment) < 0)
        return fail(appender, -ENOMEM, "write");
    int status = first ? gather(appender, first) : 0;
    if (status == 0)
        status = sync_segment(appender);
    if (status < 0)
        return status;

    status = appender->storage->rename(appender->storage, draft, appender->path);
    if (status == -EEXIST)
        return error_set(&appender->failure, -EBUSY, "%s was created by another process meanwhile",
                         appender->path);
    return status < 0 ? fail(appender, status, "create") : 0;
}

static int open_next_segment(struct appender *appender, const struct new_record *first)
{
    struct segment_header *segment = &appender->segment;
    segment->index++;
    segment->previous_bytes = appender->end;
    segment->checksum = segment_header_checksum(segment);

    char draft[PATH_MAX];
    struct segment_name name = {segment->generation, segment->index};
    int status = segment_path(appender->path, appender->folder, name, &appender->failure);
    if (status == 0)
        status = path_format(draft, &appender->failure, "%s/.new-%" PRIx64, appender->folder,
                             segment->checksum);
    if (status < 0)
        return status;

    close_segment(appender);
    appender->fd = appender->storage->create(appender->storage, draft);
    if (appender->fd < 0)
        return fail(appender, appender->fd, "create");
    appender->open = true;
    status = publish_draft(appender, draft, first);
    if (status < 0) {
        appender->storage->remove(appender->storage, draft);
        return status;
    }
    return storage_sync_path(appender->storage, appender->folder, &appender->failure);
}

static int roll_if_full(struct appender *appender)
{
    if (appender->end < appender->segment_bytes)
        return 0;
    int status = sync_segment(appender);
    return status < 0 ? status : open_next_segment(appender, NULL);
}

static int add(struct appender *appender, const struct new_record *record)
{
    int status = roll_if_full(appender);
    if (status == 0)
        status = gather(appender, record);
    if (status == 0 && (record->payload.iov_len || appender->gathered.length >= MAX_GATHERED_BYTES))
        status = start_write(appender, record->payload);
    return status;
}

static int report(const struct appender *appender, struct error *error)
{
    if (appender->failure_code == 0)
        return 0;
    return error_set(error, appender->failure_code, "%s", appender->failure.text);
}

int appender_start(struct appender *appender, uint64_t generation, const struct new_record *first,
                   struct error *error)
{
    struct segment_header *segment = &appender->segment;
    *segment = (struct segment_header){
        .magic = SEGMENT_MAGIC, .version = FORMAT_VERSION, .generation = generation};
    if (getrandom(&segment->branch_id, sizeof segment->branch_id, 0) < 0)
        appender->failure_code =
            path_error(&appender->failure, -errno, "draw a random id for", appender->folder);
    else
        appender->failure_code = open_next_segment(appender, first);
    return report(appender, error);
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
}
