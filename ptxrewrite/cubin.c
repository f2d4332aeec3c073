/* Reads a cubin through libelf: its symbols, relocations and calls, the .nv.info records that lay
 * out each kernel's parameters, and NVIDIA's notes. */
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
    SYMBOL_IS_MANAGED = 0x04,
    SYMBOL_TYPE_CUDA_OBJECT = 13,

    INFO_FORMAT_SIZED = 4,
    INFO_EXTERNALS = 0x0f,
    INFO_PARAMETER = 0x17,
    INFO_LARGE_PARAMETER = 0x45,
    PARAMETER_SIZE_SHIFT = 18,

    /* .nv.callgraph is pairs of u32. One that starts with 0 opens a list, and says which. */
    LIST_OF_CALLS = -1,
    LIST_OF_EXPOSED_FUNCTIONS = -2,
    LIST_OF_INDIRECT_CALLERS = -3,

    NOTE_SOURCE_ARCHITECTURE = 2, /* u16 in .note.nv.cuinfo */
    NOTE_TOOL_NAME = 8,           /* u32 in .note.nv.tkinfo: an offset among its strings */
    NOTE_TOOL_OPTIONS = 20,
    NOTE_TOOL_STRINGS = 24,
};

struct reader {
    struct cubin *cubin;
    size_t section_names;
    Elf_Scn *symbols;
    struct bytes call_graph;
    struct map info_sections; /* by the index of the code section that each describes */
    uint64_t listed_bytes;    /* of the kernels' descriptions and the relocations read so far */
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

/* The same, for a section whose entries are each kept. Such sections never overlap, and no two
 * kernels share one, or else a small file could list without end. */
static struct bytes list_in(struct reader *reader, Elf_Scn *section)
{
    struct bytes list = contents_of(section);
    reader->listed_bytes += list.length;
    if (reader->listed_bytes > reader->cubin->file.length)
        return (struct bytes){.start = "", .overrun = true};
    return list;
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

/* A linked cubin has a note for each tool and each input, and no one set of options. A tool
 * gives its own file name, and Triton calls one of its assemblers ptxas-blackwell. */
static const char *ptxas_options(struct bytes notes)
{
    struct bytes note = take_note(&notes);
    const char *tool =
        bytes_string(&note, NOTE_TOOL_STRINGS + bytes_field(&note, NOTE_TOOL_NAME, 4));
    const char *options =
        bytes_string(&note, NOTE_TOOL_STRINGS + bytes_field(&note, NOTE_TOOL_OPTIONS, 4));
    return !note.overrun && notes.length == 0 && starts_with(tool, "ptxas") ? options : NULL;
}

static uint32_t source_architecture(struct bytes notes)
{
    struct bytes note = take_note(&notes);
    return (uint32_t)bytes_field(&note, NOTE_SOURCE_ARCHITECTURE, 2);
}

static struct cubin_section describe_section(const char *name, const GElf_Shdr *header,
                                             uint32_t index)
{
    struct cubin_section section = {.is_loaded = header->sh_flags & SHF_ALLOC,
                                    .is_constant = strcmp(name, ".nv.constant3") == 0};
    section.holds_variables = section.is_constant || starts_with(name, ".nv.global");
    if (header->sh_flags & SHF_EXECINSTR)
        section.code = index;
    else if (starts_with(name, ".nv.constant"))
        section.code = header->sh_info;
    return section;
}

static int read_section(struct reader *reader, Elf_Scn *section)
{
    struct cubin *cubin = reader->cubin;
    GElf_Shdr header;
    const char *name = name_of(reader, section, &header);
    if (!name)
        return damaged(reader, "table of sections");
    if (ARRAY_PUSH(&cubin->sections,
                   describe_section(name, &header, (uint32_t)elf_ndxscn(section))) < 0)
        return out_of_memory(reader->error);

    cubin->has_tool_note |= strcmp(name, ".note.nv.tkinfo") == 0;
    if (header.sh_type == SHT_SYMTAB)
        reader->symbols = section;
    else if (strcmp(name, ".nv.callgraph") == 0)
        reader->call_graph = contents_of(section);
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

/* A record is a format byte, an attribute byte and a u16, which is the value or else its length. */
static uint64_t take_record(struct bytes *records, struct bytes *value)
{
    uint64_t format = bytes_take_field(records, 1);
    uint64_t attribute = bytes_take_field(records, 1);
    uint64_t length = bytes_take_field(records, 2);
    *value = bytes_take(records, format == INFO_FORMAT_SIZED ? length : 0);
    return attribute;
}

/* Skips to the next record that describes a parameter; false at the end. */
static bool take_parameter(struct bytes *records, uint32_t *ordinal,
                           struct ptx_parameter_slot *slot)
{
    while (records->length > 0) {
        struct bytes value;
        uint64_t attribute = take_record(records, &value);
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

static int add_call(struct reader *reader, uint64_t caller, uint64_t callee)
{
    struct cubin_call call = {(uint32_t)caller, (uint32_t)callee};
    return ARRAY_PUSH(&reader->cubin->calls, call) < 0 ? out_of_memory(reader->error) : 0;
}

static int read_externals(struct reader *reader, struct bytes records, uint32_t kernel)
{
    int status = 0;
    while (records.length > 0) {
        struct bytes symbols;
        if (take_record(&records, &symbols) != INFO_EXTERNALS)
            continue;
        while (symbols.length > 0 && status == 0)
            status = add_call(reader, kernel, bytes_take_field(&symbols, 4));
    }
    return status;
}

static int add_kernel(struct reader *reader, const struct cubin_symbol *symbol, uint32_t index)
{
    struct cubin *cubin = reader->cubin;
    Elf_Scn *info = map_get(&reader->info_sections, symbol->section);
    if (!info)
        return damaged(reader, "description of a kernel");
    if (ARRAY_PUSH(&cubin->kernels, (struct cubin_kernel){.name = symbol->name, .symbol = index}) <
        0)
        return out_of_memory(reader->error);
    struct bytes records = list_in(reader, info);
    return read_parameters(reader, records, &cubin->kernels.items[cubin->kernels.count - 1])
               ?: read_externals(reader, records, index);
}

static enum cubin_symbol_kind kind_of(const GElf_Sym *symbol, const struct cubin_section *section)
{
    switch (GELF_ST_TYPE(symbol->st_info)) {
    case STT_FUNC:
        return symbol->st_shndx == SHN_UNDEF ? CUBIN_EXTERNAL : CUBIN_FUNCTION;
    case STT_OBJECT:
    case SYMBOL_TYPE_CUDA_OBJECT:
        return section->holds_variables || symbol->st_shndx == SHN_COMMON ? CUBIN_VARIABLE
                                                                          : CUBIN_OTHER;
    case STT_SECTION:
        return CUBIN_SECTION;
    default:
        return CUBIN_OTHER;
    }
}

static int read_symbol(struct reader *reader, const GElf_Sym *entry, const char *name,
                       uint32_t wide_index)
{
    struct cubin *cubin = reader->cubin;
    uint32_t section = entry->st_shndx < SHN_LORESERVE ? entry->st_shndx : SHN_UNDEF;
    if (entry->st_shndx == SHN_XINDEX)
        section = wide_index;
    if (section >= cubin->sections.count)
        return damaged(reader, "symbol table");

    struct cubin_symbol symbol = {.name = name,
                                  .kind = kind_of(entry, &cubin->sections.items[section]),
                                  .section = section,
                                  .offset = entry->st_value,
                                  .bytes = entry->st_size,
                                  .is_constant = cubin->sections.items[section].is_constant,
                                  .is_managed = entry->st_other & SYMBOL_IS_MANAGED};
    if (ARRAY_PUSH(&cubin->symbols, symbol) < 0)
        return out_of_memory(reader->error);
    bool is_kernel = symbol.kind == CUBIN_FUNCTION && (entry->st_other & SYMBOL_IS_KERNEL);
    return is_kernel ? add_kernel(reader, &symbol, (uint32_t)cubin->symbols.count - 1) : 0;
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
        status = read_symbol(reader, &symbol, name, wide_index);
    }
    return status;
}

static int read_call_graph(struct reader *reader)
{
    struct cubin *cubin = reader->cubin;
    int32_t list = 0;
    int status = 0;
    for (struct bytes pairs = reader->call_graph; pairs.length > 0 && status == 0;) {
        uint64_t symbol = bytes_take_field(&pairs, 4), other = bytes_take_field(&pairs, 4);
        if (symbol >= cubin->symbols.count)
            return damaged(reader, "call graph");
        if (symbol == 0)
            list = (int32_t)other;
        else if (list == LIST_OF_CALLS)
            status = add_call(reader, symbol, other);
        else if (list == LIST_OF_EXPOSED_FUNCTIONS)
            cubin->symbols.items[symbol].is_exposed = true;
        else if (list == LIST_OF_INDIRECT_CALLERS)
            cubin->symbols.items[symbol].calls_through_pointers = true;
    }
    for (size_t i = 0; i < cubin->calls.count && status == 0; i++)
        if (cubin->calls.items[i].callee >= cubin->symbols.count)
            status = damaged(reader, "call graph");
    return status;
}

static int read_relocations(struct reader *reader, Elf_Scn *section)
{
    struct cubin *cubin = reader->cubin;
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) ||
        (header.sh_type != SHT_REL && header.sh_type != SHT_RELA))
        return 0;
    struct bytes entries = list_in(reader, section);
    if (entries.overrun || header.sh_info >= cubin->sections.count ||
        cubin->sections.items[header.sh_info].code >= cubin->sections.count)
        return damaged(reader, "table of relocations");

    while (cubin->sections.items[header.sh_info].is_loaded && entries.length > 0) {
        struct bytes entry = bytes_take(&entries, header.sh_type == SHT_REL ? sizeof(Elf64_Rel)
                                                                            : sizeof(Elf64_Rela));
        uint64_t info = bytes_field(&entry, offsetof(Elf64_Rel, r_info), 8);
        struct cubin_relocation relocation = {header.sh_info, ELF64_R_SYM(info), ELF64_R_TYPE(info),
                                              bytes_field(&entry, 0, 8)};
        if (entry.overrun || relocation.symbol >= cubin->symbols.count)
            return damaged(reader, "table of relocations");
        const struct cubin_symbol *target = &cubin->symbols.items[relocation.symbol];
        cubin->sections.items[target->section].is_relocation_base |= target->kind == CUBIN_SECTION;
        if (ARRAY_PUSH(&cubin->relocations, relocation) < 0)
            return out_of_memory(reader->error);
    }
    return 0;
}

static int read_each_section(struct reader *reader, int (*read)(struct reader *, Elf_Scn *))
{
    int status = 0;
    Elf *elf = reader->cubin->elf;
    for (Elf_Scn *section = NULL; status == 0 && (section = elf_nextscn(elf, section));)
        status = read(reader, section);
    return status;
}

static int read_elf(struct reader *reader)
{
    struct cubin *cubin = reader->cubin;
    elf_version(EV_CURRENT);
    cubin->elf = elf_memory(cubin->file.bytes, cubin->file.length);
    if (!cubin->elf || elf_getshdrstrndx(cubin->elf, &reader->section_names) < 0)
        return damaged(reader, "table of sections");

    /* libelf passes over section 0. */
    if (ARRAY_PUSH(&cubin->sections, (struct cubin_section){0}) < 0)
        return out_of_memory(reader->error);
    int status = read_each_section(reader, read_section);
    if (status == 0)
        status = read_symbols(reader);
    if (status == 0)
        status = read_call_graph(reader);
    return status == 0 ? read_each_section(reader, read_relocations) : status;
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
    free(cubin->sections.items);
    free(cubin->symbols.items);
    free(cubin->relocations.items);
    free(cubin->calls.items);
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
