/* Values that come from the machine and not from registers or memory: %tid and its kin, the active
 * mask, and the addresses that are known only while a kernel runs. */
#include <string.h>

#include "common/clock.h"
#include "common/util.h"
#include "tests/simgpu/interp/machine.h"

enum special {
    /* Those with x, y and z take three numbers each. */
    THREAD = 0,
    BLOCK_DIM = 3,
    BLOCK = 6,
    GRID_DIM = 9,
    LANE = 12,
    LANES_EQUAL,
    LANES_BELOW,
    LANES_UP_TO,
    LANES_ABOVE,
    LANES_FROM,
    /* The rest are the same for every lane. */
    WARP,
    WARP_LIMIT,
    SM,
    SM_COUNT,
    GRID,
    CLOCK,
    CLOCK_HIGH,
    TIMER,
    TIMER_HIGH,
    DYNAMIC_SHARED_BYTES,
    TOTAL_SHARED_BYTES,
    ENVIRONMENT /* and the three after it */
};

enum {
    WARPS_PER_SM = 64
};

static const struct {
    const char *name;
    enum special special;
} names[] = {
    {"%tid", THREAD},
    {"%ntid", BLOCK_DIM},
    {"%ctaid", BLOCK},
    {"%nctaid", GRID_DIM},
    {"%laneid", LANE},
    {"%lanemask_eq", LANES_EQUAL},
    {"%lanemask_lt", LANES_BELOW},
    {"%lanemask_le", LANES_UP_TO},
    {"%lanemask_gt", LANES_ABOVE},
    {"%lanemask_ge", LANES_FROM},
    {"%warpid", WARP},
    {"%nwarpid", WARP_LIMIT},
    {"%smid", SM},
    {"%nsmid", SM_COUNT},
    {"%gridid", GRID},
    {"%clock", CLOCK},
    {"%clock64", CLOCK},
    {"%clock_hi", CLOCK_HIGH},
    {"%globaltimer", TIMER},
    {"%globaltimer_lo", TIMER},
    {"%globaltimer_hi", TIMER_HIGH},
    {"%dynamic_smem_size", DYNAMIC_SHARED_BYTES},
    {"%total_smem_size", TOTAL_SHARED_BYTES},
    {"%envreg0", ENVIRONMENT},
    {"%envreg1", ENVIRONMENT + 1},
    {"%envreg2", ENVIRONMENT + 2},
    {"%envreg3", ENVIRONMENT + 3},
};

int special_find(const char *name, const char *component)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(names[i].name, name) != 0)
            continue;
        if (names[i].special >= LANE)
            return component ? -1 : (int)names[i].special;
        if (component && component[0] >= 'x' && component[0] <= 'z' && !component[1])
            return (int)names[i].special + component[0] - 'x';
    }
    return -1;
}

static uint64_t uniform_value(const struct warp *warp, unsigned special)
{
    const struct interp_block *block = warp->block;
    const struct interp_launch *launch = block->launch;
    switch (special) {
    case BLOCK_DIM ... BLOCK_DIM + 2:
        return launch->block_dim[special - BLOCK_DIM];
    case BLOCK ... BLOCK + 2:
        return block->place.index[special - BLOCK];
    case GRID_DIM ... GRID_DIM + 2:
        return launch->grid_dim[special - GRID_DIM];
    case WARP:
        return warp->actor.warp;
    case WARP_LIMIT:
        return WARPS_PER_SM;
    case SM:
        return block->place.sm;
    case SM_COUNT:
        return launch->sm_count;
    case GRID:
        return launch->grid_id;
    case CLOCK: /* a cycle is a nanosecond */
        return clock_now_ns();
    case CLOCK_HIGH:
        return clock_now_ns() >> 32;
    case TIMER:
        return clock_wall_ns();
    case TIMER_HIGH:
        return clock_wall_ns() >> 32;
    case DYNAMIC_SHARED_BYTES:
        return launch->dynamic_shared_bytes;
    case TOTAL_SHARED_BYTES:
        return block->shared.bytes;
    default:
        return launch->environment[special - ENVIRONMENT];
    }
}

static uint32_t lane_value(unsigned special, uint32_t lane)
{
    uint32_t own = 1U << lane, below = own - 1;
    const uint32_t values[] = {lane, own, below, below | own, ~(below | own), ~below};
    return values[special - LANE];
}

static void fill_row(struct row *row, uint32_t lanes, uint32_t value)
{
    if (lanes == ALL_LANES)
        for (uint32_t lane = 0; lane < LANES; lane++)
            row->lane[lane] = value;
    else
        FOR_EACH_LANE (lane, lanes)
            row->lane[lane] = value;
}

static bool write_uniform(const struct op *op, struct warp *warp, uint32_t lanes, uint64_t value)
{
    if (op->operand[0].high != SLOT_SINK)
        fill_row(&warp->rows[op->operand[0].high], lanes, (uint32_t)(value >> 32));
    fill_row(&warp->rows[op->operand[0].low], lanes, (uint32_t)value);
    return true;
}

bool special_read(const struct op *op, struct warp *warp, uint32_t lanes)
{
    unsigned special = op->mode;
    if (special >= BLOCK_DIM && (special < LANE || special >= WARP))
        return write_uniform(op, warp, lanes, uniform_value(warp, special));
    FOR_EACH_LANE (lane, lanes)
        lane_write(warp, op->operand[0], lane,
                   special < BLOCK_DIM ? warp->thread_index[special].lane[lane]
                                       : lane_value(special, lane));
    return true;
}

bool special_active_mask(const struct op *op, struct warp *warp, uint32_t lanes)
{
    return write_uniform(op, warp, lanes, lanes);
}

bool special_local_address(const struct op *op, struct warp *warp, uint32_t lanes)
{
    return write_uniform(op, warp, lanes, warp->at.stack + (uint64_t)op->offset);
}

bool special_dynamic_shared(const struct op *op, struct warp *warp, uint32_t lanes)
{
    return write_uniform(op, warp, lanes, warp->block->launch->kernel->code->dynamic_shared_start);
}

bool special_trap(const struct op *op, struct warp *warp, uint32_t lanes)
{
    return warp_fault(warp, op, first_lane(lanes), FAULT_TRAP, "trap");
}

bool special_unsupported(const struct op *op, struct warp *warp, uint32_t lanes)
{
    return warp_fault(warp, op, first_lane(lanes), FAULT_ILLEGAL_INSTRUCTION, "%s", op->complaint);
}
