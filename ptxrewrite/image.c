/* Tells the kinds of image apart, and chooses among a fatbin's parts as the driver does. */
#include "ptxrewrite/image.h"

#include <ar.h>
#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/util.h"
#include "ptxrewrite/cubin.h"
#include "ptxrewrite/fatbin.h"

static bool starts_with(struct bytes bytes, const char *magic, size_t length)
{
    return bytes.length >= length && memcmp(bytes.start, magic, length) == 0;
}

static int list_parts(struct image *image, struct bytes bytes, struct error *error)
{
    uint64_t magic = bytes_field(&bytes, 0, sizeof(uint32_t));
    if (magic == FATBIN_MAGIC)
        return fatbin_list_parts(image, bytes.start, bytes.length, error);
    if (magic == FATBIN_WRAPPER_MAGIC)
        return error_set(error, -EBADMSG, "this is a fatbin's wrapper, which only points to it");
    if (starts_with(bytes, ARMAG, SARMAG))
        return error_set(error, -EBADMSG, "this is an archive, not PTX, a cubin or a fatbin");

    struct image_part part = {.kind = IMAGE_PART_PTX,
                              .options = "",
                              .stored = bytes.length ? bytes.start : "",
                              .stored_bytes = bytes.length,
                              .unpacked_bytes = bytes.length};
    if (starts_with(bytes, ELFMAG, SELFMAG)) {
        part.kind = IMAGE_PART_CUBIN;
        int status = cubin_architecture(bytes, &part.architecture, error);
        if (status < 0)
            return status;
    }
    if (ARRAY_PUSH(&image->parts, part) < 0)
        return error_set(error, -ENOMEM, "out of memory while reading an image");
    return 0;
}

int image_open(struct image *image, const void *bytes, size_t length, struct error *error)
{
    *image = (struct image){0};
    int status = list_parts(image, (struct bytes){.start = bytes, .length = length}, error);
    if (status < 0)
        image_release(image);
    return status;
}

void image_release(struct image *image)
{
    free(image->parts.items);
    *image = (struct image){0};
}

uint64_t image_unpacked_bytes(const struct image *image)
{
    /* A part that claims more than the limit is never unpacked, so the sum cannot overflow. */
    uint64_t bytes = 0;
    for (size_t i = 0; i < image->parts.count; i++)
        bytes += min_u64(image->parts.items[i].unpacked_bytes, IMAGE_MAX_PART_BYTES);
    return bytes;
}

int image_check_expansion(uint64_t stored_bytes, uint64_t unpacked_bytes, struct error *error)
{
    if (unpacked_bytes <= max_u64(IMAGE_FREE_UNPACKED_BYTES, stored_bytes * IMAGE_MAX_EXPANSION))
        return 0;
    return error_set(error, -EBADMSG,
                     "%" PRIu64 " bytes claim to unpack to %" PRIu64
                     ", more than the limit of %d times as many; if that is right, build with "
                     "nvcc --no-compress",
                     stored_bytes, unpacked_bytes, IMAGE_MAX_EXPANSION);
}

static bool runs_on(const struct image_part *part, uint32_t architecture)
{
    if (part->variant == 'a')
        return part->architecture == architecture;
    bool stays_in_family = part->kind == IMAGE_PART_CUBIN || part->variant == 'f';
    return part->architecture <= architecture &&
           (!stays_in_family || part->architecture / 10 == architecture / 10);
}

/* Newer is better, and then more specific. */
static uint64_t merit(const struct image_part *part)
{
    return 4 * (uint64_t)part->architecture + (part->variant != 0) + (part->variant == 'a');
}

const struct image_part *image_choose_kind(const struct image *image, enum image_part_kind kind,
                                           uint32_t architecture)
{
    const struct image_part *best = NULL;
    for (size_t i = 0; i < image->parts.count; i++) {
        const struct image_part *part = &image->parts.items[i];
        if (part->kind == kind && runs_on(part, architecture) &&
            (!best || merit(part) > merit(best)))
            best = part;
    }
    return best;
}

const struct image_part *image_choose(const struct image *image, uint32_t architecture)
{
    const struct image_part *cubin = image_choose_kind(image, IMAGE_PART_CUBIN, architecture);
    return cubin ? cubin : image_choose_kind(image, IMAGE_PART_PTX, architecture);
}

static int extract_embedded_ptx(const struct image_part *part, struct buffer *out,
                                struct error *error)
{
    struct cubin cubin;
    int status = cubin_open(&cubin, part, error);
    if (status == 0)
        status = cubin_embedded_ptx(&cubin, out, error);
    cubin_release(&cubin);
    return status;
}

int image_extract_ptx(const void *bytes, size_t length, uint32_t architecture, struct buffer *out,
                      struct error *error)
{
    struct image image;
    int status = image_open(&image, bytes, length, error);
    if (status < 0)
        return status;

    const struct image_part *ptx = image_choose_kind(&image, IMAGE_PART_PTX, architecture);
    const struct image_part *cubin = image_choose_kind(&image, IMAGE_PART_CUBIN, architecture);
    if (ptx)
        status = image_unpack(ptx, out, error);
    else if (cubin)
        status = extract_embedded_ptx(cubin, out, error);
    else
        status = error_set(error, -ENOENT, "the image has no code for sm_%u", architecture);
    image_release(&image);
    return status;
}
