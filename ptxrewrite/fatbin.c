/* Reads a fatbin's entries, and decompresses their payloads. */
#include "ptxrewrite/fatbin.h"

#include <errno.h>
#include <lz4.h>
#include <zstd.h>

#include "ptxrewrite/bytes.h"

/* Offsets in an entry's header. */
enum {
    ENTRY_KIND = 0x00,             /* u16 */
    ENTRY_HEADER_BYTES = 0x04,     /* u32 */
    ENTRY_PAYLOAD_BYTES = 0x08,    /* u64, with padding */
    ENTRY_COMPRESSED_BYTES = 0x10, /* u32 */
    ENTRY_OPTIONS = 0x14,          /* u32: where the options' u32 offset and u32 length are, or 0 */
    ENTRY_ARCHITECTURE = 0x1c,     /* u32 */
    ENTRY_FLAGS = 0x28,            /* u64 */
    ENTRY_UNPACKED_BYTES = 0x38,   /* u64 */
};

enum {
    KIND_PTX = 1,
    KIND_CUBIN = 2,
    KIND_LTO = 8,
};

enum {
    FLAG_DEBUG = 0x2,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_VARIANT_A = 0x100000,
    FLAG_VARIANT_F = 0x200000,
};

static void read_options(struct bytes *header, struct image_part *part)
{
    uint64_t pair = bytes_field(header, ENTRY_OPTIONS, 4);
    if (pair == 0)
        return;
    struct bytes options =
        bytes_slice(header, bytes_field(header, pair, 4), bytes_field(header, pair + 4, 4));
    part->options = options.start;
    part->options_bytes = strnlen(options.start, options.length);
}

static void read_payload(struct bytes *header, struct bytes *payload, struct image_part *part)
{
    uint64_t flags = bytes_field(header, ENTRY_FLAGS, 8);
    struct bytes stored = *payload;
    part->unpacked_bytes = stored.length;
    if (flags & (FLAG_LZ4 | FLAG_ZSTD)) {
        part->compression = flags & FLAG_ZSTD ? IMAGE_ZSTD : IMAGE_LZ4;
        part->unpacked_bytes = bytes_field(header, ENTRY_UNPACKED_BYTES, 8);
        stored = bytes_slice(payload, 0, bytes_field(header, ENTRY_COMPRESSED_BYTES, 4));
    }
    part->stored = stored.start;
    part->stored_bytes = stored.length;
}

/* False if any of it lies outside its bounds. */
static bool take_entry(struct bytes *entries, struct image_part *part)
{
    struct bytes header = bytes_take(entries, bytes_field(entries, ENTRY_HEADER_BYTES, 4));
    struct bytes payload = bytes_take(entries, bytes_field(&header, ENTRY_PAYLOAD_BYTES, 8));
    uint64_t kind = bytes_field(&header, ENTRY_KIND, 2);
    uint64_t flags = bytes_field(&header, ENTRY_FLAGS, 8);
    *part = (struct image_part){
        .kind = IMAGE_PART_OTHER,
        .architecture = (uint32_t)bytes_field(&header, ENTRY_ARCHITECTURE, 4),
        .debug = flags & FLAG_DEBUG,
        .options = "",
    };
    if (flags & (FLAG_VARIANT_A | FLAG_VARIANT_F))
        part->variant = flags & FLAG_VARIANT_A ? 'a' : 'f';
    if (kind == KIND_PTX || kind == KIND_CUBIN)
        part->kind = kind == KIND_PTX ? IMAGE_PART_PTX : IMAGE_PART_CUBIN;
    if (kind == KIND_LTO)
        part->kind = IMAGE_PART_LTO;
    if (kind == KIND_PTX)
        read_options(&header, part);
    read_payload(&header, &payload, part);
    return !entries->overrun && !header.overrun && !payload.overrun;
}

int fatbin_list_parts(struct image *image, const void *bytes, size_t length, struct error *error)
{
    struct bytes file = {.start = bytes, .length = length};
    struct bytes entries =
        bytes_slice(&file, bytes_field(&file, offsetof(struct fatbin_header, header_bytes), 2),
                    bytes_field(&file, offsetof(struct fatbin_header, entry_bytes), 8));
    if (file.overrun)
        return error_set(error, -EBADMSG, "the fatbin is shorter than its header says");

    uint64_t stored_bytes = entries.length;
    while (entries.length > 0) {
        struct image_part part;
        if (image->parts.count == IMAGE_MAX_PARTS)
            return error_set(error, -EBADMSG, "the fatbin has more than the limit of %d entries",
                             IMAGE_MAX_PARTS);
        if (!take_entry(&entries, &part))
            return error_set(error, -EBADMSG, "entry %zu of the fatbin is damaged or cut short",
                             image->parts.count + 1);
        if (ARRAY_PUSH(&image->parts, part) < 0)
            return error_set(error, -ENOMEM, "out of memory while reading a fatbin");
    }
    return image_check_expansion(stored_bytes, image_unpacked_bytes(image), error);
}

static bool decompress(const struct image_part *part, char *out)
{
    switch (part->compression) {
    case IMAGE_LZ4:
        return LZ4_decompress_safe(part->stored, out, (int)part->stored_bytes,
                                   (int)part->unpacked_bytes) == (int)part->unpacked_bytes;
    case IMAGE_ZSTD:
        return ZSTD_decompress(out, part->unpacked_bytes, part->stored, part->stored_bytes) ==
               part->unpacked_bytes;
    default:
        memcpy(out, part->stored, part->stored_bytes);
        return true;
    }
}

int image_unpack(const struct image_part *part, struct buffer *out, struct error *error)
{
    if (part->unpacked_bytes > IMAGE_MAX_PART_BYTES || part->stored_bytes > IMAGE_MAX_PART_BYTES)
        return error_set(error, -EBADMSG, "the code is longer than the limit of %d bytes",
                         IMAGE_MAX_PART_BYTES);
    if (array_reserve(&out->bytes, &out->capacity, part->unpacked_bytes + 1, 1) < 0)
        return error_set(error, -ENOMEM, "out of memory while unpacking an image");
    if (!decompress(part, out->bytes))
        return error_set(error, -EBADMSG, "the fatbin's compressed code for sm_%u is damaged",
                         part->architecture);

    out->length = part->kind == IMAGE_PART_PTX ? strnlen(out->bytes, part->unpacked_bytes)
                                               : part->unpacked_bytes;
    out->bytes[out->length] = '\0';
    return 0;
}
