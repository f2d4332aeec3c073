/* What a program hands to the driver as a module: PTX text, a cubin, or a fatbin that holds several
 * of each. Finds the parts, and the one that the driver would load on a given GPU.
 * Link with libptximage.a, libcommon.a and $(PTXIMAGE_LIBS). */
#ifndef PKFT_PTXREWRITE_IMAGE_H
#define PKFT_PTXREWRITE_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/array.h"
#include "common/buffer.h"
#include "common/error.h"
#include "common/locate.h"

enum {
    IMAGE_MAX_PART_BYTES = 1 << 30,
    IMAGE_MAX_PARTS = 1024,
    /* Code may unpack to the first of these whatever its size, and beyond that to this multiple. */
    IMAGE_FREE_UNPACKED_BYTES = 64 << 20,
    IMAGE_MAX_EXPANSION = 1024,
};

enum image_part_kind {
    IMAGE_PART_PTX,
    IMAGE_PART_CUBIN,
    IMAGE_PART_LTO, /* code for link-time optimisation, which cannot be read */
    IMAGE_PART_OTHER,
};

enum image_compression {
    IMAGE_PLAIN,
    IMAGE_LZ4,
    IMAGE_ZSTD
};

struct image_part {
    enum image_part_kind kind;
    uint32_t architecture; /* 90; 0 for bare PTX text, whose .target says it */
    char variant;          /* 'a' of sm_90a, 'f' of sm_100f, or 0 */
    bool debug;
    const char *options; /* for ptxas, as a fatbin records them beside PTX; not NUL-terminated */
    size_t options_bytes;
    enum image_compression compression;
    const char *stored;
    size_t stored_bytes, unpacked_bytes;
};

/* Points into the bytes that it was opened on. */
struct image {
    ARRAY(struct image_part) parts;
};

/* Whatever is neither a fatbin nor an ELF file is taken for PTX text. 0, -EBADMSG or -ENOMEM. */
int image_open(struct image *image, const void *bytes, size_t length, struct error *error);
void image_release(struct image *image);

/* Of all its parts. */
uint64_t image_unpacked_bytes(const struct image *image);
/* Refuses a decompression bomb by its own claims, before anything is unpacked. 0 or -EBADMSG. */
int image_check_expansion(uint64_t stored_bytes, uint64_t unpacked_bytes, struct error *error);

/* The part that the driver loads on a GPU of this architecture (80 for compute capability 8.0):
 * the newest machine code that runs there, or else the newest PTX that does. NULL if none does. */
const struct image_part *image_choose(const struct image *image, uint32_t architecture);
/* The same, among parts of one kind. */
const struct image_part *image_choose_kind(const struct image *image, enum image_part_kind kind,
                                           uint32_t architecture);

/* Fills an empty buffer with the part, decompressed. 0, -EBADMSG or -ENOMEM. */
int image_unpack(const struct image_part *part, struct buffer *out, struct error *error);

/* Fills an empty buffer with any PTX of the image that such a GPU could compile, even where the
 * driver would prefer machine code: a PTX part, or else the text that the chosen cubin embeds.
 * -ENOENT if there is none; otherwise as image_open(). */
int image_extract_ptx(const void *bytes, size_t length, uint32_t architecture, struct buffer *out,
                      struct error *error);

#endif
