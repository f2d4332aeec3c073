/* Nothing is guessed from a word's value. A register with several possible bases gets a tag, and a
 * word in memory must have only one. Where an argument is what stands in the way, it is fixed and
 * the analysis runs again. */
#include "ptxrewrite/relocation.h"

#include <errno.h>

struct planner {
    struct relocation *plan;
    struct addresses *addresses;
    uint64_t stuck_in_registers, stuck_in_memory; /* bases */
    uint32_t *untagged, untagged_count;           /* whose writers have yet to be looked at */
};

static void need_tag(struct planner *planner, uint32_t number)
{
    if (planner->plan->is_tagged[number] ||
        !value_is_ambiguous(&planner->addresses->values[number]))
        return;
    planner->plan->is_tagged[number] = true;
    planner->untagged[planner->untagged_count++] = number;
}

static void need_tag_of(struct planner *planner, const struct ptx_operand *operand)
{
    if (ptx_is_register(operand))
        need_tag(planner, ptx_register_number(operand));
}

static void plan_writer(struct planner *planner, uint32_t node, uint32_t number)
{
    struct addresses *addresses = planner->addresses;
    const struct ptx_instruction *writer = flow_instruction(addresses->flow, node);
    if (writer->operands->kind != PTX_OPERAND_NAME) {
        planner->stuck_in_registers |= addresses->values[number].bases;
        return;
    }
    struct value value = addresses_of_result(addresses, node, 0);
    const struct ptx_operand *carrier = addresses_carrier(addresses, node);
    if (!value_is_ambiguous(&value))
        return;
    if (carrier) {
        need_tag_of(planner, carrier);
    } else if (flow_is(writer, " selp ")) {
        need_tag_of(planner, &writer->operands[1]);
        need_tag_of(planner, &writer->operands[2]);
    } else {
        planner->stuck_in_registers |= value.bases;
    }
}

static void plan_registers(struct planner *planner)
{
    const struct flow *flow = planner->addresses->flow;
    memset(planner->plan->is_tagged, 0, flow->register_count * sizeof(bool));
    for (const struct node *node = flow->nodes; node->statement; node++) {
        FOR_EACH_LINK (alive, node->alive) {
            const struct value *value = &planner->addresses->values[alive->number];
            if (flow->registers[alive->number].is_invariant)
                continue;
            if (value->is_mangled)
                planner->stuck_in_registers |= value->bases;
            else
                need_tag(planner, alive->number);
        }
    }
    while (planner->untagged_count) {
        uint32_t number = planner->untagged[--planner->untagged_count];
        FOR_EACH_LINK (writer, flow->registers[number].writers)
            plan_writer(planner, writer->number, number);
    }
}

static void add_slot(struct planner *planner, struct slot slot)
{
    struct slot *slots = planner->plan->slots.items;
    for (size_t i = planner->plan->slots.count; i-- > 0;) {
        const struct target *other = &slots[i].span;
        if (!target_overlaps(other, &slot.span))
            continue;
        slot.span.start = other->start < slot.span.start ? other->start : slot.span.start;
        slot.span.end = other->end > slot.span.end ? other->end : slot.span.end;
        slots[i] = slots[--planner->plan->slots.count];
    }
    planner->addresses->flow->failed |= ARRAY_PUSH(&planner->plan->slots, slot) < 0;
}

static bool is_run_of_words(const struct target *span)
{
    return !span->is_any && span->start >= 0 && span->end <= INT32_MAX &&
           span->start % sizeof(uint64_t) == 0 && span->end % sizeof(uint64_t) == 0 &&
           ptx_variable_alignment(span->variable) >= sizeof(uint64_t) &&
           (span->variable->space == PTX_SPACE_SHARED || span->variable->space == PTX_SPACE_LOCAL);
}

static void plan_memory(struct planner *planner)
{
    const struct store *stores = planner->addresses->stores.items;
    size_t count = planner->addresses->stores.count;
    planner->plan->slots.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct value held = stores[i].value;
        for (size_t other = 0; held.bases && other < count; other++)
            if (addresses_stores_overlap(&stores[i], &stores[other]))
                value_join(&held, &stores[other].value);
        if (!held.bases)
            continue;
        if (held.is_mangled || value_is_ambiguous(&held) || !is_run_of_words(&stores[i].span))
            planner->stuck_in_memory |= held.bases;
        else
            add_slot(planner, (struct slot){stores[i].span, (uint32_t)__builtin_ctzll(held.bases)});
    }
}

static const char *describe(uint64_t bases)
{
    static const char *const names[BASE_FIRST_NAMED] = {
        [BASE_SHARED_WINDOW] = "a generic address in shared memory",
        [BASE_LOCAL_WINDOW] = "a generic address in local memory",
        [BASE_PARAMETER_WINDOW] = "a generic address in its parameters",
        [BASE_WORKSPACE] = "the address of the grid's workspace",
        [BASE_WORKSPACE_HIGH] = "the address of the grid's workspace",
        [BASE_WORKSPACE_LOW] = "the address of the grid's workspace",
        [BASE_PLACE] = "its place on the GPU, such as `%smid`,",
        [BASE_CLOCK] = "a reading of `%clock`",
    };
    unsigned base = (unsigned)__builtin_ctzll(bases);
    return base < BASE_SURPLUS ? names[base] : "the address of a variable";
}

static int explain(const struct planner *planner, struct error *why)
{
    if (planner->addresses->escaped)
        return error_set(why, -ENOTSUP, "may store %s to global memory",
                         describe(planner->addresses->escaped));
    if (planner->stuck_in_memory)
        return error_set(
            why, -ENOTSUP,
            "keeps %s in shared or local memory, where it cannot be told from other data",
            describe(planner->stuck_in_memory));
    if (planner->stuck_in_registers)
        return error_set(
            why, -ENOTSUP,
            "keeps a value across a safepoint that comes from %s and cannot be relocated",
            describe(planner->stuck_in_registers));
    return 0;
}

int relocation_plan(struct relocation *plan, struct addresses *addresses, struct error *why)
{
    struct flow *flow = addresses->flow;
    struct planner planner = {
        plan, addresses, .untagged = flow_allocate(flow, flow->register_count, sizeof(uint32_t))};
    plan->is_tagged = flow_allocate(flow, flow->register_count, sizeof(bool));
    do {
        addresses_follow(addresses);
        if (flow->failed || !plan->is_tagged || !planner.untagged)
            return -ENOMEM;
        planner.stuck_in_registers = planner.stuck_in_memory = 0;
        plan_registers(&planner);
        plan_memory(&planner);
    } while (
        addresses_fix_arguments(addresses, planner.stuck_in_registers | planner.stuck_in_memory));
    return flow->failed ? -ENOMEM : explain(&planner, why);
}
