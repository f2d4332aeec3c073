/* What the tools' command lines have in common: one meaning for each option, --help and --version,
 * and the defaults that come from the PKFT_ settings. */
#ifndef PKFT_RESTORE_COMMAND_LINE_H
#define PKFT_RESTORE_COMMAND_LINE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"
#include "common/settings.h"
#include "restore/runs.h"

/* Every tool takes --dir and --name, and some take these. */
enum option_flag {
    OPTION_EPOCH = 1 << 8, /* above the characters that getopt returns */
    OPTION_JSON = 1 << 9,
    OPTION_RELAXED = 1 << 10,
    OPTION_GRACE = 1 << 11,
};

enum {
    MAX_OWN_OPTIONS = 16
};

/* An option that only one tool has, and interprets itself. */
struct own_option {
    const char *name;
    bool takes_value;
};

struct command_line {
    const char *own[MAX_OWN_OPTIONS]; /* by index: NULL if not given, else its value or "" */
    const char *dir, *name;           /* NULL if not given */
    uint64_t epoch;                   /* 0 if not given */
    uint64_t grace_ns;
    bool json, relaxed;
    const char *operands[2];
    size_t operand_count;
    char **command;           /* what follows "--", or NULL */
    struct settings settings; /* with --dir in place of PKFT_DIR */
};

struct tool {
    const char *name;
    const char *help;
    unsigned options; /* enum option_flag */
    size_t max_operands;
    const struct own_option *own_options;
    size_t own_option_count;
    bool takes_command; /* if not, "--" only ends the options */
    /* Sets `exit_status` if it ran a program. */
    int (*act)(const struct command_line *line, int *exit_status, struct error *error);
};

/* The whole of a tool's main(): parses, acts, reports a failure and gives the exit code. */
int tool_main(const struct tool *tool, int argc, char **argv);

/* The runs that the line means. `dir` is its operand DIR, or NULL. */
int command_line_filter(const struct command_line *line, const char *dir, struct run_filter *filter,
                        struct error *error);

/* Describes a mistake in the command line, points to --help, and returns -EINVAL. */
#define USAGE_ERROR(error, format, ...)                                                            \
    error_set(error, -EINVAL, format "; see %s --help", ##__VA_ARGS__,                             \
              program_invocation_short_name)

#endif
