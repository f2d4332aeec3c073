/* Floating-point instructions against bit patterns worked out from IEEE 754 and the PTX ISA. */
#include "tests/simgpu/interp/tests/rig.h"

RIG_TEST(real, rounds_singles)
{
    static const struct example examples[] = {
        {"add.f32 %d, %a, %b", 0x3f800000, 0x33800000, 0, 0x3f800000},
        {"add.rn.f32 %d, %a, %b", 0x3f800001, 0x33800000, 0, 0x3f800002},
        {"add.rz.f32 %d, %a, %b", 0x3f800001, 0x33800000, 0, 0x3f800001},
        {"add.rp.f32 %d, %a, %b", 0x3f800000, 0x00000001, 0, 0x3f800001},
        {"add.rm.f32 %d, %a, %b", 0xbf800000, 0x80000001, 0, 0xbf800001},
        {"add.rm.f32 %d, %a, %b", 0x3f800000, 0xbf800000, 0, 0x80000000},
        {"add.f32 %d, %a, 1.5", 0x3f800000, 0, 0, 0x40200000},
        {"sub.f32 %d, %a, %b", 0x3f800000, 0x40400000, 0, 0xc0000000},
        {"mul.f32 %d, %a, 0f40000000", 0x7f7fffff, 0, 0, 0x7f800000},
        {"mul.rz.f32 %d, %a, 0f40000000", 0x7f7fffff, 0, 0, 0x7f7fffff},
        {"fma.rn.f32 %d, %a, %b, %c", 0x3f800001, 0x3f800001, 0xbf800002, 0x28800000},
        {"fma.rn.f32 %d, %a, %b, %c", 0x3f800800, 0x3f800800, 0x00000001, 0x3f801001},
        {"fma.rn.ftz.f32 %d, %a, %b, %c", 0x3f800800, 0x3f800800, 0x00800000, 0x3f801001},
        {"fma.rn.ftz.f32 %d, %a, %b, %c", 0x3f800800, 0x3f800800, 0x00000001, 0x3f801000},
        {"fma.rm.f32 %d, %a, %b, %c", 0x3f800000, 0x3f800000, 0x80000001, 0x3f7fffff},
        {"mad.rn.f32 %d, %a, %b, %c", 0x40000000, 0x40400000, 0x3f800000, 0x40e00000},
        {"div.rn.f32 %d, %a, %b", 0x3f800000, 0x40400000, 0, 0x3eaaaaab},
        {"div.rz.f32 %d, %a, %b", 0x3f800000, 0x40400000, 0, 0x3eaaaaaa},
        {"div.rn.f32 %d, %a, %b", 0x3f800000, 0x80000000, 0, 0xff800000},
        {"rcp.rn.f32 %d, %a", 0x40400000, 0, 0, 0x3eaaaaab},
        {"sqrt.rn.f32 %d, %a", 0x40000000, 0, 0, 0x3fb504f3},
        {"sqrt.rp.f32 %d, %a", 0x40000000, 0, 0, 0x3fb504f4},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(real, handles_nans_zeros_and_subnormals)
{
    static const struct example examples[] = {
        {"add.f32 %d, %a, %b", 0x7f800000, 0xff800000, 0, 0x7fffffff},
        {"mul.f32 %d, %a, %b", 0xffc01234, 0x3f800000, 0, 0x7fffffff},
        {"div.rn.f32 %d, %a, %b", 0, 0, 0, 0x7fffffff},
        {"sqrt.rn.f32 %d, %a", 0xbf800000, 0, 0, 0x7fffffff},
        {"add.f32 %d, %a, %b", 1, 1, 0, 2},
        {"add.ftz.f32 %d, %a, %b", 0x00400000, 0x00400000, 0, 0},
        {"mul.ftz.f32 %d, %a, %b", 0x80800000, 0x3f000000, 0, 0x80000000},
        {"add.sat.f32 %d, %a, %b", 0x3f800000, 0x3f800000, 0, 0x3f800000},
        {"add.sat.f32 %d, %a, %b", 0xbf800000, 0, 0, 0},
        {"add.sat.f32 %d, %a, %b", 0x7fc00000, 0, 0, 0},
        {"neg.f32 %d, %a", 0, 0, 0, 0x80000000},
        {"abs.f32 %d, %a", 0x80000001, 0, 0, 1},
        {"abs.ftz.f32 %d, %a", 0x80000001, 0, 0, 0},
        {"min.f32 %d, %a, %b", 0, 0x80000000, 0, 0x80000000},
        {"max.f32 %d, %a, %b", 0x80000000, 0, 0, 0},
        {"min.f32 %d, %a, %b", 0xc0000000, 0xbf800000, 0, 0xc0000000},
        {"max.f32 %d, %a, %b", 0x7fc00000, 0xbf800000, 0, 0xbf800000},
        {"min.f32 %d, %a, %b", 0x3f800000, 0xffc00000, 0, 0x3f800000},
        {"min.f32 %d, %a, %b", 0x7fc00000, 0xffc00000, 0, 0x7fffffff},
        {"max.NaN.f32 %d, %a, %b", 0x7fc00000, 0x3f800000, 0, 0x7fffffff},
        {"copysign.f32 %d, %a, %b", 0x80000000, 0x40000000, 0, 0xc0000000},
        {"testp.finite.f32 %p, %a", 0x7f7fffff, 0, 0, 1},
        {"testp.infinite.f32 %p, %a", 0xff800000, 0, 0, 1},
        {"testp.number.f32 %p, %a", 0x7f800001, 0, 0, 0},
        {"testp.notanumber.f64 %p, %A", 0x7ff0000000000001, 0, 0, 1},
        {"testp.normal.f32 %p, %a", 0, 0, 0, 1},
        {"testp.normal.f32 %p, %a", 1, 0, 0, 0},
        {"testp.subnormal.f64 %p, %A", 1, 0, 0, 1},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(real, compares)
{
    static const struct example examples[] = {
        {"setp.lt.f32 %p, %a, %b", 0xc0000000, 0xbf800000, 0, 1},
        {"setp.eq.f32 %p, %a, %b", 0x80000000, 0, 0, 1},
        {"setp.ne.f32 %p, %a, %b", 0x7fc00000, 0, 0, 0},
        {"setp.neu.f32 %p, %a, %b", 0x7fc00000, 0, 0, 1},
        {"setp.ge.f32 %p, %a, %b", 0, 0x7fc00000, 0, 0},
        {"setp.geu.f32 %p, %a, %b", 0, 0x7fc00000, 0, 1},
        {"setp.gtu.f32 %p, %a, %b", 0, 0, 0, 0},
        {"setp.num.f32 %p, %a, %b", 0x7f800000, 0, 0, 1},
        {"setp.nan.f64 %p, %A, %B", 0, 0x7ff8000000000000, 0, 1},
        {"setp.gt.f32 %p, %a, %b", 1, 0, 0, 1},
        {"setp.gt.ftz.f32 %p, %a, %b", 1, 0, 0, 0},
        {"setp.lt.f32 %p0|%p, %a, %b", 0x7fc00000, 0, 0, 1},
        {"setp.lt.f16 %p, %ha, %hb", 0xbc00, 0x3c00, 0, 1},
        {"setp.lt.f16x2 %p0|%p, %a, %b", 0x3c004000, 0x40003c00, 0, 1},
        {"set.lt.f16x2.f16x2 %d, %a, %b", 0x3c004000, 0x40003c00, 0, 0x3c000000},
        {"set.gt.u32.f16x2 %d, %a, %b", 0x3c004000, 0x40003c00, 0, 0x0000ffff},
        {"set.eq.f16.f32 %hd, %a, %b", 0, 0, 0, 0x3c00},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(real, approximates_exact_cases_exactly)
{
    static const struct example examples[] = {
        {"ex2.approx.f32 %d, %a", 0x40400000, 0, 0, 0x41000000},
        {"ex2.approx.ftz.f32 %d, %a", 0xc3020000, 0, 0, 0},
        {"ex2.approx.f32 %d, %a", 0xff800000, 0, 0, 0},
        {"lg2.approx.f32 %d, %a", 0x41000000, 0, 0, 0x40400000},
        {"lg2.approx.f32 %d, %a", 0, 0, 0, 0xff800000},
        {"sin.approx.f32 %d, %a", 0x3fc90fdb, 0, 0, 0x3f800000},
        {"cos.approx.f32 %d, %a", 0x40490fdb, 0, 0, 0xbf800000},
        {"tanh.approx.f32 %d, %a", 0xff800000, 0, 0, 0xbf800000},
        {"rsqrt.approx.f32 %d, %a", 0x40800000, 0, 0, 0x3f000000},
        {"sqrt.approx.f32 %d, %a", 0x41100000, 0, 0, 0x40400000},
        {"rcp.approx.ftz.f32 %d, %a", 1, 0, 0, 0x7f800000},
        {"div.approx.f32 %d, %a, %b", 0x7f000000, 0x7f000000, 0, 0},
        {"div.full.f32 %d, %a, %b", 0x7f000000, 0x7f000000, 0, 0x3f800000},
        {"rcp.approx.ftz.f64 %D, %A", 0x4010000000000000, 0, 0, 0x3fd0000000000000},
        {"ex2.approx.f16x2 %d, %a", 0x4000bc00, 0, 0, 0x44003800},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(real, rounds_doubles)
{
    static const struct example examples[] = {
        {"add.f64 %D, %A, %B", 0x3ff0000000000000, 0x3ca0000000000000, 0, 0x3ff0000000000000},
        {"add.rp.f64 %D, %A, %B", 0x3ff0000000000000, 1, 0, 0x3ff0000000000001},
        {"sub.rz.f64 %D, %A, %B", 0x3ff0000000000000, 1, 0, 0x3fefffffffffffff},
        {"mul.f64 %D, %A, 0d4008000000000000", 0x4000000000000000, 0, 0, 0x4018000000000000},
        {"fma.rn.f64 %D, %A, %B, %C", 0x3ff0000000000001, 0x3ff0000000000001, 0xbff0000000000002,
         0x3970000000000000},
        {"div.rn.f64 %D, %A, %B", 0x3ff0000000000000, 0x4008000000000000, 0, 0x3fd5555555555555},
        {"div.rp.f64 %D, %A, %B", 0x3ff0000000000000, 0x4008000000000000, 0, 0x3fd5555555555556},
        {"sqrt.rn.f64 %D, %A", 0x4000000000000000, 0, 0, 0x3ff6a09e667f3bcd},
        {"sqrt.rz.f64 %D, %A", 0x4000000000000000, 0, 0, 0x3ff6a09e667f3bcc},
        {"neg.f64 %D, %A", 0x4000000000000000, 0, 0, 0xc000000000000000},
        {"max.f64 %D, %A, %B", 0x7ff8000000000000, 0xc000000000000000, 0, 0xc000000000000000},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(real, rounds_halves)
{
    static const struct example examples[] = {
        {"add.f16 %hd, %ha, %hb", 0x3c00, 0x1000, 0, 0x3c00},
        {"add.f16 %hd, %ha, %hb", 0x3c01, 0x1000, 0, 0x3c02},
        {"add.f16 %hd, %ha, %hb", 0x7bff, 0x4c00, 0, 0x7c00},
        {"add.f16 %hd, %ha, %hb", 0x03ff, 0x0001, 0, 0x0400},
        {"add.ftz.f16 %hd, %ha, %hb", 0x03ff, 0x0001, 0, 0},
        {"sub.f16 %hd, %ha, %hb", 0x7c00, 0x7c00, 0, 0x7fff},
        {"mul.f16x2 %d, %a, %b", 0x4000c200, 0x42004400, 0, 0x4600ca00},
        {"mul.sat.f16 %hd, %ha, %hb", 0x4000, 0x4000, 0, 0x3c00},
        {"fma.rn.f16 %hd, %ha, %hb, %hc", 0x3c01, 0x3c01, 0xbc02, 0x0010},
        {"fma.rn.relu.f16x2 %d, %a, %b, %c", 0x4000c000, 0x40004000, 0, 0x44000000},
        {"fma.rn.bf16 %hd, %ha, %hb, %hc", 0x3f88, 0x3f88, 0x0001, 0x3f91},
        {"fma.rn.bf16x2 %d, %a, %b, %c", 0x40003f88, 0x40403f88, 0x3f800000, 0x40e03f90},
        {"neg.f16x2 %d, %a", 0x3c00bc00, 0, 0, 0xbc003c00},
        {"abs.bf16 %hd, %ha", 0xbf80, 0, 0, 0x3f80},
        {"max.f16x2 %d, %a, %b", 0x7e00bc00, 0x4000c000, 0, 0x4000bc00},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(real, converts_between_formats)
{
    static const struct example examples[] = {
        {"cvt.f64.f32 %D, %a", 1, 0, 0, 0x36a0000000000000},
        {"cvt.ftz.f64.f32 %D, %a", 0x80000001, 0, 0, 0x8000000000000000},
        {"cvt.rn.f32.f64 %d, %A", 0x3ff0000010000000, 0, 0, 0x3f800000},
        {"cvt.rn.f32.f64 %d, %A", 0x3ff0000010000001, 0, 0, 0x3f800001},
        {"cvt.rm.f32.f64 %d, %A", 0xbff0000000000001, 0, 0, 0xbf800001},
        {"cvt.rz.f32.f64 %d, %A", 0x7fe0000000000000, 0, 0, 0x7f7fffff},
        {"cvt.f32.f16 %d, %ha", 0x0001, 0, 0, 0x33800000},
        {"cvt.f32.f16 %d, %ha", 0xfc00, 0, 0, 0xff800000},
        {"cvt.f32.bf16 %d, %ha", 0xc049, 0, 0, 0xc0490000},
        {"cvt.rn.f16.f32 %hd, %a", 0x477fefff, 0, 0, 0x7bff},
        {"cvt.rn.f16.f32 %hd, %a", 0x477ff000, 0, 0, 0x7c00},
        {"cvt.rz.f16.f32 %hd, %a", 0x7f000000, 0, 0, 0x7bff},
        {"cvt.rp.f16.f32 %hd, %a", 0xff000000, 0, 0, 0xfbff},
        {"cvt.rm.f16.f32 %hd, %a", 0xff000000, 0, 0, 0xfc00},
        {"cvt.rn.f16.f32 %hd, %a", 0x33000000, 0, 0, 0},
        {"cvt.rn.f16.f32 %hd, %a", 0x33000001, 0, 0, 1},
        {"cvt.rn.f16.f32 %hd, %a", 0xffc00000, 0, 0, 0x7fff},
        {"cvt.rn.satfinite.f16.f32 %hd, %a", 0xff800000, 0, 0, 0xfbff},
        {"cvt.rn.relu.f16.f32 %hd, %a", 0xbf800000, 0, 0, 0},
        {"cvt.rn.f16.f64 %hd, %A", 0x3ff0020000000001, 0, 0, 0x3c01},
        {"cvt.rn.bf16.f32 %hd, %a", 0x3f808000, 0, 0, 0x3f80},
        {"cvt.rn.bf16.f32 %hd, %a", 0x3f818000, 0, 0, 0x3f82},
        {"cvt.rn.f16x2.f32 %d, %a, %b", 0x3f800000, 0x40000000, 0, 0x3c004000},
        {"cvt.rz.bf16x2.f32 %d, %a, %b", 0x3f80ffff, 0x40000000, 0, 0x3f804000},
        {"cvt.rna.tf32.f32 %d, %a", 0x3f801000, 0, 0, 0x3f802000},
        {"cvt.sat.f32.f32 %d, %a", 0x40000000, 0, 0, 0x3f800000},
        {"cvt.rni.f32.f32 %d, %a", 0x40200000, 0, 0, 0x40000000},
        {"cvt.rzi.f32.f32 %d, %a", 0xbf000000, 0, 0, 0x80000000},
        {"cvt.rmi.f64.f64 %D, %A", 0xbfe0000000000000, 0, 0, 0xbff0000000000000},
        {"cvt.rpi.f16.f16 %hd, %ha", 0x3c01, 0, 0, 0x4000},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(real, converts_to_and_from_integers)
{
    static const struct example examples[] = {
        {"cvt.rni.s32.f32 %d, %a", 0x40200000, 0, 0, 2},
        {"cvt.rni.s32.f32 %d, %a", 0x40600000, 0, 0, 4},
        {"cvt.rzi.s32.f32 %d, %a", 0xc0200000, 0, 0, 0xfffffffe},
        {"cvt.rmi.s32.f32 %d, %a", 0xc0200000, 0, 0, 0xfffffffd},
        {"cvt.rpi.s32.f32 %d, %a", 1, 0, 0, 1},
        {"cvt.rpi.ftz.s32.f32 %d, %a", 1, 0, 0, 0},
        {"cvt.rzi.s32.f32 %d, %a", 0x4f000000, 0, 0, 0x7fffffff},
        {"cvt.rzi.s32.f32 %d, %a", 0xff800000, 0, 0, 0x80000000},
        {"cvt.rzi.u32.f32 %d, %a", 0xbf800000, 0, 0, 0},
        {"cvt.rzi.u8.f32 %d, %a", 0x43960000, 0, 0, 255},
        {"cvt.rzi.s32.f32 %d, %a", 0x7fc00000, 0, 0, 0},
        {"cvt.rzi.s32.f64 %d, %A", 0x7ff8000000000000, 0, 0, 0x80000000},
        {"cvt.rzi.u64.f32 %D, %a", 0x7fc00000, 0, 0, 0x8000000000000000},
        {"cvt.rzi.u64.f64 %D, %A", 0x43efffffffffffff, 0, 0, 0xfffffffffffff800},
        {"cvt.rzi.u64.f64 %D, %A", 0x43f0000000000000, 0, 0, 0xffffffffffffffff},
        {"cvt.rni.s16.f16 %hd, %ha", 0xfbff, 0, 0, 0x8000},
        {"cvt.rn.f32.s32 %d, %a", 0xfeffffff, 0, 0, 0xcb800000},
        {"cvt.rm.f32.s32 %d, %a", 0xfeffffff, 0, 0, 0xcb800001},
        {"cvt.rm.f32.u32 %d, %a", 0, 0, 0, 0},
        {"cvt.rn.f32.u32 %d, %a", 0xffffffff, 0, 0, 0x4f800000},
        {"cvt.rz.f32.u32 %d, %a", 0xffffffff, 0, 0, 0x4f7fffff},
        {"cvt.rn.f32.u64 %d, %A", 0x8000008000000001, 0, 0, 0x5f000001},
        {"cvt.rn.f32.s64 %d, %A", 0x8000000000000000, 0, 0, 0xdf000000},
        {"cvt.rz.f64.u64 %D, %A", 0xffffffffffffffff, 0, 0, 0x43efffffffffffff},
        {"cvt.rm.f64.s64 %D, %A", 0xffdfffffffffffff, 0, 0, 0xc340000000000001},
        {"cvt.rn.f16.s32 %hd, %a", 2049, 0, 0, 0x6800},
        {"cvt.rn.f32.s8 %d, %a", 0xff, 0, 0, 0xbf800000},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}
