/* Byte buffers, and whole-file reads and writes. */
#include "common/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/array.h"
#include "common/util.h"

static int make_room(struct buffer *buffer, size_t more)
{
    if (buffer->failed ||
        array_reserve(&buffer->bytes, &buffer->capacity, buffer->length + more + 1, 1) < 0) {
        buffer->failed = true;
        return -ENOMEM;
    }
    return 0;
}

static void extend(struct buffer *buffer, size_t length)
{
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

int buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    if (make_room(buffer, length) < 0)
        return -ENOMEM;
    if (length)
        memcpy(buffer->bytes + buffer->length, bytes, length);
    extend(buffer, length);
    return 0;
}

int buffer_extend(struct buffer *buffer, size_t length)
{
    if (make_room(buffer, length) < 0)
        return -ENOMEM;
    extend(buffer, length);
    return 0;
}

int buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (make_room(buffer, length) < 0)
        return -ENOMEM;

    va_start(arguments, format);
    vsnprintf(buffer->bytes + buffer->length, length + 1, format, arguments);
    va_end(arguments);
    extend(buffer, length);
    return 0;
}

int buffer_read_fd(struct buffer *buffer, int fd)
{
    for (;;) {
        if (make_room(buffer, 64 * KIB) < 0)
            return -ENOMEM;
        ssize_t got = read(fd, buffer->bytes + buffer->length, 64 * KIB);
        extend(buffer, got > 0 ? (size_t)got : 0);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return -errno;
    }
}

int buffer_read_file(struct buffer *buffer, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int status = buffer_read_fd(buffer, fd);
    close(fd);
    return status;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

int write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t wrote = write(fd, (const char *)bytes + done, length - done);
        if (wrote < 0 && errno != EINTR)
            return -errno;
        if (wrote > 0)
            done += (size_t)wrote;
    }
    return 0;
}
