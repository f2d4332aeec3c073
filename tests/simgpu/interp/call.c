/* Calls and returns. Each lane has stacks of its own, of slots and of local memory. Parameters and
 * results are copied between the two frames' local memory. */
#include <inttypes.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/interp/machine.h"

/* Runaway recursion ends here. */
enum {
    MAX_STACK_SLOTS = 1 << 15,
    MAX_STACK_BYTES = 512 << 10
};

static bool parcels_agree(const struct parcel *a, const struct parcel *b, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (a[i].bytes != b[i].bytes)
            return false;
    return true;
}

static bool signatures_agree(const struct signature *a, const struct signature *b)
{
    return a->result_count == b->result_count && a->parameter_count == b->parameter_count &&
           parcels_agree(a->results, b->results, a->result_count) &&
           parcels_agree(a->parameters, b->parameters, a->parameter_count);
}

static void copy_parcels(uint8_t *to_top, const struct parcel *to, const uint8_t *from_top,
                         const struct parcel *from, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        memcpy(to_top - to[i].depth, from_top - from[i].depth, to[i].bytes);
}

static const struct interp_function *function_at(const struct interp_module *module,
                                                 uint64_t address)
{
    if (address - FUNCTION_WINDOW >= module->function_count)
        return NULL;
    const struct interp_function *function = &module->functions[address - FUNCTION_WINDOW];
    return function->name && !function->is_kernel ? function : NULL;
}

static bool call_for_lane(const struct op *op, struct warp *warp, uint32_t lane)
{
    const struct interp_module *module = warp->block->module;
    uint64_t address = lane_read(warp, op->operand[0], lane);
    const struct interp_function *callee = function_at(module, address);
    if (!callee)
        return warp_fault(warp, op, lane, FAULT_INVALID_PC,
                          "call to 0x%" PRIx64 ", which is no function of this module", address);
    if (!signatures_agree(op->site, &callee->signature))
        return warp_fault(warp, op, lane, FAULT_INVALID_PC,
                          "the call's parameters or results are not those of %s", callee->name);
    struct position entry = {
        module->ops.items + callee->first_op, warp->at.frame + op->function->slot_count,
        (uint32_t)round_up(warp->at.stack, callee->local_alignment) + callee->local_bytes};
    if (entry.frame > MAX_STACK_SLOTS || entry.stack > MAX_STACK_BYTES)
        return warp_fault(warp, op, lane, FAULT_STACK, "stack overflow in %s", callee->name);
    if (warp_reserve(warp, entry.frame + callee->slot_count, entry.stack) < 0)
        return warp_fault(warp, op, lane, FAULT_OUT_OF_MEMORY, "no host memory for the stack");
    struct row *rows = warp->all_rows + entry.frame;
    rows[SLOT_CALL_OP].lane[lane] = (uint32_t)(op - module->ops.items);
    rows[SLOT_CALLER_FRAME].lane[lane] = warp->at.frame;
    rows[SLOT_CALLER_STACK].lane[lane] = warp->at.stack;
    warp->all_predicates[entry.frame + SLOT_TRUE] |= 1U << lane;
    warp->all_predicates[entry.frame + SLOT_FALSE] &= ~(1U << lane);
    if (op->site->parameter_count)
        copy_parcels(lane_local(warp, lane) + entry.stack, callee->signature.parameters,
                     lane_local(warp, lane) + warp->at.stack, op->site->parameters,
                     op->site->parameter_count);
    warp_park(warp, 1U << lane, entry);
    return true;
}

bool warp_call(const struct op *op, struct warp *warp, uint32_t lanes)
{
    FOR_EACH_LANE (lane, lanes)
        if (!call_for_lane(op, warp, lane))
            return false;
    return true;
}

bool warp_return(const struct op *op, struct warp *warp, uint32_t lanes)
{
    const struct row *rows = warp->rows;
    FOR_EACH_LANE (lane, lanes) {
        const struct op *call = warp->block->module->ops.items + rows[SLOT_CALL_OP].lane[lane];
        struct position back = {call + 1, rows[SLOT_CALLER_FRAME].lane[lane],
                                rows[SLOT_CALLER_STACK].lane[lane]};
        if (call->site->result_count)
            copy_parcels(lane_local(warp, lane) + back.stack, call->site->results,
                         lane_local(warp, lane) + warp->at.stack, op->function->signature.results,
                         call->site->result_count);
        warp_park(warp, 1U << lane, back);
    }
    return true;
}
