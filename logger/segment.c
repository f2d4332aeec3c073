/* Checked reads from segment files. */
#include "logger/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/checksum.h"

enum {
    SEARCH_BYTES = 1 << 20
};

int segment_damaged(const struct segment *segment, uint64_t offset, struct error *error,
                    const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return error_set(error, -EBADMSG, "%s is damaged at offset %" PRIu64 ": %s", segment->path,
                     offset, cause);
}

int segment_too_new(const struct segment *segment, uint64_t offset, struct error *error,
                    const char *what)
{
    return error_set(error, -ENOTSUP,
                     "%s has %s at offset %" PRIu64 ", which needs a newer pkft than this one",
                     segment->path, what, offset);
}

static void cursor_close(struct cursor *cursor)
{
    if (cursor->segment)
        close(cursor->fd);
    cursor->segment = NULL;
}

void cursor_release(struct cursor *cursor)
{
    cursor_close(cursor);
    free(cursor->body.items);
}

static int cursor_open(struct cursor *cursor, const struct segment *segment)
{
    if (cursor->segment == segment)
        return 0;
    cursor_close(cursor);
    /* O_NONBLOCK, or a FIFO under a segment's name would hold the open for ever. */
    cursor->fd = open(segment->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (cursor->fd < 0 && errno == ENOENT)
        return segment_damaged(segment, 0, cursor->error, "the file is missing");
    if (cursor->fd < 0)
        return path_error(cursor->error, -errno, "open", segment->path);
    cursor->segment = segment;
    if (cursor->headers_only)
        posix_fadvise(cursor->fd, 0, 0, POSIX_FADV_RANDOM);
    return 0;
}

int cursor_read(struct cursor *cursor, const struct segment *segment, uint64_t offset, void *bytes,
                size_t length)
{
    int status = cursor_open(cursor, segment);
    for (size_t done = 0; status == 0 && done < length;) {
        ssize_t got =
            pread(cursor->fd, (char *)bytes + done, length - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            status = segment_damaged(segment, offset + done, cursor->error, "the file ends here");
        else if (errno != EINTR)
            status = error_set(cursor->error, -errno, "cannot read %s at offset %" PRIu64 ": %s",
                               segment->path, offset + done, strerror(errno));
    }
    return status;
}

static int check_segment_header(const struct segment *segment, struct segment_name name,
                                struct error *error)
{
    const struct segment_header *header = &segment->header;
    if (header->magic != SEGMENT_MAGIC || header->version == 0 ||
        header->checksum != segment_header_checksum(header))
        return segment_damaged(segment, 0, error, "the segment's header is not valid");
    if (header->version > FORMAT_VERSION)
        return error_set(error, -ENOTSUP,
                         "%s is in log format %" PRIu64 ", and this pkft reads up to format %d; "
                         "use a newer pkft",
                         segment->path, header->version, FORMAT_VERSION);
    if (header->generation != name.generation || header->index != name.index)
        return segment_damaged(segment, 0, error, "the segment was written under another name");
    return 0;
}

static int read_segment_start(struct cursor *cursor, struct segment *segment)
{
    int status = cursor_read(cursor, segment, 0, &segment->header, sizeof segment->header);
    if (status < 0)
        return status;
    struct stat file;
    if (fstat(cursor->fd, &file) < 0)
        return path_error(cursor->error, -errno, "read", segment->path);
    segment->bytes = (uint64_t)file.st_size;
    return 0;
}

int segment_load(struct segment *segment, const char *member_folder, struct segment_name name,
                 struct error *error)
{
    char path[PATH_MAX];
    int status = segment_path(path, member_folder, name, error);
    if (status < 0)
        return status;
    segment->path = strdup(path);
    if (!segment->path)
        return path_error(error, -ENOMEM, "open", path);

    struct cursor cursor = {.error = error, .headers_only = true};
    status = read_segment_start(&cursor, segment);
    cursor_release(&cursor);
    return status < 0 ? status : check_segment_header(segment, name, error);
}

static bool header_is_valid(const struct record *record)
{
    return record->header.payload_bytes % RECORD_ALIGNMENT == 0 &&
           record->header.checksum ==
               record_header_checksum(&record->header, &record->segment->header, record->offset);
}

int cursor_read_header(struct cursor *cursor, struct record *record)
{
    const struct segment *segment = record->segment;
    if (record->offset + sizeof record->header > segment->bytes)
        return segment_damaged(segment, record->offset, cursor->error, "a record is cut short");
    int status =
        cursor_read(cursor, segment, record->offset, &record->header, sizeof record->header);
    if (status < 0)
        return status;
    if (!header_is_valid(record))
        return segment_damaged(segment, record->offset, cursor->error,
                               "a record's header fails its checksum");
    if (record_end(&record->header, record->offset) > segment->bytes)
        return segment_damaged(segment, record->offset, cursor->error, "a record is cut short");
    return 0;
}

static int read_into_body(struct cursor *cursor, const struct segment *segment, uint64_t offset,
                          size_t length)
{
    /* The extra byte keeps the pointer from being NULL for an empty body. */
    if (ARRAY_RESERVE(&cursor->body, length + 1) < 0)
        return path_error(cursor->error, -ENOMEM, "read", segment->path);
    return cursor_read(cursor, segment, offset, cursor->body.items, length);
}

int cursor_read_body(struct cursor *cursor, const struct record *record)
{
    uint64_t start = record->offset + sizeof record->header;
    size_t length = record_payload_offset(&record->header, record->offset) - start;
    int status = read_into_body(cursor, record->segment, start, length);
    if (status == 0 && checksum(cursor->body.items, length, 0) != record->header.body_checksum)
        return segment_damaged(record->segment, record->offset, cursor->error,
                               "a %.4s record fails its checksum",
                               (const char *)&record->header.type);
    return status;
}

int cursor_find_barrier(struct cursor *cursor, const struct segment *segment, uint64_t offset,
                        bool *found)
{
    struct record record = {.segment = segment, .offset = offset};
    *found = false;
    while (!*found && record.offset + sizeof record.header <= segment->bytes) {
        size_t length = min_u64(segment->bytes - record.offset, SEARCH_BYTES);
        int status = read_into_body(cursor, segment, record.offset, length);
        if (status < 0)
            return status;
        for (size_t at = 0; !*found && at + sizeof record.header <= length;
             at += RECORD_ALIGNMENT, record.offset += RECORD_ALIGNMENT) {
            memcpy(&record.header, cursor->body.items + at, sizeof record.header);
            *found = record_is_barrier(record.header.type) && header_is_valid(&record);
        }
    }
    return 0;
}
