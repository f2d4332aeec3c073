/* mma, ldmatrix, movmatrix and cp.async. The places of the elements are written out here as the ISA
 * gives them for each shape, and not by the interpreter's one rule. */
#include <string.h>

#include "tests/simgpu/interp/operation.h"
#include "tests/simgpu/interp/tests/rig.h"

/* Each lane has 16 words: four of A, two of B, two unused, four of C and four of D. */
enum {
    A_WORD = 0,
    B_WORD = 4,
    C_WORD = 8,
    D_WORD = 12,
    LANE_WORDS = 16
};

struct cell {
    unsigned row, column;
};

/* Of element i in the lane with this group (lane / 4) and number in it (lane % 4). */
typedef struct cell placing(unsigned group, unsigned number, unsigned i);

static struct cell a_of_halves(unsigned group, unsigned number, unsigned i)
{
    bool is_upper = i < 2 || (i >= 4 && i < 6);
    return (struct cell){is_upper ? group : group + 8, number * 2 + (i & 1) + (i >= 4 ? 8 : 0)};
}

static struct cell b_of_halves(unsigned group, unsigned number, unsigned i)
{
    return (struct cell){number * 2 + (i & 1) + (i >= 2 ? 8 : 0), group};
}

static struct cell a_of_bytes(unsigned group, unsigned number, unsigned i)
{
    bool is_upper = i < 4 || (i >= 8 && i < 12);
    return (struct cell){is_upper ? group : group + 8, number * 4 + (i & 3) + (i >= 8 ? 16 : 0)};
}

static struct cell b_of_bytes(unsigned group, unsigned number, unsigned i)
{
    return (struct cell){number * 4 + (i & 3) + (i >= 4 ? 16 : 0), group};
}

static struct cell a_of_words(unsigned group, unsigned number, unsigned i)
{
    return (struct cell){i == 0 || i == 2 ? group : group + 8, i < 2 ? number : number + 4};
}

static struct cell b_of_words(unsigned group, unsigned number, unsigned i)
{
    return (struct cell){i == 0 ? number : number + 4, group};
}

static struct cell accumulator(unsigned group, unsigned number, unsigned i)
{
    return (struct cell){i < 2 ? group : group + 8, number * 2 + (i & 1)};
}

/* Small enough that every type holds the sums exactly. */
static int value_at(unsigned word, struct cell cell)
{
    return (int)((word * 97 + cell.row * 41 + cell.column + 1) * 2654435761U >> 29) - 4;
}

static uint32_t bits_of(enum ptx_type type, int value)
{
    return (uint32_t)(type_in(type, REAL_TYPES) ? real_to_bits(type, value, 0)
                                                : (uint64_t)value & type_mask(type));
}

static uint8_t *element(struct rig *rig, unsigned lane, unsigned word, enum ptx_type type,
                        unsigned i)
{
    return rig->bytes + (size_t)(lane * LANE_WORDS + word) * 4 + (size_t)i * type_bits(type) / 8;
}

static void deal(struct rig *rig, unsigned word, enum ptx_type type, unsigned elements,
                 placing *place)
{
    for (unsigned lane = 0; lane < 32; lane++) {
        for (unsigned i = 0; i < elements / 32; i++) {
            uint32_t bits = bits_of(type, value_at(word, place(lane / 4, lane % 4, i)));
            memcpy(element(rig, lane, word, type, i), &bits, type_bits(type) / 8);
        }
    }
}

/* Some lanes arrive late, and the results overwrite an input. */
static void run_multiply(struct rig *rig, const char *instruction)
{
    struct buffer body = {0};
    buffer_printf(
        &body,
        "mad.wide.u32 %%rd0, %%t, 64, %%base; setp.lt.u32 %%p0, %%t, 11; @%%p0 bra detour;"
        "start: ld.v4.u32 {%%r0, %%r1, %%r2, %%r3}, [%%rd0]; ld.v2.u32 {%%r4, %%r5}, [%%rd0+16];"
        "ld.v4.u32 {%%r6, %%r7, %%r8, %%r9}, [%%rd0+32]; mma.sync.aligned.%s;"
        "st.v4.u32 [%%rd0+48], {%%r6, %%r7, %%r8, %%r9}; ret; detour: bra start;",
        instruction);
    rig_run_body(rig, 32, "", body.bytes);
    buffer_release(&body);
}

#define A1 "{%r0}, "
#define A2 "{%r0, %r1}, "
#define A4 "{%r0, %r1, %r2, %r3}, "
#define B1 "{%r4}, "
#define B2 "{%r4, %r5}, "
#define C2 "{%r6, %r7}"
#define C4 "{%r6, %r7, %r8, %r9}"

static const struct form {
    const char *text;
    unsigned rows, depth;
    enum ptx_type factor, sum;
    placing *a, *b;
} forms[] = {
    {"m16n8k16.row.col.f32.f16.f16.f32 " C4 "," A4 B2 C4, 16, 16, PTX_TYPE_F16, PTX_TYPE_F32,
     a_of_halves, b_of_halves},
    {"m16n8k16.row.col.f16.f16.f16.f16 " C2 "," A4 B2 C2, 16, 16, PTX_TYPE_F16, PTX_TYPE_F16,
     a_of_halves, b_of_halves},
    {"m16n8k8.row.col.f32.bf16.bf16.f32 " C4 "," A2 B1 C4, 16, 8, PTX_TYPE_BF16, PTX_TYPE_F32,
     a_of_halves, b_of_halves},
    {"m16n8k8.row.col.f32.tf32.tf32.f32 " C4 "," A4 B2 C4, 16, 8, PTX_TYPE_F32, PTX_TYPE_F32,
     a_of_words, b_of_words},
    {"m16n8k4.row.col.f32.tf32.tf32.f32 " C4 "," A2 B1 C4, 16, 4, PTX_TYPE_F32, PTX_TYPE_F32,
     a_of_words, b_of_words},
    {"m16n8k32.row.col.s32.s8.s8.s32 " C4 "," A4 B2 C4, 16, 32, PTX_TYPE_S8, PTX_TYPE_S32,
     a_of_bytes, b_of_bytes},
    {"m16n8k16.row.col.s32.s8.s8.s32 " C4 "," A2 B1 C4, 16, 16, PTX_TYPE_S8, PTX_TYPE_S32,
     a_of_bytes, b_of_bytes},
    {"m8n8k16.row.col.s32.s8.s8.s32 " C2 "," A1 B1 C2, 8, 16, PTX_TYPE_S8, PTX_TYPE_S32, a_of_bytes,
     b_of_bytes},
};

static void check_product(struct rig *rig, const struct form *form, unsigned lane, unsigned i)
{
    struct cell cell = accumulator(lane / 4, lane % 4, i);
    int sum = value_at(C_WORD, cell);
    for (unsigned k = 0; k < form->depth; k++)
        sum += value_at(A_WORD, (struct cell){cell.row, k}) *
               value_at(B_WORD, (struct cell){k, cell.column});
    uint32_t found = 0;
    memcpy(&found, element(rig, lane, D_WORD, form->sum, i), type_bits(form->sum) / 8);
    if (found != bits_of(form->sum, sum))
        cr_assert_fail("%s: lane %u, element %u", form->text, lane, i);
}

RIG_TEST(matrix, multiplies_in_each_shape_and_type)
{
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        deal(rig, A_WORD, form->factor, form->rows * form->depth, form->a);
        deal(rig, B_WORD, form->factor, form->depth * 8, form->b);
        deal(rig, C_WORD, form->sum, form->rows * 8, accumulator);
        run_multiply(rig, form->text);
        for (unsigned i = 0; i < form->rows * 8; i++)
            check_product(rig, form, i % 32, i / 32);
    }
}

static uint32_t uniform_product(struct rig *rig, const char *text, uint32_t a, uint32_t b,
                                uint32_t c)
{
    const uint32_t words[LANE_WORDS] = {a, a, a, a, b, b, 0, 0, c, c, c, c};
    for (size_t lane = 0; lane < 32; lane++)
        memcpy(&rig->words[lane * LANE_WORDS], words, sizeof words);
    run_multiply(rig, text);
    return rig->words[D_WORD];
}

RIG_TEST(matrix, integers_wrap_or_saturate_and_tf32_drops_low_bits)
{
    const char *wraps = "m8n8k16.row.col.s32.u8.s8.s32 " C2 "," A1 B1 C2;
    const char *saturates = "m8n8k16.row.col.satfinite.s32.u8.s8.s32 " C2 "," A1 B1 C2;
    cr_assert_eq(uniform_product(rig, wraps, ~0U, ~0U, 1U << 31), (1U << 31) - 16 * 255);
    cr_assert_eq(uniform_product(rig, saturates, ~0U, ~0U, 1U << 31), 1U << 31);
    cr_assert_eq(uniform_product(rig, saturates, ~0U, 0x01010101, INT32_MAX), INT32_MAX);
    cr_assert_eq(uniform_product(rig, "m16n8k4.row.col.f32.tf32.tf32.f32 " C4 "," A2 B1 C4,
                                 0x3f801fff, 0x3f800000, 0),
                 0x40800000);
}

/* The half at row r, column c of the 32 rows holds 8r + c. */
#define TILES ".shared .align 16 .b16 tiles[256];"
#define FILL_TILES                                                                                 \
    "mov.u32 %r8, tiles; mad.lo.u32 %r8, %t, 16, %r8; mad.lo.u32 %r4, %t, 0x80008, 0x10000;"       \
    "add.u32 %r5, %r4, 0x20002; add.u32 %r6, %r4, 0x40004; add.u32 %r7, %r4, 0x60006;"             \
    "st.shared.v4.u32 [%r8], {%r4, %r5, %r6, %r7}; bar.sync 0;"

static uint32_t straight(uint32_t tile, uint32_t t)
{
    return (tile * 64 + t * 2) * 0x10001 + 0x10000;
}

static uint32_t transposed(uint32_t tile, uint32_t t)
{
    return (tile * 64 + t % 4 * 16 + t / 4) * 0x10001 + 0x80000;
}

RIG_TEST(matrix, loads_and_transposes_tiles)
{
    rig_run_body(rig, 32, TILES,
                 FILL_TILES "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r0, %r1, %r2, %r3}, [%r8];"
                            "st.u32 [%own], %r0; st.u32 [%own+128], %r1; st.u32 [%own+256], %r2; "
                            "st.u32 [%own+384], %r3;");
    EXPECT_WORDS(rig, 128, straight(t / 32, t % 32));
    rig_run_body(rig, 32, TILES,
                 FILL_TILES "setp.ge.u32 %p0, %t, 16; @%p0 mov.u32 %r8, 0xfffff1;"
                            "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r0, %r1}, [%r8+32];"
                            "st.u32 [%own], %r0; st.u32 [%own+128], %r1;");
    EXPECT_WORDS(rig, 64, transposed(t / 32, t % 32) + 16 * 0x10001);
    rig_run_body(rig, 32, TILES,
                 FILL_TILES "cvt.u64.u32 %rd0, %r8; cvta.shared.u64 %rd0, %rd0;"
                            "ldmatrix.sync.aligned.m8n8.x1.b16 {%r0}, [%rd0];"
                            "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r0; st.u32 [%own], %r0;");
    EXPECT_WORDS(rig, 32, transposed(0, t));
}

RIG_TEST(matrix, faults_without_a_whole_warp_or_a_known_form)
{
    rig_expect_fault(
        rig, "",
        "setp.eq.u32 %p0, %t, 31; @%p0 exit; movmatrix.sync.aligned.m8n8.trans.b16 %r0, %t;", 715,
        "all 32 lanes");
    rig_expect_fault(rig, TILES, "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [tiles+8];", 716,
                     "misaligned");
    rig_expect_fault(rig, "",
                     "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 " C4 "," A2 B2 C4 ";", 715,
                     "this shape");
    rig_expect_fault(rig, "",
                     "mma.sync.aligned.m16n8k32.row.col.s32.s4.s4.s32 " C4 "," A2 B1 C4 ";", 715,
                     "lacks");
}

static void run_copy(struct rig *rig, const char *copy)
{
    struct buffer body = {0};
    for (uint32_t i = 0; i < 128; i++)
        rig->words[i] = 0x11223300 + i;
    buffer_printf(&body,
                  "%s mad.wide.u32 %%rd0, %%t, 16, %%base; %s cp.async.commit_group;"
                  "cp.async.wait_group 0; cp.async.wait_all; ld.shared.v4.u32 {%%r0, %%r1, %%r2, "
                  "%%r3}, [%%r8];"
                  "st.v4.u32 [%%rd0], {%%r0, %%r1, %%r2, %%r3};",
                  FILL_TILES, copy);
    rig_run_body(rig, 32, TILES, body.bytes);
    buffer_release(&body);
}

RIG_TEST(matrix, copies_to_shared_memory_and_fills_with_zeros)
{
    run_copy(rig, "cp.async.cg.shared.global.L2::128B [%r8], [%rd0], 16;");
    EXPECT_WORDS(rig, 128, 0x11223300 + t);
    run_copy(rig, "cp.async.ca.shared.global [%r8], [%rd0+8], 8, 5;");
    EXPECT_WORDS(rig, 128, t % 4 == 0 ? 0x11223302 + t : t % 4 == 1 ? t + 2 : straight(0, t));
    run_copy(rig, "setp.ge.u32 %p0, %t, 3; selp.b64 %rd1, 0, %rd0, %p0;"
                  "cp.async.ca.shared::cta.global [%r8], [%rd1], 16, %p0;");
    EXPECT_WORDS(rig, 128, t < 12 ? 0x11223300 + t : 0);
    rig_expect_fault(rig, TILES, "cp.async.ca.shared.global [tiles], [%base+4], 8, 2;", 716,
                     "misaligned");
    rig_expect_fault(rig, TILES, "cp.async.ca.shared.global [tiles], [%base], 8, 9;", 715,
                     "cannot read 9");
    rig_expect_fault(rig, TILES, "cp.async.mbarrier.arrive.shared.b64 [tiles];", 715, "lacks");
}
