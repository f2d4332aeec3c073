/* Where a dump or a page goes: stdout, or a file that gets its name only once it is whole. */
#ifndef PKFT_RESTORE_INSPECT_OUTPUT_H
#define PKFT_RESTORE_INSPECT_OUTPUT_H

#include <limits.h>
#include <stdio.h>

#include "common/error.h"

struct output {
    FILE *stream;
    char path[PATH_MAX];
    char temporary[PATH_MAX + 8]; /* "" for stdout, a pipe or a device */
};

/* A NULL path means stdout. A path inside `run_folder` is refused. */
int output_open(struct output *output, const char *path, const char *run_folder,
                struct error *error);

/* 0, or why an earlier write to the stream failed. */
int output_check(const struct output *output, struct error *error);

/* Keeps the file if `status` is 0 and all was written. Returns the first failure. */
int output_close(struct output *output, int status, struct error *error);

#endif
