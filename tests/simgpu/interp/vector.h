/* Vectors of VECTOR_LANES words, and the few steps on them that differ between instruction sets. A
 * row is PARTS of them. */
#ifndef PKFT_SIMGPU_INTERP_VECTOR_H
#define PKFT_SIMGPU_INTERP_VECTOR_H

#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "tests/simgpu/interp/machine.h"

/* The decoder has checked every slot and the handlers check every address, so the sanitizers would
 * only slow them down. */
#define VECTOR_FUNCTION                                                                            \
    static __attribute__((target(VECTOR_TARGET), no_sanitize("address", "undefined")))
#define VECTOR_INLINE VECTOR_FUNCTION ALWAYS_INLINE

enum {
    PARTS = LANES / VECTOR_LANES
};

#define FOR_EACH_PART(part)                                                                        \
    _Pragma("GCC unroll 2") for (unsigned(part) = 0; (part) < PARTS; (part)++)

typedef uint32_t words __attribute__((vector_size(4 * VECTOR_LANES), may_alias));
typedef uint32_t unaligned_words
    __attribute__((vector_size(4 * VECTOR_LANES), may_alias, aligned(1)));
typedef int32_t ints __attribute__((vector_size(4 * VECTOR_LANES)));
typedef float floats __attribute__((vector_size(4 * VECTOR_LANES)));
typedef uint64_t pairs __attribute__((vector_size(4 * VECTOR_LANES)));

#if VECTOR_LANES == 16
#define SIMD(name) _mm512_##name
typedef __m512i native;
#elif VECTOR_LANES == 8
#define SIMD(name) _mm256_##name
typedef __m256i native;
#else
#define SIMD(name) _mm_##name
typedef __m128i native;
#endif

VECTOR_INLINE words splat(uint32_t value)
{
    return (words){0} + value;
}

VECTOR_INLINE words lane_numbers(unsigned part)
{
    static const struct row numbers = {{0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                        11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                        22, 23, 24, 25, 26, 27, 28, 29, 30, 31}};
    return ((const words *)&numbers)[part];
}

/* A condition has all or none of each element's bits set. */
VECTOR_INLINE words pick(ints condition, words if_true, words if_false)
{
    return (if_true & (words)condition) | (if_false & ~(words)condition);
}

/* The lanes of the warp for which the condition on this part holds. */
VECTOR_INLINE uint32_t lanes_where(ints condition, unsigned part)
{
#if VECTOR_LANES == 16
    return (uint32_t)_mm512_movepi32_mask((native)condition) << part * VECTOR_LANES;
#else
    return (uint32_t)SIMD(movemask_ps)((floats)condition) << part * VECTOR_LANES;
#endif
}

VECTOR_INLINE words pick_lanes(uint32_t lanes, unsigned part, words inside, words outside)
{
    if (__builtin_constant_p(lanes) && lanes == ALL_LANES)
        return inside;
#if VECTOR_LANES == 16
    return (words)_mm512_mask_mov_epi32((native)outside, (__mmask16)(lanes >> part * VECTOR_LANES),
                                        (native)inside);
#else
    words bits = splat(1) << lane_numbers(0);
    return pick((splat(lanes >> part * VECTOR_LANES) & bits) == bits, inside, outside);
#endif
}

/* The full products of the even elements. */
VECTOR_INLINE pairs multiply_even(pairs a, pairs b)
{
    return (pairs)SIMD(mul_epu32)((native)a, (native)b);
}

VECTOR_INLINE floats fused_multiply_add(floats a, floats b, floats c)
{
#if VECTOR_LANES == 4
    return (floats){fmaf(a[0], b[0], c[0]), fmaf(a[1], b[1], c[1]), fmaf(a[2], b[2], c[2]),
                    fmaf(a[3], b[3], c[3])};
#else
    return SIMD(fmadd_ps)(a, b, c);
#endif
}

/* Shifts by 32 or more give 0. */
VECTOR_INLINE words shift_left(words value, words count)
{
#if VECTOR_LANES == 4
    return value << (count & 31) & (words)(count < 32);
#else
    return (words)SIMD(sllv_epi32)((native)value, (native)count);
#endif
}

VECTOR_INLINE words shift_right(words value, words count)
{
#if VECTOR_LANES == 4
    return value >> (count & 31) & (words)(count < 32);
#else
    return (words)SIMD(srlv_epi32)((native)value, (native)count);
#endif
}

VECTOR_INLINE __m128i load_quad(const uint8_t *bytes)
{
    return _mm_loadu_si128((const __m128i *)bytes);
}

/* Four words from each of base + offsets[0], offsets[4], and so on. */
VECTOR_INLINE native load_quads(const uint8_t *base, const uint32_t *offsets)
{
#if VECTOR_LANES == 16
    native quads = _mm512_castsi128_si512(load_quad(base + offsets[0]));
    quads = _mm512_inserti32x4(quads, load_quad(base + offsets[4]), 1);
    quads = _mm512_inserti32x4(quads, load_quad(base + offsets[8]), 2);
    return _mm512_inserti32x4(quads, load_quad(base + offsets[12]), 3);
#elif VECTOR_LANES == 8
    return _mm256_set_m128i(load_quad(base + offsets[4]), load_quad(base + offsets[0]));
#else
    return load_quad(base + offsets[0]);
#endif
}

/* Transposes each square of four by four words. */
VECTOR_INLINE void transpose_quads(native quads[4])
{
    native low_01 = SIMD(unpacklo_epi32)(quads[0], quads[1]);
    native low_23 = SIMD(unpacklo_epi32)(quads[2], quads[3]);
    native high_01 = SIMD(unpackhi_epi32)(quads[0], quads[1]);
    native high_23 = SIMD(unpackhi_epi32)(quads[2], quads[3]);
    quads[0] = SIMD(unpacklo_epi64)(low_01, low_23);
    quads[1] = SIMD(unpackhi_epi64)(low_01, low_23);
    quads[2] = SIMD(unpacklo_epi64)(high_01, high_23);
    quads[3] = SIMD(unpackhi_epi64)(high_01, high_23);
}

VECTOR_INLINE words read_part(const struct row *row, unsigned part)
{
    return ((const words *)row)[part];
}

/* The row's words at some lanes. */
VECTOR_INLINE words read_lanes(const struct row *row, words lanes)
{
#if VECTOR_LANES == 16
    return (words)_mm512_permutex2var_epi32((native)read_part(row, 0), (native)lanes,
                                            (native)read_part(row, 1));
#else
    words found = lanes;
    for (unsigned i = 0; i < VECTOR_LANES; i++)
        found[i] = row->lane[lanes[i]];
    return found;
#endif
}

VECTOR_INLINE void write_part(struct row *row, uint32_t lanes, unsigned part, words value)
{
    words *target = (words *)row + part;
    *target = lanes == ALL_LANES ? value : pick_lanes(lanes, part, value, *target);
}

#endif
