/* Measures an image that a program passes without a length, trusting its headers as the driver
 * must. */
#include "common/locate.h"

#include <elf.h>
#include <stdbool.h>
#include <string.h>

#include "common/util.h"

/* Stops at a NUL, since text may be shorter than the magic number. */
static bool has_magic(const void *bytes, uint32_t magic)
{
    return strncmp(bytes, (const char *)&magic, sizeof magic) == 0;
}

static size_t elf_length(const char *bytes)
{
    Elf64_Ehdr header;
    memcpy(&header, bytes, sizeof header);
    uint64_t end =
        max_u64(header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize, sizeof header);
    /* With very many sections, the first one's size holds their count. */
    uint64_t count = max_u64(header.e_shnum, header.e_shoff != 0);
    for (uint64_t i = 0; i < count; i++) {
        Elf64_Shdr section;
        memcpy(&section, bytes + header.e_shoff + i * header.e_shentsize, sizeof section);
        if (i == 0 && header.e_shnum == 0)
            count = section.sh_size;
        /* NVIDIA's own kinds of section may have a size without having contents. */
        else if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC)
            end = max_u64(end, section.sh_offset + section.sh_size);
    }
    return max_u64(end, header.e_shoff + count * header.e_shentsize);
}

const void *image_locate(const void *pointer, size_t *length)
{
    if (has_magic(pointer, FATBIN_WRAPPER_MAGIC)) {
        struct fatbin_wrapper wrapper;
        memcpy(&wrapper, pointer, sizeof wrapper);
        pointer = wrapper.fatbin;
    }
    if (has_magic(pointer, FATBIN_MAGIC)) {
        struct fatbin_header header;
        memcpy(&header, pointer, sizeof header);
        *length = header.header_bytes + header.entry_bytes;
    } else if (strncmp(pointer, ELFMAG, SELFMAG) == 0) {
        *length = elf_length(pointer);
    } else {
        *length = strlen(pointer);
    }
    return pointer;
}
