/* Which kernels are opaque or unrestorable, and the reasons that users are given. */
#include <stdlib.h>

#include "ptxrewrite/cards.h"
#include "ptxrewrite/verdicts.h"
#include "tests/unit/ptxrewrite/support.h"

SUITE(verdicts);

#define REGISTERS ".reg .b64 a, b; .reg .b32 v, s; .reg .f32 f; .reg .pred q;"
#define MANAGED ".global .attribute(.managed) .u32 m;"
#define ALLOCATOR ".extern .func malloc(); .func g() { call malloc; }"

/* "OPAQUE | UNRESTORABLE" for the kernel `k`. */
static const char *verdict_in(const char *text)
{
    struct ptx_module *module = parse(text);
    variable_list variables = {0};
    cr_assert_eq(variables_list(module, &variables), 0);
    struct verdict verdict =
        verdicts_judge(module, &variables)[ptx_find_function(module, "k")->number];
    free(variables.items);
    return format("%s | %s", verdict.opaque ? verdict.opaque : "-",
                  verdict.unrestorable ? verdict.unrestorable : "-");
}

static const char *verdict_of(const char *declarations, const char *body)
{
    return verdict_in(format(HEADER "%s\n.entry k() { " REGISTERS " %s }", declarations, body));
}

enum treatment {
    IGNORED,
    MARKED,
    OPAQUE
};

static const struct {
    enum treatment treatment;
    const char *text;
} forms[] = {
    {MARKED, "st.global.u32 [a], v;"},
    {MARKED, "st.u32 [a], v;"},
    {MARKED, "st.release.gpu.global.L1::evict_last.u32 [a], v;"},
    {MARKED, "st.global.L2::cache_hint.v8.u32 [a], {v, v, v, v, v, v, v, v}, b;"},
    {MARKED, "st.mmio.relaxed.sys.u32 [a], v;"},
    {MARKED, "atom.global.cas.b32 v, [a], v, s;"},
    {MARKED, "atom.acq_rel.sys.inc.u32 _, [a], v;"},
    {MARKED, "red.global.add.noftz.v2.bf16x2 [a], {v, v};"},
    {MARKED, "red.max.s32 [a], v;"},
    {OPAQUE, "multimem.st.global.u32 [a], v;"},
    {OPAQUE, "multimem.red.global.add.u32 [a], v;"},
    {MARKED, "wmma.store.d.sync.aligned.row.m16n16k16.global.f16 [a], {v, v, v, v}, s;"},
    {MARKED, "wmma.store.d.sync.aligned.row.m16n16k16.f16 [a], {v, v, v, v};"},
    {MARKED, "cp.async.bulk.global.shared::cta.bulk_group [a], [s], 64;"},
    {MARKED, "@!q cp.async.bulk.global.shared::cta.bulk_group.L2::cache_hint [a+16], [s], v, b;"},
    {MARKED, "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [a], [s], 64;"},
    {OPAQUE, "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [a, {v, v}], [s];"},
    {OPAQUE, "cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [a, {v}], [s];"},
    {OPAQUE, "tensormap.replace.tile.global_address.global.b1024.b64 [a], b;"},
    {OPAQUE, "tensormap.replace.tile.global_address.b1024.b64 [a], b;"},
    {OPAQUE, "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync."
             "aligned [a], [s], 128;"},
    {OPAQUE, "sust.b.1d.b32.trap [a, {v}], {v};"},
    {OPAQUE, "sured.b.add.1d.u32.trap [a, {v}], v;"},
    {OPAQUE, "st.async.release.gpu.global.u32 [a], v;"},
    {OPAQUE, "red.async.release.gpu.global.add.u32 [a], v;"},
    {OPAQUE, "st.bulk.weak [a], 64, 0;"},
    {OPAQUE, "discard.global.L2 [a], 128;"},
    {IGNORED, "st.shared::cluster.u32 [s], v;"},
    {IGNORED, "st.local.u32 [a], v;"},
    {IGNORED, "atom.add.shared.u32 v, [s], v;"},
    {IGNORED, "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [s], v, [s];"},
    {IGNORED, "st.bulk.weak.shared::cta [s], 64, 0;"},
    {IGNORED, "multimem.ld_reduce.global.add.u32 v, [a];"},
    {IGNORED, "wmma.store.d.sync.aligned.row.m16n16k16.shared.f16 [s], {v, v, v, v};"},
    {IGNORED, "cp.async.cg.shared.global [s], [a], 16; cp.async.commit_group; cp.async.wait_all;"},
    {IGNORED, "cp.async.mbarrier.arrive.noinc.b64 [a];"},
    {IGNORED, "cp.async.bulk.prefetch.L2.global [a], 64;"},
    {IGNORED, "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [s], "
              "[a, {v}], [s];"},
    {IGNORED, "tensormap.replace.tile.global_address.shared::cta.b1024.b64 [s], b;"},
    {IGNORED, "ld.global.nc.f32 f, [a]; abs.f32 f, f; xor.b32 v, v, s; prefetch.global.L2 [a];"},
};

Test(verdicts, every_form_of_write_is_marked_or_makes_its_kernel_opaque)
{
    const char *all = "";
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *text = forms[i].text, *verdict = verdict_of("", text);
        if (forms[i].treatment == OPAQUE)
            ASSERT_CONTAINS(verdict, format("uses `%.*s`, which ", (int)strcspn(text, " "), text));
        else
            cr_assert_str_eq(verdict, "- | -", "%s: %s", text, verdict);

        struct ptx_module *module = parse(format(HEADER ".entry k() { " REGISTERS "%s }", text));
        cr_assert_eq(cards_mark(module, &(struct card_table){1 << 24, 24}), 0);
        cr_assert_eq(strstr(print(module), "[%pkft_card0], 0;") != NULL,
                     forms[i].treatment == MARKED, "%s", text);
        all = format("%s%s\n", all, text);
    }

    /* The table is worth something only if these are real instructions. */
    write_text("all.ptx", format(".version 9.0\n.target sm_100a\n.address_size 64\n"
                                 ".entry k(.param .u64 p) { " REGISTERS
                                 "ld.param.u64 a, [p]; ld.global.u32 s, [a];\n%s}",
                                 all));
    run("pkft-ptx rewrite all.ptx -o marked.ptx && ptxas -arch=sm_100a marked.ptx");
}

Test(verdicts, what_is_not_understood_is_opaque)
{
    static const char *const cases[][2] = {
        {"scatter.u32 [a], v;", "uses `scatter.u32`, which is not a known instruction"},
        {"st.global.wide.u32 [a], v;", "uses `st.global.wide.u32`, which is not a known"},
        {"wmma.store.d.sync.aligned.row.m64n8k8.f32 [a], {v};", "not a known instruction"},
        {"cp.async.bulk.global.shared::cta.scatter [a], [s], 64;", "not a known instruction"},
        {"cp.async.bulk.global.shared::cta [a], [s], b;", "has a size of a form that cannot be"},
        {"st.global.u32;", "which is not a known instruction"},
        {"st.global.u32 [s], v;", "has an address of a form that cannot be marked"},
        {"st.global.u32 [4096], v;", "cannot be marked"},
        {"st.global.u32 [a+0x80000000], v;", "cannot be marked"},
        {"st.global.u32 [%nowhere], v;", "cannot be marked"},
        {"mov.u64 a, nowhere;", "uses `nowhere`, which is not declared"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ASSERT_CONTAINS(verdict_of("", cases[i][0]), cases[i][1]);
    ASSERT_CONTAINS(verdict_in(".version 8.0 .target sm_80 .entry k() {}"), "without 64-bit");
    ASSERT_CONTAINS(verdict_in(".version 8.0 .target sm_80, debug .address_size 64 .entry k() {}"),
                    "is compiled for debugging");
}

Test(verdicts, variables_and_calls_are_judged_by_what_a_twin_would_lose)
{
    static const char *const cases[][3] = {
        {".global .u32 x;", "ld.u32 v, [x];", "- | -"},
        {".const .u32 c;", "ld.const.u32 v, [c];", "- | -"},
        {"", ".global .u32 x; mov.u64 a, x;",
         "uses the variable `x`, which a twin cannot share | uses the private variable `x`"},
        {".extern .global .u32 x;", "mov.u64 a, x;",
         "uses the variable `x`, which a twin cannot share | -"},
        {".global .texref t;", "mov.u64 a, t;",
         "uses the variable `t`, which a twin cannot share | -"},
        {MANAGED, "st.u32 [m], v;", "- | uses the managed variable `m`"},
        {MANAGED, ".reg .b32 m; mov.u32 v, m;", "- | -"},
        {MANAGED ".global .u64 p = generic(m), r = p;", "mov.u64 a, r;",
         "- | uses the managed variable `m`"},
        {".const .u32 c; .global .u64 p = generic(c);", "mov.u64 a, p;", "- | -"},
        {".const .u32 c; .global .u64 p = c;", "mov.u64 a, p;",
         "reads the place of `c` in constant memory from a variable | -"},
        {"", ".local .u32 __pkft_variables;",
         "uses the name `__pkft_variables`, which twins need | -"},
        {".shared .u32 x;", "st.u32 [x], v;", "- | -"},
        {".global .b8 $str$1[2], __cudart_t[2], __unnamed_1[2];",
         "mov.u64 a, $str$1; mov.u64 a, __cudart_t; mov.u64 a, __unnamed_1;", "- | -"},
        {".extern .func vprintf(); .extern .func __assertfail();",
         "call vprintf; call __assertfail;", "- | -"},
        {".extern .func free();", "call free;",
         "calls the external function `free` | calls `free` on the device"},
        {".func free() { ret; }", "call free;", "- | -"},
        {".extern .func __cudaCDP2LaunchDeviceV2();", "call __cudaCDP2LaunchDeviceV2;",
         "calls the external function `__cudaCDP2LaunchDeviceV2` | calls "
         "`__cudaCDP2LaunchDeviceV2` in the device runtime"},
        {".extern .func user();", "call user;", "calls the external function `user` | -"},
        {".func g() { ret; }", "mov.u64 a, g;",
         "takes the address of the function `g` | takes the address of the function `g`"},
        {"", "call a, (), t; t: .callprototype _ ();", "calls a function through a pointer | -"},
        {ALLOCATOR, "t: .callprototype _ (); call a, (), t;",
         "calls a function through a pointer | -"},
        {ALLOCATOR ".global .u64 table = g;", "ld.u64 a, [table];", "- | -"},
        {ALLOCATOR ".global .u64 table = g;", "t: .callprototype _ (); call a, (), t;",
         "calls a function through a pointer | may reach code that calls `malloc` on the device"},
        {ALLOCATOR ".func h(); .alias h, g;", "call h;",
         "calls the external function `h` | may reach code that calls `malloc` on the device"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(verdict_of(cases[i][0], cases[i][1]), cases[i][2], "%s: %s", cases[i][1],
                         verdict_of(cases[i][0], cases[i][1]));
}

Test(verdicts, a_use_of_a_variable_that_cannot_be_rebound_is_opaque)
{
    static const char *const cases[][2] = {
        {"mov.u32 v, c; ld.const.u32 v, [v];", "mov.u32"},
        {"mov.u32 v, x;", "mov.u32"},
        {"ld.global.u32 v, x[1];", "ld.global.u32"},
        {"mov.u64 a, c; cvt.u32.u64 v, a;", "cvt.u32.u64"},
        {"st.u64 [a], b; add.u64 b, a, 4; mov.u64 a, c;", "st.u64"},
        {"cvta.to.const.u64 a, b; call g, (a);", "call"},
        {"ld.u64 a, [x]; ld.const.u32 v, [a];", "ld.const.u32"},
        {"ld.const.u32 v, [16];", "ld.const.u32"},
        {"isspacep.const q, a;", "isspacep.const"},
    };
    const char *declarations = ".const .u32 c[4]; .global .u32 x[4]; .func g(.reg .b64 r) {}";
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(
            verdict_of(declarations, cases[i][0]),
            format("uses `%s`, which takes a variable or constant where a twin cannot | -",
                   cases[i][1]));
    cr_assert_str_eq(verdict_of(declarations, "mov.u64 a, c; mad.wide.u32 b, v, 4, a;"
                                              "cvta.const.u64 b, b; cvta.to.const.u64 a, b;"
                                              "ld.const.u32 v, [a];"),
                     "- | -");
}

Test(verdicts, a_reason_reaches_callers_through_recursion_and_no_one_else)
{
    const char *functions =
        ".func far(); .func near() { call far; } .func clean() { call clean; }\n"
        ".func far() { .reg .b64 a; call near; sust.b.1d.b32 [a, {0}], {0}; }";
    cr_assert_str_eq(verdict_of(functions, "call clean; call near;"),
                     "uses `sust.b.1d.b32`, which writes a surface | writes a surface");
    cr_assert_str_eq(verdict_of(functions, "call clean;"), "- | -");
}
