/* Integer and bit operations for one lane. Inputs arrive extended to 64 bits and results are cut to
 * their type afterwards, so most need not know how wide they are. */
#include "common/util.h"
#include "tests/simgpu/interp/operation.h"

static enum ptx_type input_type(const struct inputs *in)
{
    return in->op->type[1];
}

static unsigned width(const struct inputs *in)
{
    return type_bits(input_type(in));
}

/* Wide enough for the exact sum or difference of two inputs, signed or not. */
static __int128 exact(const struct inputs *in, uint64_t value)
{
    return type_is_signed(input_type(in)) ? (__int128)(int64_t)value : (__int128)value;
}

static uint64_t low_bits(uint64_t count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static uint64_t saturate(const struct inputs *in, uint64_t value)
{
    if (!(in->op->flags & FLAG_SAT))
        return value;
    if ((int64_t)value > INT32_MAX)
        return INT32_MAX;
    return (int64_t)value < INT32_MIN ? (uint64_t)INT32_MIN : value;
}

static uint64_t add(const struct inputs *in)
{
    return saturate(in, in->a + in->b);
}

static uint64_t subtract(const struct inputs *in)
{
    return saturate(in, in->a - in->b);
}

static uint64_t add_with_carry(const struct inputs *in)
{
    return in->a + in->b + (in->c & 1);
}

static uint64_t subtract_with_borrow(const struct inputs *in)
{
    return in->a - in->b - (in->c & 1);
}

static uint64_t carry_out(const struct inputs *in)
{
    uint64_t mask = type_mask(input_type(in));
    return (unsigned __int128)(in->a & mask) + (in->b & mask) + (in->c & 1) > mask;
}

static uint64_t borrow_out(const struct inputs *in)
{
    uint64_t mask = type_mask(input_type(in));
    return (in->a & mask) < (unsigned __int128)(in->b & mask) + (in->c & 1);
}

/* Multiplication is these with c at 0. */
static uint64_t multiply_add(const struct inputs *in)
{
    return in->a * in->b + in->c;
}

static uint64_t multiply_high_add(const struct inputs *in)
{
    unsigned __int128 product =
        (unsigned __int128)exact(in, in->a) * (unsigned __int128)exact(in, in->b);
    return saturate(in, (uint64_t)(product >> width(in)) + in->c);
}

static int64_t product_24(const struct inputs *in)
{
    uint64_t sign = type_is_signed(input_type(in)) ? 0x800000 : 0;
    return (int64_t)((((in->a & 0xffffff) ^ sign) - sign) * (((in->b & 0xffffff) ^ sign) - sign));
}

static uint64_t multiply_24_add(const struct inputs *in)
{
    return (uint64_t)product_24(in) + in->c;
}

static uint64_t multiply_24_high_add(const struct inputs *in)
{
    return saturate(in, (uint64_t)(product_24(in) >> 16) + in->c);
}

/* The ISA leaves division by zero unspecified; it does not fault. */
static uint64_t divide(const struct inputs *in)
{
    if (in->b == 0)
        return UINT64_MAX;
    if (!type_is_signed(input_type(in)))
        return in->a / in->b;
    return in->b == UINT64_MAX ? -in->a : (uint64_t)((int64_t)in->a / (int64_t)in->b);
}

static uint64_t remainder_of(const struct inputs *in)
{
    return in->b == 0 ? UINT64_MAX : in->a - divide(in) * in->b;
}

static uint64_t negate(const struct inputs *in)
{
    return -in->a;
}

static uint64_t absolute(const struct inputs *in)
{
    return (int64_t)in->a < 0 ? -in->a : in->a;
}

static bool is_less(const struct inputs *in)
{
    return exact(in, in->a) < exact(in, in->b);
}

static uint64_t minimum(const struct inputs *in)
{
    return is_less(in) ? in->a : in->b;
}

static uint64_t maximum(const struct inputs *in)
{
    return is_less(in) ? in->b : in->a;
}

static uint64_t add_distance(const struct inputs *in)
{
    return in->c + maximum(in) - minimum(in);
}

static uint64_t integer_compare(const struct inputs *in)
{
    if (in->a == in->b)
        return in->op->mode & EQUAL;
    return in->op->mode & (is_less(in) ? LESS : GREATER);
}

static uint64_t bits_and(const struct inputs *in)
{
    return in->a & in->b;
}

static uint64_t bits_or(const struct inputs *in)
{
    return in->a | in->b;
}

static uint64_t bits_xor(const struct inputs *in)
{
    return in->a ^ in->b;
}

static uint64_t is_zero(const struct inputs *in)
{
    return in->a == 0;
}

static uint64_t look_up_logic(const struct inputs *in)
{
    uint64_t result = 0;
    for (unsigned term = 0; term < 8; term++)
        if (in->d >> term & 1)
            result |= (term & 4 ? in->a : ~in->a) & (term & 2 ? in->b : ~in->b) &
                      (term & 1 ? in->c : ~in->c);
    return result;
}

static uint64_t shift_right(const struct inputs *in)
{
    return (uint64_t)(exact(in, in->a) >> min_u64(in->b, 64));
}

static uint64_t count_or_position(const struct inputs *in, uint64_t value)
{
    return in->op->flags & FLAG_CLAMP ? min_u64(value, 32) : value & 31;
}

static uint64_t funnel_left(const struct inputs *in)
{
    return (in->b << 32 | in->a) << count_or_position(in, in->c) >> 32;
}

static uint64_t funnel_right(const struct inputs *in)
{
    return (in->b << 32 | in->a) >> count_or_position(in, in->c);
}

static uint64_t bit_mask(const struct inputs *in)
{
    return low_bits(count_or_position(in, in->b)) << count_or_position(in, in->a);
}

static uint64_t extend_field(const struct inputs *in)
{
    uint64_t mask = low_bits(count_or_position(in, in->b));
    uint64_t sign = type_is_signed(input_type(in)) ? mask ^ mask >> 1 : 0;
    return ((in->a & mask) ^ sign) - sign;
}

static uint64_t count_ones(const struct inputs *in)
{
    return (uint64_t)__builtin_popcountll(in->a);
}

static unsigned significant_bits(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static uint64_t count_leading_zeros(const struct inputs *in)
{
    return width(in) - significant_bits(in->a);
}

static uint64_t find_top_bit(const struct inputs *in)
{
    unsigned bits = significant_bits(exact(in, in->a) < 0 ? ~in->a : in->a);
    if (bits == 0)
        return UINT32_MAX;
    return in->op->flags & FLAG_SHIFTAMT ? width(in) - bits : bits - 1;
}

static uint64_t find_nth_set_bit(const struct inputs *in)
{
    int64_t offset = (int64_t)in->c, step = offset < 0 ? -1 : 1;
    if (offset == 0)
        return in->b < 32 && in->a >> in->b & 1 ? in->b : UINT32_MAX;
    for (int64_t bit = (int64_t)in->b; bit >= 0 && bit < 32; bit += step) {
        offset -= in->a >> bit & 1 ? step : 0;
        if (offset == 0)
            return (uint64_t)bit;
    }
    return UINT32_MAX;
}

static uint64_t reverse_bits(const struct inputs *in)
{
    uint64_t result = 0;
    for (unsigned bit = 0; bit < width(in); bit++)
        result = result << 1 | (in->a >> bit & 1);
    return result;
}

/* Bits past the top of `a` read as its sign, which its extension already supplies. */
static uint64_t extract_field(const struct inputs *in)
{
    uint64_t mask = low_bits(in->c & 0xff);
    uint64_t sign = type_is_signed(input_type(in)) ? mask ^ mask >> 1 : 0;
    uint64_t field = (uint64_t)(exact(in, in->a) >> min_u64(in->b & 0xff, 64));
    return ((field & mask) ^ sign) - sign;
}

static uint64_t insert_field(const struct inputs *in)
{
    uint64_t position = in->c & 0xff;
    if (position >= 64)
        return in->b;
    uint64_t mask = low_bits(in->d & 0xff) << position;
    return (in->b & ~mask) | (in->a << position & mask);
}

/* Each of four nibbles picks a byte of {b, a}; its top bit spreads that byte's sign. */
static uint64_t pick_bytes(const struct inputs *in, uint64_t selectors)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; i++) {
        uint64_t selector = selectors >> 4 * i;
        uint64_t byte = (in->b << 32 | in->a) >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static uint64_t permute(const struct inputs *in)
{
    return pick_bytes(in, in->c);
}

/* A named mode has four fixed selections, of which c picks one. */
#define PERMUTE_MODE(name, ...)                                                                    \
    static uint64_t name(const struct inputs *in)                                                  \
    {                                                                                              \
        static const uint16_t selections[] = {__VA_ARGS__};                                        \
        return pick_bytes(in, selections[in->c & 3]);                                              \
    }

PERMUTE_MODE(permute_forward, 0x3210, 0x4321, 0x5432, 0x6543)
PERMUTE_MODE(permute_backward, 0x5670, 0x6701, 0x7012, 0x0123)
PERMUTE_MODE(replicate_byte, 0x0000, 0x1111, 0x2222, 0x3333)
PERMUTE_MODE(clamp_left_edge, 0x3210, 0x3211, 0x3222, 0x3333)
PERMUTE_MODE(clamp_right_edge, 0x0000, 0x1110, 0x2210, 0x3210)
PERMUTE_MODE(replicate_half, 0x1010, 0x3232, 0x1010, 0x3232)

static enum ptx_type byte_type(enum ptx_type whole)
{
    return type_is_signed(whole) ? PTX_TYPE_S8 : PTX_TYPE_U8;
}

/* dp4a and dp2a: the op's count says into how many parts `a` splits, and its mode at which byte of
 * `b` they start. */
uint64_t integer_dot_product(const struct inputs *in)
{
    const struct op *op = in->op;
    enum ptx_type a_half = type_is_signed(op->type[1]) ? PTX_TYPE_S16 : PTX_TYPE_U16;
    enum ptx_type a_part = op->count == 4 ? byte_type(op->type[1]) : a_half;
    enum ptx_type b_part = byte_type(op->type[2]);
    uint64_t sum = in->c;
    for (unsigned i = 0; i < op->count; i++)
        sum += type_extend(a_part, in->a >> type_bits(a_part) * i) *
               type_extend(b_part, in->b >> 8 * (op->mode + i));
    return sum;
}

/* vabsdiff4: the distances between four pairs of bytes, summed with c if the op's mode is set. */
uint64_t integer_byte_distances(const struct inputs *in)
{
    const struct op *op = in->op;
    uint64_t result = op->mode ? in->c : 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        int64_t distance = (int64_t)(type_extend(byte_type(op->type[1]), in->a >> shift) -
                                     type_extend(byte_type(op->type[2]), in->b >> shift));
        uint64_t size = (uint64_t)(distance < 0 ? -distance : distance);
        result += op->mode ? size : (size & 0xff) << shift;
    }
    return result;
}

static uint64_t is_in_space(const struct inputs *in)
{
    return space_of_generic(in->a) == in->b;
}

/* What atom and red store, given the old value in a. */

static uint64_t exchange(const struct inputs *in)
{
    return in->b;
}

static uint64_t compare_and_swap(const struct inputs *in)
{
    return in->a == in->b ? in->c : in->a;
}

static uint64_t increment(const struct inputs *in)
{
    return in->a >= in->b ? 0 : in->a + 1;
}

static uint64_t decrement(const struct inputs *in)
{
    return in->a == 0 || in->a > in->b ? in->b : in->a - 1;
}

enum {
    WORDS = TYPE(U32) | TYPE(S32),
    LONG_INTEGERS = WORDS | TYPE(U64) | TYPE(S64),
    SHORT_INTEGERS = WORDS | TYPE(U16) | TYPE(S16),
    LONG_BITS = TYPE(B32) | TYPE(B64),
    LOGIC_TYPES = BIT_TYPES | TYPE(PRED),
    CLAMP_OR_WRAP = FLAG_CLAMP | TAKES_WRAP
};

const struct operation integer_operations[] = {
    {"mov", PLAIN_TYPES | TYPE(PRED), "tt", 0, NULL, NULL},
    {"selp", PLAIN_TYPES, "tttp", 0, NULL, NULL},
    {"add", TYPE(S32), "ttt", FLAG_SAT, add, NULL},
    {"add", INTEGER_TYPES, "ttt", 0, add, NULL},
    {"sub", TYPE(S32), "ttt", FLAG_SAT, subtract, NULL},
    {"sub", INTEGER_TYPES, "ttt", 0, subtract, NULL},
    {"mul.lo", INTEGER_TYPES, "ttt", 0, multiply_add, NULL},
    {"mul.hi", INTEGER_TYPES, "ttt", 0, multiply_high_add, NULL},
    {"mul.wide", SHORT_INTEGERS, "wtt", 0, multiply_add, NULL},
    {"mad.lo", INTEGER_TYPES, "tttt", 0, multiply_add, NULL},
    {"mad.hi", TYPE(S32), "tttt", FLAG_SAT, multiply_high_add, NULL},
    {"mad.hi", INTEGER_TYPES, "tttt", 0, multiply_high_add, NULL},
    {"mad.wide", SHORT_INTEGERS, "wttw", 0, multiply_add, NULL},
    {"mul24.lo", WORDS, "ttt", 0, multiply_24_add, NULL},
    {"mul24.hi", WORDS, "ttt", 0, multiply_24_high_add, NULL},
    {"mad24.lo", WORDS, "tttt", 0, multiply_24_add, NULL},
    {"mad24.hi", TYPE(S32), "tttt", FLAG_SAT, multiply_24_high_add, NULL},
    {"mad24.hi", WORDS, "tttt", 0, multiply_24_high_add, NULL},
    {"sad", INTEGER_TYPES, "tttt", 0, add_distance, NULL},
    {"div", INTEGER_TYPES, "ttt", 0, divide, NULL},
    {"rem", INTEGER_TYPES, "ttt", 0, remainder_of, NULL},
    {"abs", SIGNED_TYPES, "tt", 0, absolute, NULL},
    {"neg", SIGNED_TYPES, "tt", 0, negate, NULL},
    {"min", INTEGER_TYPES, "ttt", 0, minimum, NULL},
    {"max", INTEGER_TYPES, "ttt", 0, maximum, NULL},
    {"and", LOGIC_TYPES, "ttt", 0, bits_and, NULL},
    {"or", LOGIC_TYPES, "ttt", 0, bits_or, NULL},
    {"xor", LOGIC_TYPES, "ttt", 0, bits_xor, NULL},
    {"not", LOGIC_TYPES, "tt", 0, NULL, NULL},
    {"cnot", BIT_TYPES, "tt", 0, is_zero, NULL},
    {"lop3", TYPE(B32), "ttttu", 0, look_up_logic, NULL},
    {"shl", BIT_TYPES, "ttu", 0, NULL, NULL},
    {"shr", BIT_TYPES | INTEGER_TYPES, "ttu", 0, shift_right, NULL},
    {"shf.l", TYPE(B32), "tttu", CLAMP_OR_WRAP, funnel_left, NULL},
    {"shf.r", TYPE(B32), "tttu", CLAMP_OR_WRAP, funnel_right, NULL},
    {"bmsk", TYPE(B32), "ttt", CLAMP_OR_WRAP, bit_mask, NULL},
    {"szext", WORDS, "ttu", CLAMP_OR_WRAP, extend_field, NULL},
    {"popc", LONG_BITS, "ut", 0, count_ones, NULL},
    {"clz", LONG_BITS, "ut", 0, count_leading_zeros, NULL},
    {"bfind", LONG_INTEGERS, "ut", FLAG_SHIFTAMT, find_top_bit, NULL},
    {"fns", TYPE(B32), "ttus", 0, find_nth_set_bit, NULL},
    {"brev", LONG_BITS, "tt", 0, reverse_bits, NULL},
    {"bfe", LONG_INTEGERS, "ttuu", 0, extract_field, NULL},
    {"bfi", LONG_BITS, "tttuu", 0, insert_field, NULL},
    {"prmt.f4e", TYPE(B32), "tttt", 0, permute_forward, NULL},
    {"prmt.b4e", TYPE(B32), "tttt", 0, permute_backward, NULL},
    {"prmt.rc8", TYPE(B32), "tttt", 0, replicate_byte, NULL},
    {"prmt.ecl", TYPE(B32), "tttt", 0, clamp_left_edge, NULL},
    {"prmt.ecr", TYPE(B32), "tttt", 0, clamp_right_edge, NULL},
    {"prmt.rc16", TYPE(B32), "tttt", 0, replicate_half, NULL},
    {"prmt", TYPE(B32), "tttt", 0, permute, NULL},
    {" compare", INTEGER_TYPES | BIT_TYPES, "ptt", 0, integer_compare, NULL},
    {" addc", LONG_INTEGERS, "tttu", 0, add_with_carry, NULL},
    {" subc", LONG_INTEGERS, "tttu", 0, subtract_with_borrow, NULL},
    {" carry", LONG_INTEGERS, "uttu", 0, carry_out, NULL},
    {" borrow", LONG_INTEGERS, "uttu", 0, borrow_out, NULL},
    {" in space", TYPE(U64), "ptu", 0, is_in_space, NULL},
    {" exch", LONG_BITS, "ttt", 0, exchange, NULL},
    {" cas", BIT_TYPES, "tttt", 0, compare_and_swap, NULL},
    {" inc", TYPE(U32), "ttt", 0, increment, NULL},
    {" dec", TYPE(U32), "ttt", 0, decrement, NULL},
    {NULL, 0, NULL, 0, NULL, NULL},
};
