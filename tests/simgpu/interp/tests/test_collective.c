/* Warp-wide operations and barriers: their values, who waits for whom, and deadlocks. */
#include <string.h>

#include "tests/simgpu/interp/tests/rig.h"

#define STORE_R0 "st.global.u32 [%own], %r0;"
#define STORE_P0 "selp.u32 %r0, 1, 0, %p0;" STORE_R0
#define P1_IF_ODD "and.b32 %r1, %t, 1; setp.eq.u32 %p1, %r1, 1;"

/* Runs the body with some lanes arriving late, and then with all together. Both must agree. */
static void run_warp(struct rig *rig, const char *body)
{
    struct buffer late = {0};
    uint32_t results[32];
    buffer_printf(&late,
                  "setp.lt.u32 %%p7, %%t, 11; @%%p7 bra detour; start: %s ret; detour: bra start;",
                  body);
    rig_run_body(rig, 32, "", late.bytes);
    buffer_release(&late);
    memcpy(results, rig->words, sizeof results);
    memset(rig->bytes, 0, sizeof rig->bytes);
    rig_run_body(rig, 32, "", body);
    cr_assert_arr_eq(results, rig->words, sizeof results, "%s", body);
}

RIG_TEST(collective, shuffles)
{
    run_warp(rig, "shfl.sync.up.b32 %r0, %t, 3, 0, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, t < 3 ? t : t - 3);
    run_warp(rig, "shfl.sync.down.b32 %t, %t, 3, 31, -1; st.u32 [%own], %t;");
    EXPECT_WORDS(rig, 32, t > 28 ? t : t + 3);
    run_warp(rig, "shfl.sync.bfly.b32 %r0, %t, 21, 31, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, t ^ 21);
    run_warp(rig, "mul.lo.u32 %r1, %t, 7; shfl.sync.idx.b32 %r0, %t, %r1, 31, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, t * 7 % 32);
}

RIG_TEST(collective, shuffles_keep_within_segments_of_eight)
{
    run_warp(rig, "shfl.sync.idx.b32 %r0, %t, 10, 0x181f, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, t / 8 * 8 + 2);
    run_warp(rig, "shfl.sync.up.b32 %r0, %t, 3, 0x1800, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, t % 8 < 3 ? t : t - 3);
    run_warp(rig, "shfl.sync.down.b32 %r1|%p0, %t, 3, 0x181f, -1;" STORE_P0);
    EXPECT_WORDS(rig, 32, t % 8 < 5);
    run_warp(rig, "shfl.sync.bfly.b32 %r0, %t, 8, 0x181f, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, t & ~8U);
}

RIG_TEST(collective, a_shuffle_from_an_absent_lane_gives_garbage)
{
    rig_run_body(rig, 16, "", "shfl.sync.idx.b32 %r0, 0, 20, 31, -1;" STORE_R0);
    cr_assert_neq(rig->words[0], 0);
}

/* Word i of the tile holds i, and lane t gives the address of row 31 - t. */
RIG_TEST(collective, ldmatrix_deals_each_row_to_four_lanes)
{
    rig_run_body(rig, 32, ".shared .align 16 .b8 tile[528];",
                 "mov.u32 %r8, tile; mad.lo.u32 %r9, %t, 16, %r8; shl.b32 %r0, %t, 2;"
                 "add.u32 %r1, %r0, 1; add.u32 %r2, %r0, 2; add.u32 %r3, %r0, 3;"
                 "st.shared.v4.b32 [%r9+16], {%r0, %r1, %r2, %r3}; bar.sync 0;"
                 "sub.u32 %r0, 31, %t; mad.lo.u32 %r0, %r0, 16, %r8;"
                 "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r0, %r1, %r2, %r3}, [%r0+16];"
                 "st.u32 [%own], %r0; st.u32 [%own+128], %r1;"
                 "st.u32 [%own+256], %r2; st.u32 [%own+384], %r3;");
    EXPECT_WORDS(rig, 128, (31 - t / 4) * 4 + t % 4);
}

RIG_TEST(collective, votes)
{
    run_warp(rig, P1_IF_ODD "vote.sync.ballot.b32 %r0, !%p1, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, 0x55555555);
    run_warp(rig, P1_IF_ODD "vote.sync.any.pred %p0, %p1, -1;" STORE_P0);
    EXPECT_WORDS(rig, 32, 1);
    run_warp(rig, P1_IF_ODD "vote.sync.uni.pred %p0, %p1, -1;" STORE_P0);
    EXPECT_WORDS(rig, 32, 0);
    run_warp(rig, P1_IF_ODD "selp.b32 %r2, 0xaaaaaaaa, 0x55555555, %p1;"
                            "vote.sync.all.pred %p0, %p1, %r2;" STORE_P0);
    EXPECT_WORDS(rig, 32, t % 2);
    run_warp(rig, "setp.gt.u32 %p1, %t, 99; vote.sync.uni.pred %p0, %p1, -1;" STORE_P0);
    EXPECT_WORDS(rig, 32, 1);
}

RIG_TEST(collective, matches_and_reduces)
{
    run_warp(rig, "shr.u32 %r1, %t, 3; mov.b64 %rd0, {0, %r1};"
                  "match.any.sync.b64 %r0, %rd0, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, 0xffU << t / 8 * 8);
    run_warp(rig, "match.all.sync.b32 %r0, %t, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, 0);
    run_warp(rig, "mov.u32 %r2, 5; match.all.sync.b32 %r1|%p0, %r2, -1;" STORE_P0);
    EXPECT_WORDS(rig, 32, 1);
    run_warp(rig, "redux.sync.add.u32 %r0, %t, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, 496);
    run_warp(rig, "sub.s32 %r1, %t, 4; redux.sync.min.s32 %r0, %r1, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, -4);
    run_warp(rig, "sub.s32 %r1, %t, 4; redux.sync.max.u32 %r0, %r1, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, 0xffffffff);
    run_warp(rig, "redux.sync.or.b32 %r0, %t, -1;" STORE_R0);
    EXPECT_WORDS(rig, 32, 31);
}

RIG_TEST(collective, lanes_meet_from_different_instructions)
{
    run_warp(rig, P1_IF_ODD "@%p1 bra odd;"
                            "add.u32 %r2, %t, 100; shfl.sync.bfly.b32 %r0, %r2, 1, 31, -1; bra out;"
                            "odd: add.u32 %r3, %t, 200; shfl.sync.bfly.b32 %r0, %r3, 1, 31, -1;"
                            "out:" STORE_R0);
    EXPECT_WORDS(rig, 32, (t ^ 1) + (t % 2 ? 100 : 200));
}

RIG_TEST(collective, a_warp_barrier_waits_for_lanes_that_are_further_on_in_the_text)
{
    run_warp(rig, P1_IF_ODD "@%p1 bra aside;"
                            "back: bar.warp.sync -1; ld.u32 %r0, [%base+4096];" STORE_R0 "ret;"
                            "aside: st.u32 [%base+4096], 6; bra back;");
    EXPECT_WORDS(rig, 32, 6);
}

RIG_TEST(collective, nobody_waits_for_threads_that_exit)
{
    run_warp(rig, P1_IF_ODD "@%p1 bra out; vote.sync.ballot.b32 %r0, 1, -1;" STORE_R0 "out: exit;");
    EXPECT_WORDS(rig, 32, t % 2 ? 0 : 0x55555555);
    rig_run_body(rig, 128, "",
                 "sub.u32 %r1, %t, 40; setp.ge.u32 %p1, %r1, 50; @%p1 bra out;"
                 "bar.red.popc.u32 %r0, 0, !%p1; st.u32 [%base], %r0; out: exit;");
    cr_assert_eq(rig->words[0], 50);
}

RIG_TEST(collective, a_barrier_orders_all_warps_each_time)
{
    rig_run_body(rig, 100, ".shared .u32 ring[100];",
                 "mov.u32 %r0, %t; mov.u32 %r5, 0; add.u32 %r1, %t, 33; rem.u32 %r1, %r1, 100;"
                 "mov.u32 %r2, ring; mad.lo.u32 %r3, %t, 4, %r2; mad.lo.u32 %r4, %r1, 4, %r2;"
                 "again: st.shared.u32 [%r3], %r0; bar.sync 0; ld.shared.u32 %r0, [%r4];"
                 "barrier.sync.aligned 1; add.u32 %r5, %r5, 1; setp.lt.u32 %p0, %r5, 5;"
                 "@%p0 bra again;" STORE_R0);
    EXPECT_WORDS(rig, 100, (t + 5 * 33) % 100);
}

RIG_TEST(collective, barriers_reduce_predicates)
{
    rig_run_body(rig, 70, "", "setp.eq.u32 %p1, %t, 69; bar.red.or.pred %p0, 0, %p1;" STORE_P0);
    EXPECT_WORDS(rig, 70, 1);
    rig_run_body(rig, 70, "", "setp.ne.u32 %p1, %t, 3; bar.red.and.pred %p0, 0, %p1;" STORE_P0);
    EXPECT_WORDS(rig, 70, 0);
    rig_run_body(rig, 70, "", "setp.lt.u32 %p1, %t, 70; bar.red.and.pred %p0, 0, %p1;" STORE_P0);
    EXPECT_WORDS(rig, 70, 1);
}

RIG_TEST(collective, a_counted_barrier_pairs_a_producer_with_a_consumer)
{
    rig_load_body(rig, "",
                  "setp.lt.u32 %p0, %t, 32; @%p0 bra produce;"
                  "bar.sync 3, 64; ld.u32 %r0, [%own+-128];" STORE_R0 "ret;"
                  "produce: st.u32 [%own], %t; bar.arrive 3, 64;");
    rig_start_block(rig, 96);
    cr_assert_eq(interp_warp_run(rig->block, 1, 100, &rig->outcome), INTERP_BARRIER);
    cr_assert_eq(interp_warp_run(rig->block, 1, 100, &rig->outcome), INTERP_BARRIER);
    cr_assert_not(interp_block_is_deadlocked(rig->block, NULL));
    cr_assert_eq(interp_warp_run(rig->block, 0, 100, &rig->outcome), INTERP_DONE);
    cr_assert_eq(interp_warp_run(rig->block, 1, 100, &rig->outcome), INTERP_DONE);
    EXPECT_WORDS(rig, 64, t % 32);
}

static void expect_deadlock(struct rig *rig, unsigned threads, const char *body, const char *words)
{
    rig_load_body(rig, "", body);
    cr_assert_eq(rig_run(rig, threads), INTERP_BARRIER, "%s", body);
    cr_assert(strstr(rig->deadlock.text, words), "%s", rig->deadlock.text);
}

RIG_TEST(collective, a_deadlock_says_where_each_warp_waits)
{
    expect_deadlock(rig, 64, "setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 0;\n@!%p0 bar.sync 1;",
                    "lanes 0xffffffff of warp 1 wait at the barrier on line 6");
    expect_deadlock(rig, 32, "bar.sync 0, 64;", "kernel probe, block (0,0,0): deadlock");
    expect_deadlock(rig, 32, P1_IF_ODD "@%p1 bar.warp.sync -1; vote.sync.any.pred %p0, %p1, -1;",
                    "lanes 0xaaaaaaaa of warp 0 wait at the warp-wide operation on line 5");
}

RIG_TEST(collective, undefined_masks_and_barriers_fault)
{
    rig_expect_fault(rig, "", "bar.warp.sync 0xffff;", 715, "thread (16,0,0): the member mask");
    rig_expect_fault(rig, "", "mov.u32 %r0, 16; bar.sync %r0;", 715, "no barrier 16");
    rig_expect_fault(rig, "", "mov.u32 %r0, 33; bar.sync 0, %r0;", 715, "for 33 threads");
}
