/* Runs an operation lane by lane, and chooses the vector handlers that replace this for the common
 * ones. */
#include <fenv.h>

#include "tests/simgpu/interp/machine.h"
#include "tests/simgpu/interp/operation.h"

static const int host_rounding[] = {[ROUND_NEAREST] = FE_TONEAREST,
                                    [ROUND_ZERO] = FE_TOWARDZERO,
                                    [ROUND_DOWN] = FE_DOWNWARD,
                                    [ROUND_UP] = FE_UPWARD};

/* Reads an operand with all that is the same for each lane worked out once. */
struct reader {
    const uint32_t *low, *high;
    uint64_t mask, sign;
};

static ALWAYS_INLINE struct reader reader_for(const struct op *op, const struct warp *warp,
                                              unsigned index)
{
    return (struct reader){source_row(warp, op->operand[index].low)->lane,
                           source_row(warp, op->operand[index].high)->lane,
                           type_mask(op->type[index]), type_sign(op->type[index])};
}

static ALWAYS_INLINE uint64_t read_extended(const struct reader *reader, uint32_t lane)
{
    uint64_t bits = reader->low[lane] | (uint64_t)reader->high[lane] << 32;
    return ((bits & reader->mask) ^ reader->sign) - reader->sign;
}

static void compute_all(const struct op *op, const struct warp *warp, uint32_t lanes,
                        uint64_t results[LANES])
{
    struct reader a = reader_for(op, warp, 1), b = reader_for(op, warp, 2),
                  c = reader_for(op, warp, 3), d = reader_for(op, warp, 4);
    if (op->rounding != ROUND_NEAREST)
        fesetround(host_rounding[op->rounding]);
    FOR_EACH_LANE (lane, lanes) {
        struct inputs in = {op, read_extended(&a, lane), read_extended(&b, lane),
                            read_extended(&c, lane), read_extended(&d, lane)};
        results[lane] = op->compute(&in);
    }
    if (op->rounding != ROUND_NEAREST)
        fesetround(FE_TONEAREST);
}

bool lanes_compute(const struct op *op, struct warp *warp, uint32_t lanes)
{
    uint64_t results[LANES];
    uint64_t mask = type_mask(op->type[0]), sign = type_sign(op->type[0]);
    compute_all(op, warp, lanes, results);
    FOR_EACH_LANE (lane, lanes)
        lane_write(warp, op->operand[0], lane, ((results[lane] & mask) ^ sign) - sign);
    return true;
}

bool lanes_test(const struct op *op, struct warp *warp, uint32_t lanes)
{
    uint64_t results[LANES];
    uint32_t bits = 0;
    compute_all(op, warp, lanes, results);
    FOR_EACH_LANE (lane, lanes)
        bits |= (uint32_t)(results[lane] != 0) << lane;
    predicate_write(warp, op->operand[0], lanes, bits);
    return true;
}

static const struct vector_kit *chosen_kit;

static const struct vector_kit *kit_if_supported(enum interp_variant variant)
{
    __builtin_cpu_init();
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi");
    bool has_avx512 =
        has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    if (variant == INTERP_AVX512)
        return has_avx512 ? &vector_kit_avx512 : NULL;
    if (variant == INTERP_AVX2)
        return has_avx2 ? &vector_kit_avx2 : NULL;
    return variant == INTERP_BASELINE ? &vector_kit_baseline : NULL;
}

bool interp_use_variant(enum interp_variant variant)
{
    const struct vector_kit *kit = kit_if_supported(variant);
    if (kit)
        chosen_kit = kit;
    return kit != NULL;
}

const struct vector_kit *vector_kit_in_use(void)
{
    const struct vector_kit *kit = chosen_kit;
    for (int variant = INTERP_VARIANT_COUNT - 1; !kit; variant--)
        kit = kit_if_supported(variant);
    return kit;
}
