/* Measures and copies images. They come without a length, so it is read from their headers;
 * everything else about them is for pkft-ptx to read, outside the program. */
#include "shim/kernels/image.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/checksum.h"
#include "common/util.h"

#define WRAPPER_MAGIC 0x466243B1U
#define FATBIN_MAGIC 0xBA55ED50U

struct wrapper {
    uint32_t magic, version;
    const void *fatbin;
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entry_bytes;
};

/* Byte by byte, since a text may end before the fourth. */
static bool starts_with(const void *data, uint32_t magic)
{
    return strncmp(data, (const char *)&magic, sizeof magic) == 0;
}

static size_t elf_length(const char *bytes)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    memcpy(&header, bytes, sizeof header);
    memcpy(&section, bytes + header.e_shoff, sizeof section);
    uint64_t sections = header.e_shnum ?: section.sh_size;
    /* Sections that take no room in the file have types of NVIDIA's own, but both tables follow
     * all the contents. */
    return max_u64(header.e_shoff + sections * header.e_shentsize,
                   header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize);
}

static size_t length_of(const void *data)
{
    if (starts_with(data, FATBIN_MAGIC)) {
        struct fatbin_header header;
        memcpy(&header, data, sizeof header);
        return header.header_bytes + header.entry_bytes;
    }
    return strncmp(data, ELFMAG, SELFMAG) == 0 ? elf_length(data) : strlen(data);
}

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
    if (starts_with(data, WRAPPER_MAGIC)) {
        struct wrapper wrapper;
        memcpy(&wrapper, data, sizeof wrapper);
        data = wrapper.fatbin;
    }
    return is_preserved ? create(data, length_of(data), NULL)
                        : image_keep_bytes(data, length_of(data));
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
