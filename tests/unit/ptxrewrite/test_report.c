/* `pkft-ptx report` on programs and libraries, its totals and its JSON; and check_corpus on a few
 * real modules. */
#include <jansson.h>
#include <stdlib.h>

#include "tests/unit/ptxrewrite/support.h"

SUITE(report);

static const char module[] = HEADER ".extern .func free();\n.entry a() { ret; }\n"
                                    ".entry b() { new; }\n.entry c() { call free; }\n"
                                    ".entry d() { call free; }\n";

static void pack(const char *text)
{
    write_text("k.ptx", text);
    run("fatbinary -64 --compress=false --create=k.fatbin --image3=kind=ptx,sm=80,file=k.ptx");
}

/* Makes k.so, in which each section has these contents. */
static void link_library(const char *sections, const char *contents)
{
    write_text("contents.s", contents);
    run(format("for s in %s; do echo \".section $s, \\\"a\\\"\"; cat contents.s; done >k.s && "
               "cc -shared -nostdlib -Wl,-z,noexecstack k.s -o k.so",
               sections));
}

#define FATBIN ".incbin \"k.fatbin\"\n"
#define FALSE_START ".long 0xba55ed50, 0x100001\n.quad 8, 0\n"

Test(report, text_gives_kernels_and_then_totals_by_reason)
{
    write_text("k.ptx", module);
    cr_assert_str_eq(
        run("pkft-ptx report k.ptx"),
        "On sm_80, from PTX for sm_80: 1 tracked, 3 opaque, 2 unrestorable\n"
        "  tracked  a\n"
        "           not resumable, because it has no `grid.sync()` or `pkft_safepoint()`\n"
        "  opaque   b\n"
        "           because it uses `new`, which is not a known instruction\n"
        "  opaque   c\n"
        "           because it calls the external function `free`\n"
        "           unrestorable, because it calls `free` on the device\n"
        "  opaque   d\n"
        "           because it calls the external function `free`\n"
        "           unrestorable, because it calls `free` on the device\n"
        "\nTotal on sm_80, in 1 module: 1 tracked, 3 opaque, 2 unrestorable\n"
        "        2  opaque: calls the external function `free`\n"
        "        1  opaque: uses `new`, which is not a known instruction\n"
        "        2  unrestorable: calls `free` on the device\n");
}

Test(report, fatbins_are_found_in_each_section_that_is_known_to_hold_them)
{
    pack(module);
    link_library(".nv_fatbin __nv_relfatbin .ldata .cask_resource .rodata .other",
                 FATBIN ".zero 3\n" FATBIN);
    ASSERT_CONTAINS(run("pkft-ptx report k.so"), "in 10 modules: 10 tracked, 30 opaque");
    cr_assert_str_eq(run("pkft-ptx report k.so | grep -o ' in [._][a-z_]*' | LC_ALL=C sort -u"),
                     " in .cask_resource\n in .ldata\n in .nv_fatbin\n in .rodata\n"
                     " in __nv_relfatbin\n");
}

Test(report, a_false_start_is_damage_only_where_nothing_else_belongs)
{
    pack(module);
    link_library(".rodata", FALSE_START FATBIN);
    ASSERT_CONTAINS(run("pkft-ptx report k.so"), "in 1 module: 1 tracked");
    link_library(".nv_fatbin", FALSE_START FATBIN);
    ASSERT_CONTAINS(shell("pkft-ptx report k.so").err, "entry 1 of the fatbin is damaged");
    ASSERT_CONTAINS(shell("head -c 500 k.so | pkft-ptx report -").err, "table of sections");
}

Test(report, a_program_from_nvcc_is_counted_for_each_gpu_or_for_one)
{
    write_text("k.cu", "__global__ void k(int *p) { *p = 1; } int main() {}");
    run("nvcc -c -gencode arch=compute_80,code=sm_80 "
        "-gencode 'arch=compute_90,code=[sm_90,compute_90]' k.cu && "
        "cc k.o -o k -Wl,--unresolved-symbols=ignore-all");
    cr_assert_str_eq(run("pkft-ptx report k | grep ^Total"),
                     "Total on sm_80, in 1 module: 0 tracked, 1 opaque, 0 unrestorable\n"
                     "Total on sm_90, in 1 module: 1 tracked, 0 opaque, 0 unrestorable\n");
    cr_assert_str_eq(run("pkft-ptx report k --arch 120 | grep ^Total"),
                     "Total on sm_120, in 1 module: 1 tracked, 0 opaque, 0 unrestorable\n");
    ASSERT_CONTAINS(shell("pkft-ptx report k --arch 75").err, "has no code for sm_75");
}

Test(report, json_has_every_module_even_one_that_cannot_be_read)
{
    pack(HEADER "\"\xff\"");
    run("mv k.fatbin bad.fatbin && "
        "fatbinary -64 --create=new.fatbin --image3=kind=ptx,sm=90,file=k.ptx");
    pack(module);
    link_library(".nv_fatbin", FATBIN ".incbin \"bad.fatbin\"\n.incbin \"new.fatbin\"\n");
    json_t *document = json_loads(run("pkft-ptx report k.so --arch 86 --json"), 0, NULL);
    const char *section, *from, *name, *unrestorable, *error, *reason;
    int offset, gpu, modules, unreadable, opaque, kernels, left_out;
    json_error_t problem;
    int status = json_unpack_ex(
        document, &problem, 0,
        "{s[{ss si si ss s[{ss sn sn} {} {ss}]} {ss} !] s[{si si si s[{ss si}]} !] si}", "modules",
        "section", &section, "offset", &offset, "gpu", &gpu, "from", &from, "kernels", "name",
        &name, "opaque", "unrestorable", "unrestorable", &unrestorable, "error", &error, "totals",
        "modules", &modules, "unreadable", &unreadable, "opaque", &opaque, "opaque_reasons",
        "reason", &reason, "kernels", &kernels, "modules_without_code", &left_out);
    cr_assert_eq(status, 0, "%s", problem.text);
    cr_assert_str_eq(format("%s %d %s %s %s", section, gpu, from, name, unrestorable),
                     ".nv_fatbin 86 PTX a calls `free` on the device");
    cr_assert_str_eq(format("%d %d %d %d %d", modules, unreadable, opaque, kernels, left_out),
                     "2 1 3 2 1");
    cr_assert_str_eq(reason, "calls the external function `free`");
    ASSERT_CONTAINS(error, "line 4, column 1: expected a declaration, not `\"?\"`");
    cr_assert_eq(memcmp(read_file("k.so").bytes + offset, "\x50\xed\x55\xba", 4), 0);
    json_decref(document);
    const char *text = run("pkft-ptx report k.so --arch 86");
    ASSERT_CONTAINS(text, "in .nv_fatbin: cannot be read: line 4");
    ASSERT_CONTAINS(text, "in 2 modules (1 unreadable): 1 tracked");
    ASSERT_CONTAINS(text, "no code that this GPU can load: 1\n");
}

Test(report, the_corpus_check_passes_real_modules_and_fails_bad_ones)
{
    pack(read_file(format("%s/kernels.ptx", getenv("BUILT"))).bytes);
    link_library(".nv_fatbin", FATBIN);
    const char *counts =
        run("ar x \"$(find \"$CUDA_ROOT\"/lib*/ -name libcudadevrt.a | head -1)\" && "
            "\"$BUILT\"/check_corpus 1 1 250000 k.so *.o");
    ASSERT_CONTAINS(counts, "0 unreadable, 2 with twins");
    ASSERT_CONTAINS(counts, "ptxas accepts 1 of 1 sampled modules (1 share variables)");

    static const char *const cases[][2] = {{"add.u32 %tid.x;", "ptxas refuses the twins"},
                                           {"add ~;", "line 4, column "}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        pack(format(HEADER ".entry a() { ret; } .entry k() { %s }", cases[i][0]));
        link_library(".nv_fatbin", FATBIN);
        struct outcome outcome = shell("\"$BUILT\"/check_corpus 1 1 250000 k.so");
        cr_assert_eq(outcome.status, 1);
        ASSERT_CONTAINS(outcome.err, cases[i][1]);
    }
}
