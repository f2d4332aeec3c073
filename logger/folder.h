/* Paths and listings in a log directory, and the names of a member's segments. */
#ifndef PKFT_LOGGER_FOLDER_H
#define PKFT_LOGGER_FOLDER_H

#include <limits.h>
#include <stdint.h>

#include "common/array.h"
#include "common/error.h"

/* "cannot VERB PATH: the errno's text"; returns `code`. */
int path_error(struct error *error, int code, const char *verb, const char *path);

/* 0 or -ENAMETOOLONG. */
int path_format(char path[PATH_MAX], struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Visits the names that start with no dot, with numbers in their natural order, until a visit
 * fails. */
typedef int folder_visitor(void *context, const char *name, struct error *error);
int folder_visit(const char *folder, folder_visitor *visit, void *context, struct error *error);

struct segment_name {
    uint64_t generation, index;
};

typedef ARRAY(struct segment_name) segment_names;

int segment_path(char path[PATH_MAX], const char *member_folder, struct segment_name name,
                 struct error *error);

/* By generation, then by index. The caller frees names->items, after a failure too. */
int folder_list_segments(const char *member_folder, segment_names *names, struct error *error);

#endif
