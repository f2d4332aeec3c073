/* pkft-ptx as people and the shim use it: its output and its exit codes. */
#include <stdlib.h>

#include "tests/unit/ptxrewrite/support.h"

SUITE(command);

Test(command, twin_lists_each_kernel_and_then_the_module)
{
    const char *answer = run("pkft-ptx twin --arch 80 <\"$BUILT\"/kernels.ptx");
    const char *list =
        "pkft-twin\t1\n"
        "kernel\ttiles\ttracked\t0:8,8:8,16:4\t-\t-\t0:20\n"
        "kernel\tatomics\ttracked\t0:8,8:1,16:32\t-\t-\t0:9,16:1\n"
        "kernel\tcalls\ttracked\t0:8\t-\t-\t0:8\n"
        "kernel\ttalks\ttracked\t0:8\t-\t-\t0:8\n"
        "kernel\tcounts\ttracked\t-\t-\t-\t-\n"
        "kernel\tscaled\ttracked\t0:8\t-\t-\t0:8\n"
        "kernel\tallocates\topaque\t0:8\tcalls the external function `malloc`"
        "\tcalls `malloc` on the device\t0:8\n"
        "kernel\tpaints\topaque\t0:8\tuses `sust.b.1d.b32.trap`, which writes a surface"
        "\twrites a surface\t0:8\n"
        "kernel\tchooses\topaque\t0:8,8:4\t";
    cr_assert_eq(strncmp(answer, list, strlen(list)), 0, "%.2000s", answer);
    ASSERT_CONTAINS(answer, "\t0:12\nvariable\tcounter\tu\nvariable\tscales\tu\nptx\t");

    char *twins;
    size_t length = strtoul(strstr(answer, "\nptx\t") + strlen("\nptx\t"), &twins, 10);
    cr_assert_eq(strlen(++twins), length);
    cr_assert_not_null(ptx_find_function(parse(twins), "talks"));
    static const char *const left_out[] = {"counter", "scales", "malloc", "paints", "put_twice"};
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        cr_assert_null(strstr(twins, left_out[i]), "%s", left_out[i]);
}

Test(command, twin_gives_the_same_bytes_with_or_without_a_final_nul)
{
    cr_assert_str_eq(run("pkft-ptx twin --arch 80 <\"$DATA\"/stores.ptx"),
                     run("(cat \"$DATA\"/stores.ptx; printf '\\0') | pkft-ptx twin --arch sm_80"));
}

Test(command, twin_has_no_module_without_marks_or_tracked_kernels)
{
    write_text("k.ptx", HEADER ".entry k() { ret; }");
    cr_assert_str_eq(run("pkft-ptx twin --arch 80 --no-marks <k.ptx"),
                     "pkft-twin\t1\nkernel\tk\ttracked\t-\t-\t-\t-\nptx\t0\n");
    write_text("k.ptx", HEADER ".entry k() { new; }");
    ASSERT_CONTAINS(run("pkft-ptx twin --arch 80 <k.ptx"), "known instruction\t-\t-\nptx\t0\n");
}

Test(command, twin_reports_a_failure_in_one_line_of_its_answer)
{
    write_text("k.ptx", HEADER "\"a\tb\"");
    struct outcome outcome = shell("pkft-ptx twin --arch 80 <k.ptx");
    cr_assert_eq(outcome.status, 65);
    cr_assert_str_eq(outcome.out, "pkft-twin\t1\nerror\tline 4, column 1: expected a declaration, "
                                  "not `\"a?b\"`\n");
}

Test(command, the_card_options_reach_the_marks)
{
    const char *text =
        run("pkft-ptx rewrite \"$DATA\"/stores.ptx -o - --cards 0x500 --card-bits 8");
    ASSERT_CONTAINS(text, ", 255;\n\tor.b64 %pkft_card0, %pkft_card0, 1280;");
    text = run("pkft-ptx twin --arch 80 <\"$DATA\"/stores.ptx");
    ASSERT_CONTAINS(text, ", 16777215;\n\tor.b64 %pkft_card0, %pkft_card0, 51677046505472;");
}

Test(command, rewrite_warns_only_when_marks_do_not_cover_a_kernel)
{
    cr_assert_str_empty(shell("pkft-ptx rewrite \"$DATA\"/stores.ptx -o out.ptx").err);
    ASSERT_CONTAINS(shell("pkft-ptx rewrite \"$BUILT\"/kernels.ptx -o out.ptx").err,
                    "3 of 9 kernels are opaque");
}

Test(command, each_failure_has_its_exit_code_and_names_its_cause)
{
    static const struct {
        const char *arguments;
        int status;
        const char *message;
    } cases[] = {
        {"", 64, "name a command"},
        {"frob", 64, "unknown command `frob`"},
        {"report", 64, "report takes one file"},
        {"report k.ptx --frob", 64, "unknown option `--frob`"},
        {"report k.ptx -xy", 64, "unknown option `-x`"},
        {"report k.ptx --no-marks", 64, "report takes no --no-marks"},
        {"report k.ptx --arch", 64, "--arch needs a value"},
        {"report k.ptx --arch 8.0", 64, "--arch takes a GPU such as 80"},
        {"rewrite k.ptx", 64, "rewrite needs --output"},
        {"rewrite k.ptx -o out --cards -1", 64, "--cards takes a number"},
        {"rewrite k.ptx -o out --cards 0x1000", 64, "multiple of its size"},
        {"rewrite k.ptx -o out --card-bits 33", 64, "1 to 32 bits"},
        {"twin", 64, "twin needs --arch"},
        {"twin --arch 80 k.ptx", 64, "reads standard input"},
        {"rewrite bad.ptx -o out", 65, "bad.ptx: line 4, column 7: expected a name"},
        {"rewrite k.cubin -o out", 65, "rewrite takes PTX text"},
        {"report k.ptx --arch 75", 65, "PTX for sm_80 cannot run on sm_75"},
        {"report /bin/sh", 65, "the file holds no fatbin"},
        {"rewrite /bin/sh -o out", 65, "not a 64-bit cubin"},
        {"report \"$TEST_BUILDDIR\"/common/libcommon.a", 65, "this is an archive"},
        {"report /dev/null", 65, "expected `.version`"},
        {"report absent", 74, "cannot read absent: No such file"},
        {"report .", 74, "Is a directory"},
        {"rewrite k.ptx -o absent/out", 74, "cannot write absent/out"},
        {"report k.ptx >/dev/full", 74, "cannot write standard output"},
    };
    write_text("k.ptx", HEADER ".entry k() { ret; }");
    write_text("bad.ptx", HEADER ".entry;");
    run("ptxas -arch=sm_80 k.ptx -o k.cubin");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = shell(format("pkft-ptx %s", cases[i].arguments));
        cr_assert_eq(outcome.status, cases[i].status, "%s: %s", cases[i].arguments, outcome.err);
        ASSERT_CONTAINS(outcome.err, cases[i].message);
        cr_assert_str_empty(outcome.out);
    }
    run("test ! -e out");
}

Test(command, help_and_version_go_to_standard_output)
{
    ASSERT_CONTAINS(run("pkft-ptx rewrite --help"), "Usage: pkft-ptx");
    cr_assert_str_eq(run("pkft-ptx --version"), "pkft-ptx " PACKAGE_VERSION "\n");
}
