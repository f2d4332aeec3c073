/* Integer, logic and comparison instructions against values worked out from the PTX ISA. */
#include "tests/simgpu/interp/tests/rig.h"

RIG_TEST(integer, adds_and_subtracts)
{
    static const struct example examples[] = {
        {"add.s32 %d, %a, %b", 0x7fffffff, 1, 0, 0x80000000},
        {"add.s32 %d, %a, -5", 3, 0, 0, 0xfffffffe},
        {"add.sat.s32 %d, %a, %b", 0x7fffffff, 1, 0, 0x7fffffff},
        {"add.sat.s32 %d, %a, %b", 0x80000000, 0xffffffff, 0, 0x80000000},
        {"add.u16 %hd, %ha, %hb", 0xffff, 2, 0, 1},
        {"add.s64 %D, %A, %B", 0x1ffffffff, 1, 0, 0x200000000},
        {"add.s64 %D, %A, -1", 0x100000000, 0, 0, 0xffffffff},
        {"sub.u32 %d, %a, %b", 1, 2, 0, 0xffffffff},
        {"sub.sat.s32 %d, %a, %b", 0x80000000, 1, 0, 0x80000000},
        {"sub.s64 %D, %A, %B", 0x200000000, 1, 0, 0x1ffffffff},
        {"neg.s32 %d, %a", 5, 0, 0, 0xfffffffb},
        {"neg.s64 %D, %A", 0x100000000, 0, 0, 0xffffffff00000000},
        {"abs.s32 %d, %a", 0x80000000, 0, 0, 0x80000000},
        {"abs.s16 %hd, %ha", 0xfffb, 0, 0, 5},
        {"sad.u32 %d, %a, %b, %c", 3, 0xffffffff, 1, 0xfffffffd},
        {"sad.s32 %d, %a, %b, %c", 3, 0xffffffff, 1, 5},
        {"vabsdiff4.u32.u32.u32 %d, %a, %b, %c", 0x01ff0580, 0x0300057f, 9, 0x02ff0001},
        {"vabsdiff4.s32.s32.s32.add %d, %a, %b, %c", 0x01ff0580, 0x0300057f, 9, 267},
        {"min.u32 %d, %a, %b", 1, 0xffffffff, 0, 1},
        {"min.s32 %d, %a, %b", 1, 0xffffffff, 0, 0xffffffff},
        {"max.u32 %d, %a, %b", 1, 0xffffffff, 0, 0xffffffff},
        {"max.s32 %d, %a, %b", 1, 0xffffffff, 0, 1},
        {"max.s16 %hd, %ha, %hb", 0x8000, 7, 0, 7},
        {"min.u64 %D, %A, %B", 0x8000000000000000, 9, 0, 9},
        {"min.s64 %D, %A, %B", 0x8000000000000000, 9, 0, 0x8000000000000000},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(integer, carries)
{
    static const struct example examples[] = {
        {"add.cc.u32 %r0, %a, %b; addc.u32 %d, %c, 0", 0xffffffff, 1, 7, 8},
        {"add.cc.u32 %r0, %a, %b; addc.u32 %d, %c, 0", 0xfffffffe, 1, 7, 7},
        {"add.cc.s32 %a, %a, %b; addc.cc.s32 %a, %c, 0; addc.s32 %d, 0, 0", 0xffffffff, 1,
         0xffffffff, 1},
        {"add.cc.u64 %A, %A, %B; addc.u64 %D, %C, %A", 0xffffffffffffffff, 3, 10, 13},
        {"sub.cc.u32 %r0, %a, %b; subc.u32 %d, %c, 0", 1, 2, 7, 6},
        {"sub.cc.u32 %r0, %a, %b; subc.cc.u32 %r0, %c, %c; subc.u32 %d, 0, 0", 1, 2, 7, 0xffffffff},
        {"sub.cc.u32 %r0, %a, %b; subc.u32 %d, %c, 0", 2, 2, 7, 7},
        {"mad.lo.cc.u32 %r0, %a, %b, %c; madc.hi.u32 %d, %a, %b, 0", 0xffffffff, 0xffffffff,
         0xffffffff, 0xffffffff},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(integer, multiplies)
{
    static const struct example examples[] = {
        {"mul.lo.s32 %d, %a, %b", 0x10001, 0x10001, 0, 0x20001},
        {"mul.lo.u16 %hd, %ha, %hb", 0x101, 0x101, 0, 0x201},
        {"mul.hi.u32 %d, %a, %b", 0xffffffff, 0xffffffff, 0, 0xfffffffe},
        {"mul.hi.s32 %d, %a, %b", 0xffffffff, 0xffffffff, 0, 0},
        {"mul.hi.s32 %d, %a, %b", 0x80000000, 2, 0, 0xffffffff},
        {"mul.hi.s16 %hd, %ha, %hb", 0x8000, 0x8000, 0, 0x4000},
        {"mul.wide.u32 %D, %a, %b", 0xffffffff, 0xffffffff, 0, 0xfffffffe00000001},
        {"mul.wide.s32 %D, %a, %b", 0xfffffffd, 4, 0, 0xfffffffffffffff4},
        {"mul.wide.s32 %D, %a, -4", 3, 0, 0, 0xfffffffffffffff4},
        {"mul.wide.s16 %d, %ha, %hb", 0xffff, 2, 0, 0xfffffffe},
        {"mul.wide.u16 %d, %ha, %hb", 0xffff, 2, 0, 0x1fffe},
        {"mul.lo.s64 %D, %A, %B", 0x200000003, 0x500000007, 0, 0x1d00000015},
        {"mul.hi.u64 %D, %A, %B", 0xffffffffffffffff, 0xffffffffffffffff, 0, 0xfffffffffffffffe},
        {"mul.hi.s64 %D, %A, %B", 0xffffffffffffffff, 5, 0, 0xffffffffffffffff},
        {"mad.lo.s32 %d, %a, %b, %c", 0xffffffff, 3, 10, 7},
        {"mad.lo.s64 %D, %A, %B, %C", 0xffffffff, 0xffffffff, 0x1ffffffff, 0},
        {"mad.hi.u32 %d, %a, %b, %c", 0x80000000, 6, 1, 4},
        {"mad.hi.sat.s32 %d, %a, %b, %c", 0x40000000, 8, 0x7fffffff, 0x7fffffff},
        {"mad.wide.u32 %D, %a, %b, %C", 0xffffffff, 2, 0x100000002, 0x300000000},
        {"mad.wide.s32 %D, %a, %b, %C", 0xffffffff, 2, 0x100000000, 0xfffffffe},
        {"mul24.lo.u32 %d, %a, %b", 0xff000002, 3, 0, 6},
        {"mul24.lo.s32 %d, %a, %b", 0xffffff, 3, 0, 0xfffffffd},
        {"mul24.hi.u32 %d, %a, %b", 0x800000, 0x800000, 0, 0x40000000},
        {"mad24.lo.s32 %d, %a, %b, %c", 0xffffff, 3, 4, 1},
        {"mad24.hi.u32 %d, %a, %b, %c", 0x10000, 0x100, 1, 0x101},
        {"dp4a.u32.u32 %d, %a, %b, %c", 0x010203ff, 0x01010102, 10, 526},
        {"dp4a.s32.u32 %d, %a, %b, %c", 0x010203ff, 0x010101ff, 0, 0xffffff07},
        {"dp4a.s32.s32 %d, %a, %b, %c", 0x80808080, 0x80808080, 0, 0x10000},
        {"dp2a.lo.s32.s32 %d, %a, %b, %c", 0xffff0002, 0x09090503, 1, 2},
        {"dp2a.hi.u32.u32 %d, %a, %b, %c", 0xffff0002, 0x01030909, 1, 0x10006},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(integer, divides)
{
    static const struct example examples[] = {
        {"div.u32 %d, %a, %b", 0xffffffff, 2, 0, 0x7fffffff},
        {"div.s32 %d, %a, %b", 0xfffffff9, 2, 0, 0xfffffffd},
        {"div.s32 %d, %a, %b", 0x80000000, 0xffffffff, 0, 0x80000000},
        {"div.s64 %D, %A, %B", 0x8000000000000000, 0xffffffffffffffff, 0, 0x8000000000000000},
        {"div.u64 %D, %A, %B", 0xffffffffffffffff, 0xffffffffffffffff, 0, 1},
        {"div.u32 %d, %a, %b", 7, 0, 0, 0xffffffff},
        {"div.s16 %hd, %ha, %hb", 0xfff9, 0xfffe, 0, 3},
        {"rem.u32 %d, %a, %b", 0xffffffff, 10, 0, 5},
        {"rem.s32 %d, %a, %b", 0xfffffff9, 2, 0, 0xffffffff},
        {"rem.s32 %d, %a, %b", 7, 0xfffffffe, 0, 1},
        {"rem.s64 %D, %A, %B", 0x8000000000000000, 0xffffffffffffffff, 0, 0},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(integer, does_logic)
{
    static const struct example examples[] = {
        {"and.b32 %d, %a, %b", 0xff00ff00, 0x0ff00ff0, 0, 0x0f000f00},
        {"or.b32 %d, %a, %b", 0xff00ff00, 0x0ff00ff0, 0, 0xfff0fff0},
        {"xor.b16 %hd, %ha, %hb", 0xff00, 0x0ff0, 0, 0xf0f0},
        {"not.b32 %d, %a", 0xff00ff00, 0, 0, 0x00ff00ff},
        {"and.b64 %D, %A, %B", 0xc0000000c, 0xa00000006, 0, 0x800000004},
        {"or.b64 %D, %A, %B", 0xc0000000c, 0xa00000006, 0, 0xe0000000e},
        {"xor.b64 %D, %A, %B", 0xc0000000c, 0xa00000006, 0, 0x60000000a},
        {"not.b64 %D, %A", 0x100000002, 0, 0, 0xfffffffefffffffd},
        {"cnot.b32 %d, %a", 0, 0, 0, 1},
        {"not.b16 %h0, %ha; cnot.b16 %hd, %h0", 0xffff, 0, 0, 1},
        {"lop3.b32 %d, %a, %b, %c, 0x1a", 0xf0, 0xcc, 0xaa, 0x1a},
        {"lop3.b32 %d, %a, %b, %c, 0x01", 0xf0, 0xcc, 0xaa, 0xffffff01},
        {"not.pred %p, %q", 0, 0, 0, 1},
        {"and.pred %p, %q, 1", 0, 0, 1, 1},
        {"and.pred %p, %q, !%q", 0, 0, 1, 0},
        {"or.pred %p, %q, !%q", 0, 0, 0, 1},
        {"xor.pred %p, %q, %q", 0, 0, 1, 0},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(integer, clamps_shifts)
{
    static const struct example examples[] = {
        {"shl.b32 %d, %a, %b", 3, 31, 0, 0x80000000},
        {"shl.b32 %d, %a, %b", 3, 32, 0, 0},
        {"shl.b16 %hd, %ha, %b", 3, 16, 0, 0},
        {"shr.u32 %d, %a, %b", 0x80000000, 31, 0, 1},
        {"shr.b32 %d, %a, %b", 0x80000000, 0x100, 0, 0},
        {"shr.s32 %d, %a, %b", 0x80000000, 4, 0, 0xf8000000},
        {"shr.s32 %d, %a, %b", 0x80000000, 99, 0, 0xffffffff},
        {"shr.s16 %hd, %ha, %b", 0x8000, 3, 0, 0xf000},
        {"not.b16 %h0, %ha; shr.u16 %hd, %h0, %b", 0x7fff, 3, 0, 0x1000},
        {"shl.b64 %D, %A, %b", 0x180000001, 0, 0, 0x180000001},
        {"shl.b64 %D, %A, %b", 0x180000001, 1, 0, 0x300000002},
        {"shl.b64 %D, %A, %b", 0x180000001, 32, 0, 0x8000000100000000},
        {"shl.b64 %D, %A, %b", 0x180000001, 63, 0, 0x8000000000000000},
        {"shl.b64 %D, %A, %b", 0x180000001, 64, 0, 0},
        {"shl.b64 %D, %A, %b", 0x180000001, 0xffffffff, 0, 0},
        {"shr.u64 %D, %A, %b", 0x8000000100000000, 1, 0, 0x4000000080000000},
        {"shr.u64 %D, %A, %b", 0x8000000100000000, 32, 0, 0x80000001},
        {"shr.u64 %D, %A, %b", 0x8000000100000000, 64, 0, 0},
        {"shr.s64 %D, %A, %b", 0x8000000100000000, 36, 0, 0xfffffffff8000000},
        {"shr.s64 %D, %A, %b", 0x8000000100000000, 200, 0, 0xffffffffffffffff},
        {"shf.l.wrap.b32 %d, %a, %b, %c", 0x12345678, 0x9abcdef0, 40, 0xbcdef012},
        {"shf.l.wrap.b32 %d, %a, %b, %c", 0x12345678, 0x9abcdef0, 32, 0x9abcdef0},
        {"shf.l.clamp.b32 %d, %a, %b, %c", 0x12345678, 0x9abcdef0, 40, 0x12345678},
        {"shf.r.wrap.b32 %d, %a, %b, %c", 0x12345678, 0x9abcdef0, 40, 0xf0123456},
        {"shf.r.clamp.b32 %d, %a, %b, %c", 0x12345678, 0x9abcdef0, 40, 0x9abcdef0},
        {"shf.r.clamp.b32 %d, %a, %b, %c", 0x12345678, 0x9abcdef0, 12, 0xef012345},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(integer, finds_and_moves_bits)
{
    static const struct example examples[] = {
        {"popc.b32 %d, %a", 0xf0000001, 0, 0, 5},
        {"popc.b64 %d, %A", 0xff000000000000ff, 0, 0, 16},
        {"clz.b32 %d, %a", 0, 0, 0, 32},
        {"clz.b64 %d, %A", 0x100000000, 0, 0, 31},
        {"bfind.u32 %d, %a", 0x80000001, 0, 0, 31},
        {"bfind.u32 %d, %a", 0, 0, 0, 0xffffffff},
        {"bfind.s32 %d, %a", 0xffffff00, 0, 0, 7},
        {"bfind.s64 %d, %A", 0xffffffffffffffff, 0, 0, 0xffffffff},
        {"bfind.shiftamt.u32 %d, %a", 0x10, 0, 0, 27},
        {"brev.b32 %d, %a", 0x80000003, 0, 0, 0xc0000001},
        {"brev.b64 %D, %A", 6, 0, 0, 0x6000000000000000},
        {"fns.b32 %d, %a, %b, %c", 0xf0, 0, 2, 5},
        {"fns.b32 %d, %a, %b, %c", 0xf0, 31, 0xffffffff, 7},
        {"fns.b32 %d, %a, %b, %c", 0xf0, 4, 0, 4},
        {"fns.b32 %d, %a, %b, %c", 0xf0, 3, 0, 0xffffffff},
        {"fns.b32 %d, %a, %b, %c", 0xf0, 0, 5, 0xffffffff},
        {"bfe.u32 %d, %a, %b, %c", 0x12345678, 8, 12, 0x456},
        {"bfe.s32 %d, %a, %b, %c", 0x00000800, 8, 4, 0xfffffff8},
        {"bfe.u32 %d, %a, %b, %c", 0xf0000000, 28, 16, 0xf},
        {"bfe.s32 %d, %a, %b, %c", 0x80000000, 40, 4, 0xffffffff},
        {"bfe.s32 %d, %a, %b, %c", 0xffffffff, 4, 0, 0},
        {"bfe.u64 %D, %A, %b, %c", 0xabcd00000000, 0x124, 0x108, 0xbc},
        {"bfi.b32 %d, %a, %b, 8, %c", 0xabc, 0xffffffff, 8, 0xffffbcff},
        {"bfi.b32 %d, %a, %b, 28, %c", 0xab, 0, 8, 0xb0000000},
        {"bfi.b32 %d, %a, %b, %c, 8", 0xab, 7, 32, 7},
        {"bfi.b64 %D, %A, %B, 32, %c", 0x11223344, 0x55667788, 32, 0x1122334455667788},
        {"bmsk.clamp.b32 %d, %a, %b", 4, 40, 0, 0xfffffff0},
        {"bmsk.wrap.b32 %d, %a, %b", 36, 40, 0, 0xff0},
        {"szext.wrap.s32 %d, %a, %b", 0x1f8, 8, 0, 0xfffffff8},
        {"szext.clamp.u32 %d, %a, %b", 0x800001f8, 40, 0, 0x800001f8},
        {"prmt.b32 %d, %a, %b, %c", 0x33221100, 0x77665544, 0x0527, 0x00552277},
        {"prmt.b32 %d, %a, %b, %c", 0x33221180, 0x77665544, 0xffff0098, 0x808000ff},
        {"prmt.b32.f4e %d, %a, %b, %c", 0x33221100, 0x77665544, 1, 0x44332211},
        {"prmt.b32.b4e %d, %a, %b, %c", 0x33221100, 0x77665544, 1, 0x66770011},
        {"prmt.b32.rc8 %d, %a, %b, %c", 0x33221100, 0x77665544, 2, 0x22222222},
        {"prmt.b32.ecl %d, %a, %b, %c", 0x33221100, 0x77665544, 1, 0x33221111},
        {"prmt.b32.ecr %d, %a, %b, %c", 0x33221100, 0x77665544, 2, 0x22221100},
        {"prmt.b32.rc16 %d, %a, %b, %c", 0x33221100, 0x77665544, 1, 0x33223322},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(integer, compares_and_selects)
{
    static const struct example examples[] = {
        {"setp.lt.s32 %p, %a, %b", 0xffffffff, 0, 0, 1},
        {"setp.lt.u32 %p, %a, %b", 0xffffffff, 0, 0, 0},
        {"setp.hs.u32 %p, %a, %b", 0xffffffff, 0, 0, 1},
        {"setp.le.s32 %p, %a, %b", 4, 4, 0, 1},
        {"setp.gt.s32 %p, %a, %b", 4, 4, 0, 0},
        {"setp.ne.b32 %p, %a, %b", 4, 5, 0, 1},
        {"setp.lt.s16 %p, %ha, %hb", 0x8000, 1, 0, 1},
        {"setp.lo.u16 %p, %ha, %hb", 0x8000, 1, 0, 0},
        {"add.u16 %h0, %ha, 1; setp.eq.u16 %p, %h0, 0", 0xffff, 0, 0, 1},
        {"setp.eq.b64 %p, %A, %B", 0x100000001, 0x200000001, 0, 0},
        {"setp.lt.s64 %p, %A, %B", 0xffffffff00000000, 1, 0, 1},
        {"setp.lt.s64 %p, %A, %B", 1, 0x80000000, 0, 1},
        {"setp.hi.u64 %p, %A, %B", 0xffffffff00000000, 1, 0, 1},
        {"setp.ge.u64 %p, %A, %B", 0x100000001, 0x100000002, 0, 0},
        {"setp.lt.and.s32 %p, %a, %b, %q", 1, 2, 0, 0},
        {"setp.lt.or.s32 %p, %a, %b, !%q", 2, 1, 0, 1},
        {"setp.lt.xor.s32 %p, %a, %b, %q", 1, 2, 1, 0},
        {"setp.lt.s32 %p0|%p, %a, %b", 2, 1, 0, 1},
        {"setp.lt.and.s32 %q|%p, %a, %b, %q", 2, 1, 1, 1},
        {"@%q setp.lt.s32 %q|%p, %a, %b", 2, 1, 1, 1},
        {"set.lt.u32.s32 %d, %a, %b", 1, 2, 0, 0xffffffff},
        {"set.lt.f32.s32 %d, %a, %b", 1, 2, 0, 0x3f800000},
        {"set.lt.and.u32.u64 %d, %A, %B, %q", 1, 2, 0, 0},
        {"selp.b32 %d, %a, %b, %q", 1, 2, 1, 1},
        {"selp.b64 %D, %A, %B, %q", 0x100000001, 0x200000002, 0, 0x200000002},
        {"slct.b32.s32 %d, %a, %b, %c", 1, 2, 0, 1},
        {"slct.b64.s32 %D, %A, %B, %c", 1, 0x200000000, 0x80000000, 0x200000000},
        {"slct.b32.f32 %d, %a, %b, %c", 1, 2, 0x80000000, 1},
        {"slct.b32.f32 %d, %a, %b, %c", 1, 2, 0x7fc00000, 2},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}

RIG_TEST(integer, packs_and_converts)
{
    static const struct example examples[] = {
        {"mov.b64 %D, {%a, %b}", 0x11111111, 0x22222222, 0, 0x2222222211111111},
        {"mov.b32 %d, {%ha, %hb}", 0x1111, 0x2222, 0, 0x22221111},
        {"mov.b64 %D, {%ha, %hb, %hc, %ha}", 0x1111, 0x2222, 0x3333, 0x1111333322221111},
        {"mov.b64 {_, %d}, %A", 0x2222222211111111, 0, 0, 0x22222222},
        {"mov.b32 {%h0, %hd}, %a", 0x22221111, 0, 0, 0x2222},
        {"mov.b64 {%h0, %h1, %hd, %h2}, %A", 0x4444333322221111, 0, 0, 0x3333},
        {"cvt.s64.s32 %D, %a", 0x80000000, 0, 0, 0xffffffff80000000},
        {"cvt.u64.s32 %D, %a", 0x80000000, 0, 0, 0xffffffff80000000},
        {"cvt.s64.u32 %D, %a", 0x80000000, 0, 0, 0x80000000},
        {"cvt.u32.u64 %d, %A", 0x123456789, 0, 0, 0x23456789},
        {"cvt.s64.s32 %D, %A", 0x180000000, 0, 0, 0xffffffff80000000},
        {"cvt.s32.s64 %D, %A", 0x180000000, 0, 0, 0xffffffff80000000},
        {"cvt.s32.s8 %d, %a", 0x1280, 0, 0, 0xffffff80},
        {"cvt.s16.s32 %d, %a", 0x18000, 0, 0, 0xffff8000},
        {"cvt.u16.u32 %d, %a", 0x18000, 0, 0, 0x8000},
        {"not.b16 %h0, %ha; cvt.u32.u16 %d, %h0", 1, 0, 0, 0xfffe},
        {"cvt.sat.u8.s32 %d, %a", 0xffffffff, 0, 0, 0},
        {"cvt.sat.u8.s32 %d, %a", 256, 0, 0, 255},
        {"cvt.sat.s8.s32 %d, %a", 0xffffff00, 0, 0, 0xffffff80},
        {"cvt.sat.s32.u64 %d, %A", 0xffffffffffffffff, 0, 0, 0x7fffffff},
    };
    rig_check_examples(rig, examples, COUNT_OF(examples));
}
