/* Divergence, forward progress, calls, and the reasons for which a warp stops. */
#include <fenv.h>

#include "common/clock.h"
#include "tests/simgpu/interp/tests/rig.h"

static enum interp_stop run_warp(struct rig *rig, uint64_t budget)
{
    return interp_warp_run(rig->block, 0, budget, &rig->outcome);
}

RIG_TEST(control, lanes_part_and_come_together_again)
{
    rig_run_body(rig, 32, "",
                 "and.b32 %r0, %t, 1; setp.eq.u32 %p0, %r0, 0; @%p0 bra even;"
                 "activemask.b32 %r1; bra joined;"
                 "even: activemask.b32 %r1;"
                 "joined: activemask.b32 %r2; st.u32 [%own], %r1; st.u32 [%own+128], %r2;");
    EXPECT_WORDS(rig, 64, t >= 32 ? 0xffffffff : 0x55555555U << t % 2);
}

RIG_TEST(control, each_lane_loops_its_own_number_of_times)
{
    rig_run_body(rig, 32, "",
                 "mov.u32 %r0, 0; mov.u32 %r1, 0;"
                 "again: add.u32 %r1, %r1, %r0; add.u32 %r0, %r0, 1; setp.le.u32 %p0, %r0, %t;"
                 "@%p0 bra again; activemask.b32 %r2; st.u32 [%own], %r1; st.u32 [%own+128], %r2;");
    EXPECT_WORDS(rig, 64, t >= 32 ? 0xffffffff : t * (t + 1) / 2);
}

RIG_TEST(control, a_value_survives_a_lap_in_which_it_is_not_written)
{
    rig_run_body(rig, 32, "",
                 "mov.u32 %r0, 0;"
                 "again: add.u32 %r5, %r0, 70; add.u32 %r6, %r5, %r5; setp.eq.u32 %p0, %r0, 0;"
                 "@%p0 add.u32 %r1, %t, 100; st.u32 [%own], %r1;"
                 "add.u32 %r2, %r0, 50; add.u32 %r3, %r2, %r2; add.u32 %r4, %r3, %r2;"
                 "add.u32 %r0, %r0, 1; setp.lt.u32 %p1, %r0, 3; @%p1 bra again;");
    EXPECT_WORDS(rig, 32, t + 100);
}

RIG_TEST(control, a_spin_lock_serves_every_lane)
{
    rig_run_body(rig, 64, "",
                 "wait: atom.acquire.gpu.cas.b32 %r0, [%base], 0, 1; setp.ne.u32 %p0, %r0, 0;"
                 "@%p0 bra wait; ld.u32 %r1, [%base+4]; add.u32 %r1, %r1, 1;"
                 "st.u32 [%base+4], %r1; st.release.gpu.u32 [%base], 0;");
    cr_assert_eq(rig->words[1], 64);
}

RIG_TEST(control, a_busy_lane_does_not_starve_the_one_that_it_waits_for)
{
    rig_run_body(rig, 2, "",
                 "setp.eq.u32 %p0, %t, 1; @%p0 bra signal;"
                 "wait: ld.global.u32 %r0, [%base]; setp.eq.u32 %p1, %r0, 0; @%p1 bra wait;"
                 "st.u32 [%base+4], %r0; exit; signal: st.u32 [%base], 9;");
    cr_assert_eq(rig->words[1], 9);
}

RIG_TEST(control, an_unchanged_poll_is_reported_as_spinning)
{
    rig_load_body(rig, "",
                  "wait: ld.volatile.global.u32 %r0, [%base]; setp.eq.u32 %p0, %r0, 0;"
                  "@%p0 bra wait;");
    rig_start_block(rig, 32);
    cr_assert_eq(run_warp(rig, 1000000), INTERP_SPINNING);
    cr_assert_eq(run_warp(rig, 1000000), INTERP_SPINNING);
    cr_assert_lt(rig->outcome.instructions, 30);
    rig->words[0] = 1;
    cr_assert_eq(run_warp(rig, 1000000), INTERP_DONE);
}

RIG_TEST(control, a_loop_that_polls_and_also_works_is_not_spinning)
{
    rig_load_body(rig, "",
                  "mov.u32 %r1, 0; again: ld.volatile.global.u32 %r0, [%base];"
                  "ld.global.u32 %r2, [%own]; add.s64 %own, %own, 128; add.u32 %r1, %r1, 1;"
                  "setp.lt.u32 %p0, %r1, 100; @%p0 bra again;");
    rig_start_block(rig, 32);
    cr_assert_eq(run_warp(rig, 1000000), INTERP_DONE);
    /* The rig's three, one before the loop, six in it, and the exit. */
    cr_assert_eq(rig->outcome.instructions, 3 + 1 + 100 * 6 + 1);
}

RIG_TEST(control, an_endless_loop_ends_with_its_budget)
{
    rig_load_body(rig, "", "again: bra again;");
    rig_start_block(rig, 32);
    cr_assert_eq(run_warp(rig, 500), INTERP_BUDGET);
    cr_assert(rig->outcome.instructions >= 500 && rig->outcome.instructions < 510);
}

RIG_TEST(control, a_sleep_says_when_it_ends)
{
    rig_load_body(rig, "", "nanosleep.u32 500000; nanosleep.u32 4000000000;");
    rig_start_block(rig, 32);
    for (uint64_t ns = MILLISECOND / 2; ns <= MILLISECOND; ns *= 2) {
        uint64_t before = clock_now_ns();
        cr_assert_eq(run_warp(rig, 100), INTERP_SLEEPING);
        cr_assert_geq(rig->outcome.wake_ns, before + ns);
        cr_assert_leq(rig->outcome.wake_ns, clock_now_ns() + ns);
    }
    cr_assert_eq(run_warp(rig, 100), INTERP_DONE);
    cr_assert_eq(run_warp(rig, 100), INTERP_DONE);
}

RIG_TEST(control, branches_through_a_table)
{
    rig_run_body(rig, 32, "",
                 "rem.u32 %r0, %t, 3; cases: .branchtargets zero, one, two; brx.idx %r0, cases;"
                 "two: st.u32 [%own], 12; ret; one: st.u32 [%own], 11; ret;"
                 "zero: st.u32 [%own], 10;");
    EXPECT_WORDS(rig, 32, 10 + t % 3);
    rig_expect_fault(rig, "", "cases: .branchtargets only; brx.idx %t, cases; only: ret;", 718,
                     "no target 1");
}

/* Lanes at every depth are in the same code at once, and each keeps a local and a predicate. */
static const char triangle[] =
    ".func (.param .b32 sum) triangle(.param .b32 n) {"
    ".reg .b32 a, b; .reg .pred is_odd, is_zero; .local .u32 kept;"
    "ld.param.b32 a, [n]; st.local.u32 [kept], a; mov.u32 b, 0; setp.eq.u32 is_zero, a, 0;"
    "@is_zero bra done; and.b32 b, a, 1; setp.eq.u32 is_odd, b, 1; sub.u32 a, a, 1;"
    "{ .param .b32 in; .param .b32 out; st.param.b32 [in], a; call (out), triangle, (in);"
    "ld.param.b32 b, [out]; } ld.local.u32 a, [kept]; add.u32 b, b, a; @is_odd add.u32 b, b, 1000;"
    "done: st.param.b32 [sum], b; ret; }";

RIG_TEST(control, recursion_goes_to_a_different_depth_in_each_lane)
{
    rig_run_body(rig, 64, triangle, "call (%r0), triangle, (%t); st.u32 [%own], %r0;");
    EXPECT_WORDS(rig, 64, t * (t + 1) / 2 + (t + 1) / 2 * 1000);
    rig_expect_fault(rig, triangle, "call (%r0), triangle, (-1);", 714, "stack overflow");
}

static const char two_functions[] =
    ".func (.reg .u32 r) twice(.reg .u32 a) { add.u32 r, a, a; ret; }"
    ".func (.reg .u32 r) square(.reg .u32 a) { mul.lo.u32 r, a, a; }"
    ".global .u64 table[2] = {twice, square};";

RIG_TEST(control, calls_through_pointers)
{
    rig_run_body(rig, 32, two_functions,
                 "and.b32 %r0, %t, 1; mov.u64 %rd0, table; mad.wide.u32 %rd0, %r0, 8, %rd0;"
                 "ld.global.u64 %rd1, [%rd0]; setp.lt.u32 %p0, %t, 20; mov.u32 %r1, 1;"
                 "shape: .callprototype (.reg .u32 _) _ (.reg .u32 _);"
                 "@%p0 call (%r1), %rd1, (%t), shape; st.u32 [%own], %r1;");
    EXPECT_WORDS(rig, 32, t >= 20 ? 1 : t * (t % 2 ? t : 2));
    rig_expect_fault(rig, two_functions, "shape: .callprototype _ (); call %base, (), shape;", 718,
                     "no function");
    rig_expect_fault(rig, two_functions,
                     "mov.u64 %rd0, twice; shape: .callprototype _ (); call %rd0, (), shape;", 718,
                     "not those of twice");
}

RIG_TEST(control, a_trap_is_a_fault)
{
    rig_expect_fault(rig, "", "setp.eq.u32 %p0, %t, 7; @%p0 trap;", 719, "thread (7,0,0): trap");
}

RIG_TEST(control, special_registers_describe_the_launch)
{
    rig_load_body(rig, "",
                  "mov.u32 %r0, %warpid; mov.u32 %r1, %laneid; mad.lo.u32 %r0, %r0, 32, %r1;"
                  "mad.wide.u32 %rd0, %r0, 64, %base;"
                  "mov.u32 %r0, %tid.y; mov.u32 %r1, %tid.z; mov.u32 %r2, %ntid.y;"
                  "st.v4.u32 [%rd0], {%t, %r0, %r1, %r2};"
                  "mov.u32 %r0, %ctaid.y; mov.u32 %r1, %nctaid.z; mov.u32 %r2, %smid;"
                  "mov.u32 %r3, %envreg2; st.v4.u32 [%rd0+16], {%r0, %r1, %r2, %r3};"
                  "mov.u32 %r0, %lanemask_lt; mov.u32 %r1, %lanemask_le; mov.u32 %r2, %lanemask_gt;"
                  "mov.u32 %r3, %lanemask_ge; st.v4.u32 [%rd0+32], {%r0, %r1, %r2, %r3};"
                  "mov.u64 %rd1, %globaltimer; st.u64 [%rd0+48], %rd1;");
    rig->launch.block_dim[1] = rig->launch.grid_dim[1] = 3;
    rig->launch.block_dim[2] = rig->launch.grid_dim[2] = 4;
    rig->launch.environment[2] = 77;
    uint64_t before = clock_wall_ns();
    cr_assert_eq(rig_run(rig, 5), INTERP_DONE);
    /* Thread 37 is (2, 1, 2), and lane 5 of the second warp. */
    const uint32_t expected[] = {2, 1, 2, 3, 2, 4, 5, 77, 0x1f, 0x3f, 0xffffffc0, 0xffffffe0};
    cr_assert_arr_eq(&rig->words[37 * 16], expected, sizeof expected);
    cr_assert_geq(rig->longs[37 * 8 + 6], before);
    cr_assert_leq(rig->longs[37 * 8 + 6], clock_wall_ns());
}

RIG_TEST(control, the_callers_rounding_mode_is_neither_used_nor_lost)
{
    rig_load_body(rig, "", "add.f32 %r0, 0f3f800000, 0f00000001; st.u32 [%own], %r0;");
    fesetround(FE_UPWARD);
    rig_run(rig, 1);
    volatile float one = 1, sum = one + 0x1p-60F;
    fesetround(FE_TONEAREST);
    cr_assert_eq(rig->words[0], 0x3f800000);
    cr_assert_gt(sum, 1);
}
