/* Hex as `hexdump -C` prints it, raw bytes, NumPy's .npy of version 1.0, and safetensors. */
#include "restore/inspect/encoding.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/units.h"
#include "common/util.h"

#define NPY_MAGIC "\x93NUMPY\x01\x00"
#define METADATA_KEY "__metadata__"

enum {
    NPY_ALIGNMENT = 64,
    SAFETENSORS_ALIGNMENT = 8
};

static int no_header(struct encoder *encoder, struct error *error)
{
    (void)encoder;
    (void)error;
    return 0;
}

static void write_raw(struct encoder *encoder, const unsigned char *bytes, size_t length)
{
    fwrite(bytes, 1, length, encoder->stream);
}

static void write_digits(struct encoder *encoder, const unsigned char *bytes, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < length; i++) {
        putc_unlocked(digits[bytes[i] >> 4], encoder->stream);
        putc_unlocked(digits[bytes[i] & 0xf], encoder->stream);
    }
}

static void write_hex_line(struct encoder *encoder, uint64_t offset, const unsigned char *bytes,
                           size_t length)
{
    FILE *stream = encoder->stream;
    fprintf(stream, "%08" PRIx64, offset);
    for (size_t i = 0; i < HEX_LINE_BYTES; i++) {
        fputs_unlocked(i % 8 ? " " : "  ", stream);
        if (i < length)
            write_digits(encoder, &bytes[i], 1);
        else
            fputs_unlocked("  ", stream);
    }
    fputs_unlocked("  |", stream);
    for (size_t i = 0; i < length; i++)
        putc_unlocked(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.', stream);
    fputs_unlocked("|\n", stream);
}

/* A star stands for lines that repeat the one before. */
static void write_hex(struct encoder *encoder, const unsigned char *bytes, size_t length)
{
    const struct slice *slice = encoder->slices;
    for (size_t at = 0; at < length; at += HEX_LINE_BYTES) {
        size_t count = min_u64(HEX_LINE_BYTES, length - at);
        bool repeats = encoder->written + at > 0 && count == HEX_LINE_BYTES &&
                       memcmp(encoder->last_line, bytes + at, count) == 0;
        if (!repeats)
            write_hex_line(encoder, slice->offset + encoder->written + at, bytes + at, count);
        else if (!encoder->is_repeating)
            fputs("*\n", encoder->stream);
        encoder->is_repeating = repeats;
        memcpy(encoder->last_line, bytes + at, count);
    }
    if (encoder->written + length == slice->tensor.bytes)
        fprintf(encoder->stream, "%08" PRIx64 "\n", slice->offset + slice->tensor.bytes);
}

static int lacks_dtype(const char *format, const struct dtype *dtype, const char *other,
                       struct error *error)
{
    return error_set(error, -EINVAL, "%s has no %s; give --format %s, or another --dtype", format,
                     dtype->name, other);
}

static int begin_npy(struct encoder *encoder, struct error *error)
{
    const struct tensor *tensor = &encoder->slices->tensor;
    if (!tensor->dtype->npy)
        return lacks_dtype("npy", tensor->dtype, "safetensors", error);

    struct buffer header = {0};
    buffer_printf(&header, "{'descr': '%s', 'fortran_order': False, 'shape': (",
                  tensor->dtype->npy);
    for (size_t i = 0; i < tensor->shape.count; i++)
        buffer_printf(&header, "%" PRIu64 ",", tensor->shape.sizes[i]);
    buffer_printf(&header, ")}");
    size_t before = sizeof NPY_MAGIC - 1 + sizeof(uint16_t);
    uint16_t length = (uint16_t)(round_up(before + header.length + 1, NPY_ALIGNMENT) - before);
    int status = header.failed ? error_no_memory(error) : 0;
    if (status == 0) {
        fwrite(NPY_MAGIC, 1, sizeof NPY_MAGIC - 1, encoder->stream);
        fwrite(&length, sizeof length, 1, encoder->stream);
        fprintf(encoder->stream, "%-*s\n", length - 1, header.bytes);
    }
    buffer_release(&header);
    return status;
}

static void write_npy(struct encoder *encoder, const unsigned char *bytes, size_t length)
{
    if (!encoder->slices->tensor.dtype->widened_in_npy) {
        write_raw(encoder, bytes, length);
        return;
    }
    uint32_t wide[PAGE_BYTES / 2];
    for (size_t at = 0; at < length; at += PAGE_BYTES) {
        size_t count = min_u64(PAGE_BYTES, length - at) / 2;
        for (size_t i = 0; i < count; i++)
            wide[i] = (uint32_t)bytes[at + 2 * i] << 16 | (uint32_t)bytes[at + 2 * i + 1] << 24;
        fwrite(wide, sizeof *wide, count, encoder->stream);
    }
}

/* A region's name, unless the header has that key already. */
static json_t *add_tensor(json_t *header, const struct slice *slice, uint64_t start)
{
    json_t *key =
        slice->region ? as_string(slice->region) : json_sprintf("extent-%" PRIu64, slice->extent);
    while (key && json_object_get(header, json_string_value(key))) {
        json_t *taken = key;
        key = json_sprintf("%s-%" PRIu64, json_string_value(taken), slice->extent);
        json_decref(taken);
    }
    if (!key) {
        json_decref(header);
        return NULL;
    }
    const struct tensor *tensor = &slice->tensor;
    json_t *entry =
        OBJECT({"dtype", as_string(tensor->dtype->safetensors)},
               {"shape", as_numbers(tensor->shape.sizes, tensor->shape.count)},
               {"data_offsets", as_numbers((uint64_t[]){start, start + tensor->bytes}, 2)});
    header = EXTEND(header, {json_string_value(key), entry});
    json_decref(key);
    return header;
}

static int begin_safetensors(struct encoder *encoder, struct error *error)
{
    for (size_t i = 0; i < encoder->slice_count; i++)
        if (!encoder->slices[i].tensor.dtype->safetensors)
            return lacks_dtype("safetensors", encoder->slices[i].tensor.dtype, "npy", error);

    json_t *header = OBJECT({METADATA_KEY, json_incref(encoder->origin)});
    uint64_t start = 0;
    for (size_t i = 0; i < encoder->slice_count; start += encoder->slices[i++].tensor.bytes)
        header = add_tensor(header, &encoder->slices[i], start);
    char *text = header ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    if (!text)
        return error_no_memory(error);
    uint64_t length = round_up(strlen(text), SAFETENSORS_ALIGNMENT);
    fwrite(&length, sizeof length, 1, encoder->stream);
    fprintf(encoder->stream, "%-*s", (int)length, text);
    free(text);
    return 0;
}

const struct encoding encoding_digits = {"hex", .is_text = true, .begin = no_header,
                                         .write = write_digits};

static const struct encoding encodings[] = {
    {"hex", ".hex", .is_text = true, .begin = no_header, .write = write_hex},
    {"npy", ".npy", .has_dtype = true, .begin = begin_npy, .write = write_npy},
    {"safetensors", ".safetensors", .has_dtype = true, .holds_several = true,
     .begin = begin_safetensors, .write = write_raw},
    {"raw", ".raw", .begin = no_header, .write = write_raw},
};

int encoding_choose(const char *name, const char *path, const struct encoding **encoding,
                    struct error *error)
{
    const char *suffix = !path ? ".hex" : strrchr(path, '.') ?: "";
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        *encoding = &encodings[i];
        if (spells_word(name ?: suffix, encodings[i].suffix) ||
            (name && spells_word(name, encodings[i].name)))
            return 0;
    }
    return name ? error_set(error, -EINVAL,
                            "--format \"%s\" is not accepted; give hex, raw, npy or safetensors",
                            name)
                : 0;
}
