/* Loads, stores and atomics in every space, what they report to the caller, and how they fault. */
#include <string.h>

#include "tests/simgpu/interp/tests/rig.h"

enum {
    ILLEGAL_ADDRESS = 700,
    MISALIGNED = 716,
    WRONG_SPACE = 717,
    SOURCE = 1024 /* the first word that the tests read */
};

static void number_words(struct rig *rig)
{
    for (uint32_t i = 0; i < RIG_BYTES / 4; i++)
        rig->words[i] = i;
}

static void run_on_numbers(struct rig *rig, unsigned threads, const char *body)
{
    number_words(rig);
    rig_run_body(rig, threads, "", body);
}

RIG_TEST(memory, loads_uniform_contiguous_and_scattered_words)
{
    run_on_numbers(rig, 40, "ld.global.u32 %r0, [%base+4096]; st.global.u32 [%own], %r0;");
    EXPECT_WORDS(rig, 64, t < 40 ? SOURCE : t);
    run_on_numbers(rig, 40, "ld.global.nc.u32 %r0, [%own+4096]; st.global.u32 [%own], %r0;");
    EXPECT_WORDS(rig, 64, t < 40 ? SOURCE + t : t);
    cr_assert_eq(rig->outcome.bytes_read, 160);
    cr_assert_eq(rig->outcome.bytes_written, 160);
    run_on_numbers(rig, 40,
                   "mad.wide.s32 %rd0, %t, -12, %base; ld.u32 %r0, [%rd0+8192];"
                   "st.u32 [%own], %r0;");
    EXPECT_WORDS(rig, 64, t < 40 ? 2 * SOURCE - 3 * t : t);
}

RIG_TEST(memory, reaches_across_a_multiple_of_four_gibibytes)
{
    run_on_numbers(rig, 32, "ld.global.u32 %r0, [%own+32704]; st.global.u32 [%own], %r0;");
    EXPECT_WORDS(rig, 32, 8176 + t);
    run_on_numbers(rig, 32,
                   "add.s64 %rd0, %own, 32704; ld.global.u32 %r0, [%rd0];"
                   "st.global.u32 [%rd0+-32704], %r0;");
    EXPECT_WORDS(rig, 32, 8176 + t);
}

RIG_TEST(memory, moves_vectors)
{
    run_on_numbers(rig, 40,
                   "mad.wide.u32 %rd0, %t, 16, %base;"
                   "ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%rd0+4096];"
                   "st.global.v4.u32 [%rd0], {%r3, %r2, %r1, %r0};");
    EXPECT_WORDS(rig, 256, t < 160 ? SOURCE + (t ^ 3) : t);
    run_on_numbers(rig, 32,
                   "mad.wide.u32 %rd0, %t, 16, %base; mad.wide.u32 %rd1, %t, 48, %base;"
                   "ld.global.v2.u64 {%rd1, %rd2}, [%rd1+4096];"
                   "st.global.v2.u64 [%rd0], {%rd2, %rd1};");
    EXPECT_WORDS(rig, 128, SOURCE + t / 4 * 12 + (t % 4 ^ 2));
    run_on_numbers(rig, 32,
                   "mad.wide.u32 %rd0, %t, 8, %base; ld.global.v2.u32 {_, %r1}, [%rd0+4096];"
                   "st.global.v2.u32 [%rd0], {%r1, 7};");
    EXPECT_WORDS(rig, 64, t % 2 ? 7 : SOURCE + t + 1);
    run_on_numbers(rig, 32,
                   "ld.global.v4.u8 {%h0, %h1, %h2, %h3}, [%own+4096];"
                   "st.global.v2.u16 [%own], {%h1, %h0};");
    EXPECT_WORDS(rig, 32, t << 16 | 4);
}

RIG_TEST(memory, extends_narrow_loads_and_cuts_narrow_stores)
{
    static const struct example examples[] = {
        {"ld.global.s8 %d, [%own+1]", 0x8001, 0, 0, 0xffffff80},
        {"ld.global.u8 %hd, [%own+1]", 0x8001, 0, 0, 0x80},
        {"ld.global.s16 %D, [%own+2]", 0x80010000, 0, 0, 0xffffffffffff8001},
        {"ld.global.u32 %D, [%own]", 0x180000000, 0, 0, 0x80000000},
        {"ld.global.s32 %D, [%own]", 0x180000000, 0, 0, 0xffffffff80000000},
        {"ld.volatile.global.s8 %D, [%own]", 0x80, 0, 0, 0xffffffffffffff80},
        {"st.global.u8 [%own+1], %b; ld.global.u32 %d, [%own]", 0, 0x1234, 0, 0x3400},
        {"st.global.u16 [%own+2], %B; ld.global.u64 %D, [%own]", 0, 0x123456, 0, 0x34560000},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(memory, atomics_store_the_result_and_return_the_old_value)
{
#define STORED(atomic) atomic "; ld.global.u64 %D, [%own]"
    static const struct example examples[] = {
        {"atom.global.add.u32 %d, [%own], %b", 5, 7, 0, 5},
        {STORED("atom.global.add.u32 %r0, [%own], %b"), 0xffffffff, 2, 0, 1},
        {STORED("red.relaxed.gpu.global.add.u64 [%own], %B"), 0xffffffff, 2, 0, 0x100000001},
        {STORED("atom.min.s32 %r0, [%own], %b"), 1, 0xffffffff, 0, 0xffffffff},
        {STORED("atom.min.u32 %r0, [%own], %b"), 1, 0xffffffff, 0, 1},
        {STORED("atom.max.s64 %A, [%own], %B"), 0xffffffffffffffff, 3, 0, 3},
        {STORED("atom.and.b32 %r0, [%own], %b"), 12, 10, 0, 8},
        {STORED("atom.or.b64 %A, [%own], %B"), 12, 10, 0, 14},
        {STORED("red.xor.b32 [%own], %b"), 12, 10, 0, 6},
        {STORED("atom.exch.b32 %r0, [%own], %b"), 12, 10, 0, 10},
        {STORED("atom.cas.b32 %r0, [%own], %b, %c"), 12, 12, 3, 3},
        {STORED("atom.cas.b64 %A, [%own], %B, %C"), 0x10000000c, 12, 3, 0x10000000c},
        {STORED("atom.cas.b16 %h0, [%own], %hb, %hc"), 0x7000c, 12, 3, 0x70003},
        {STORED("atom.inc.u32 %r0, [%own], %b"), 4, 5, 0, 5},
        {STORED("atom.inc.u32 %r0, [%own], %b"), 5, 5, 0, 0},
        {STORED("atom.dec.u32 %r0, [%own], %b"), 0, 5, 0, 5},
        {STORED("atom.dec.u32 %r0, [%own], %b"), 9, 5, 0, 5},
        {STORED("atom.dec.u32 %r0, [%own], %b"), 5, 5, 0, 4},
        {STORED("atom.add.f32 %r0, [%own], %b"), 0x3f800000, 0x40000000, 0, 0x40400000},
        {STORED("atom.add.f32 %r0, [%own], %b"), 1, 1, 0, 0},
        {STORED("red.add.f64 [%own], %B"), 1, 1, 0, 2},
        {STORED("atom.add.noftz.f16x2 %r0, [%own], %b"), 0x3c000001, 0x3c000001, 0, 0x40000002},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(memory, each_lane_of_an_atomic_sees_the_one_before)
{
    rig_run_body(rig, 32, "", "atom.global.add.u32 %r0, [%base+4096], 2; st.u32 [%own], %r0;");
    EXPECT_WORDS(rig, 32, 2 * t);
    cr_assert_eq(rig->words[SOURCE], 64);
}

RIG_TEST(memory, one_generic_access_may_reach_three_spaces)
{
    rig_run_body(rig, 32, ".shared .u32 pool[32];",
                 ".local .u32 mine; mov.u64 %rd1, pool; mad.wide.u32 %rd1, %t, 4, %rd1;"
                 "cvta.shared.u64 %rd2, %rd1; cvta.local.u64 %rd3, mine; add.s64 %rd4, %own, 4096;"
                 "st.shared.u32 [%rd1], 100; st.local.u32 [mine], %t; st.global.u32 [%rd4], 300;"
                 "rem.u32 %r0, %t, 3; setp.eq.u32 %p0, %r0, 0; setp.eq.u32 %p1, %r0, 1;"
                 "selp.b64 %rd5, %rd3, %rd4, %p1; selp.b64 %rd5, %rd2, %rd5, %p0;"
                 "ld.u32 %r1, [%rd5];"
                 "isspacep.shared %p2, %rd5; @%p2 add.u32 %r1, %r1, 1000;"
                 "isspacep.local %p2, %rd5; @%p2 add.u32 %r1, %r1, 2000;"
                 "isspacep.global %p2, %rd5; @%p2 add.u32 %r1, %r1, 3000;"
                 "cvta.to.shared.u64 %rd6, %rd2; ld.shared.u32 %r2, [%rd6]; add.u32 %r1, %r1, %r2;"
                 "st.global.u32 [%own], %r1;");
    EXPECT_WORDS(rig, 32, t % 3 == 0 ? 1200 : (t % 3 == 1 ? 2100 + t : 3400));
}

RIG_TEST(memory, dynamic_shared_memory_follows_the_static)
{
    rig_load_body(rig, ".shared .u8 fixed[20]; .extern .shared .align 16 .b8 rest[];",
                  "st.shared.u8 [fixed+19], 1; st.shared.u32 [rest+60], 2; mov.u32 %r0, rest;"
                  "st.global.u32 [%own], %r0;");
    cr_assert_eq(rig->launch.kernel->static_shared_bytes, 20);
    rig->launch.dynamic_shared_bytes = 64;
    cr_assert_eq(rig_run(rig, 1), INTERP_DONE);
    cr_assert_eq(rig->words[0], 32);
    rig->launch.dynamic_shared_bytes = 60;
    cr_assert_eq(rig_run(rig, 1), INTERP_FAULT);
}

RIG_TEST(memory, reserved_shared_memory_is_apart_from_the_kernels_own)
{
    rig_run_body(rig, 1, ".shared .u32 own;",
                 "st.shared.u32 [own], 1; mov.u32 %r0, %reserved_smem_offset_1;"
                 "st.shared.u32 [%r0], 2; st.shared.u32 [%r0+1020], 3; ld.shared.u32 %r1, [own];"
                 "st.global.u32 [%own], %r1;");
    cr_assert_eq(rig->words[0], 1);
}

RIG_TEST(memory, registers_shared_and_local_memory_start_as_garbage)
{
    rig_load_body(rig, ".shared .u32 pool;",
                  ".local .u32 mine; ld.shared.u32 %r1, [pool]; ld.local.u32 %r2, [mine];"
                  "st.global.v4.u32 [%base], {%r0, %r1, %r2, %r3};"
                  "st.shared.u32 [pool], 0; st.local.u32 [mine], 0; mov.u32 %r0, 0;");
    uint32_t before[4] = {0};
    for (rig->launch.grid_id = 0; rig->launch.grid_id < 3; rig->launch.grid_id++) {
        cr_assert_eq(rig_run(rig, 1), INTERP_DONE);
        for (unsigned i = 0; i < 3; i++)
            cr_assert(rig->words[i] != 0 && rig->words[i] != before[i], "word %u", i);
        memcpy(before, rig->words, sizeof before);
    }
}

static void expect_written(struct rig *rig, const char *body, uint32_t pages)
{
    memset(rig->written, 0, sizeof rig->written);
    rig_run_body(rig, 32, "", body);
    for (unsigned page = 0; page < RIG_PAGES; page++)
        cr_assert_eq(rig->written[page], pages >> page & 1 ? 0xff : 0, "page %u: %s", page, body);
}

RIG_TEST(memory, records_exactly_the_pages_that_are_written)
{
    expect_written(rig, "ld.global.u32 %r0, [%own];", 0);
    expect_written(rig, "st.global.u32 [%own+8188], 0;", 0x6);
    expect_written(rig, "st.release.gpu.global.u32 [%own+8188], 0;", 0x6);
    expect_written(rig, "red.global.or.b32 [%own+40960], 0;", 0x400);
    expect_written(rig, "mad.wide.u32 %rd0, %t, 1024, %base; st.u8 [%rd0], 0;", 0xff);
    expect_written(rig, "mad.wide.u32 %rd0, %t, 2048, %base; st.u64 [%rd0], 0;", 0xffff);
    expect_written(rig,
                   "mad.wide.u32 %rd0, %t, 1024, %base; setp.eq.u32 %p0, %t, 13;"
                   "@%p0 st.u32 [%rd0], 0;",
                   0x8);
}

static void expect_events(struct rig *rig, const char *body, const char *events)
{
    buffer_release(&rig->events);
    rig_run_body(rig, 32, "", body);
    cr_assert_str_eq(rig->events.bytes, events, "%s", rig->events.bytes);
}

#define HOST_ADDRESS(stride) "mad.wide.u32 %rd0, %t, " #stride ", 0x7f0300000000;"

RIG_TEST(memory, host_memory_is_reached_by_runs_of_lanes)
{
    expect_events(rig, HOST_ADDRESS(16) "st.global.v4.u32 [%rd0], {%t, 1, 2, 3};", "store 0+512;");
    for (uint32_t i = 0; i < 128; i++)
        cr_assert_eq(rig->host[i], i % 4 ? i % 4 : i / 4);
    expect_events(rig, HOST_ADDRESS(4) "ld.global.u32 %r0, [%rd0]; st.u32 [%own], %r0;",
                  "load 0+128;");
    EXPECT_WORDS(rig, 32, t % 4 ? t % 4 : t / 4);
    expect_events(rig, HOST_ADDRESS(8) "setp.ne.u32 %p0, %t, 2; @%p0 st.u64 [%rd0], 0;",
                  "store 0+16;store 24+232;");
    expect_events(rig, HOST_ADDRESS(4) "setp.eq.u32 %p0, %t, 2; @%p0 red.add.u32 [%rd0], 1;",
                  "load 8+4;store 8+4;");
}

RIG_TEST(memory, fences_and_releases_reach_the_caller_in_order)
{
    expect_events(rig, "membar.cta; membar.gl; membar.sys; fence.acq_rel.gpu; fence.sc.sys;",
                  "fence block;fence gpu;fence system;fence gpu;fence system;");
    expect_events(rig,
                  HOST_ADDRESS(4) "st.relaxed.sys.u32 [%rd0], 1; st.release.sys.u32 [%rd0], 1;"
                                  "atom.acq_rel.gpu.add.u32 %r0, [%own], 1;",
                  "store 0+128;fence system;store 0+128;fence gpu;");
}

RIG_TEST(memory, faults_when_any_lane_is_out_of_range)
{
    rig_expect_fault(rig, "", "ld.global.u32 %r0, [0];", ILLEGAL_ADDRESS, "global address 0x0,");
    rig_expect_fault(rig, "",
                     "add.s64 %rd0, %base, 65412; mad.wide.u32 %rd0, %t, 4, %rd0;\n"
                     "st.global.u32 [%rd0], 0;",
                     ILLEGAL_ADDRESS,
                     "kernel probe, PTX line 6, block (0,0,0), thread (31,0,0): write of 4 bytes");
    cr_assert_eq(rig->outcome.fault_line, RIG_BODY_LINE + 1);
    rig_expect_fault(rig, "", "mad.wide.s32 %rd0, %t, -4, %base; ld.u32 %r0, [%rd0+120];",
                     ILLEGAL_ADDRESS, "thread (31,0,0): read");
    rig_expect_fault(rig, "",
                     "cvt.u64.u32 %rd0, %t; shl.b64 %rd0, %rd0, 40; add.s64 %rd0, %rd0, %base;"
                     "ld.u32 %r0, [%rd0];",
                     ILLEGAL_ADDRESS, "thread (1,0,0)");
    rig_expect_fault(rig, ".shared .align 8 .u32 pool[3];", "ld.shared.u64 %rd0, [pool+8];",
                     ILLEGAL_ADDRESS, "shared address 0x8");
    rig_expect_fault(rig, "", ".local .u32 mine[4]; st.local.u32 [mine+16], 0;", ILLEGAL_ADDRESS,
                     "local address");
    rig_expect_fault(rig, "", "ld.param.u32 %r0, [memory+8];", ILLEGAL_ADDRESS,
                     "parameter address");
    rig_expect_fault(rig, ".shared .u32 pool;",
                     "cvta.shared.u64 %rd0, pool; ld.global.u32 %r0, [%rd0];", ILLEGAL_ADDRESS,
                     "global address");
}

RIG_TEST(memory, faults_on_misaligned_read_only_and_local_atomic_accesses)
{
    rig_expect_fault(rig, "", "ld.global.u32 %r0, [%own+2];", MISALIGNED, "misaligned");
    rig_expect_fault(rig, "", "st.global.v2.u32 [%own], {0, 0};", MISALIGNED, "thread (1,0,0)");
    rig_expect_fault(rig, "", "atom.add.u64 %rd0, [%own], 1;", MISALIGNED, "thread (1,0,0)");
    rig_expect_fault(rig, "", "mov.u64 %rd0, 0x7f0200000000; ld.u32 %r0, [%rd0]; st.u32 [%rd0], 0;",
                     ILLEGAL_ADDRESS, "read-only");
    rig_expect_fault(rig, "", ".local .u32 mine; cvta.local.u64 %rd0, mine; red.add.u32 [%rd0], 1;",
                     WRONG_SPACE, "atomic on local");
}

RIG_TEST(memory, a_new_generation_drops_cached_windows)
{
    rig_run_body(rig, 32, "", "ld.global.u32 %r0, [%own];");
    rig->is_unmapped = true;
    rig->device.generation++;
    cr_assert_eq(rig_run(rig, 32), INTERP_FAULT);
}
