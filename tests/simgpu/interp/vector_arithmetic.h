/* Vector handlers for the arithmetic that kernels spend their time in. Each is one expression over
 * the op's inputs a, b and c. */
#ifndef PKFT_SIMGPU_INTERP_VECTOR_ARITHMETIC_H
#define PKFT_SIMGPU_INTERP_VECTOR_ARITHMETIC_H

#include "tests/simgpu/interp/vector.h"

#define SIGN_BIT 0x80000000U

struct wide {
    words low, high;
};

/* An op's rows are looked up before any is written, so that the compiler does it only once. */
struct rows {
    const struct row *low[3], *high[3];
    struct row *result_low, *result_high;
};

VECTOR_INLINE struct rows rows_of(const struct op *op, const struct warp *warp)
{
    const struct operand *operand = op->operand;
    return (struct rows){{source_row(warp, operand[1].low), source_row(warp, operand[2].low),
                          source_row(warp, operand[3].low)},
                         {source_row(warp, operand[1].high), source_row(warp, operand[2].high),
                          source_row(warp, operand[3].high)},
                         warp->rows + operand[0].low,
                         warp->rows + operand[0].high};
}

VECTOR_INLINE struct wide input(const struct rows *rows, unsigned index, unsigned part)
{
    return (struct wide){read_part(rows->low[index], part), read_part(rows->high[index], part)};
}

/* Whatever an expression does not use is never loaded. */
#define EACH_INPUT(...)                                                                            \
    struct rows rows = rows_of(op, warp);                                                          \
    FOR_EACH_PART (part) {                                                                         \
        __attribute__((unused)) struct wide a = input(&rows, 0, part), b = input(&rows, 1, part),  \
                                            c = input(&rows, 2, part);                             \
        __VA_ARGS__;                                                                               \
    }

#define NARROW(name, expression)                                                                   \
    VECTOR_FUNCTION bool name(const struct op *op, struct warp *warp, uint32_t lanes)              \
    {                                                                                              \
        EACH_INPUT(write_part(rows.result_low, lanes, part, expression))                           \
        return true;                                                                               \
    }

#define WIDE(name, ...)                                                                            \
    VECTOR_FUNCTION bool name(const struct op *op, struct warp *warp, uint32_t lanes)              \
    {                                                                                              \
        EACH_INPUT(struct wide result = __VA_ARGS__;                                               \
                   write_part(rows.result_low, lanes, part, result.low);                           \
                   write_part(rows.result_high, lanes, part, result.high))                         \
        return true;                                                                               \
    }

#define REAL(name, expression) NARROW(name, canonical(expression))

#define COMPARISON(name, is_less, is_equal, is_greater)                                            \
    VECTOR_FUNCTION bool name(const struct op *op, struct warp *warp, uint32_t lanes)              \
    {                                                                                              \
        uint32_t less = 0, equal = 0, greater = 0;                                                 \
        EACH_INPUT(less |= lanes_where(is_less, part); equal |= lanes_where(is_equal, part);       \
                   greater |= lanes_where(is_greater, part))                                       \
        predicate_write(warp, op->operand[0], lanes, holding(op->mode, less, equal, greater));     \
        return true;                                                                               \
    }

#define LOGIC(name, expression)                                                                    \
    VECTOR_FUNCTION bool name(const struct op *op, struct warp *warp, uint32_t lanes)              \
    {                                                                                              \
        predicate_write(warp, op->operand[0], lanes, expression);                                  \
        return true;                                                                               \
    }

#define PREDICATE(index) (warp->predicates[op->operand[index].low])

VECTOR_INLINE uint32_t holding(unsigned relations, uint32_t less, uint32_t equal, uint32_t greater)
{
    return (relations & LESS ? less : 0) | (relations & EQUAL ? equal : 0) |
           (relations & GREATER ? greater : 0) |
           (relations & UNORDERED ? ~(less | equal | greater) : 0);
}

VECTOR_INLINE words signs(words value)
{
    return (words)((ints)value >> 31);
}

VECTOR_INLINE struct wide wide_add(struct wide a, struct wide b)
{
    words low = a.low + b.low;
    return (struct wide){low, a.high + b.high - (words)(low < a.low)};
}

VECTOR_INLINE struct wide wide_subtract(struct wide a, struct wide b)
{
    return (struct wide){a.low - b.low, a.high - b.high + (words)(a.low < b.low)};
}

VECTOR_INLINE struct wide wide_flip(struct wide value, words bits)
{
    return (struct wide){value.low ^ bits, value.high ^ bits};
}

VECTOR_INLINE struct wide unsigned_product(words a, words b)
{
    pairs even = multiply_even((pairs)a, (pairs)b);
    pairs odd = multiply_even((pairs)a >> 32, (pairs)b >> 32);
    return (struct wide){(words)((even & UINT32_MAX) | odd << 32),
                         (words)(even >> 32 | (odd & ~(uint64_t)UINT32_MAX))};
}

VECTOR_INLINE struct wide signed_product(words a, words b)
{
    struct wide product = unsigned_product(a, b);
    return (struct wide){product.low, product.high - (signs(a) & b) - (signs(b) & a)};
}

VECTOR_INLINE struct wide wide_product(struct wide a, struct wide b)
{
    struct wide product = unsigned_product(a.low, b.low);
    return (struct wide){product.low, product.high + a.low * b.high + a.high * b.low};
}

/* A count that wraps below zero is a large one, and so its term is 0. */
VECTOR_INLINE struct wide wide_shift_left(struct wide value, words count)
{
    return (struct wide){shift_left(value.low, count), shift_left(value.high, count) |
                                                           shift_right(value.low, 32 - count) |
                                                           shift_left(value.low, count - 32)};
}

VECTOR_INLINE struct wide wide_shift_right(struct wide value, words count)
{
    return (struct wide){shift_right(value.low, count) | shift_left(value.high, 32 - count) |
                             shift_right(value.high, count - 32),
                         shift_right(value.high, count)};
}

/* `bias` is the sign bit for signed values, and otherwise 0. */
VECTOR_INLINE ints wide_is_less(struct wide a, struct wide b, uint32_t bias)
{
    return ((a.high ^ bias) < (b.high ^ bias)) | ((a.high == b.high) & (a.low < b.low));
}

VECTOR_INLINE ints wide_is_equal(struct wide a, struct wide b)
{
    return ((a.low ^ b.low) | (a.high ^ b.high)) == 0;
}

VECTOR_INLINE ints is_nan(words bits)
{
    return (ints)(bits & ~SIGN_BIT) > 0x7f800000;
}

VECTOR_INLINE words canonical(floats value)
{
    return pick(is_nan((words)value), splat(~SIGN_BIT), (words)value);
}

/* An integer that sorts as the float does, with -0 below +0. */
VECTOR_INLINE ints rank(words bits)
{
    return (ints)(bits ^ signs(bits) >> 1);
}

VECTOR_INLINE floats number_or(ints prefers_a, words a, words b)
{
    return (floats)pick((prefers_a & ~is_nan(a)) | is_nan(b), a, b);
}

VECTOR_INLINE floats real(struct wide value)
{
    return (floats)value.low;
}

NARROW(move_32, a.low)
NARROW(select_32, pick_lanes(PREDICATE(3), part, a.low, b.low))
NARROW(add_32, a.low + b.low)
NARROW(subtract_32, a.low - b.low)
NARROW(negate_32, -a.low)
NARROW(multiply_32, (a.low * b.low))
NARROW(multiply_add_32, (a.low * b.low) + c.low)
NARROW(multiply_high_u32, unsigned_product(a.low, b.low).high)
NARROW(multiply_high_s32, signed_product(a.low, b.low).high)
NARROW(minimum_u32, pick(a.low < b.low, a.low, b.low))
NARROW(maximum_u32, pick(a.low > b.low, a.low, b.low))
NARROW(minimum_s32, pick((ints)a.low < (ints)b.low, a.low, b.low))
NARROW(maximum_s32, pick((ints)a.low > (ints)b.low, a.low, b.low))
NARROW(and_32, (a.low & b.low))
NARROW(or_32, a.low | b.low)
NARROW(xor_32, a.low ^ b.low)
NARROW(not_32, ~a.low)
NARROW(shift_left_32, shift_left(a.low, b.low))
NARROW(shift_right_u32, shift_right(a.low, b.low))
NARROW(shift_right_s32, shift_right(a.low ^ signs(a.low), b.low) ^ signs(a.low))
NARROW(funnel_left, wide_shift_left((struct wide){a.low, b.low}, c.low & 31).high)
NARROW(funnel_right, wide_shift_right((struct wide){a.low, b.low}, c.low & 31).low)
NARROW(keep_16, a.low & 0xffff)

WIDE(move_64, a)
WIDE(select_64,
     {pick_lanes(PREDICATE(3), part, a.low, b.low), pick_lanes(PREDICATE(3), part, a.high, b.high)})
WIDE(add_64, wide_add(a, b))
WIDE(subtract_64, wide_subtract(a, b))
WIDE(multiply_64, wide_product(a, b))
WIDE(multiply_add_64, wide_add(wide_product(a, b), c))
WIDE(multiply_wide_u32, unsigned_product(a.low, b.low))
WIDE(multiply_wide_s32, signed_product(a.low, b.low))
WIDE(multiply_add_wide_u32, wide_add(unsigned_product(a.low, b.low), c))
WIDE(multiply_add_wide_s32, wide_add(signed_product(a.low, b.low), c))
WIDE(and_64, {a.low & b.low, a.high &b.high})
WIDE(or_64, {a.low | b.low, a.high | b.high})
WIDE(xor_64, {a.low ^ b.low, a.high ^ b.high})
WIDE(not_64, {~a.low, ~a.high})
WIDE(shift_left_64, wide_shift_left(a, b.low))
WIDE(shift_right_u64, wide_shift_right(a, b.low))
WIDE(shift_right_s64,
     wide_flip(wide_shift_right(wide_flip(a, signs(a.high)), b.low), signs(a.high)))
WIDE(extend_u32, {a.low, splat(0)})
WIDE(extend_s32, {a.low, signs(a.low)})

REAL(add_f32, real(a) + real(b))
REAL(subtract_f32, real(a) - real(b))
REAL(multiply_f32, real(a) * real(b))
REAL(multiply_add_f32, fused_multiply_add(real(a), real(b), real(c)))
REAL(divide_f32, real(a) / real(b))
REAL(reciprocal_f32, 1 / real(a))
REAL(root_f32, SIMD(sqrt_ps)(real(a)))
REAL(negate_f32, -real(a))
REAL(absolute_f32, (floats)(a.low & ~SIGN_BIT))
REAL(minimum_f32, number_or(rank(a.low) < rank(b.low), a.low, b.low))
REAL(maximum_f32, number_or(rank(a.low) > rank(b.low), a.low, b.low))
NARROW(s32_to_f32, (words) __builtin_convertvector((ints)a.low, floats))

COMPARISON(compare_u16, a.low << 16 < b.low << 16, a.low << 16 == b.low << 16,
           a.low << 16 > b.low << 16)
COMPARISON(compare_s16, (ints)(a.low << 16) < (ints)(b.low << 16), a.low << 16 == b.low << 16,
           (ints)(a.low << 16) > (ints)(b.low << 16))
COMPARISON(compare_u32, a.low < b.low, a.low == b.low, b.low < a.low)
COMPARISON(compare_s32, (ints)a.low < (ints)b.low, a.low == b.low, (ints)b.low < (ints)a.low)
COMPARISON(compare_u64, wide_is_less(a, b, 0), wide_is_equal(a, b), wide_is_less(b, a, 0))
COMPARISON(compare_s64, wide_is_less(a, b, SIGN_BIT), wide_is_equal(a, b),
           wide_is_less(b, a, SIGN_BIT))
COMPARISON(compare_f32, real(a) < real(b), real(a) == real(b), real(b) < real(a))

LOGIC(move_predicate, PREDICATE(1))
LOGIC(not_predicate, ~PREDICATE(1))
LOGIC(and_predicate, PREDICATE(1) & PREDICATE(2))
LOGIC(or_predicate, PREDICATE(1) | PREDICATE(2))
LOGIC(xor_predicate, PREDICATE(1) ^ PREDICATE(2))

#endif
