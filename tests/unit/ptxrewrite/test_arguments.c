/* Which bytes of its arguments a kernel is said to read. */
#include "tests/unit/ptxrewrite/support.h"

SUITE(arguments);

/* The parameters lie at 0:1, 16:32 and 48:8. */
static const char *read_by(const char *body, const char *filter)
{
    write_text("k.ptx",
               format(HEADER ".visible .entry k(.param .u8 c, .param .align 16 .b8 s[32], "
                             ".param .u64 p) {\n"
                             ".reg .b64 a, b, i; .reg .b32 v<4>; .reg .v2 .b32 w; .reg .pred q;\n"
                             "%s\n}",
                      body));
    return run(
        format("%s | pkft-ptx twin --arch 80 | grep ^kernel | cut -f7 | tr -d '\\n'", filter));
}

Test(arguments, only_bytes_that_reach_a_used_register_count)
{
    static const char *const cases[][2] = {
        {"ret;", "-"},
        {"ld.param.u64 a, [p];", "-"},
        {"ld.param.u64 a, [p]; ld.param.u8 v0, [c]; st.u32 [a], v0;", "0:1,48:8"},
        {"ld.param.u64 a, [p]; ld.param.u32 v0, [s+28]; st.u32 [a], v0;", "44:12"},
        {"ld.param.v4.u32 {v0, _, v2, v3}, [s+16]; st.v2.u32 [a], {v0, v3};", "32:4,44:4"},
        {"ld.param.v2.u32 w, [s+8]; st.u32 [a], w.x;", "24:8"},
        {"ld.param.u64 a, [s]; ld.param.u16 v0, [s+2]; st.u32 [a], v0;", "16:8"},
        {"mov.b64 a, s; add.s64 b, a, 8; ld.param.u32 v0, [b+4]; st.u32 [i], v0;", "28:4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(read_by(cases[i][0], "cat k.ptx"), cases[i][1], "%s", cases[i][0]);
}

Test(arguments, a_parameter_whose_address_is_not_followed_counts_whole)
{
    static const char *const cases[] = {
        "mov.b64 a, s; add.s64 b, a, i; ld.param.u32 v0, [b];",
        "mov.b64 a, s; again: ld.param.u32 v0, [a]; add.s64 a, a, 4; @q bra again;",
        "bra late; early: mov.b64 b, a; ld.param.u32 v0, [b]; ret; late: mov.b64 a, s; bra early;",
        "mov.b64 a, s; cvta.param.u64 b, a;",
        "mov.b64 a, s; st.u64 [b], a;",
        "mov.u32 v0, s; ld.param.u32 v1, [v0];",
        "ld.param.u8 v0, s[3];",
        "ld.u32 v0, [s];",
        "new ~ s;",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(read_by(cases[i], "cat k.ptx"), "16:32", "%s", cases[i]);
}

Test(arguments, machine_code_reads_every_parameter_and_no_gap)
{
    cr_assert_str_eq(read_by("ret;", "ptxas -arch=sm_80 k.ptx -o k.cubin && cat k.cubin"),
                     "0:1,16:40");
}
