/* Reads a cubin through libelf: its symbols, the .nv.info records that lay out each kernel's
 * parameters, and NVIDIA's notes. */
#include "ptxrewrite/cubin.h"

#include <errno.h>
#include <gelf.h>
#include <stdlib.h>

#include "common/map.h"
#include "common/util.h"

enum {
    /* Before this version of the ABI, the flags hold the architecture in their lowest byte and the
     * PTX's in their third; from it on, in their second byte and in a note. */
    ABI_WITH_NOTES = 8,
    SYMBOL_IS_KERNEL = 0x10, /* in st_other */
    SYMBOL_TYPE_CUDA_OBJECT = 13,

    INFO_FORMAT_SIZED = 4,
    INFO_PARAMETER = 0x17,
    INFO_LARGE_PARAMETER = 0x45,
    PARAMETER_SIZE_SHIFT = 18,

    NOTE_SOURCE_ARCHITECTURE = 2, /* u16 in .note.nv.cuinfo */
    NOTE_TOOL_NAME = 8,           /* u32 in .note.nv.tkinfo: an offset among its strings */
    NOTE_TOOL_OPTIONS = 20,
    NOTE_TOOL_STRINGS = 24,
};

struct reader {
    struct cubin *cubin;
    size_t section_names;
    Elf_Scn *symbols;
    struct map info_sections; /* by the index of the code section that each describes */
    struct error *error;
};

static int damaged(const struct reader *reader, const char *part)
{
    return error_set(reader->error, -EBADMSG, "the cubin's %s is damaged", part);
}

static int out_of_memory(struct error *error)
{
    return error_set(error, -ENOMEM, "out of memory while reading a cubin");
}

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool has_notes_abi(struct bytes *file)
{
    return bytes_field(file, EI_ABIVERSION, 1) >= ABI_WITH_NOTES;
}

static uint32_t flags_byte(struct bytes *file, unsigned number)
{
    return (uint32_t)bytes_field(file, offsetof(Elf64_Ehdr, e_flags) + number, 1);
}

int cubin_architecture(struct bytes file, uint32_t *architecture, struct error *error)
{
    if (file.length < sizeof(Elf64_Ehdr))
        return error_set(error, -EBADMSG, "the ELF header is cut short");
    if (bytes_field(&file, offsetof(Elf64_Ehdr, e_machine), 2) != EM_CUDA ||
        file.start[EI_CLASS] != ELFCLASS64 || file.start[EI_DATA] != ELFDATA2LSB)
        return error_set(error, -EBADMSG, "this ELF file is not a 64-bit cubin");
    *architecture = flags_byte(&file, has_notes_abi(&file));
    return 0;
}

/* Marked as overrun if the section lies outside the file. */
static struct bytes contents_of(Elf_Scn *section)
{
    Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf)
        return (struct bytes){.start = "", .overrun = !data};
    return (struct bytes){.start = data->d_buf, .length = data->d_size};
}

static const char *name_of(const struct reader *reader, Elf_Scn *section, GElf_Shdr *header)
{
    if (!gelf_getshdr(section, header))
        return NULL;
    return elf_strptr(reader->cubin->elf, reader->section_names, header->sh_name);
}

/* Returns the description of a section's first note, and leaves any later notes. */
static struct bytes take_note(struct bytes *notes)
{
    uint64_t name_bytes = bytes_take_field(notes, 4);
    uint64_t description_bytes = bytes_take_field(notes, 4);
    bytes_take(notes, 4 + round_up(name_bytes, 4));
    return bytes_take(notes, round_up(description_bytes, 4));
}

/* A linked cubin has a note for each tool and each input, and no one set of options. */
static const char *ptxas_options(struct bytes notes)
{
    struct bytes note = take_note(&notes);
    const char *tool =
        bytes_string(&note, NOTE_TOOL_STRINGS + bytes_field(&note, NOTE_TOOL_NAME, 4));
    const char *options =
        bytes_string(&note, NOTE_TOOL_STRINGS + bytes_field(&note, NOTE_TOOL_OPTIONS, 4));
    return !note.overrun && notes.length == 0 && strcmp(tool, "ptxas") == 0 ? options : NULL;
}

static uint32_t source_architecture(struct bytes notes)
{
    struct bytes note = take_note(&notes);
    return (uint32_t)bytes_field(&note, NOTE_SOURCE_ARCHITECTURE, 2);
}

static int read_section(struct reader *reader, Elf_Scn *section)
{
    struct cubin *cubin = reader->cubin;
    GElf_Shdr header;
    const char *name = name_of(reader, section, &header);
    if (!name)
        return damaged(reader, "table of sections");

    if (header.sh_type == SHT_SYMTAB)
        reader->symbols = section;
    else if (strcmp(name, ".note.nv.tkinfo") == 0)
        cubin->options = ptxas_options(contents_of(section));
    else if (strcmp(name, ".note.nv.cuinfo") == 0)
        cubin->source_architecture = source_architecture(contents_of(section));
    else if (strcmp(name, ".nv_debug_ptx_txt") == 0)
        cubin->ptx_lines = contents_of(section);
    else if (strcmp(name, ".nv_debug_line_sass") == 0)
        cubin->ptx_line_table = contents_of(section);
    else if (strcmp(name, ".debug_line") == 0)
        cubin->source_line_table = contents_of(section);
    else if (starts_with(name, ".nv.info.") && header.sh_info != 0 &&
             map_put(&reader->info_sections, header.sh_info, section) < 0)
        return out_of_memory(reader->error);
    return 0;
}

/* A record is a format byte, an attribute byte and a u16, which is the value or else its length.
 * Skips to the next one that describes a parameter; false at the end. */
static bool take_parameter(struct bytes *records, uint32_t *ordinal,
                           struct ptx_parameter_slot *slot)
{
    while (records->length > 0) {
        uint64_t format = bytes_take_field(records, 1);
        uint64_t attribute = bytes_take_field(records, 1);
        uint64_t length = bytes_take_field(records, 2);
        struct bytes value = bytes_take(records, format == INFO_FORMAT_SIZED ? length : 0);
        if (attribute != INFO_PARAMETER && attribute != INFO_LARGE_PARAMETER)
            continue;
        *ordinal = (uint32_t)bytes_field(&value, 4, 2);
        slot->offset = (uint32_t)bytes_field(&value, 6, 2);
        slot->bytes = attribute == INFO_PARAMETER
                          ? (uint32_t)bytes_field(&value, 8, 4) >> PARAMETER_SIZE_SHIFT
                          : (uint32_t)bytes_field(&value, 8, 2);
        records->overrun |= value.overrun;
        return !records->overrun;
    }
    return false;
}

static int read_parameters(struct reader *reader, struct bytes records, struct cubin_kernel *kernel)
{
    uint32_t ordinal;
    struct ptx_parameter_slot slot;
    struct bytes counted = records;
    while (take_parameter(&counted, &ordinal, &slot))
        kernel->parameter_count++;
    if (counted.overrun)
        return damaged(reader, "description of a kernel");
    kernel->parameters = calloc(kernel->parameter_count + 1, sizeof slot);
    if (!kernel->parameters)
        return out_of_memory(reader->error);

    while (take_parameter(&records, &ordinal, &slot)) {
        if (ordinal >= kernel->parameter_count || kernel->parameters[ordinal].bytes != 0)
            return damaged(reader, "list of a kernel's parameters");
        kernel->parameters[ordinal] = slot;
    }
    return 0;
}

static int add_kernel(struct reader *reader, const char *name, uint32_t section_index)
{
    struct cubin *cubin = reader->cubin;
    Elf_Scn *info = map_get(&reader->info_sections, section_index);
    if (!info)
        return damaged(reader, "description of a kernel");
    if (ARRAY_PUSH(&cubin->kernels, (struct cubin_kernel){.name = name}) < 0)
        return out_of_memory(reader->error);
    return read_parameters(reader, contents_of(info),
                           &cubin->kernels.items[cubin->kernels.count - 1]);
}

static bool is_global_variable(const struct reader *reader, const GElf_Sym *symbol,
                               const char *name, uint32_t section_index)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if ((type != STT_OBJECT && type != SYMBOL_TYPE_CUDA_OBJECT) || starts_with(name, ".nv."))
        return false;
    if (section_index == SHN_COMMON)
        return true;
    if (section_index == SHN_UNDEF) /* the driver defines some names of its own */
        return GELF_ST_BIND(symbol->st_info) != STB_WEAK;
    GElf_Shdr header;
    const char *section = name_of(reader, elf_getscn(reader->cubin->elf, section_index), &header);
    return section && starts_with(section, ".nv.global");
}

static int read_symbol(struct reader *reader, const GElf_Sym *symbol, const char *name,
                       uint32_t section_index)
{
    struct cubin *cubin = reader->cubin;
    bool is_function = GELF_ST_TYPE(symbol->st_info) == STT_FUNC;
    int status = 0;
    if (is_function && section_index == SHN_UNDEF)
        status = ARRAY_PUSH(&cubin->externals, name);
    else if (is_function && (symbol->st_other & SYMBOL_IS_KERNEL))
        return add_kernel(reader, name, section_index);
    else if (is_global_variable(reader, symbol, name, section_index))
        status = ARRAY_PUSH(&cubin->variables, name);
    return status < 0 ? out_of_memory(reader->error) : 0;
}

static int read_symbols(struct reader *reader)
{
    Elf *elf = reader->cubin->elf;
    GElf_Shdr header;
    Elf_Data *table = elf_getdata(reader->symbols, NULL);
    if (!table || !gelf_getshdr(reader->symbols, &header))
        return damaged(reader, "symbol table");
    /* With very many sections, a second table holds the symbols' section indices. */
    int wide = elf_scnshndx(reader->symbols);
    Elf_Data *wide_table = wide > 0 ? elf_getdata(elf_getscn(elf, (size_t)wide), NULL) : NULL;

    int status = 0;
    for (size_t i = 0; i < table->d_size / sizeof(Elf64_Sym) && status == 0; i++) {
        GElf_Sym symbol;
        Elf32_Word wide_index = 0;
        const char *name = gelf_getsymshndx(table, wide_table, (int)i, &symbol, &wide_index)
                               ? elf_strptr(elf, header.sh_link, symbol.st_name)
                               : NULL;
        if (!name)
            return damaged(reader, "symbol table");
        status = read_symbol(reader, &symbol, name,
                             symbol.st_shndx == SHN_XINDEX ? wide_index : symbol.st_shndx);
    }
    return status;
}

static int read_elf(struct reader *reader)
{
    struct cubin *cubin = reader->cubin;
    elf_version(EV_CURRENT);
    cubin->elf = elf_memory(cubin->file.bytes, cubin->file.length);
    if (!cubin->elf || elf_getshdrstrndx(cubin->elf, &reader->section_names) < 0)
        return damaged(reader, "table of sections");

    int status = 0;
    for (Elf_Scn *section = NULL; status == 0 && (section = elf_nextscn(cubin->elf, section));)
        status = read_section(reader, section);
    return status == 0 ? read_symbols(reader) : status;
}

int cubin_open(struct cubin *cubin, const struct image_part *part, struct error *error)
{
    *cubin = (struct cubin){0};
    int status = image_unpack(part, &cubin->file, error);
    if (status < 0)
        return status;
    struct bytes file = {.start = cubin->file.bytes, .length = cubin->file.length};
    uint32_t architecture;
    status = cubin_architecture(file, &architecture, error);
    if (status < 0)
        return status;
    if (!has_notes_abi(&file))
        cubin->source_architecture = flags_byte(&file, 2);

    struct reader reader = {.cubin = cubin, .error = error};
    status = read_elf(&reader);
    map_release(&reader.info_sections, NULL);
    return status;
}

void cubin_release(struct cubin *cubin)
{
    for (size_t i = 0; i < cubin->kernels.count; i++)
        free(cubin->kernels.items[i].parameters);
    free(cubin->kernels.items);
    free(cubin->variables.items);
    free(cubin->externals.items);
    elf_end(cubin->elf);
    buffer_release(&cubin->file);
    *cubin = (struct cubin){0};
}

int cubin_embedded_ptx(const struct cubin *cubin, struct buffer *out, struct error *error)
{
    if (cubin->ptx_lines.length == 0)
        return error_set(error, -ENOENT, "the image has machine code and no PTX");
    if (buffer_append(out, cubin->ptx_lines.start, cubin->ptx_lines.length) < 0)
        return out_of_memory(error);
    for (size_t i = 0; i < out->length; i++)
        if (out->bytes[i] == '\0')
            out->bytes[i] = '\n';
    return 0;
}
