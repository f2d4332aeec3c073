/* Digests PTX without the strings of its .file directives, and a cubin without its debug sections.
 */
#include "ptxrewrite/identity.h"

#include <gelf.h>

#include "common/checksum.h"

static bool take_prefix(const char **text, const char *prefix)
{
    bool has_it = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += has_it ? strlen(prefix) : 0;
    return has_it;
}

/* The opening quote in `.file 1 "name"`, or NULL if the line is anything else. */
static const char *find_file_name(const char *line)
{
    line += strspn(line, " \t");
    if (!take_prefix(&line, ".file"))
        return NULL;
    line += strspn(line, " \t0123456789");
    return *line == '"' ? line : NULL;
}

static uint64_t digest_ptx(const char *text, uint64_t digest)
{
    if (!strstr(text, ".file"))
        return 0;
    const char *undigested = text;
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        const char *name = find_file_name(line);
        if (!name)
            continue;
        digest = checksum(undigested, (size_t)(name - undigested), digest);
        undigested = name + 1 + strcspn(name + 1, "\"\n");
    }
    return undigested == text ? 0 : checksum(undigested, strlen(undigested), digest) | 1;
}

/* From sm_100 on, each has a second copy whose name starts with .nv.merc. */
static bool is_debug_section(const char *name)
{
    take_prefix(&name, ".nv.merc");
    if (!take_prefix(&name, ".rela"))
        take_prefix(&name, ".rel");
    return take_prefix(&name, ".debug_") || take_prefix(&name, ".nv_debug_");
}

/* cubin_open() has checked the table of sections. */
static uint64_t digest_cubin(Elf *elf)
{
    size_t names = 0;
    uint64_t digest = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name)
            return 0;
        if (is_debug_section(name))
            continue;
        const Elf_Data *data = elf_rawdata(section, NULL);
        header.sh_offset = 0;
        digest = checksum(&header, sizeof header, digest);
        if (data && data->d_buf)
            digest = checksum(data->d_buf, data->d_size, digest);
    }
    return digest | 1;
}

int identity_of(const struct survey *survey, uint64_t *identity, struct error *error)
{
    const struct image_part *part = survey->loaded;
    if (part->kind != IMAGE_PART_PTX) {
        *identity = survey->cubin.source_line_table.length ? digest_cubin(survey->cubin.elf) : 0;
        return 0;
    }

    struct buffer text = {0};
    int status = image_unpack(part, &text, error);
    if (status == 0)
        *identity = digest_ptx(text.bytes, checksum(part->options, part->options_bytes, 0));
    buffer_release(&text);
    return status;
}
