/* Paths and listings in a log directory, and the names of a member's segments. */
#ifndef PKFT_LOGGER_FOLDER_H
#define PKFT_LOGGER_FOLDER_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"
#include "common/error.h"

#define LOCK_FILE "lock"

/* "cannot VERB PATH: the errno's text"; returns `code`. */
int path_error(struct error *error, int code, const char *verb, const char *path);

/* 0 or -ENAMETOOLONG. */
int path_format(char path[PATH_MAX], struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For a name that nobody else will use; never 0. */
int draw_random_id(uint64_t *id, struct error *error);

/* Visits the names that start with no dot, with numbers in their natural order, until a visit
 * fails. */
typedef int folder_visitor(void *context, const char *name, struct error *error);
int folder_visit(const char *folder, folder_visitor *visit, void *context, struct error *error);

/* Bases and packs are framed like a branch's segments, under these two generations. The index of a
 * base counts the member's compactions, and that of a pack is random. */
#define BASE_GENERATION UINT64_C(0)
#define PACK_GENERATION UINT64_MAX

struct segment_name {
    uint64_t generation, index;
};

static inline bool segment_name_equals(struct segment_name a, struct segment_name b)
{
    return a.generation == b.generation && a.index == b.index;
}

typedef ARRAY(struct segment_name) segment_names;

int segment_path(char path[PATH_MAX], const char *member_folder, struct segment_name name,
                 struct error *error);

struct listing {
    segment_names segments; /* by generation, then by index */
    segment_names others;   /* bases and packs */
    uint64_t base;          /* the index of the newest, or 0 */
};

/* The caller releases the listing, after a failure too. */
int folder_list(const char *member_folder, struct listing *listing, struct error *error);
void listing_release(struct listing *listing);
/* Zeros if there is none. */
struct segment_name listing_last_segment(const struct listing *listing);

/* Only listing->segments. The caller frees names->items, after a failure too. */
int folder_list_segments(const char *member_folder, segment_names *names, struct error *error);

#endif
