/* Prints reports and ends a process that cannot go on. */
#include "tests/simgpu/base/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

#include "common/message.h"
#include "tests/simgpu/base/settings.h"

void report(const char *format, ...)
{
    char text[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    message("%s (simulated GPU, seed %" PRIu64 ")", text, settings.seed);
}

/* Exit handlers might call the driver and wait for ever. */
void give_up(void)
{
    _exit(EX_SOFTWARE);
}

static _Noreturn void fail_for(int code)
{
    report("cannot go on: %s", strerror(-code));
    give_up();
}

void must(int result)
{
    if (result < 0)
        fail_for(result);
}

void *must_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        fail_for(-ENOMEM);
    return memory;
}

void *must_copy(const void *bytes, size_t length)
{
    void *copy = must_allocate(length);
    return length ? memcpy(copy, bytes, length) : copy;
}
