/* Searches the sections where NVIDIA's tools and libraries put fatbins. Some hold other data too,
 * so a match counts only if all of its entries make sense. */
#include "ptxrewrite/host_file.h"

#include <errno.h>
#include <gelf.h>
#include <stdlib.h>

#include "common/util.h"
#include "ptxrewrite/bytes.h"
#include "ptxrewrite/fatbin.h"

static const struct place {
    const char *section;
    bool holds_only_fatbins;
} places[] = {
    {".nv_fatbin", true},      {"__nv_relfatbin", true}, {".ldata", false},
    {".cask_resource", false}, {".rodata", false},
};

bool host_file_is(const void *bytes, size_t length)
{
    struct bytes file = {.start = bytes, .length = length};
    return length >= sizeof(Elf32_Ehdr) && memcmp(bytes, ELFMAG, SELFMAG) == 0 &&
           bytes_field(&file, offsetof(Elf32_Ehdr, e_machine), 2) != EM_CUDA;
}

/* Takes a fatbin from the front, or else one byte. */
static int take_fatbin(struct host_file *file, struct host_fatbin fatbin, struct bytes *rest,
                       struct error *error)
{
    int status = image_open(&fatbin.image, rest->start, rest->length, error);
    if (status < 0) {
        bytes_take(rest, 1);
        return error_set(error, status, "at offset %#zx: %s", (size_t)fatbin.offset, error->text);
    }
    bytes_take(rest, sizeof(struct fatbin_header) +
                         bytes_field(rest, offsetof(struct fatbin_header, entry_bytes), 8));
    if (ARRAY_PUSH(&file->fatbins, fatbin) == 0)
        return 0;
    image_release(&fatbin.image);
    return -ENOMEM;
}

static int search_section(struct host_file *file, const struct place *place, const char *origin,
                          struct bytes rest, struct error *error)
{
    static const struct fatbin_header start = {FATBIN_MAGIC, 1, sizeof start, 0};
    const char *match;
    while ((match = memmem(rest.start, rest.length, &start,
                           offsetof(struct fatbin_header, entry_bytes)))) {
        bytes_take(&rest, (uint64_t)(match - rest.start));
        struct host_fatbin fatbin = {.section = place->section,
                                     .offset = (uint64_t)(match - origin)};
        int status = take_fatbin(file, fatbin, &rest, error);
        if (status == -ENOMEM || (status < 0 && place->holds_only_fatbins))
            return status;
    }
    return 0;
}

static const struct place *place_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (strcmp(name, places[i].section) == 0)
            return &places[i];
    return NULL;
}

static int damaged(struct error *error)
{
    return error_set(error, -EBADMSG, "the table of sections is missing or damaged");
}

static int search_elf(struct host_file *file, Elf *elf, struct bytes whole, struct error *error)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) < 0 || !elf_nextscn(elf, NULL))
        return damaged(error);
    int status = 0;
    uint64_t searched_bytes = 0; /* sections that overlap could make the search quadratic */
    for (Elf_Scn *section = NULL; status == 0 && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name)
            return damaged(error);
        const struct place *place = place_named(name);
        if (!place || header.sh_type == SHT_NOBITS)
            continue;
        struct bytes contents = bytes_slice(&whole, header.sh_offset, header.sh_size);
        searched_bytes += contents.length;
        status = whole.overrun || searched_bytes > whole.length
                     ? damaged(error)
                     : search_section(file, place, whole.start, contents, error);
    }
    return status;
}

int host_file_open(struct host_file *file, char *bytes, size_t length, struct error *error)
{
    *file = (struct host_file){0};
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(bytes, length);
    int status = search_elf(file, elf, (struct bytes){.start = bytes, .length = length}, error);
    elf_end(elf);

    uint64_t unpacked_bytes = 0;
    for (size_t i = 0; i < file->fatbins.count; i++)
        unpacked_bytes += image_unpacked_bytes(&file->fatbins.items[i].image);
    return status ?: image_check_expansion(length, unpacked_bytes, error);
}

void host_file_release(struct host_file *file)
{
    for (size_t i = 0; i < file->fatbins.count; i++)
        image_release(&file->fatbins.items[i].image);
    free(file->fatbins.items);
    *file = (struct host_file){0};
}
