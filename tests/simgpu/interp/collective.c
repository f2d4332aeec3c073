/* What each warp-wide operation computes, once warp->members have met and shown their values. */
#include "tests/simgpu/interp/machine.h"
#include "tests/simgpu/interp/operation.h"

/* The lane that `lane` reads from, or -1 if that is outside its segment. */
static int shuffle_source(enum shuffle_mode mode, int lane, uint32_t b, uint32_t c)
{
    int amount = (int)(b & 31), segment = (int)(c >> 8 & 31);
    int lowest = lane & segment, bound = lowest | ((int)(c & 31) & ~segment);
    int source = lowest | (amount & ~segment);
    if (mode == SHUFFLE_UP)
        return lane - amount >= bound ? lane - amount : -1;
    if (mode == SHUFFLE_DOWN)
        source = lane + amount;
    if (mode == SHUFFLE_BUTTERFLY)
        source = lane ^ amount;
    return source <= bound ? source : -1;
}

bool collective_shuffle(const struct op *op, struct warp *warp, uint32_t lanes)
{
    const struct row *b = source_row(warp, op->operand[MEET_B].low);
    const struct row *c = source_row(warp, op->operand[MEET_C].low);
    struct row *result = &warp->rows[op->operand[MEET_RESULT].low];
    uint32_t garbage = warp->block->garbage * 0x01010101U, members = warp->members, in_range = 0;
    enum shuffle_mode mode = op->mode;
    FOR_EACH_LANE (lane, lanes) {
        int source = shuffle_source(mode, (int)lane, b->lane[lane], c->lane[lane]);
        in_range |= (uint32_t)(source >= 0) << lane;
        source = source >= 0 ? source : (int)lane;
        result->lane[lane] = members >> source & 1 ? (uint32_t)warp->shown[source] : garbage;
    }
    predicate_write(warp, op->operand[MEET_PREDICATE], lanes, in_range);
    return true;
}

static void write_results(const struct op *op, struct warp *warp, uint32_t lanes, uint32_t result,
                          bool predicate)
{
    struct row *row = &warp->rows[op->operand[MEET_RESULT].low];
    FOR_EACH_LANE (lane, lanes)
        row->lane[lane] = result;
    predicate_write(warp, op->operand[MEET_PREDICATE], lanes, predicate ? ALL_LANES : 0);
}

static uint32_t members_showing(const struct warp *warp, uint64_t value)
{
    uint32_t lanes = 0;
    FOR_EACH_LANE (lane, warp->members)
        lanes |= (uint32_t)(warp->shown[lane] == value) << lane;
    return lanes;
}

static bool vote_passes(enum vote_mode mode, bool are_all_for, bool is_any_for)
{
    if (mode == VOTE_UNIFORM)
        return are_all_for || !is_any_for;
    return mode == VOTE_ALL ? are_all_for : is_any_for;
}

bool collective_vote(const struct op *op, struct warp *warp, uint32_t lanes)
{
    uint32_t ballot = members_showing(warp, 1);
    write_results(op, warp, lanes, ballot, vote_passes(op->mode, ballot == warp->members, ballot));
    return true;
}

bool collective_barrier_vote(const struct op *op, struct warp *warp, uint32_t lanes)
{
    const struct barrier *barrier = &warp->block->released;
    write_results(op, warp, lanes, barrier->votes,
                  vote_passes(op->mode, barrier->votes == barrier->voters, barrier->votes));
    return true;
}

bool collective_match(const struct op *op, struct warp *warp, uint32_t lanes)
{
    for (uint32_t rest = lanes; rest;) {
        uint32_t equals = members_showing(warp, warp->shown[first_lane(rest)]);
        bool are_all_equal = equals == warp->members;
        write_results(op, warp, rest & equals, op->mode == VOTE_ANY || are_all_equal ? equals : 0,
                      are_all_equal);
        rest &= ~equals;
    }
    return true;
}

bool collective_reduce(const struct op *op, struct warp *warp, uint32_t lanes)
{
    enum ptx_type type = op->type[1];
    uint64_t total = warp->shown[first_lane(warp->members)];
    FOR_EACH_LANE (lane, warp->members & (warp->members - 1))
        total = op->compute(&(struct inputs){
            .op = op, .a = type_extend(type, total), .b = type_extend(type, warp->shown[lane])});
    write_results(op, warp, lanes, (uint32_t)total, false);
    return true;
}

/* Meeting was all that it was for. */
bool collective_sync(const struct op *op, struct warp *warp, uint32_t lanes)
{
    (void)op, (void)warp, (void)lanes;
    return true;
}
