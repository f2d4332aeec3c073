/* Appends whole lines to the trace, so that several processes can share one file. */
#include "tests/simgpu/base/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/util.h"
#include "tests/simgpu/base/report.h"
#include "tests/simgpu/base/settings.h"

static int trace_fd = -1;
static pid_t pid;
static struct buffer lines;

int trace_open(struct error *error)
{
    if (!settings.trace_path)
        return 0;
    pid = getpid();
    trace_fd = open(settings.trace_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (trace_fd < 0)
        return error_set(error, -errno, "cannot open the trace %s: %s", settings.trace_path,
                         strerror(errno));
    return 0;
}

/* A trace with a gap would let a test pass that should fail. */
static void flush(void)
{
    int result = write_all(trace_fd, lines.bytes, lines.length);
    if (result < 0) {
        report("cannot write the trace %s: %s", settings.trace_path, strerror(-result));
        give_up();
    }
    lines.length = 0;
}

static void add_line(size_t flush_bytes, const char *format, va_list arguments)
{
    if (trace_fd < 0)
        return;
    char *text;
    must(vasprintf(&text, format, arguments) < 0 ? -ENOMEM : 0);
    must(buffer_printf(&lines, "%d %s\n", (int)pid, text));
    free(text);
    if (lines.length >= flush_bytes)
        flush();
}

void trace(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(0, format, arguments);
    va_end(arguments);
}

void trace_batched(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(64 * KIB, format, arguments);
    va_end(arguments);
}

void trace_device(int device)
{
    static int current;
    if (device != current)
        trace_batched("device %d", device);
    current = device;
}
