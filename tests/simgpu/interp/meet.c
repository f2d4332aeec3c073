/* Makes lanes wait for each other at warp-wide operations, and warps at barriers. As on sm_70 and
 * later, lanes may meet from different instructions, and nobody waits for a thread that has exited.
 */
#include "tests/simgpu/interp/machine.h"

/* Runs the op that each of `members` waits at, and lets them go on. All lanes are parked. */
static void complete(struct warp *warp, uint32_t members)
{
    warp->members = members;
    for (uint32_t rest = members; rest;) {
        uint32_t lanes = warp_lanes_beside(warp, rest, first_lane(rest));
        struct position position = warp->parked[first_lane(rest)];
        warp_enter_frame(warp, position);
        position.op->run(position.op, warp, lanes);
        position.op++;
        warp_park(warp, lanes, position);
        rest &= ~lanes;
    }
    warp->waiting &= ~members;
}

static void release_if_full(struct interp_block *block, int number)
{
    struct barrier *barrier = &block->barriers[number];
    uint32_t expected = barrier->expected ? barrier->expected : block->live_warps * LANES;
    if (barrier->arrived == 0 || barrier->arrived < expected)
        return;
    block->released = *barrier;
    *barrier = (struct barrier){0};
    for (struct warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        if (warp->barrier == number) {
            warp->barrier = NO_BARRIER;
            complete(warp, warp->alive);
        }
    }
}

/* Every live lane of the warp waits at the same barrier. */
static void arrive(struct warp *warp)
{
    uint32_t leader = first_lane(warp->alive);
    int number = (int)warp->wait_key[leader];
    struct barrier *barrier = &warp->block->barriers[number];
    const struct op *op = warp->parked[leader].op;
    warp_enter_frame(warp, warp->parked[leader]);
    barrier->expected = (uint32_t)lane_read(warp, op->operand[MEET_C], leader);
    barrier->arrived += LANES;
    FOR_EACH_LANE (lane, warp->alive) {
        barrier->voters++;
        barrier->votes += warp->shown[lane] != 0;
    }
    if (op->flags & FLAG_ARRIVE)
        complete(warp, warp->alive);
    else
        warp->barrier = number;
    release_if_full(warp->block, number);
}

static bool have_all_met(const struct warp *warp, uint32_t leader, uint32_t members)
{
    if (members & ~warp->waiting)
        return false;
    FOR_EACH_LANE (lane, members)
        if (warp->wait_mask[lane] != warp->wait_mask[leader] ||
            warp->wait_key[lane] != warp->wait_key[leader])
            return false;
    return true;
}

static void complete_meetings(struct warp *warp)
{
    for (uint32_t rest = warp->waiting; rest;) {
        uint32_t leader = first_lane(rest), members = warp->wait_mask[leader] & warp->alive;
        rest &= ~(1U << leader);
        if (!have_all_met(warp, leader, members))
            continue;
        rest &= ~members;
        if (warp->parked[leader].op->kind == OP_BARRIER)
            arrive(warp);
        else
            complete(warp, members);
    }
}

/* A barrier's key is its number. The decoder gives each kind of collective a key in `target`. */
static bool set_wait_keys(const struct op *op, struct warp *warp, uint32_t lanes)
{
    const struct row *numbers = source_row(warp, op->operand[MEET_B].low);
    const struct row *counts = source_row(warp, op->operand[MEET_C].low);
    const struct row *masks = source_row(warp, op->operand[MEET_MASK].low);
    FOR_EACH_LANE (lane, lanes) {
        if (!(masks->lane[lane] >> lane & 1))
            return warp_fault(warp, op, lane, FAULT_ILLEGAL_INSTRUCTION,
                              "the member mask 0x%08x leaves out its own lane", masks->lane[lane]);
        if (op->kind == OP_BARRIER &&
            (numbers->lane[lane] >= BARRIER_COUNT || counts->lane[lane] % LANES))
            return warp_fault(warp, op, lane, FAULT_ILLEGAL_INSTRUCTION,
                              "there is no barrier %u for %u threads", numbers->lane[lane],
                              counts->lane[lane]);
        warp->wait_mask[lane] = masks->lane[lane];
        warp->wait_key[lane] =
            op->kind == OP_BARRIER ? numbers->lane[lane] : BARRIER_COUNT + op->target;
    }
    return true;
}

static bool are_all_here(const struct op *op, const struct warp *warp, uint32_t lanes)
{
    const struct row *masks = source_row(warp, op->operand[MEET_MASK].low);
    uint32_t mask = masks->lane[first_lane(lanes)], differences = 0;
    if (op->operand[MEET_MASK].low >= 0)
        FOR_EACH_LANE (lane, lanes)
            differences |= masks->lane[lane] ^ mask;
    return !differences && (mask & warp->alive) == lanes;
}

static void show_values(const struct op *op, struct warp *warp, uint32_t lanes)
{
    const struct row *low = source_row(warp, op->operand[MEET_VALUE].low);
    const struct row *high = source_row(warp, op->operand[MEET_VALUE].high);
    FOR_EACH_LANE (lane, lanes)
        warp->shown[lane] = low->lane[lane] | (uint64_t)high->lane[lane] << 32;
}

bool warp_meet(const struct op *op, struct warp *warp, uint32_t lanes)
{
    if (lanes == ALL_LANES && op->run_whole_warp && op->run_whole_warp(op, warp))
        return true;
    show_values(op, warp, lanes);
    if (op->kind == OP_COLLECTIVE && are_all_here(op, warp, lanes)) {
        warp->members = lanes;
        return op->run(op, warp, lanes);
    }
    if (!set_wait_keys(op, warp, lanes))
        return false;
    warp_park(warp, lanes, (struct position){op, warp->at.frame, warp->at.stack});
    warp_park(warp, warp->active, (struct position){op + 1, warp->at.frame, warp->at.stack});
    warp->waiting |= lanes;
    complete_meetings(warp);
    return true;
}

void warp_exit_lanes(struct warp *warp, uint32_t lanes)
{
    struct interp_block *block = warp->block;
    warp->alive &= ~lanes;
    warp->active = 0;
    if (warp->alive) {
        complete_meetings(warp);
        return;
    }
    block->live_warps--;
    for (int number = 0; number < BARRIER_COUNT && block->live_warps; number++)
        release_if_full(block, number);
}
