/* Runs a warp. Lanes at one position run together; when they part, those furthest behind go first,
 * which brings them together again. Lanes that spin, sleep or loop for long let the others have a
 * turn, so that each makes progress whatever the others wait for. */
#include <string.h>
#include <xmmintrin.h>

#include "common/clock.h"
#include "common/util.h"
#include "tests/simgpu/interp/machine.h"

enum {
    LAPS_PER_TURN = 1024,
    /* Rounds to nearest, keeps subnormals and masks exceptions. */
    MXCSR_DEFAULT = 0x1f80,
    MXCSR_STATUS = 0x3f
};

/* What a step returns when the warp has no reason to stop. */
#define GO_ON INTERP_BUDGET

void warp_enter_frame(struct warp *warp, struct position position)
{
    warp->at = position;
    warp->rows = warp->all_rows + position.frame;
    warp->predicates = warp->all_predicates + position.frame;
}

void warp_park(struct warp *warp, uint32_t lanes, struct position position)
{
    FOR_EACH_LANE (lane, lanes)
        warp->parked[lane] = position;
    warp->active &= ~lanes;
}

static void park_at(struct warp *warp, uint32_t lanes, const struct op *op)
{
    warp_park(warp, lanes, (struct position){op, warp->at.frame, warp->at.stack});
}

uint32_t warp_lanes_beside(const struct warp *warp, uint32_t lanes, uint32_t lane)
{
    struct position here = warp->parked[lane];
    uint32_t beside = 0;
    FOR_EACH_LANE (other, lanes) {
        const struct position *there = &warp->parked[other];
        beside |= (uint32_t)(there->op == here.op && there->frame == here.frame &&
                             there->stack == here.stack)
                  << other;
    }
    return beside;
}

static bool is_behind(const struct position *a, const struct position *b)
{
    return a->frame == b->frame ? a->op < b->op : a->frame > b->frame;
}

static uint32_t furthest_behind(const struct warp *warp, uint32_t lanes)
{
    uint32_t leader = first_lane(lanes);
    FOR_EACH_LANE (lane, lanes & ~warp_lanes_beside(warp, lanes, leader))
        if (is_behind(&warp->parked[lane], &warp->parked[leader]))
            leader = lane;
    return leader;
}

static uint32_t ready_lanes(const struct warp *warp)
{
    return warp->alive & ~warp->waiting;
}

/* Some lane is ready, and all are parked. */
static void activate_next_lanes(struct warp *warp)
{
    uint32_t ready = ready_lanes(warp);
    if (!(ready & ~warp->deferred))
        warp->deferred = warp->idle = 0;
    uint32_t leader = furthest_behind(warp, ready & ~warp->deferred);
    warp_enter_frame(warp, warp->parked[leader]);
    warp->active = warp_lanes_beside(warp, ready, leader);
    warp->deferred &= ~warp->active;
    warp->idle &= ~warp->active;
    warp->laps = warp->active == ready ? 0 : warp->laps;
    warp->reconverge = NULL;
    FOR_EACH_LANE (lane, ready & ~warp->active) {
        const struct position *other = &warp->parked[lane];
        if (other->frame == warp->at.frame && other->op > warp->at.op &&
            (!warp->reconverge || other->op < warp->reconverge))
            warp->reconverge = other->op;
    }
}

/* Ends the turn of `lanes`, which are parked. */
static void defer(struct warp *warp, uint32_t lanes)
{
    warp->deferred |= lanes;
    warp->laps = 0;
}

/* The same for lanes that have nothing to do; `reason` stops the warp if no others have either. */
static enum interp_stop rest(struct warp *warp, uint32_t lanes, enum interp_stop reason)
{
    defer(warp, lanes);
    warp->idle |= lanes;
    return ready_lanes(warp) & ~warp->idle ? GO_ON : reason;
}

/* Whether the lap that just ended polled, and used and saw the same as a recent one. */
static bool lap_was_in_vain(struct warp *warp)
{
    if (!warp->has_polled)
        return false;
    bool is_repeat = false;
    for (uint32_t i = 0; i < POLL_HISTORY && i < warp->poll_count; i++)
        is_repeat |= warp->past_traces[i] == warp->trace;
    if (!is_repeat)
        warp->past_traces[warp->poll_count++ % POLL_HISTORY] = warp->trace;
    warp->trace = 0;
    warp->has_polled = false;
    return is_repeat;
}

static enum interp_stop branch(const struct op *op, struct warp *warp, uint32_t lanes)
{
    const struct op *target = warp->block->module->ops.items + op->target;
    bool is_spinning = target <= op && lap_was_in_vain(warp);
    bool ends_turn = target <= op && lanes != ready_lanes(warp) && ++warp->laps >= LAPS_PER_TURN;
    bool overtakes = warp->reconverge && target > warp->reconverge;
    if (lanes == warp->active && !is_spinning && !ends_turn && !overtakes) {
        warp->at.op = target;
        return GO_ON;
    }
    park_at(warp, lanes, target);
    park_at(warp, warp->active, op + 1);
    if (ends_turn)
        defer(warp, lanes);
    return is_spinning ? rest(warp, lanes, INTERP_SPINNING) : GO_ON;
}

static bool branch_by_table(const struct op *op, struct warp *warp, uint32_t lanes)
{
    FOR_EACH_LANE (lane, lanes) {
        uint32_t index = (uint32_t)lane_read(warp, op->operand[0], lane);
        if (index >= op->target_count)
            return warp_fault(warp, op, lane, FAULT_INVALID_PC, "brx.idx has no target %u", index);
        park_at(warp, 1U << lane, warp->block->module->ops.items + op->targets[index]);
    }
    if (++warp->laps >= LAPS_PER_TURN)
        defer(warp, lanes);
    return true;
}

static enum interp_stop go_to_sleep(const struct op *op, struct warp *warp, uint32_t lanes)
{
    /* The ISA bounds a sleep at a millisecond. */
    uint64_t ns = min_u64(lane_read(warp, op->operand[0], first_lane(lanes)), MILLISECOND);
    warp->outcome->wake_ns = clock_now_ns() + ns;
    park_at(warp, lanes, op + 1);
    return rest(warp, lanes, INTERP_SLEEPING);
}

/* Runs an op that is not plain. It moves warp->at on, or else parks all of the active lanes. */
static enum interp_stop steer(const struct op *op, struct warp *warp, uint32_t lanes)
{
    warp->at.op = op + 1;
    if (!lanes)
        return GO_ON;
    if (op->kind == OP_BRANCH)
        return branch(op, warp, lanes);
    if (op->kind == OP_COLLECTIVE || op->kind == OP_BARRIER)
        return warp_meet(op, warp, lanes) ? GO_ON : INTERP_FAULT;
    park_at(warp, warp->active & ~lanes, op + 1);
    switch (op->kind) {
    case OP_BRANCH_TABLE:
        return branch_by_table(op, warp, lanes) ? GO_ON : INTERP_FAULT;
    case OP_CALL:
        return warp_call(op, warp, lanes) ? GO_ON : INTERP_FAULT;
    case OP_RETURN:
        return warp_return(op, warp, lanes) ? GO_ON : INTERP_FAULT;
    case OP_SLEEP:
        return go_to_sleep(op, warp, lanes);
    default:
        warp_exit_lanes(warp, lanes);
        return GO_ON;
    }
}

/* Runs the active lanes up to the next op that is not plain, and through it. The decoder has
 * checked all that this reads, and it is the hottest loop. */
__attribute__((no_sanitize("address", "undefined"))) static enum interp_stop
run_stretch(struct warp *warp)
{
    const struct op *op = warp->at.op, *reconverge = warp->reconverge;
    const uint32_t *predicates = warp->predicates;
    uint32_t active = warp->active, first_ordinal = op->ordinal;
    for (; op != reconverge && op->kind == OP_PLAIN; op++) {
        uint32_t lanes = active & (predicates[op->guard] ^ op->guard_flip);
        if (lanes && !op->run(op, warp, lanes))
            return INTERP_FAULT;
    }
    warp->outcome->instructions += op->ordinal - first_ordinal + (op != reconverge);
    if (op != reconverge)
        return steer(op, warp, active & (predicates[op->guard] ^ op->guard_flip));
    park_at(warp, active, op);
    return GO_ON;
}

static enum interp_stop run(struct warp *warp, uint64_t budget)
{
    uint64_t start = warp->outcome->instructions;
    for (;;) {
        if (!warp->active) {
            if (!ready_lanes(warp))
                return warp->alive ? INTERP_BARRIER : INTERP_DONE;
            activate_next_lanes(warp);
        }
        if (warp->outcome->instructions - start > budget)
            return INTERP_BUDGET;
        enum interp_stop stop = run_stretch(warp);
        if (stop != GO_ON)
            return stop;
    }
}

static void drop_stale_windows(struct interp_block *block)
{
    const struct interp_device *device = block->launch->device;
    if (block->cached_device == device && block->cached_generation == device->generation)
        return;
    memset(block->cache, 0, sizeof block->cache);
    block->cached_device = device;
    block->cached_generation = device->generation;
}

enum interp_stop interp_warp_run(struct interp_block *block, unsigned warp, uint64_t budget,
                                 struct interp_outcome *outcome)
{
    /* The program may have set this thread to flush subnormals or to round another way. */
    unsigned callers_mxcsr = _mm_getcsr();
    bool is_default = (callers_mxcsr & ~(unsigned)MXCSR_STATUS) == MXCSR_DEFAULT;
    if (!is_default)
        _mm_setcsr(MXCSR_DEFAULT);
    drop_stale_windows(block);
    block->warps[warp].outcome = outcome;
    enum interp_stop stop = run(&block->warps[warp], budget);
    if (!is_default)
        _mm_setcsr(callers_mxcsr);
    return stop;
}
