/* Floating-point formats, and cvt between any two types. Every value passes through a double, and
 * is rounded once, in the direction that the floating-point environment has been set to. */
#include <fenv.h>
#include <math.h>
#include <string.h>

#include "tests/simgpu/interp/operation.h"

struct format {
    int fraction_bits, exponent_bits;
};

static struct format format_of(enum ptx_type type)
{
    if (type == PTX_TYPE_F32)
        return (struct format){23, 8};
    if (type == PTX_TYPE_F64)
        return (struct format){52, 11};
    if (type_in(type, TYPE(F16) | TYPE(F16X2)))
        return (struct format){10, 5};
    return (struct format){7, 8};
}

static uint64_t sign_bit(struct format format)
{
    return UINT64_C(1) << (format.fraction_bits + format.exponent_bits);
}

static uint64_t infinity_bits(struct format format)
{
    return sign_bit(format) - (UINT64_C(1) << format.fraction_bits);
}

static int lowest_exponent(struct format format)
{
    return 2 - (1 << (format.exponent_bits - 1));
}

static uint64_t flush_subnormal(struct format format, uint64_t bits)
{
    return bits & infinity_bits(format) ? bits : bits & sign_bit(format);
}

static double half_value(struct format format, uint64_t bits)
{
    uint64_t one = UINT64_C(1) << format.fraction_bits, fraction = bits & (one - 1);
    int field = (int)((bits & infinity_bits(format)) >> format.fraction_bits);
    int scale = lowest_exponent(format) - format.fraction_bits;
    double magnitude =
        field ? ldexp((double)(one | fraction), scale + field - 1) : ldexp((double)fraction, scale);
    if ((bits & infinity_bits(format)) == infinity_bits(format))
        magnitude = fraction ? NAN : INFINITY;
    return bits & sign_bit(format) ? -magnitude : magnitude;
}

double real_from_bits(enum ptx_type type, uint64_t bits, unsigned flags)
{
    if (flags & FLAG_FTZ)
        bits = flush_subnormal(format_of(type), bits);
    if (type == PTX_TYPE_F32) {
        float value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    if (type == PTX_TYPE_F64) {
        double value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    return half_value(format_of(type), bits);
}

static bool overflows_to_infinity(double value)
{
    return fegetround() == FE_TONEAREST || fegetround() == (value < 0 ? FE_DOWNWARD : FE_UPWARD);
}

static uint64_t half_bits(struct format format, double value)
{
    uint64_t sign = signbit(value) ? sign_bit(format) : 0;
    if (isinf(value) || value == 0)
        return sign | (value == 0 ? 0 : infinity_bits(format));
    int exponent = ilogb(value) < lowest_exponent(format) ? lowest_exponent(format) : ilogb(value);
    double steps = fabs(nearbyint(ldexp(value, format.fraction_bits - exponent)));
    /* The leading one, and any carry out of the rounding, add to the exponent field. */
    uint64_t bits =
        ((uint64_t)(exponent - lowest_exponent(format)) << format.fraction_bits) + (uint64_t)steps;
    if (bits >= infinity_bits(format))
        bits = infinity_bits(format) - !overflows_to_infinity(value);
    return sign | bits;
}

static double clamp_result(double value, unsigned flags)
{
    if (flags & FLAG_SAT)
        return value > 0 ? fmin(value, 1) : 0;
    return flags & FLAG_RELU && value <= 0 ? 0 : value;
}

uint64_t real_to_bits(enum ptx_type type, double value, unsigned flags)
{
    struct format format = format_of(type);
    uint64_t bits = 0;
    value = clamp_result(value, flags);
    /* Only .f64 keeps a NaN's payload; the others give the canonical NaN. */
    if (type == PTX_TYPE_F64) {
        memcpy(&bits, &value, sizeof value);
    } else if (isnan(value)) {
        return sign_bit(format) - 1;
    } else if (type == PTX_TYPE_F32) {
        float narrow = (float)value;
        memcpy(&bits, &narrow, sizeof narrow);
    } else {
        bits = half_bits(format, value);
    }
    if (flags & FLAG_SATFINITE && (bits & ~sign_bit(format)) == infinity_bits(format))
        bits--;
    return flags & FLAG_FTZ ? flush_subnormal(format, bits) : bits;
}

static uint64_t clamp_integer(enum ptx_type type, __int128 value)
{
    __int128 lowest = -(__int128)type_sign(type), highest = lowest + type_mask(type);
    if (value < lowest)
        return (uint64_t)lowest;
    return (uint64_t)(value > highest ? highest : value);
}

static uint64_t real_to_integer(enum ptx_type to, enum ptx_type from, double value)
{
    if (isnan(value))
        return from == PTX_TYPE_F64 || type_bits(to) == 64 ? UINT64_C(1) << (type_bits(to) - 1) : 0;
    return clamp_integer(to, (__int128)fmax(-0x1p65, fmin(value, 0x1p65)));
}

/* For a narrower format, the bits that a double cannot hold are folded into one that it can, so
 * that the only rounding is the last. */
static double integer_to_real(enum ptx_type to, bool is_signed, uint64_t bits)
{
    bool is_negative = is_signed && (int64_t)bits < 0;
    uint64_t magnitude = is_negative ? -bits : bits;
    if (to == PTX_TYPE_F64)
        return is_negative ? (double)(int64_t)bits : fabs((double)bits);
    if (magnitude >> 53 && magnitude & 0x7ff)
        magnitude = (magnitude & ~UINT64_C(0x7ff)) | 0x800;
    return copysign((double)magnitude, is_negative ? -1 : 1);
}

/* In a conversion, .ftz concerns only the .f32 side. */
static unsigned flags_for(const struct op *op, enum ptx_type type)
{
    return type == PTX_TYPE_F32 ? op->flags : op->flags & ~(unsigned)FLAG_FTZ;
}

uint64_t convert(const struct inputs *in)
{
    const struct op *op = in->op;
    enum ptx_type to = op->type[0], from = op->type[1];
    if (!type_in(from, REAL_TYPES) && !type_in(to, REAL_TYPES)) {
        __int128 value = type_is_signed(from) ? (__int128)(int64_t)in->a : (__int128)in->a;
        return op->flags & FLAG_SAT ? clamp_integer(to, value) : in->a;
    }
    double value = type_in(from, REAL_TYPES) ? real_from_bits(from, in->a, flags_for(op, from))
                                             : integer_to_real(to, type_is_signed(from), in->a);
    if (op->flags & FLAG_INTEGRAL)
        value = nearbyint(value);
    if (type_in(to, REAL_TYPES))
        return real_to_bits(to, value, flags_for(op, to));
    return real_to_integer(to, from, value);
}

uint64_t convert_pair(const struct inputs *in)
{
    const struct op *op = in->op;
    return real_to_bits(op->type[0], real_from_bits(PTX_TYPE_F32, in->a, 0), op->flags) << 16 |
           real_to_bits(op->type[0], real_from_bits(PTX_TYPE_F32, in->b, 0), op->flags);
}

/* .rna: to ten fraction bits, with ties away from zero. */
uint64_t convert_to_tf32(const struct inputs *in)
{
    const uint64_t dropped = 0x1fff, infinity = 0x7f800000, magnitude = 0x7fffffff;
    if ((in->a & magnitude) > infinity)
        return magnitude & ~dropped;
    uint64_t bits = (in->a + (dropped + 1) / 2) & ~dropped;
    bool saturates = in->op->flags & FLAG_SATFINITE && (bits & magnitude) == infinity;
    return saturates ? bits - (dropped + 1) : bits;
}
