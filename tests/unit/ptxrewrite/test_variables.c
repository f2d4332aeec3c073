/* The variables that `twin` lists, from PTX and from each kind of machine code, and what it can
 * still say of an image that it understands only in part. */
#include "tests/unit/ptxrewrite/support.h"

SUITE(variables);

static const char module[] =
    HEADER ".extern .func free(.param .b64 p);\n"
           ".visible .global .u32 plain, idle, behind = 1;\n"
           ".visible .global .u64 pointer = generic(behind);\n"
           ".visible .const .u32 constant = 2;\n"
           ".global .b8 $str[2] = {1}, _$_str[2] = {1};\n"
           ".visible .func helper(.param .b64 q) { .reg .b64 r; ld.param.u64 r, [q];\n"
           "  { .param .b64 p; st.param.b64 [p], r; call free, (p); } ret; }\n"
           ".visible .entry a() { .reg .b64 r; .reg .b32 v; ld.const.u32 v, [constant];\n"
           "  ld.global.u64 r, [pointer]; st.u32 [r], v; ld.global.u8 v, [$str];\n"
           "  st.global.u32 [plain], v; }\n"
           ".visible .entry b() { .param .b64 p; st.param.b64 [p], 0; call helper, (p); }\n";

static const char managed[] = ".visible .global .attribute(.managed) .u32 m;\n"
                              ".visible .entry c() { st.global.u32 [m], 1; }\n";

static const char exposing[] =
    ".visible .func target() { ret; }\n"
    ".visible .entry d() { .reg .b64 r; mov.u64 r, target; st.global.u64 [pointer], r; }\n"
    ".visible .entry e() { call target; }\n";

/* A line for each kernel, with why it is unrestorable, and for each variable. */
static const char *manifest(const char *file, int architecture)
{
    return run(format("pkft-ptx twin --arch %d --no-marks <%s | awk -F '\t' "
                      "'/^kernel/ { print $2, $6 } /^variable/ { print $2, $3 }' | LC_ALL=C sort",
                      architecture, file));
}

Test(variables, ptx_says_which_are_used_relocated_and_managed)
{
    write_text("k.ptx", format("%s%s", module, managed));
    cr_assert_str_eq(manifest("k.ptx", 80), "a -\nb calls `free` on the device\nbehind u\n"
                                            "c uses the managed variable `m`\nconstant u\n"
                                            "idle -\nm um\nplain u\npointer ur\n");
}

Test(variables, linked_code_is_judged_kernel_by_kernel)
{
    write_text("k.ptx", format("%s%s%s", module, managed, exposing));
    for (int architecture = 80; architecture <= 100; architecture += 10) {
        run(format("ptxas -c -arch=sm_%1$d k.ptx -o k.o && nvlink -arch=sm_%1$d k.o -o k.cubin",
                   architecture));
        const char *listed = manifest("k.cubin", architecture);
        cr_assert_str_eq(listed,
                         "a -\nb calls `free` on the device\nbehind u\n"
                         "c uses the managed variable `m`\nconstant u\n"
                         "d takes the address of the function `target`\ne -\n"
                         "idle -\nm um\nplain u\npointer ur\n",
                         "sm_%d:\n%s", architecture, listed);
    }
}

Test(variables, finished_code_shows_calls_by_kernel_and_variables_by_module)
{
    for (int architecture = 80; architecture <= 100; architecture += 20) {
        write_text("k.ptx", module);
        run(format("ptxas -arch=sm_%d k.ptx -o k.cubin", architecture));
        cr_assert_str_eq(manifest("k.cubin", architecture),
                         "a -\nb calls `free` on the device\nbehind u\nconstant u\nidle u\n"
                         "plain u\npointer ur\n");
        write_text("k.ptx", format("%s%s", module, managed));
        run(format("ptxas -arch=sm_%d k.ptx -o k.cubin", architecture));
        ASSERT_CONTAINS(manifest("k.cubin", architecture),
                        "a is in a module that uses the managed variable `m`\n");
    }
}

Test(variables, namesakes_in_linked_code_cannot_be_restored)
{
    const char *text = HEADER ".global .u32 x; .visible .entry %s() { red.global.add.u32 [x], 1; }";
    write_text("a.ptx", format(text, "a"));
    write_text("b.ptx", format(text, "b"));
    run("for m in a b; do ptxas -c -arch=sm_80 $m.ptx -o $m.o; done; "
        "nvlink -arch=sm_80 a.o b.o -o k.cubin");
    cr_assert_str_eq(manifest("k.cubin", 80), "a uses one of several variables named `x`\n"
                                              "b uses one of several variables named `x`\nx u\n");
}

Test(variables, a_twin_defines_none_and_has_a_table_only_if_it_needs_one)
{
    const char *twins = run("pkft-ptx twin --arch 80 <\"$DATA\"/variables.ptx | sed '1,/^ptx\t/d'");
    ASSERT_CONTAINS(twins, "\n.const .align 8 .u64 __pkft_variables[6];\n");
    ASSERT_CONTAINS(twins, "\n.global .align 8 .u64 __cudart_table[2] = {13, 17};\n");
    ASSERT_CONTAINS(twins, "ld.global.nc.v2.u64 {v, w}, [%pkft_variable4+16];");
    static const char *const gone[] = {"wide[", "pointer", "weight", "idle", "cvta.const"};
    for (size_t i = 0; i < COUNT_OF(gone); i++)
        cr_assert_null(strstr(twins, gone[i]), "%s", gone[i]);

    write_text("k.ptx", HEADER ".global .u32 x; .entry k() { ret; }");
    cr_assert_null(strstr(run("pkft-ptx twin --arch 80 <k.ptx"), "__pkft_variables"));
}

Test(variables, an_unreadable_statement_costs_only_the_kernels_that_reach_it)
{
    write_text("k.ptx", HEADER ".global .u32 x, y; .extern .func free();\n"
                               ".func f() { new.op {x} <- [x]; }\n"
                               ".entry a(.param .u64 p) { call f; }\n"
                               ".entry b() { ret; }\n"
                               ".entry c() { call free ~; }\n"
                               ".entry d() { sust ~; }\n");
    cr_assert_str_eq(manifest("k.ptx", 80),
                     "a -\nb -\nc calls `free` on the device\nd writes a surface\nx u\ny -\n");
    const char *answer = run("pkft-ptx twin --arch 80 <k.ptx");
    ASSERT_CONTAINS(answer, "\ta\topaque\t0:8\thas PTX that cannot be read: line 5, column 24: ");
    ASSERT_CONTAINS(answer, "\n.entry b()");
    ASSERT_CONTAINS(shell("pkft-ptx rewrite k.ptx -o -").err, "line 5, column 24: ");
}

Test(variables, text_that_may_hide_a_variable_or_has_no_end_is_an_error)
{
    static const char *const bodies[] = {".global .new x; }", "new ~ }", "new ~ { ; }", "new ~"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        write_text("k.ptx", format(HEADER ".entry k() { %s", bodies[i]));
        ASSERT_CONTAINS(shell("pkft-ptx twin --arch 80 <k.ptx").out, "\nerror\tline 4, ");
    }
}

Test(variables, ptx_beside_link_time_code_gives_the_list_and_no_twins)
{
    write_text("k.cu", "__device__ int x; extern \"C\" __global__ void k(int, int y) { x = y; }");
    run("nvcc -fatbin -rdc=true -gencode 'arch=compute_80,code=[lto_80,compute_80]' k.cu");
    ASSERT_CONTAINS(run("pkft-ptx twin --arch 80 <k.fatbin"),
                    "link-time optimisation\t-\t0:8\nvariable\tx\tu\nptx\t0\n");
    run("nvcc -fatbin -rdc=true -gencode arch=compute_80,code=lto_80 k.cu");
    ASSERT_CONTAINS(shell("pkft-ptx twin --arch 80 <k.fatbin").out, "\nerror\t");
}
