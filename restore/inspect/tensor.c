/* The table of dtypes, and the arithmetic of shapes. */
#include "restore/inspect/tensor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/units.h"
#include "common/util.h"

/* The first is the default. */
static const struct dtype dtypes[] = {
    {"uint8", "byte", "|u1", "U8", 1, false},
    {"uint16", "ushort", "<u2", "U16", 2, false},
    {"uint32", "uint", "<u4", "U32", 4, false},
    {"uint64", "ulong", "<u8", "U64", 8, false},
    {"int8", "char", "|i1", "I8", 1, false},
    {"int16", "short", "<i2", "I16", 2, false},
    {"int32", "int", "<i4", "I32", 4, false},
    {"int64", "long", "<i8", "I64", 8, false},
    {"float16", "fp16", "<f2", "F16", 2, false},
    {"bfloat16", "bf16", "<f4", "BF16", 2, true},
    {"float32", "fp32", "<f4", "F32", 4, false},
    {"float64", "fp64", "<f8", "F64", 8, false},
    {"float8_e4m3fn", "e4m3", NULL, "F8_E4M3", 1, false},
    {"float8_e5m2", "e5m2", NULL, "F8_E5M2", 1, false},
    {"complex64", "cfloat", "<c8", "C64", 8, false},
    {"complex128", "cdouble", "<c16", NULL, 16, false},
    {"bool", "boolean", "|b1", "BOOL", 1, false},
};

int dtype_parse(const char *text, const struct dtype **dtype, struct error *error)
{
    /* Any library's prefix, as in torch.float16. */
    const char *name = strrchr(text, '.') ? strrchr(text, '.') + 1 : text;
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        *dtype = &dtypes[i];
        if (spells_word(name, dtypes[i].name) || spells_word(name, dtypes[i].alias) ||
            (dtypes[i].safetensors && spells_word(name, dtypes[i].safetensors)))
            return 0;
    }
    struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", dtypes[i].name);
    error_set(error, -EINVAL, "--dtype \"%s\" is not accepted; give one of %s", text,
              names.failed ? "NumPy's names" : names.bytes);
    buffer_release(&names);
    return -EINVAL;
}

static bool add_size(struct shape *shape, const char *text)
{
    if (shape->count == MAX_DIMENSIONS)
        return false;
    uint64_t *size = &shape->sizes[shape->count++];
    if (shape->open || !spells_word(text, "-1"))
        return parse_count(text, size) == 0;
    shape->open = shape->count;
    *size = 1;
    return true;
}

int shape_parse(const char *text, struct shape *shape, struct error *error)
{
    char copy[1024], *rest = copy;
    bool is_valid = (size_t)snprintf(copy, sizeof copy, "%s", text) < sizeof copy &&
                    strpbrk(text, "0123456789([");
    *shape = (struct shape){0};
    for (char *word; is_valid && (word = strtok_r(rest, ",xX*()[] \t\r", &rest));)
        is_valid = add_size(shape, word);
    if (is_valid)
        return 0;
    return error_set(error, -EINVAL,
                     "--shape \"%s\" is not accepted; give up to %d sizes such as 512,2,128 or "
                     "512x256, of which one may be -1",
                     text, MAX_DIMENSIONS);
}

bool tensor_from_tag(struct tensor *tensor, const char *tag, uint64_t length)
{
    char name[32], sizes[256], closing;
    const struct dtype *dtype;
    struct shape shape;
    return sscanf(tag, "%31[a-z0-9_]%255[[0-9,]%c", name, sizes, &closing) == 3 && closing == ']' &&
           dtype_parse(name, &dtype, NULL) == 0 && shape_parse(sizes, &shape, NULL) == 0 &&
           tensor_fit(tensor, dtype, &shape, length, NULL) == 0 && tensor->bytes == length;
}

int tensor_fit(struct tensor *tensor, const struct dtype *dtype, const struct shape *shape,
               uint64_t length, struct error *error)
{
    static const struct shape flat = {.sizes = {1}, .count = 1, .open = 1};
    *tensor = (struct tensor){.dtype = dtype ?: &dtypes[0], .shape = shape ? *shape : flat};
    uint64_t bytes = tensor->dtype->bytes;
    for (size_t i = 0; i < tensor->shape.count; i++)
        if (__builtin_mul_overflow(bytes, tensor->shape.sizes[i], &bytes))
            return error_set(error, -EINVAL, "that shape is too large; give a smaller --shape");

    if (tensor->shape.open) {
        if (bytes == 0 || length % bytes)
            return error_set(error, -EINVAL,
                             "%" PRIu64 " bytes do not divide into %s items or rows of %" PRIu64
                             " bytes; give --length, or a whole --shape",
                             length, tensor->dtype->name, bytes);
        tensor->shape.sizes[tensor->shape.open - 1] = length / bytes;
        bytes = length;
    }
    if (bytes > length)
        return error_set(error, -EINVAL,
                         "that shape of %s needs %" PRIu64 " bytes, and there are %" PRIu64
                         "; give a smaller --shape or --dtype",
                         tensor->dtype->name, bytes, length);
    tensor->bytes = bytes;
    return 0;
}
