/* shfl.sync for a whole warp that is already together, which is how reductions use it. */
#ifndef PKFT_SIMGPU_INTERP_VECTOR_SHUFFLE_H
#define PKFT_SIMGPU_INTERP_VECTOR_SHUFFLE_H

#include "tests/simgpu/interp/vector.h"

VECTOR_INLINE bool names_all_lanes(const struct row *masks)
{
    words missing = splat(0);
    FOR_EACH_PART (part)
        missing |= ~read_part(masks, part);
    return !lanes_where(missing != 0, 0);
}

/* As shuffle_source() in collective.c. */
VECTOR_INLINE ints shuffle_sources(enum shuffle_mode mode, ints lanes, ints b, ints c)
{
    ints amount = b & 31, segment = c >> 8 & 31;
    ints lowest = lanes & segment, bound = lowest | (c & 31 & ~segment);
    ints sources = lowest | (amount & ~segment);
    if (mode == SHUFFLE_UP)
        return (lanes - amount) | (lanes - amount < bound);
    if (mode == SHUFFLE_DOWN)
        sources = lanes + amount;
    if (mode == SHUFFLE_BUTTERFLY)
        sources = lanes ^ amount;
    return sources | (sources > bound);
}

VECTOR_FUNCTION bool shuffle_whole_warp(const struct op *op, struct warp *warp)
{
    if (!names_all_lanes(source_row(warp, op->operand[MEET_MASK].low)))
        return false;
    const struct row values = *source_row(warp, op->operand[MEET_VALUE].low);
    const struct row *b = source_row(warp, op->operand[MEET_B].low);
    const struct row *c = source_row(warp, op->operand[MEET_C].low);
    uint32_t in_range = 0;
    FOR_EACH_PART (part) {
        ints sources = shuffle_sources(op->mode, (ints)lane_numbers(part), (ints)read_part(b, part),
                                       (ints)read_part(c, part));
        in_range |= lanes_where(sources >= 0, part);
        write_part(&warp->rows[op->operand[MEET_RESULT].low], ALL_LANES, part,
                   read_lanes(&values, pick(sources >= 0, (words)sources, lane_numbers(part))));
    }
    predicate_write(warp, op->operand[MEET_PREDICATE], ALL_LANES, in_range);
    return true;
}

#endif
