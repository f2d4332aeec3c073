/* A growable run of bytes, always followed by a NUL so that text needs no copy. A zeroed buffer is
 * empty. A failed append is remembered, so a series of appends needs one check at its end. */
#ifndef PKFT_COMMON_BUFFER_H
#define PKFT_COMMON_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

struct buffer {
    char *bytes;
    size_t length, capacity;
    bool failed;
};

/* Each returns 0 or a negative errno. */
int buffer_append(struct buffer *buffer, const void *bytes, size_t length);
/* Adds bytes that the caller then fills. */
int buffer_extend(struct buffer *buffer, size_t length);
int buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int buffer_read_fd(struct buffer *buffer, int fd);
int buffer_read_file(struct buffer *buffer, const char *path);

void buffer_release(struct buffer *buffer);

/* Writes all of the bytes, through short writes and signals. */
int write_all(int fd, const void *bytes, size_t length);

#endif
