/* Failures that a person will read. A function that fails returns a negative errno and, where it
 * takes a struct error, describes the cause there; only the caller decides whether to print it. */
#ifndef PKFT_COMMON_ERROR_H
#define PKFT_COMMON_ERROR_H

/* The exit codes of pkft's own failures. */
enum exit_code {
    EXIT_USAGE = 64,
    EXIT_DAMAGED = 65,
    EXIT_NOTHING_TO_RESTORE = 66,
    EXIT_NOT_HERE = 69,
    EXIT_IO = 74,
    EXIT_IN_USE = 75,
    EXIT_DIVERGED = 76,
};

struct error {
    char text[1024];
};

/* Describes a failure and returns `code`, a negative errno. An argument may be `error->text`
 * itself, which is how a caller adds context. `error` may be NULL. */
int error_set(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

int error_no_memory(struct error *error);

/* EINVAL is usage, EBADMSG damage, ENOENT nothing to restore, ENODEV, ENOTSUP and ENOMEM "not
 * here", EBUSY in use and EILSEQ divergence. Anything else is an I/O error. */
enum exit_code exit_code_for(int code);

#endif
