/* A tree of files as one run of bytes. Each is its path and a NUL, a 32-bit length, and its bytes.
 * A folder's path ends with a slash, and comes before what is in it. Names are in order. */
#ifndef PKFT_TESTS_UNIT_DISK_ARCHIVE_H
#define PKFT_TESTS_UNIT_DISK_ARCHIVE_H

#include <limits.h>

#include "common/buffer.h"

struct archived {
    const char *path;
    char *bytes;
    size_t length;
    bool is_folder;
};

void archive_add(struct buffer *archive, const char *path, const void *bytes, size_t length);
/* Steps on from *at == 0. False at the end, or where the rest makes no sense. */
bool archive_next(const struct buffer *archive, size_t *at, struct archived *file);

void archive_read_folder(const char *folder, struct buffer *archive);
/* Makes the folder hold this and nothing else. A path that has no place in it is left out. */
void archive_unpack(const struct buffer *archive, const char *folder);

/* A new folder, in memory where the machine allows, so that real syncs cost little. */
void archive_make_scratch(char folder[PATH_MAX]);

#endif
