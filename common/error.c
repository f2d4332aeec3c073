/* Error descriptions, and the mapping from errno values to exit codes. */
#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

int error_set(struct error *error, int code, const char *format, ...)
{
    if (!error)
        return code;

    struct error described;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.text, sizeof described.text, format, arguments);
    va_end(arguments);
    *error = described;
    return code;
}

int error_no_memory(struct error *error)
{
    return error_set(error, -ENOMEM, "out of host memory");
}

enum exit_code exit_code_for(int code)
{
    switch (-code) {
    case EINVAL:
        return EXIT_USAGE;
    case EBADMSG:
        return EXIT_DAMAGED;
    case ENOENT:
        return EXIT_NOTHING_TO_RESTORE;
    case ENODEV:
    case ENOTSUP:
    case ENOMEM:
        return EXIT_NOT_HERE;
    case EBUSY:
        return EXIT_IN_USE;
    case EILSEQ:
        return EXIT_DIVERGED;
    default:
        return EXIT_IO;
    }
}
