/* Keeps images. Reading them is for pkft-ptx, outside the program. */
#include "shim/kernels/image.h"

#include <stdlib.h>

#include "common/buffer.h"
#include "common/checksum.h"
#include "common/locate.h"

static struct image *create(const void *bytes, size_t length, void *copy)
{
    struct image *image = malloc(sizeof *image);
    if (!image) {
        free(copy);
        return NULL;
    }
    *image = (struct image){.bytes = bytes, .length = length, .copy = copy, .references = 1};
    return image;
}

struct image *image_keep_bytes(const void *bytes, size_t length)
{
    struct buffer copy = {0};
    return buffer_append(&copy, bytes, length) < 0 ? NULL : create(copy.bytes, length, copy.bytes);
}

struct image *image_keep(const void *data, bool is_preserved)
{
    size_t length;
    const void *bytes = image_locate(data, &length);
    return is_preserved ? create(bytes, length, NULL) : image_keep_bytes(bytes, length);
}

struct image *image_keep_file(const char *path)
{
    struct buffer file = {0};
    if (buffer_read_file(&file, path) == 0)
        return create(file.bytes, file.length, file.bytes);
    buffer_release(&file);
    return NULL;
}

static bool shapes_code(CUjit_option option)
{
    switch (option) {
    case CU_JIT_MAX_REGISTERS:
    case CU_JIT_OPTIMIZATION_LEVEL:
    case CU_JIT_GENERATE_DEBUG_INFO:
    case CU_JIT_CACHE_MODE:
    case CU_JIT_FAST_COMPILE:
    case CU_JIT_MIN_CTA_PER_SM:
    case CU_JIT_MAX_THREADS_PER_BLOCK:
    case CU_JIT_OVERRIDE_DIRECTIVE_VALUES:
        return true;
    default:
        return false;
    }
}

void image_add_options(struct image *image, struct jit_options options)
{
    for (unsigned i = 0; image && options.names && options.values && i < options.count; i++) {
        if (!shapes_code(options.names[i]))
            continue;
        unsigned slot = 0;
        while (slot < image->option_count && image->option_names[slot] != options.names[i])
            slot++;
        image->option_count += slot == image->option_count;
        image->option_names[slot] = options.names[i];
        image->option_values[slot] = options.values[i];
    }
}

struct image *image_retain(struct image *image)
{
    if (image)
        image->references++;
    return image;
}

void image_release(struct image *image)
{
    if (!image || --image->references)
        return;
    free(image->copy);
    free(image);
}

uint64_t image_id(struct image *image)
{
    if (!image->id)
        image->id = checksum(image->bytes, image->length, 0) | 1;
    return image->id;
}
