/* The forms in which dump writes bytes. Failures to write are left in the stream. */
#ifndef PKFT_RESTORE_INSPECT_ENCODING_H
#define PKFT_RESTORE_INSPECT_ENCODING_H

#include <stdio.h>

#include "logger/records.h"
#include "restore/inspect/json.h"
#include "restore/inspect/tensor.h"

enum {
    HEX_LINE_BYTES = 16
};

/* Part of an extent, and how to read it. */
struct slice {
    uint64_t extent, offset;
    const char *region; /* NULL if it has no name */
    struct tensor tensor;
};

struct encoder {
    FILE *stream;
    const struct slice *slices; /* one, unless the encoding holds several */
    size_t slice_count;
    json_t *origin; /* borrowed: an object of strings, for a format that has metadata */

    uint64_t written; /* of the slices' bytes */
    unsigned char last_line[HEX_LINE_BYTES];
    bool is_repeating;
};

struct encoding {
    const char *name, *suffix;
    bool is_text, has_dtype, holds_several;
    /* Checks that the format has the dtype, and writes its header. */
    int (*begin)(struct encoder *encoder, struct error *error);
    /* The length of all but a slice's last piece is a multiple of PAGE_BYTES. */
    void (*write)(struct encoder *encoder, const unsigned char *bytes, size_t length);
};

/* By name; or, if that is NULL, by the file's suffix: raw for any other, and hex for no file. */
int encoding_choose(const char *name, const char *path, const struct encoding **encoding,
                    struct error *error);

/* Hex digits and nothing else. */
extern const struct encoding encoding_digits;

#endif
