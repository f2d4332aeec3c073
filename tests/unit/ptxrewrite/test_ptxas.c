/* Holds the parser, the printer and the marks to NVIDIA's assembler. */
#include <gelf.h>

#include "tests/unit/ptxrewrite/support.h"

SUITE(ptxas);

static const char *const modules[] = {"\"$DATA\"/syntax.ptx", "\"$DATA\"/stores.ptx",
                                      "\"$DATA\"/variables.ptx", "\"$BUILT\"/kernels.ptx"};

/* Every section that is loaded or describes a kernel, with its name: code, data and attributes. */
static struct buffer loaded_sections(const char *path)
{
    struct buffer file = read_file(path), sections = {0};
    size_t names;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(file.bytes, file.length);
    cr_assert(elf && elf_getshdrstrndx(elf, &names) == 0);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        cr_assert_not_null(gelf_getshdr(section, &header));
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (strncmp(name, ".text.", 6) != 0 && strncmp(name, ".nv.", 4) != 0 &&
            !strstr(name, ".rela.nv."))
            continue;
        buffer_printf(&sections, "%s %zu %zu\n", name, header.sh_size, header.sh_addralign);
        if (header.sh_type != SHT_NOBITS)
            buffer_append(&sections, file.bytes + header.sh_offset, header.sh_size);
    }
    elf_end(elf);
    cr_assert(sections.bytes && memmem(sections.bytes, sections.length, ".text.", 6));
    return sections;
}

static bool assemble_alike(const char *first, const char *second)
{
    run(format("ptxas -arch=sm_90 %s -o a.cubin && ptxas -arch=sm_90 %s -o b.cubin", first,
               second));
    struct buffer a = loaded_sections("a.cubin"), b = loaded_sections("b.cubin");
    bool alike = a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
    buffer_release(&a);
    buffer_release(&b);
    return alike;
}

Test(ptxas, printing_gives_the_same_machine_code_and_data)
{
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        run(format("pkft-ptx rewrite --no-marks %s -o printed.ptx", modules[i]));
        cr_assert(assemble_alike(modules[i], "printed.ptx"), "%s", modules[i]);
    }
}

Test(ptxas, marked_modules_assemble_to_other_code)
{
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        run(format("pkft-ptx rewrite %s -o marked.ptx", modules[i]));
        cr_assert_not(assemble_alike(modules[i], "marked.ptx"), "%s", modules[i]);
    }
}

Test(ptxas, a_marked_module_can_be_marked_again)
{
    run("pkft-ptx rewrite \"$DATA\"/stores.ptx -o - | pkft-ptx rewrite - -o twice.ptx");
    ASSERT_CONTAINS(read_file("twice.ptx").bytes, "%pkft__card0");
    run("ptxas -arch=sm_80 twice.ptx");
}

Test(ptxas, twins_assemble)
{
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        run(format("pkft-ptx twin --arch 90 <%s | sed '1,/^ptx\t/d' >twins.ptx", modules[i]));
        ASSERT_CONTAINS(read_file("twins.ptx").bytes, ".entry");
        run("ptxas -arch=sm_90 twins.ptx");
    }
}

Test(ptxas, parameters_lie_where_the_assembler_puts_them_on_each_gpu)
{
    write_text(
        "k.ptx",
        ".version 8.8\n.target sm_75\n.address_size 64\n"
        ".entry odd(.param .u8 a, .param .align 32 .b8 b[32], .param .u8 c,\n"
        "  .param .align 64 .b8 d[128], .param .u16 e, .param .align 256 .b8 f[8],\n"
        "  .param .u8 g, .param .align 2 .u64 h, .param .u64 .ptr .align 64 i) { ret; }\n"
        ".entry large(.param .u8 a, .param .align 256 .b8 b[20000], .param .f32 c) { ret; }\n"
        ".entry none() { ret; }\n");
    static const int architectures[] = {75, 89, 90, 100, 120};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        const char *list =
            format("pkft-ptx twin --no-marks --arch %d | grep ^kernel | cut -f2,4 | sort",
                   architectures[i]);
        run(format("ptxas -arch=sm_%d k.ptx -o k.cubin", architectures[i]));
        const char *assembled = run(format("(%s) <k.cubin", list));
        ASSERT_CONTAINS(assembled, ":20000,");
        cr_assert_str_eq(run(format("(%s) <k.ptx", list)), assembled, "sm_%d", architectures[i]);
    }
}
