/* What decoding tells the caller about a module, and how it refuses one. */
#include <errno.h>
#include <string.h>

#include "tests/simgpu/interp/tests/rig.h"

RIG_TEST(module, describes_its_kernels)
{
    rig_load(rig, RIG_HEADER
             ".shared .align 8 .b8 unused[512], used[24], helpers[100];"
             ".func helper() { st.shared.u8 [helpers], 0; }"
             ".entry caller() .reqntid 8, 4 { call helper; st.shared.u8 [used], 0; }"
             ".entry plain(.param .u8 a, .param .u64 b, .param .align 4 .b8 c[6]) .maxntid 64, 2 {"
             ".local .b8 scratch[40]; st.local.u8 [scratch], 0; st.shared.u8 [used], 0; }");
    const struct interp_module_info *info = interp_module_info(rig->module);
    const struct interp_kernel *caller = &info->kernels[0], *plain = &info->kernels[1];
    const struct interp_parameter parameters[] = {{0, 1}, {8, 8}, {16, 6}};
    cr_assert(info->version == 81 && info->target_sm == 80 && info->kernel_count == 2);
    cr_assert_str_eq(plain->name, "plain");
    cr_assert(plain->parameter_count == 3 && plain->parameter_bytes == 22);
    cr_assert_arr_eq(plain->parameters, parameters, sizeof parameters);
    cr_assert(plain->static_shared_bytes == 24 && caller->static_shared_bytes == 104 + 24);
    cr_assert(plain->local_bytes == 48 && caller->local_bytes == 0);
    cr_assert(plain->max_threads == 128 && plain->required_dim[0] == 0);
    cr_assert(caller->max_threads == 32 && caller->required_dim[1] == 4);
}

/* Loads `count` values, and sums them either as they come or at the end. */
static uint32_t registers_for_sum(struct rig *rig, unsigned count, bool keeps_all,
                                  const char *tuning)
{
    struct buffer text = {0};
    buffer_printf(&text, RIG_HEADER ".entry k() %s { .reg .u32 sum, v<%u>;", tuning, count);
    for (unsigned i = 0; i < 2 * count; i++) {
        bool loads = keeps_all ? i < count : i % 2 == 0;
        buffer_printf(&text, loads ? "ld.u32 v%u, [0];" : "add.u32 sum, sum, v%u;",
                      keeps_all ? i % count : i / 2);
    }
    buffer_printf(&text, "}");
    rig_load(rig, text.bytes);
    buffer_release(&text);
    return rig->launch.kernel->registers;
}

RIG_TEST(module, estimates_registers_from_what_is_live)
{
    cr_assert_eq(registers_for_sum(rig, 100, false, ""), 8);
    cr_assert_eq(registers_for_sum(rig, 100, true, ""), 101);
    cr_assert_eq(registers_for_sum(rig, 300, true, ""), 255);
    cr_assert_eq(registers_for_sum(rig, 100, true, ".maxntid 1024"), 64);
    cr_assert_eq(registers_for_sum(rig, 100, true, ".maxnreg 40"), 40);
}

RIG_TEST(module, variables_have_their_first_values)
{
    rig_run_body(rig, 1,
                 ".global .u16 grid[2][4] = {{1, 2}, {-3}};"
                 ".const .f32 halves[2] = {0.5, 0f3E800000};"
                 ".global .u64 pointer = generic(halves) + 4;"
                 ".global .u8 parts[8] = {0xFF(grid + 2), 0xFF0000000000(grid), 9};"
                 ".global .attribute(.managed) .u64 zero;",
                 "ld.global.u64 %rd0, [pointer]; ld.u32 %r0, [%rd0]; ld.const.u32 %r1, [halves];"
                 "st.v2.u32 [%base], {%r0, %r1}; mov.u64 %rd1, grid[3]; st.u64 [%base+8], %rd1;");
    const uint64_t image[] = {0x00020001,         0xfffd,   0x3e8000003f000000,
                              RIG_VARIABLES + 20, 0x097f02, 0};
    const struct interp_variable *variables = interp_module_info(rig->module)->variables;
    cr_assert_arr_eq(rig->variables, image, sizeof image);
    cr_assert_eq(rig->longs[0], 0x3f0000003e800000);
    cr_assert_eq(rig->longs[1], RIG_VARIABLES + 6);
    cr_assert_str_eq(variables[1].name, "halves");
    cr_assert(variables[1].is_const && !variables[0].is_const);
    cr_assert(variables[4].is_managed && !variables[0].is_managed);
}

static void expect_refusal(const char *declarations, const char *body, int code, const char *words)
{
    struct buffer text = {0};
    struct interp_module *module;
    struct error error = {""};
    buffer_printf(&text,
                  RIG_HEADER "%s .entry k() { .reg .b32 a; .reg .b64 d; .reg .pred p;\n%s\n}",
                  declarations, body);
    int status = interp_module_decode(text.bytes, text.length, &module, &error);
    buffer_release(&text);
    cr_expect(status == code && !module, "%d for: %s", status, body);
    cr_expect(strstr(error.text, words), "%s", error.text);
}

static void expect_lack(struct rig *rig, const char *declarations, const char *body,
                        const char *words)
{
    rig_expect_fault(rig, declarations, body, 715, words);
}

RIG_TEST(module, names_what_it_lacks_and_the_line)
{
    expect_lack(rig, "", "\nwgmma.fence.sync.aligned;",
                "wgmma.fence.sync.aligned: the software GPU lacks this instruction");
    cr_assert_eq(rig->outcome.fault_line, RIG_BODY_LINE + 1);
    expect_lack(rig, "", "add.ftz.s32 %r0, 1, 1;", "the modifier .ftz");
    expect_lack(rig, "", "max.xorsign.abs.f32 %r0, %r0, %r0;", "the modifier .xorsign");
    expect_lack(rig, "", "ld.shared::cluster.u32 %r0, [%rd0];", "the modifier .shared::cluster");
    expect_lack(rig, "", "fence.sc.cluster;", "the modifier .cluster");
    expect_lack(rig, "", "popc.f32 %r0, %r0;", "this form");
    expect_lack(rig, "", "cvt.rn.satfinite.e4m3x2.f32 %h0, %r0, %r0;", "e4m3x2");
    expect_lack(rig, "", "shfl.up.b32 %r0, %r0, 1, 0;", "without .sync");
    expect_lack(rig, "", "mov.u32 %r0, %clusterid.x;", "%clusterid.x");
    expect_lack(rig, ".extern .func absent(.param .b64 p);", "call absent, (%rd0);",
                "the external function absent");
    expect_lack(rig, ".extern .global .u32 elsewhere;", "ld.u32 %r0, [elsewhere];",
                "the external variable elsewhere");
    expect_lack(rig, ".global .texref picture;", "mov.u64 %rd0, picture;",
                "the texture or surface picture");
    expect_refusal(".func f(.reg .pred x) {}", "", -ENOTSUP,
                   "line 4: the software GPU lacks predicates as parameters");
}

RIG_TEST(module, what_it_lacks_harms_no_thread_that_avoids_it)
{
    rig_run_body(
        rig, 40,
        ".extern .func absent(); .global .u64 table[1] = {absent}; .global .texref picture;"
        ".func unused() { call absent; } .entry other() { wgmma.fence.sync.aligned; }",
        "add.u32 %r0, %t, 7; setp.gt.u32 %p0, %t, 99; @%p0 add.bogus.u32 %r0, %r0, 1;"
        "@!%p0 bra over; call absent; over: st.u32 [%own], %r0;");
    EXPECT_WORDS(rig, 40, t + 7);
}

Test(module, refuses_invalid_ptx)
{
    expect_refusal("", "add.s32 a, a", -EBADMSG, "line 6");
    expect_refusal("", "add.s32 a, a;", -EBADMSG, "expected 3 operands, not 2");
    expect_refusal("", "add.s32 a, a, d;", -EBADMSG, "d is a .b64 register, where .s32 is needed");
    expect_refusal("", "add.f32 a, a, 1;", -EBADMSG, "an integer stands where .f32");
    expect_refusal("", "mov.u32 1, a;", -EBADMSG, "destination");
    expect_refusal("", "@a ret;", -EBADMSG, "where .pred is needed");
    expect_refusal("", "bra nowhere;", -EBADMSG, "line 5");
    expect_refusal("", "ld.v2.u32 a, [d];", -EBADMSG, "expected 2 values");
    expect_refusal("", "cvt.s32.f32 a, a;", -EBADMSG, "needs .rni");
    expect_refusal(".shared .u32 pool;", "ld.global.u32 a, [pool];", -EBADMSG, "in .shared memory");
    expect_refusal(".global .u8 pair[2] = {1, 2, 3};", "", -EBADMSG, "line 4");
    expect_refusal(".func f(.param .b32 x) {}", "call f;", -EBADMSG, "number of parameters");
}
