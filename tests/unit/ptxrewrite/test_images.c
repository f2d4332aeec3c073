/* Cubins and fatbins, made here by NVIDIA's own tools: what is read from them, which part is
 * chosen, and when their PTX may stand in for their machine code. */
#include <elf.h>
#include <errno.h>
#include <stdlib.h>

#include "ptxrewrite/fatbin.h"
#include "ptxrewrite/survey.h"
#include "tests/unit/ptxrewrite/support.h"

SUITE(images);

/* As LLVM would write it. */
static void write_module(const char *path, const char *target, const char *middle)
{
    write_text(path, format(".version 8.8\n.target %s\n.address_size 64\n.file 1 \"k.cu\"\n"
                            ".visible .entry k(.param .u64 k_param_0)\n{\n"
                            ".reg .b64 a, b;\n.reg .b32 v;\n"
                            "ld.param.u64 a, [k_param_0];\nld.global.u32 v, [a];\n%s\n"
                            "st.global.u32 [b], v;\nret;\n}\n",
                            target, middle));
}

/* Makes NN.ptx and NN.cubin. */
static void build(const char *architecture)
{
    write_module(format("%s.ptx", architecture), format("sm_%s", architecture), "add.u64 b, a, 8;");
    run(format("ptxas -arch=sm_%1$s %1$s.ptx -o %1$s.cubin", architecture));
}

/* `files` is such as "80.cubin 75.ptx". */
static void pack(const char *options, const char *files)
{
    run(format("set --; for f in %s; do case $f in *.ptx) kind=ptx;; *) kind=elf;; esac; "
               "set -- \"$@\" --image3=kind=$kind,sm=${f%%.*},file=$f; done; "
               "fatbinary -64 --create=k.fatbin %s \"$@\"",
               files, options));
}

static const char *report(const char *arguments)
{
    return run(format("pkft-ptx report %s", arguments));
}

Test(images, the_part_is_the_one_that_the_driver_would_load)
{
    static const char *const architectures[] = {"75", "80", "86", "90", "90a", "100f"};
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        build(architectures[i]);
    pack("", "86.cubin 80.cubin 75.ptx 90.cubin 90a.cubin 90a.ptx 86.ptx 100f.ptx");
    static const char *const cases[][2] = {
        {"75", "from PTX for sm_75: 1 tracked"},
        {"80", "from machine code for sm_80: 0 tracked"},
        {"89", "from machine code for sm_86: 1 tracked"},
        {"90", "from machine code for sm_90a: 1 tracked"},
        {"103", "from PTX for sm_100f: 1 tracked"},
        {"120", "from PTX for sm_86: 1 tracked"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ASSERT_CONTAINS(report(format("k.fatbin --arch %s", cases[i][0])), cases[i][1]);
    ASSERT_CONTAINS(run("CUDA_FORCE_PTX_JIT=1 pkft-ptx report k.fatbin --arch 80"),
                    "from PTX for sm_75: 1 tracked");
    ASSERT_CONTAINS(shell("pkft-ptx report k.fatbin --arch 70").err, "has no code for sm_70");
    cr_assert_str_eq(report("k.fatbin | grep -o '^On [^,]*' | xargs"),
                     "On sm_75 On sm_80 On sm_86 On sm_90 On sm_100\n");
}

Test(images, each_compression_gives_back_the_same_code)
{
    static const char *const options[] = {
        [IMAGE_PLAIN] = "--compress=false",
        [IMAGE_LZ4] = "--compress-all --compress-mode=speed",
        [IMAGE_ZSTD] = "--compress-all --compress-mode=size",
    };
    build("80");
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        pack(options[i], "80.cubin 80.ptx");
        struct buffer file = read_file("k.fatbin"), original = read_file("80.cubin");
        struct buffer code = {0}, text = {0};
        struct image image;
        cr_assert_eq(image_open(&image, file.bytes, file.length, NULL), 0);
        cr_assert_eq(image_choose(&image, 80)->compression, i);
        cr_assert_eq(image_unpack(image_choose(&image, 80), &code, NULL), 0);
        cr_assert(code.length >= original.length &&
                  memcmp(code.bytes, original.bytes, original.length) == 0);
        cr_assert_eq(image_extract_ptx(file.bytes, file.length, 80, &text, NULL), 0);
        cr_assert_str_eq(print(parse(text.bytes)), print(parse(read_file("80.ptx").bytes)));
        image_release(&image);
        buffer_release(&code);
        buffer_release(&text);
    }
}

Test(images, an_image_without_a_length_is_measured_by_its_headers)
{
    build("80");
    pack("", "80.cubin 80.ptx");
    static const char *const files[] = {"80.ptx", "80.cubin", "k.fatbin"};
    struct buffer file;
    size_t length;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        file = read_file(files[i]);
        cr_assert_eq(image_locate(file.bytes, &length), file.bytes);
        cr_assert_eq(length, file.length, "%s", files[i]);
    }
    struct fatbin_wrapper wrapper = {FATBIN_WRAPPER_MAGIC, 1, file.bytes, NULL};
    cr_assert(image_locate(&wrapper, &length) == file.bytes && length == file.length);
}

Test(images, options_that_may_change_results_make_kernels_opaque)
{
    build("80");
    pack("'--cmdline=--fmad false -maxrregcount=40'", "80.ptx");
    ASSERT_CONTAINS(report("k.fatbin"), "is assembled with `--fmad false`");
    pack("'--cmdline=-O3 -maxrregcount=40 --generate-line-info -v'", "80.ptx");
    ASSERT_CONTAINS(report("k.fatbin"), ": 1 tracked");

    run("ptxas -arch=sm_80 -O1 80.ptx -o 80.cubin");
    pack("", "80.cubin 80.ptx");
    ASSERT_CONTAINS(report("k.fatbin"), "is assembled with `-O 1`");
    run("ptxas -arch=sm_80 -lineinfo --fmad=false 80.ptx -o 80.cubin");
    ASSERT_CONTAINS(report("80.cubin"), "is assembled with `-fmad false`");
}

Test(images, ptx_that_the_machine_code_was_not_made_from_is_not_used)
{
    build("75");
    build("80");
    run("sed -i 's/.u64 k_param_0/&, .param .u32 more/' 80.ptx");
    pack("", "80.cubin 80.ptx");
    ASSERT_CONTAINS(report("k.fatbin"), "has other parameters in its PTX");
    run("sed -i 's/entry k/entry other/' 80.ptx");
    pack("", "80.cubin 80.ptx");
    ASSERT_CONTAINS(report("k.fatbin"), "is not in its module's PTX");
    run("echo '.junk' >>80.ptx");
    pack("", "80.cubin 80.ptx");
    ASSERT_CONTAINS(report("k.fatbin"), "has PTX that cannot be read: line ");

    build("80");
    run("ptxas -arch=sm_80 75.ptx -o 80.cubin");
    pack("", "80.cubin 80.ptx");
    ASSERT_CONTAINS(report("k.fatbin"), "is machine code for sm_80, with no PTX of that target");
}

static const char *report_embedded(const char *middle, const char *edit)
{
    write_module("k.ptx", "sm_80", middle);
    run(format("sed -i '%s' k.ptx && ptxas -arch=sm_80 -lineinfo k.ptx -o k.cubin", edit));
    return report("k.cubin");
}

Test(images, embedded_ptx_is_used_unless_it_may_have_lost_an_instruction)
{
    const char *lost = "may lack an instruction from the line of a `.loc`";
    const char *by_hand = "s/k_param_0/out/";
    ASSERT_CONTAINS(report_embedded(".loc 1 2 3\nadd.u64 b, a, 8;", ""), ": 1 tracked");
    ASSERT_CONTAINS(report_embedded("add.u64 b, a, 8;", by_hand), ": 1 tracked");
    /* Each of these is seen by only one of the three checks. */
    ASSERT_CONTAINS(report_embedded("add.u64 b, a, 8;\n.loc 1 2 3 popc.b32 v, v;", ""), lost);
    ASSERT_CONTAINS(report_embedded(".loc 1 2 3 add.u64 b, a, 8;", ""), lost);
    ASSERT_CONTAINS(report_embedded("mov.u64 b, a;\n.loc 1 2 3 add.u64 b, b, 8;", by_hand), lost);
}

/* The ptxas that Triton brings writes no note of its options. */
Test(images, embedded_ptx_without_recorded_options_is_used_only_if_llvm_wrote_it)
{
    const char *without_note = "LC_ALL=C sed s/nv.tkinfo/nv.absent/g k.cubin | pkft-ptx report -";
    report_embedded("add.u64 b, a, 8;", "");
    ASSERT_CONTAINS(run(without_note), ": 1 tracked");
    report_embedded("add.u64 b, a, 8;", "s/k_param_0/out/");
    ASSERT_CONTAINS(run(without_note), "does not record how it was assembled");
}

Test(images, the_assembler_may_go_by_a_longer_name)
{
    build("80");
    run("ln -s \"$(command -v ptxas)\" ptxas-blackwell && "
        "./ptxas-blackwell -arch=sm_80 -lineinfo 80.ptx -o k.cubin && grep -q blackwell k.cubin");
    ASSERT_CONTAINS(report("k.cubin"), ": 1 tracked");
}

/* `make` turns k.ptx into an image on its output. */
static const char *identity_after(const char *edit, const char *architecture, const char *make)
{
    write_module("k.ptx", "sm_80", ".loc 1 2 3\nadd.u64 b, a, 8;");
    return run(
        format("sed -i '%s' k.ptx && A=%s && (%s) | pkft-ptx twin --arch $A | grep ^identity", edit,
               architecture, make));
}

Test(images, identity_follows_the_code_and_not_the_name_of_its_source)
{
    const char *assemble = "ptxas -arch=sm_$A -lineinfo k.ptx -o k.cubin && cat k.cubin";
    const char *const cases[][2] = {{"80", "cat k.ptx"}, {"80", assemble}, {"100", assemble}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *identity = identity_after("", cases[i][0], cases[i][1]);
        cr_assert_str_eq(
            identity, identity_after("s,k.cu,/a/much/longer/name.cu,", cases[i][0], cases[i][1]));
        cr_assert_str_neq(identity, identity_after("s/a, 8/a, 16/", cases[i][0], cases[i][1]));
    }
}

Test(images, embedded_ptx_gives_the_same_twins_as_its_source)
{
    run("ptxas -arch=sm_80 -lineinfo \"$BUILT\"/kernels.ptx -o k.cubin");
    const char *twins = "pkft-ptx twin --arch 80 | sed '1,/^ptx\t/d'";
    const char *from_cubin = run(format("(%s) <k.cubin", twins));
    ASSERT_CONTAINS(from_cubin, ".entry tiles");
    cr_assert_str_eq(from_cubin, run(format("(%s) <\"$BUILT\"/kernels.ptx", twins)));
}

/* A fatbin of entries that each claim to be compressed PTX, and hold zeros. */
static void write_claims(const char *path, size_t entries, uint64_t stored, uint64_t unpacked)
{
    uint64_t entry[8] = {
        1 | UINT64_C(64) << 32, stored, stored, UINT64_C(80) << 32, 0, 0x8000, 0, unpacked};
    struct fatbin_header header = {FATBIN_MAGIC, 1, sizeof header,
                                   entries * (sizeof entry + stored)};
    char *file = calloc(1, sizeof header + header.entry_bytes);
    cr_assert_not_null(file);
    memcpy(file, &header, sizeof header);
    for (size_t i = 0; i < entries; i++)
        memcpy(file + sizeof header + i * (sizeof entry + stored), entry, sizeof entry);
    write_file(path, file, sizeof header + header.entry_bytes);
    free(file);
}

static const char *refusal(const char *path)
{
    struct outcome outcome = shell(format("pkft-ptx report %s", path));
    cr_assert_eq(outcome.status, EXIT_DAMAGED, "%s", outcome.err);
    return outcome.err;
}

/* "Is damaged" shows that a limit let the zeros through to the decompressor. */
Test(images, what_is_beyond_a_limit_is_refused_before_it_is_unpacked)
{
    static const struct {
        uint64_t entries, stored, unpacked;
        const char *reason;
    } cases[] = {
        {1, 64, 64 * MIB, "is damaged"},
        {1, 64, 64 * MIB + 1, "more than the limit of 1024 times"},
        {2, 64, 33 * MIB, "more than the limit of 1024 times"},
        {2, 64, UINT64_C(1) << 63, "more than the limit of 1024 times"},
        {1, 128 * KIB, 128 * MIB, "is damaged"},
        {1, 128 * KIB, 129 * MIB, "more than the limit of 1024 times"},
        {1, 2 * MIB, GIB + 1, "longer than the limit of 1073741824 bytes"},
        {1024, 8, 8, "is damaged"},
        {1025, 8, 8, "more than the limit of 1024 entries"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_claims("k.fatbin", cases[i].entries, cases[i].stored, cases[i].unpacked);
        ASSERT_CONTAINS(refusal("k.fatbin"), cases[i].reason);
    }

    write_claims("k.fatbin", 1, 64, 60 * MIB);
    run("printf '.section .nv_fatbin\\n.rept 2\\n.incbin \"k.fatbin\"\\n.endr\\n' | as -o k.o");
    ASSERT_CONTAINS(refusal("k.o"), "more than the limit of 1024 times");
}

/* Gives an ELF file a new table of sections, which lists one of them a thousand times more. */
static void repeat_section(const char *path, const char *name)
{
    struct buffer old = read_file(path), file = {0};
    Elf64_Ehdr header = *(const Elf64_Ehdr *)old.bytes;
    const Elf64_Shdr *table = (const Elf64_Shdr *)(old.bytes + header.e_shoff), *repeated = table;
    while (strcmp(old.bytes + table[header.e_shstrndx].sh_offset + repeated->sh_name, name) != 0)
        cr_assert_lt(++repeated - table, header.e_shnum, "there is no %s", name);

    buffer_append(&file, old.bytes, old.length);
    buffer_append(&file, table, header.e_shnum * sizeof *table);
    for (int i = 0; i < 1000; i++, header.e_shnum++)
        buffer_append(&file, repeated, sizeof *repeated);
    header.e_shoff = old.length;
    write_file(path, memcpy(file.bytes, &header, sizeof header), file.length);
    buffer_release(&file);
}

Test(images, sections_that_overlap_do_not_multiply_the_work)
{
    run("ptxas -arch=sm_80 \"$DATA\"/variables.ptx -o 80.cubin");
    pack("", "80.cubin");
    run("printf '.section .nv_fatbin\\n.incbin \"k.fatbin\"\\n' | as -o k.o");
    report("k.o");
    repeat_section("k.o", ".nv_fatbin");
    ASSERT_CONTAINS(refusal("k.o"), "the table of sections is missing or damaged");

    write_text("k.ptx", HEADER ".global .u32 a;\n.visible .global .u64 b[] = {a,a,a,a,a,a,a,a};");
    run("ptxas -arch=sm_90 k.ptx -o k.cubin");
    report("k.cubin");
    repeat_section("k.cubin", ".rela.nv.global.init");
    ASSERT_CONTAINS(refusal("k.cubin"), "table of relocations is damaged");
}

/* The copy is exactly as long as the image, so that a sanitizer sees any read beyond it. */
static int survey_copy(const char *bytes, size_t length)
{
    char *copy = memcpy(malloc(length), bytes, length);
    struct image image;
    struct survey survey = {0};
    struct error error = {""};
    int status = image_open(&image, copy, length, &error);
    const struct image_part *loaded = image_choose(&image, 80);
    if (loaded)
        status = survey_take(&survey, &image, loaded, 80, &error);
    cr_assert(status == 0 || (status == -EBADMSG && error.text[0]));
    survey_release(&survey);
    image_release(&image);
    free(copy);
    return status;
}

Test(images, every_cut_and_every_changed_byte_is_read_or_refused)
{
    report_embedded(".loc 1 2 3\nadd.u64 b, a, 8;", "");
    build("80");
    pack("--compress-all --compress-mode=speed --cmdline=-v", "80.cubin 80.ptx");
    static const char *const files[] = {"k.cubin", "k.fatbin"};
    for (size_t f = 0; f < COUNT_OF(files); f++) {
        struct buffer file = read_file(files[f]);
        size_t cuts_refused = 0, changes_refused = 0;
        cr_assert_eq(survey_copy(file.bytes, file.length), 0);
        for (size_t i = 1; i < file.length; i++) {
            cuts_refused += survey_copy(file.bytes, i) < 0;
            file.bytes[i] = (char)~file.bytes[i];
            changes_refused += survey_copy(file.bytes, file.length) < 0;
            file.bytes[i] = (char)~file.bytes[i];
        }
        cr_assert(cuts_refused > file.length * 9 / 10 && changes_refused > 0, "%s", files[f]);
    }
}
