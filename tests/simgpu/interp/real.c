/* Floating-point operations for one lane, of every format, worked out on doubles. A double is more
 * than twice as precise as the narrower formats, so rounding to it first changes no sum, product,
 * quotient or root. The .approx functions are as exact as the C library, which hardware is not. */
#include <math.h>
#include <string.h>

#include "tests/simgpu/interp/operation.h"

static uint64_t compute_part(const struct inputs *in, unsigned shift)
{
    const struct op *op = in->op;
    enum ptx_type type = op->type[0];
    struct real_inputs real = {op, real_from_bits(type, in->a >> shift, op->flags),
                               real_from_bits(type, in->b >> shift, op->flags),
                               real_from_bits(type, in->c >> shift, op->flags)};
    return real_to_bits(type, op->math(&real), op->flags) << shift;
}

static uint64_t real_compute(const struct inputs *in)
{
    return compute_part(in, 0) | (type_in(in->op->type[0], PAIR_TYPES) ? compute_part(in, 16) : 0);
}

static uint64_t real_compare(const struct inputs *in)
{
    double a = real_from_bits(in->op->type[1], in->a, in->op->flags);
    double b = real_from_bits(in->op->type[1], in->b, in->op->flags);
    return in->op->mode & ((a < b ? LESS : 0) | (a == b ? EQUAL : 0) | (a > b ? GREATER : 0) |
                           (isunordered(a, b) ? UNORDERED : 0));
}

static double add(const struct real_inputs *in)
{
    return in->a + in->b;
}

static double subtract(const struct real_inputs *in)
{
    return in->a - in->b;
}

static double multiply(const struct real_inputs *in)
{
    return in->a * in->b;
}

/* An inexact sum is moved to the neighbour whose last bit is set, which is never a tie of a
 * narrower format. */
static double add_rounding_to_odd(double a, double b)
{
    double sum = a + b, b_part = sum - a;
    double lost = (a - (sum - b_part)) + (b - b_part);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (!isfinite(sum) || lost == 0 || bits & 1)
        return sum;
    return nextafter(sum, lost > 0 ? INFINITY : -INFINITY);
}

static double fused_multiply_add(const struct real_inputs *in)
{
    /* Rounding twice in one direction is the same as rounding once. */
    if (in->op->type[0] == PTX_TYPE_F64 || in->op->rounding != ROUND_NEAREST)
        return fma(in->a, in->b, in->c);
    return add_rounding_to_odd(in->a * in->b, in->c);
}

static double divide(const struct real_inputs *in)
{
    return in->a / in->b;
}

/* It multiplies by a reciprocal, which underflows for the largest divisors. */
static double divide_approximately(const struct real_inputs *in)
{
    return fabs(in->b) > 0x1p126 ? in->a * copysign(0, in->b) : in->a / in->b;
}

static double reciprocal(const struct real_inputs *in)
{
    return 1 / in->a;
}

static double square_root(const struct real_inputs *in)
{
    return sqrt(in->a);
}

static double reciprocal_root(const struct real_inputs *in)
{
    return 1 / sqrt(in->a);
}

static double sine(const struct real_inputs *in)
{
    return sin(in->a);
}

static double cosine(const struct real_inputs *in)
{
    return cos(in->a);
}

static double logarithm(const struct real_inputs *in)
{
    return log2(in->a);
}

static double power_of_two(const struct real_inputs *in)
{
    return exp2(in->a);
}

static double hyperbolic_tangent(const struct real_inputs *in)
{
    return tanh(in->a);
}

static double negate(const struct real_inputs *in)
{
    return -in->a;
}

static double absolute(const struct real_inputs *in)
{
    return fabs(in->a);
}

/* -0 counts as less than +0, and a NaN loses unless .NaN says that it wins. */
static double extreme(const struct real_inputs *in, bool wants_less)
{
    if (isnan(in->a) || isnan(in->b)) {
        if (in->op->flags & FLAG_NAN)
            return NAN;
        return isnan(in->a) ? in->b : in->a;
    }
    bool a_is_less = in->a < in->b || (in->a == in->b && signbit(in->a));
    return a_is_less == wants_less ? in->a : in->b;
}

static double minimum(const struct real_inputs *in)
{
    return extreme(in, true);
}

static double maximum(const struct real_inputs *in)
{
    return extreme(in, false);
}

static uint64_t copy_sign(const struct inputs *in)
{
    uint64_t sign = UINT64_C(1) << (type_bits(in->op->type[0]) - 1);
    return (in->a & sign) | (in->b & ~sign);
}

static double tested(const struct inputs *in, unsigned flags)
{
    return real_from_bits(in->op->type[1], in->a, flags);
}

static uint64_t is_finite(const struct inputs *in)
{
    return isfinite(tested(in, 0)) != 0;
}

static uint64_t is_infinite(const struct inputs *in)
{
    return isinf(tested(in, 0)) != 0;
}

static uint64_t is_not_a_number(const struct inputs *in)
{
    return isnan(tested(in, 0)) != 0;
}

static uint64_t is_number(const struct inputs *in)
{
    return !is_not_a_number(in);
}

static uint64_t is_subnormal(const struct inputs *in)
{
    return tested(in, 0) != 0 && tested(in, FLAG_FTZ) == 0;
}

/* The ISA counts zero as normal. */
static uint64_t is_normal(const struct inputs *in)
{
    return is_finite(in) && !is_subnormal(in);
}

enum {
    ROUNDED = TAKES_ROUNDING | FLAG_FTZ,
    SATURATED = ROUNDED | FLAG_SAT
};

const struct operation real_operations[] = {
    {"add", REAL_TYPES, "ttt", SATURATED, real_compute, add},
    {"sub", REAL_TYPES, "ttt", SATURATED, real_compute, subtract},
    {"mul", REAL_TYPES, "ttt", SATURATED, real_compute, multiply},
    {"fma", REAL_TYPES, "tttt", SATURATED | FLAG_RELU, real_compute, fused_multiply_add},
    {"mad", FLOAT_TYPES, "tttt", SATURATED, real_compute, fused_multiply_add},
    {"div.approx", TYPE(F32), "ttt", FLAG_FTZ, real_compute, divide_approximately},
    {"div.full", TYPE(F32), "ttt", FLAG_FTZ, real_compute, divide},
    {"div", FLOAT_TYPES, "ttt", ROUNDED, real_compute, divide},
    {"rcp.approx", FLOAT_TYPES, "tt", FLAG_FTZ, real_compute, reciprocal},
    {"rcp", FLOAT_TYPES, "tt", ROUNDED, real_compute, reciprocal},
    {"sqrt.approx", TYPE(F32), "tt", FLAG_FTZ, real_compute, square_root},
    {"sqrt", FLOAT_TYPES, "tt", ROUNDED, real_compute, square_root},
    {"rsqrt.approx", FLOAT_TYPES, "tt", FLAG_FTZ, real_compute, reciprocal_root},
    {"sin.approx", TYPE(F32), "tt", FLAG_FTZ, real_compute, sine},
    {"cos.approx", TYPE(F32), "tt", FLAG_FTZ, real_compute, cosine},
    {"lg2.approx", TYPE(F32), "tt", FLAG_FTZ, real_compute, logarithm},
    {"ex2.approx", TYPE(F32) | HALF_TYPES, "tt", FLAG_FTZ, real_compute, power_of_two},
    {"tanh.approx", TYPE(F32) | HALF_TYPES, "tt", 0, real_compute, hyperbolic_tangent},
    {"neg", REAL_TYPES, "tt", FLAG_FTZ, real_compute, negate},
    {"abs", REAL_TYPES, "tt", FLAG_FTZ, real_compute, absolute},
    {"min", REAL_TYPES, "ttt", FLAG_FTZ | FLAG_NAN, real_compute, minimum},
    {"max", REAL_TYPES, "ttt", FLAG_FTZ | FLAG_NAN, real_compute, maximum},
    {"copysign", FLOAT_TYPES, "ttt", 0, copy_sign, NULL},
    {"testp.finite", FLOAT_TYPES, "pt", 0, is_finite, NULL},
    {"testp.infinite", FLOAT_TYPES, "pt", 0, is_infinite, NULL},
    {"testp.number", FLOAT_TYPES, "pt", 0, is_number, NULL},
    {"testp.notanumber", FLOAT_TYPES, "pt", 0, is_not_a_number, NULL},
    {"testp.normal", FLOAT_TYPES, "pt", 0, is_normal, NULL},
    {"testp.subnormal", FLOAT_TYPES, "pt", 0, is_subnormal, NULL},
    {" compare", REAL_TYPES, "ptt", FLAG_FTZ, real_compare, NULL},
    {NULL, 0, NULL, 0, NULL, NULL},
};
