/* Checked reads from segment files. */
#include "logger/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "common/checksum.h"

enum {
    SEARCH_BYTES = 1 << 20,
    PREFETCH_BYTES = 1 << 20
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
    if (cursor->segment && cursor->owns_fd)
        close(cursor->fd);
    cursor->segment = NULL;
}

void cursor_release(struct cursor *cursor)
{
    cursor_close(cursor);
    free(cursor->body.items);
    free(cursor->packed.items);
    *cursor = (struct cursor){.error = cursor->error};
}

static int open_file(const struct segment *segment, struct error *error)
{
    /* O_NONBLOCK, or a FIFO under a segment's name would hold the open for ever. */
    int fd = open(segment->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0)
        return fd;
    if (errno != ENOENT)
        return path_error(error, -errno, "open", segment->path);
    bool was_there = segment->header.magic != 0;
    return was_there ? error_set(error, -ESTALE,
                                 "%s was removed while it was being read; try again", segment->path)
                     : segment_damaged(segment, 0, error, "the file is missing");
}

static int cursor_open(struct cursor *cursor, const struct segment *segment)
{
    if (cursor->segment == segment)
        return 0;
    cursor_close(cursor);
    cursor->owns_fd = segment->fd < 0;
    cursor->fd = cursor->owns_fd ? open_file(segment, cursor->error) : segment->fd;
    if (cursor->fd < 0)
        return cursor->fd;
    cursor->segment = segment;
    posix_fadvise(cursor->fd, 0, 0,
                  cursor->headers_only ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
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

static int measure(struct segment *segment, struct error *error)
{
    struct stat file;
    if ((segment->fd < 0 ? stat(segment->path, &file) : fstat(segment->fd, &file)) < 0)
        return path_error(error, -errno, "read", segment->path);
    segment->bytes = (uint64_t)file.st_size;
    return 0;
}

/* NFS answers from a cache until the file is opened again. */
int segment_measure_again(struct segment *segment, struct error *error)
{
    int fd = open_file(segment, NULL);
    if (fd >= 0)
        close(fd);
    return measure(segment, error);
}

/* Linux reads no more for one call than the device takes in one request. */
void segment_prefetch(const struct segment *segment, uint64_t offset, uint64_t end)
{
    end = min_u64(end, segment->bytes);
    for (; segment->fd >= 0 && offset < end; offset += PREFETCH_BYTES)
        posix_fadvise(segment->fd, (off_t)offset, (off_t)min_u64(end - offset, PREFETCH_BYTES),
                      POSIX_FADV_WILLNEED);
}

static bool descriptors_run_short(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd >= limit.rlim_cur / 2;
}

static int load(struct segment *segment, struct segment_name name, struct error *error)
{
    segment->fd = open_file(segment, error);
    if (segment->fd < 0)
        return segment->fd;
    struct cursor cursor = {.error = error, .headers_only = true};
    int status = cursor_read(&cursor, segment, 0, &segment->header, sizeof segment->header);
    cursor_release(&cursor);
    if (status == 0)
        status = measure(segment, error);
    if (descriptors_run_short(segment->fd))
        segment_release_file(segment);
    return status < 0 ? status : check_segment_header(segment, name, error);
}

int segment_open(const char *member_folder, struct segment_name name, struct segment **opened,
                 struct error *error)
{
    char path[PATH_MAX];
    *opened = NULL;
    int status = segment_path(path, member_folder, name, error);
    if (status < 0)
        return status;
    struct segment *segment = malloc(sizeof *segment);
    if (segment)
        *segment = (struct segment){.path = strdup(path), .fd = -1};
    status = segment && segment->path ? load(segment, name, error)
                                      : path_error(error, -ENOMEM, "open", path);
    if (status < 0)
        segment_close(segment);
    else
        *opened = segment;
    return status;
}

int segment_hold_file(struct segment *segment)
{
    if (segment->fd >= 0)
        return 0;
    int fd = open_file(segment, NULL);
    if (fd < 0)
        return fd;
    segment->fd = fd;
    if (descriptors_run_short(fd))
        segment_release_file(segment);
    return 0;
}

void segment_release_file(struct segment *segment)
{
    if (segment->fd >= 0)
        close(segment->fd);
    segment->fd = -1;
}

void segment_close(struct segment *segment)
{
    if (!segment)
        return;
    segment_release_file(segment);
    free(segment->path);
    free(segment);
}

static bool header_is_valid(const struct record *record)
{
    return record->header.payload_bytes % RECORD_ALIGNMENT == 0 &&
           record->header.checksum ==
               record_header_checksum(&record->header, &record->segment->header, record->offset);
}

int record_check_place(const struct record *record, struct error *error)
{
    const struct segment *segment = record->segment;
    if (!header_is_valid(record))
        return segment_damaged(segment, record->offset, error,
                               "a record's header fails its checksum");
    if (record->offset > segment->bytes ||
        record_end(&record->header, record->offset) > segment->bytes)
        return segment_damaged(segment, record->offset, error, "a record is cut short");
    return 0;
}

struct position record_end_position(const struct record *record)
{
    return (struct position){record->segment->header.index,
                             record_end(&record->header, record->offset)};
}

int cursor_read_header(struct cursor *cursor, struct record *record)
{
    const struct segment *segment = record->segment;
    if (record->offset + sizeof record->header > segment->bytes)
        return segment_damaged(segment, record->offset, cursor->error, "a record is cut short");
    int status =
        cursor_read(cursor, segment, record->offset, &record->header, sizeof record->header);
    return status < 0 ? status : record_check_place(record, cursor->error);
}

static int read_into_body(struct cursor *cursor, const struct segment *segment, uint64_t offset,
                          size_t length)
{
    /* The extra byte keeps the pointer from being NULL for an empty body. */
    if (ARRAY_RESERVE(&cursor->body, length + 1) < 0)
        return path_error(cursor->error, -ENOMEM, "read", segment->path);
    return cursor_read(cursor, segment, offset, cursor->body.items, length);
}

static int decompress_body(struct cursor *cursor, const struct record *record)
{
    __typeof__(cursor->body) frame = cursor->body;
    size_t length = record->header.plain_bytes;
    cursor->body = cursor->packed;
    cursor->packed = frame;
    bool is_sound =
        length <= MAX_BODY_BYTES && ZSTD_getFrameContentSize(frame.items, frame.count) == length;
    if (is_sound && ARRAY_RESERVE(&cursor->body, length) < 0)
        return path_error(cursor->error, -ENOMEM, "read", record->segment->path);
    if (!is_sound ||
        ZSTD_decompress(cursor->body.items, length, frame.items, frame.count) != length)
        return segment_damaged(record->segment, record->offset, cursor->error,
                               "a record cannot be decompressed");
    cursor->body.count = length;
    return 0;
}

int cursor_read_body(struct cursor *cursor, const struct record *record)
{
    uint64_t start = record->offset + sizeof record->header;
    size_t length = record_payload_offset(&record->header, record->offset) - start;
    int status = read_into_body(cursor, record->segment, start, length);
    if (status < 0)
        return status;
    if (checksum(cursor->body.items, length, 0) != record->header.body_checksum)
        return segment_damaged(record->segment, record->offset, cursor->error,
                               "a %.4s record fails its checksum",
                               (const char *)&record->header.type);
    cursor->body.count = record->header.body_bytes;
    return record->header.plain_bytes ? decompress_body(cursor, record) : 0;
}

int cursor_append_body(struct cursor *cursor, const struct record *record, struct buffer *out)
{
    int status = cursor_read_body(cursor, record);
    if (status == 0 && buffer_append(out, cursor->body.items, cursor->body.count) < 0)
        return path_error(cursor->error, -ENOMEM, "read", record->segment->path);
    return status;
}

void cursor_copy_body(const struct cursor *cursor, void *structure, size_t structure_bytes)
{
    memset(structure, 0, structure_bytes);
    memcpy(structure, cursor->body.items, min_u64(structure_bytes, cursor->body.count));
}

int cursor_read_table(struct cursor *cursor, const struct record *record, size_t item_bytes,
                      void *items_pointer, size_t *count)
{
    struct table_record table;
    int status = cursor_read_body(cursor, record);
    if (status < 0)
        return status;
    cursor_copy_body(cursor, &table, sizeof table);
    /* Items only ever grow, and the bound keeps a small record from asking for much memory. */
    if (table.item_bytes < item_bytes / 2 ||
        cursor->body.count != sizeof table + (uint64_t)table.count * table.item_bytes)
        return segment_damaged(record->segment, record->offset, cursor->error,
                               "a table has the wrong size");

    char *items = calloc((size_t)table.count + 1, item_bytes);
    if (!items)
        return path_error(cursor->error, -ENOMEM, "read", record->segment->path);
    for (size_t i = 0; i < table.count; i++)
        memcpy(items + i * item_bytes, cursor->body.items + sizeof table + i * table.item_bytes,
               min_u64(table.item_bytes, item_bytes));
    memcpy(items_pointer, &items, sizeof items);
    *count = table.count;
    return 0;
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
