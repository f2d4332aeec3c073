/* Reads bytes and single records from a member's segment files. */
#ifndef PKFT_LOGGER_SEGMENT_H
#define PKFT_LOGGER_SEGMENT_H

#include "common/buffer.h"
#include "logger/folder.h"
#include "logger/format.h"

struct segment {
    char *path;
    uint64_t bytes; /* when it was opened; a live writer's later bytes are not looked at */
    struct segment_header header;
    int fd; /* holds the file, or -1 */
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
    bool owns_fd;             /* since the segment holds none */
    ARRAY(char) body, packed; /* the second is room for decompressing */
};

void cursor_release(struct cursor *cursor);

/* Checks the header against the name. It holds the file unless descriptors are running short. */
int segment_open(const char *member_folder, struct segment_name name, struct segment **opened,
                 struct error *error);
/* Accepts NULL. */
void segment_close(struct segment *segment);
void segment_release_file(struct segment *segment);
/* Undoes that. -ESTALE if the file has gone meanwhile. */
int segment_hold_file(struct segment *segment);
/* Has the kernel start to read these bytes, if the file is held. */
void segment_prefetch(const struct segment *segment, uint64_t offset, uint64_t end);
/* Reads segment->bytes again. */
int segment_measure_again(struct segment *segment, struct error *error);

static inline struct segment_name segment_name_of(const struct segment *segment)
{
    return (struct segment_name){segment->header.generation, segment->header.index};
}

/* Whether the header was written at this place, and the whole record is in the file. */
int record_check_place(const struct record *record, struct error *error);
struct position record_end_position(const struct record *record);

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

/* Reads, checks and decompresses the body, into cursor->body. */
int cursor_read_body(struct cursor *cursor, const struct record *record);

int cursor_append_body(struct cursor *cursor, const struct record *record, struct buffer *out);

/* Of the body that was just read. Fields that it lacks read as zero, and further bytes are ignored.
 */
void cursor_copy_body(const struct cursor *cursor, void *structure, size_t structure_bytes);

/* Reads a record that is a table, into items of `item_bytes` each. The caller frees them. */
int cursor_read_table(struct cursor *cursor, const struct record *record, size_t item_bytes,
                      void *items_pointer, size_t *count);

/* Whether a valid commit or sync header lies at or after the offset, wherever records begin. */
int cursor_find_barrier(struct cursor *cursor, const struct segment *segment, uint64_t offset,
                        bool *found);

#endif
