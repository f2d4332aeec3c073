/* Reads bytes and single records from a member's segment files, one open file at a time. */
#ifndef PKFT_LOGGER_SEGMENT_H
#define PKFT_LOGGER_SEGMENT_H

#include "logger/folder.h"
#include "logger/format.h"

struct segment {
    char *path;
    uint64_t bytes; /* when it was opened; a live writer's later bytes are not looked at */
    struct segment_header header;
};

/* Where a record lies, with its checked header. */
struct record {
    const struct segment *segment;
    uint64_t offset;
    struct record_header header;
};

/* A zeroed cursor is ready, once it has an `error` to describe failures in. */
struct cursor {
    struct error *error;
    bool headers_only; /* read-ahead would only fetch pages that nobody wants */
    const struct segment *segment;
    int fd;
    ARRAY(char) body;
};

void cursor_release(struct cursor *cursor);

/* Checks the header against the name. The caller frees segment->path, after a failure too. */
int segment_load(struct segment *segment, const char *member_folder, struct segment_name name,
                 struct error *error);

/* Both name the file and the offset, and return -EBADMSG or -ENOTSUP. */
int segment_damaged(const struct segment *segment, uint64_t offset, struct error *error,
                    const char *format, ...) __attribute__((format(printf, 4, 5)));
int segment_too_new(const struct segment *segment, uint64_t offset, struct error *error,
                    const char *what);

/* A file that ends too soon is damaged. */
int cursor_read(struct cursor *cursor, const struct segment *segment, uint64_t offset, void *bytes,
                size_t length);

/* -EBADMSG unless a valid header lies at record->offset and the whole record is in the file. */
int cursor_read_header(struct cursor *cursor, struct record *record);

/* Reads and checks the body, into cursor->body.items. */
int cursor_read_body(struct cursor *cursor, const struct record *record);

/* Whether a valid commit or sync header lies at or after the offset, wherever records begin. */
int cursor_find_barrier(struct cursor *cursor, const struct segment *segment, uint64_t offset,
                        bool *found);

#endif
