/* An abstract interpretation that ignores the order of instructions, which costs little because
 * compilers give nearly every value a register of its own. */
#include "ptxrewrite/addresses.h"

#include <stdlib.h>

#include "common/util.h"
#include "ptxrewrite/variables.h"

#define WINDOWS                                                                                    \
    (BASE_BIT(BASE_SHARED_WINDOW) | BASE_BIT(BASE_LOCAL_WINDOW) | BASE_BIT(BASE_PARAMETER_WINDOW))
#define WORKSPACE_HALVES (BASE_BIT(BASE_WORKSPACE_HIGH) | BASE_BIT(BASE_WORKSPACE_LOW))

static const struct value number = {.is_number = true};

static struct value based(uint32_t base)
{
    return (struct value){.bases = BASE_BIT(base),
                          .is_mangled = base > BASE_WORKSPACE && base < BASE_FIRST_NAMED};
}

/* An argument that is no base is compared whole before a resume. */
static struct value named(struct addresses *addresses, const struct ptx_variable *variable,
                          int64_t offset)
{
    uint32_t base = BASE_FIRST_NAMED;
    while (base < addresses->base_count &&
           (addresses->bases[base].variable != variable || addresses->bases[base].offset != offset))
        base++;
    if (base == BASE_LIMIT)
        return variable->space == PTX_SPACE_PARAM ? number : based(BASE_SURPLUS);
    if (base == addresses->base_count)
        addresses->bases[addresses->base_count++] = (struct base){variable, offset, 0};
    return addresses->bases[base].fixed_bits == UINT64_MAX ? number : based(base);
}

static bool is_dynamic_shared(const struct ptx_variable *variable)
{
    return variable->space == PTX_SPACE_SHARED && variable->linkage == PTX_LINKAGE_EXTERN;
}

/* Gives its bit among a target's candidates. */
static uint64_t note_variable(struct addresses *addresses, const struct ptx_variable *variable)
{
    size_t index = 0;
    if (variable->space != PTX_SPACE_SHARED && variable->space != PTX_SPACE_LOCAL)
        return 0;
    while (index < addresses->variables.count && addresses->variables.items[index] != variable)
        index++;
    if (index == addresses->variables.count)
        addresses->flow->failed |= ARRAY_PUSH(&addresses->variables, variable) < 0;
    return UINT64_C(1) << index % 64;
}

static struct value address_of(struct addresses *addresses, const struct ptx_variable *variable)
{
    if (variable->space == PTX_SPACE_GLOBAL)
        return named(addresses, variable, 0);
    if (is_dynamic_shared(variable))
        variable = addresses->dynamic_shared = addresses->dynamic_shared ?: variable;
    uint64_t candidates = note_variable(addresses, variable);
    uint64_t bytes = is_dynamic_shared(variable) ? UINT64_MAX : ptx_variable_bytes(variable);
    return (struct value){.is_number = true,
                          .target = {variable, .candidates = candidates, .is_exact = true,
                                     .end = (int64_t)min_u64(bytes, INT64_MAX)}};
}

static struct value special(const char *name)
{
    if (strcmp(name, "%envreg1") == 0)
        return based(BASE_WORKSPACE_HIGH);
    if (strcmp(name, "%envreg2") == 0)
        return based(BASE_WORKSPACE_LOW);
    if (flow_is_among(name, " %smid %warpid %gridid %nsmid ") || strncmp(name, "%envreg", 7) == 0)
        return based(BASE_PLACE);
    return flow_is_among(name, " %clock %clock64 %clock_hi ") ? based(BASE_CLOCK) : number;
}

static struct value mangle(struct addresses *addresses, const struct ptx_operand *operands,
                           uint32_t count);

struct value addresses_of_operand(struct addresses *addresses, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_INTEGER)
        return operand->value ? number : (struct value){.is_zero = true};
    if (operand->kind == PTX_OPERAND_ADDRESS && operand->count == 1)
        return addresses_of_operand(addresses, operand->items);
    if (operand->kind != PTX_OPERAND_NAME)
        return mangle(addresses, operand->items, operand->count);
    if (operand->binding != PTX_BINDING_VARIABLE)
        return special(operand->name);

    struct value value = ptx_is_register(operand) ? addresses->values[ptx_register_number(operand)]
                                                  : address_of(addresses, operand->variable);
    target_add(&value.target, &(struct target){0}, &operand->value);
    return value_is_known(&value) || !addresses->is_settling ? value : number;
}

/* Arithmetic */

/* For an instruction that does anything with its operands. */
static struct value mangle(struct addresses *addresses, const struct ptx_operand *operands,
                           uint32_t count)
{
    struct value result = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct value value = addresses_of_operand(addresses, &operands[i]);
        if (!value_is_known(&value))
            return value;
        addresses->suspects |= value.is_mangled ? 0 : value.bases;
        result.bases |= value.bases;
        target_add(&result.target, &value.target, NULL);
    }
    result.is_mangled = result.bases != 0;
    result.is_number = !result.is_mangled;
    return result;
}

static struct value sum(struct addresses *addresses, struct value a, struct value b,
                        const int64_t *constant)
{
    if (!value_is_known(&a) || !value_is_known(&b))
        return (struct value){0};
    struct value result = b.bases ? b : a;
    result.target = a.target;
    target_add(&result.target, &b.target, constant);
    result.is_zero = false;
    if (a.bases && b.bases) {
        addresses->suspects |= a.is_mangled || b.is_mangled ? 0 : a.bases | b.bases;
        result.bases |= a.bases;
        result.is_mangled = true;
    } else if (!result.bases) {
        result.is_number = true;
        result.is_loaded |= b.is_loaded;
        result.is_kept |= b.is_kept;
    }
    return result;
}

static const int64_t *constant_of(const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_INTEGER ? &operand->value : NULL;
}

/* LLVM keeps all of a function's objects in one variable, and names each by adding its offset to a
 * register that holds the variable's address or its generic form. */
static const struct ptx_variable *frame_in(const struct flow *flow,
                                           const struct ptx_operand *operand, unsigned steps)
{
    if (operand->kind != PTX_OPERAND_NAME || operand->binding != PTX_BINDING_VARIABLE)
        return NULL;
    if (!ptx_is_register(operand))
        return strstr(operand->name, "__local_depot") ? operand->variable : NULL;
    const struct link *writers = flow->registers[ptx_register_number(operand)].writers;
    if (!steps || !writers || writers->next)
        return NULL;
    const struct ptx_instruction *writer = flow_instruction(flow, writers->number);
    return flow_is(writer, " mov cvta ") && writer->operand_count == 2
               ? frame_in(flow, &writer->operands[1], steps - 1)
               : NULL;
}

static const struct ptx_variable *frame_of_object(const struct flow *flow,
                                                  const struct ptx_instruction *add)
{
    return flow_is(add, " add ") && add->operand_count == 3 && constant_of(&add->operands[2])
               ? frame_in(flow, &add->operands[1], 2)
               : NULL;
}

static void narrow_to_object(const struct flow *flow, const struct ptx_variable *frame,
                             struct target *target)
{
    target->start = target->offset;
    for (uint32_t node = 0; node < flow->node_count; node++) {
        const struct ptx_instruction *other = flow_instruction(flow, node);
        if (frame_of_object(flow, other) == frame && other->operands[2].value > target->start &&
            other->operands[2].value < target->end)
            target->end = other->operands[2].value;
    }
}

static struct value add(struct addresses *addresses, const struct ptx_instruction *instruction)
{
    const struct ptx_operand *operands = instruction->operands;
    struct value result =
        sum(addresses, addresses_of_operand(addresses, &operands[1]),
            addresses_of_operand(addresses, &operands[2]), constant_of(&operands[2]));
    const struct ptx_variable *frame = frame_of_object(addresses->flow, instruction);
    if (frame && result.target.is_exact)
        narrow_to_object(addresses->flow, frame, &result.target);
    return result;
}

static bool is_plain_address(const struct value *value)
{
    return value->bases && !value->is_mangled && !value_is_ambiguous(value);
}

static struct value subtract(struct addresses *addresses, const struct ptx_operand *operands)
{
    struct value a = addresses_of_operand(addresses, &operands[1]);
    struct value b = addresses_of_operand(addresses, &operands[2]);
    if (is_plain_address(&a) && is_plain_address(&b) && a.bases == b.bases)
        return number;
    return b.bases ? mangle(addresses, operands + 1, 2) : sum(addresses, a, b, NULL);
}

static void fix_bits(struct addresses *addresses, uint64_t bases, uint64_t mask)
{
    for (uint32_t base = 0; mask && base < BASE_LIMIT; base++)
        if (bases & BASE_BIT(base))
            addresses->bases[base].fixed_bits |= UINT64_MAX >> __builtin_clzll(mask);
}

/* Aligning an address, or asking how it is aligned, survives a move that keeps its low bits. */
static struct value mask(struct addresses *addresses, const struct ptx_instruction *instruction)
{
    const struct ptx_operand *operands = instruction->operands;
    struct value value = addresses_of_operand(addresses, &operands[1]);
    const int64_t *constant = constant_of(&operands[2]);
    bool is_and = flow_is(instruction, " and ");
    uint64_t low = !constant                 ? UINT64_MAX
                   : is_and && *constant < 0 ? ~(uint64_t)*constant
                                             : (uint64_t)*constant;
    if (!constant || low >= PAGE_BYTES || value.is_mangled || !value_is_known(&value))
        return mangle(addresses, operands + 1, 2);
    fix_bits(addresses, value.bases, low);
    if (is_and && *constant >= 0)
        return number;
    /* LLVM adds with `or` where it knows that the bits are clear. */
    bool adds = flow_is(instruction, " or ") && value.target.variable &&
                low < ptx_variable_alignment(value.target.variable) &&
                !((uint64_t)value.target.offset & low);
    return sum(addresses, value, number, adds ? constant : NULL);
}

static bool names_space(const struct ptx_instruction *instruction, const char *space)
{
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (strncmp(instruction->modifiers[i], space, strlen(space)) == 0)
            return true;
    return false;
}

static uint64_t window_of(const struct ptx_instruction *instruction)
{
    if (names_space(instruction, "shared"))
        return BASE_BIT(BASE_SHARED_WINDOW);
    if (names_space(instruction, "local"))
        return BASE_BIT(BASE_LOCAL_WINDOW);
    return names_space(instruction, "param") ? BASE_BIT(BASE_PARAMETER_WINDOW) : 0;
}

static void note_followed(struct addresses *addresses, const struct value *address)
{
    addresses->pointers |= address->is_mangled ? 0 : address->bases;
    addresses->keeps_loaded_pointer |= address->is_kept;
    addresses->follows_loaded_pointer |= address->is_loaded;
}

static struct value convert_address(struct addresses *addresses,
                                    const struct ptx_instruction *instruction)
{
    struct value value = addresses_of_operand(addresses, &instruction->operands[1]);
    uint64_t window = window_of(instruction);
    if (!window)
        note_followed(addresses, &value);
    if (!window || !value_is_known(&value) || value.is_mangled)
        return value;
    if (ptx_has_modifier(instruction, "to"))
        return (struct value){.is_number = true, .target = value.target};
    return value.bases ? mangle(addresses, &instruction->operands[1], 1)
                       : (struct value){.bases = window, .target = value.target};
}

/* Memory */

struct access {
    struct store store;
    bool may_be_global, may_be_parameter;
};

static struct access access_at(struct addresses *addresses,
                               const struct ptx_instruction *instruction,
                               const struct value *address, uint32_t nth)
{
    uint32_t bytes = ptx_value_bytes(instruction);
    uint64_t windows = window_of(instruction);
    bool is_generic = !windows && !names_space(instruction, "global");
    struct access access = {
        .store.span = address->target,
        .may_be_global =
            !windows && (!is_generic || address->is_number || address->bases & ~WINDOWS),
    };
    windows = is_generic ? address->bases : windows;
    access.store.may_be_shared = windows & BASE_BIT(BASE_SHARED_WINDOW);
    access.store.may_be_local = windows & BASE_BIT(BASE_LOCAL_WINDOW);
    access.may_be_parameter = windows & BASE_BIT(BASE_PARAMETER_WINDOW);
    if (access.may_be_global)
        note_followed(addresses, address);

    int64_t skipped = (int64_t)nth * bytes;
    bool is_simple = flow_is(instruction, " ld st atom red ") && bytes;
    target_add(&access.store.span, &(struct target){0}, is_simple ? &skipped : NULL);
    access.store.span = target_span(access.store.span, bytes);
    access.store.span.is_any |= !address->target.variable;
    return access;
}

bool addresses_stores_overlap(const struct store *a, const struct store *b)
{
    return ((a->may_be_shared && b->may_be_shared) || (a->may_be_local && b->may_be_local)) &&
           target_overlaps(&a->span, &b->span);
}

static struct value narrowed(struct value value)
{
    return (struct value){value.bases, value.bases != 0, !value.bases && value_is_known(&value),
                          .target = value.target};
}

static struct value load(struct addresses *addresses, const struct ptx_instruction *instruction,
                         const struct ptx_operand *operand, uint32_t nth)
{
    struct value address = addresses_of_operand(addresses, operand), result = {0};
    bool is_word = ptx_value_bytes(instruction) == sizeof(uint64_t);
    if (!value_is_known(&address))
        return result;

    struct access access = access_at(addresses, instruction, &address, nth);
    const struct target *span = &access.store.span;
    bool is_table = span->variable && strcmp(span->variable->name, VARIABLES_TABLE_NAME) == 0;
    if (is_word && span->is_exact && span->variable &&
        (is_table || (access.may_be_parameter && !access.may_be_global)))
        return named(addresses, span->variable, span->offset);
    if (access.may_be_global || access.may_be_parameter)
        result = (struct value){.is_number = true, .is_loaded = is_word};
    for (size_t i = 0; i < addresses->stores.count; i++)
        if (addresses_stores_overlap(&access.store, &addresses->stores.items[i]))
            value_join(&result, &addresses->stores.items[i].value);
    return is_word ? result : narrowed(result);
}

static void note_store(struct addresses *addresses, const struct ptx_instruction *instruction,
                       const struct value *address, uint32_t nth, struct value value)
{
    struct access access = access_at(addresses, instruction, address, nth);
    if (access.may_be_global)
        addresses->escaped |= value.bases;
    value.is_kept |= value.is_loaded;
    access.store.value = value;
    if (access.store.may_be_shared || access.store.may_be_local)
        addresses->flow->failed |= ARRAY_PUSH(&addresses->stores, access.store) < 0;
}

static void note_stores(struct addresses *addresses, const struct ptx_instruction *instruction)
{
    uint32_t position = flow_is(instruction, " atom ");
    if (instruction->operand_count < position + 2 ||
        flow_result(instruction) != (position ? instruction->operands : NULL) ||
        flow_is(instruction, " bar barrier bra brx applypriority "))
        return;
    const struct ptx_operand *values = &instruction->operands[position + 1];
    struct value address = addresses_of_operand(addresses, values - 1);
    if (!value_is_known(&address))
        return;
    if (!flow_is(instruction, " st ")) {
        bool copies = flow_is(instruction, " cp ");
        note_store(addresses, instruction, &address, 0,
                   copies ? (struct value){.is_number = true, .is_loaded = true}
                          : mangle(addresses, values, instruction->operand_count - position - 1));
        return;
    }

    bool is_list = values->kind == PTX_OPERAND_VECTOR;
    bool is_word = ptx_value_bytes(instruction) == sizeof(uint64_t);
    uint32_t count = is_list                                         ? values->count
                     : ptx_is_register(values) && !values->component ? values->variable->vector
                                                                     : 1;
    for (uint32_t i = 0; i < count; i++) {
        struct value value = addresses_of_operand(addresses, is_list ? &values->items[i] : values);
        note_store(addresses, instruction, &address, i, is_word ? value : narrowed(value));
    }
}

/* Instructions */

static struct value compute(struct addresses *addresses, const struct ptx_instruction *instruction,
                            uint32_t nth)
{
    const struct ptx_operand *operands = instruction->operands;
    uint32_t sources = instruction->operand_count - 1;
    if (flow_is(instruction, " ld ldu atom ") && sources)
        return load(addresses, instruction, &operands[1], nth);
    if (flow_is(instruction,
                " setp set testp isspacep call bar barrier tex tld4 suld ldmatrix wmma "))
        return number;
    if (flow_is(instruction, " mov ") && sources == 1)
        return addresses_of_operand(addresses, &operands[1]);
    if (flow_is(instruction, " cvta ") && sources == 1)
        return convert_address(addresses, instruction);
    if (flow_is(instruction, " add ") && sources == 2)
        return add(addresses, instruction);
    if (flow_is(instruction, " sub ") && sources == 2)
        return subtract(addresses, operands);
    if (flow_is(instruction, " and or xor ") && sources == 2)
        return mask(addresses, instruction);
    if (flow_is(instruction, " mad ") && sources == 3)
        return sum(addresses, mangle(addresses, operands + 1, 2),
                   addresses_of_operand(addresses, &operands[3]), NULL);
    struct value result =
        mangle(addresses, operands + 1, flow_is(instruction, " selp ") ? 0 : sources);
    if (flow_is(instruction, " selp ") && sources == 3) {
        result = addresses_of_operand(addresses, &operands[1]);
        struct value other = addresses_of_operand(addresses, &operands[2]);
        value_join(&result, &other);
    }
    if (flow_is(instruction, " cvt ") && sources == 1 && result.target.variable)
        result.target = addresses_of_operand(addresses, &operands[1]).target;
    return result;
}

static const struct ptx_operand *nth_result(const struct ptx_instruction *instruction, uint32_t nth)
{
    const struct ptx_operand *result = flow_result(instruction);
    if (!result || result->kind == PTX_OPERAND_NAME)
        return nth == 0 ? result : NULL;
    return nth < result->count ? &result->items[nth] : NULL;
}

struct value addresses_of_result(struct addresses *addresses, uint32_t node, uint32_t nth)
{
    const struct ptx_instruction *instruction = flow_instruction(addresses->flow, node);
    const struct ptx_operand *result = nth_result(instruction, nth);
    struct value value = compute(addresses, instruction, nth);
    /* A vector register has one value, for all that it loads. */
    for (uint32_t i = 1; !result->component && i < result->variable->vector; i++) {
        struct value next = compute(addresses, instruction, i);
        value_join(&value, &next);
    }
    if (!ptx_is_wide_register(result)) {
        addresses->suspects |= value.is_mangled ? 0 : value.bases;
        return narrowed(value);
    }
    bool joins_halves = value.bases == WORKSPACE_HALVES && flow_is(instruction, " bfi or mov ") &&
                        addresses->flow->registers[ptx_register_number(result)].is_invariant;
    return joins_halves ? based(BASE_WORKSPACE) : value;
}

const struct ptx_operand *addresses_carrier(struct addresses *addresses, uint32_t node)
{
    const struct ptx_instruction *instruction = flow_instruction(addresses->flow, node);
    if (!flow_is(instruction, " mov cvta add sub mad and or xor "))
        return NULL;
    for (uint32_t i = 1; i < instruction->operand_count; i++)
        if (addresses_of_operand(addresses, &instruction->operands[i]).bases)
            return &instruction->operands[i];
    return NULL;
}

static bool visit(struct addresses *addresses, uint32_t node)
{
    const struct ptx_operand *result;
    bool has_learned = false;
    for (uint32_t nth = 0; (result = nth_result(flow_instruction(addresses->flow, node), nth));
         nth++) {
        if (!ptx_is_register(result))
            continue;
        struct value value = addresses_of_result(addresses, node, nth);
        has_learned |= value_join(&addresses->values[ptx_register_number(result)], &value);
    }
    FOR_EACH_LINK (alive, addresses->flow->nodes[node].alive) {
        struct value *value = &addresses->values[alive->number];
        has_learned |= value_join(value, &(struct value){.is_kept = value->is_loaded});
    }
    return has_learned;
}

static void iterate(struct addresses *addresses)
{
    const struct flow *flow = addresses->flow;
    for (bool has_learned = true; has_learned && !flow->failed;) {
        has_learned = false;
        addresses->stores.count = 0;
        for (uint32_t node = 0; node < flow->node_count; node++)
            note_stores(addresses, flow_instruction(flow, node));
        for (uint32_t node = 0; node < flow->node_count; node++)
            has_learned |= visit(addresses, node);
    }
}

bool addresses_fix_arguments(struct addresses *addresses, uint64_t bases)
{
    bool has_fixed = false;
    for (uint32_t i = BASE_FIRST_NAMED; i < addresses->base_count; i++) {
        struct base *base = &addresses->bases[i];
        if (!(bases & BASE_BIT(i)) || !base_is_argument(base) || base->fixed_bits == UINT64_MAX)
            continue;
        base->fixed_bits = UINT64_MAX;
        has_fixed = true;
    }
    return has_fixed;
}

/* Any argument of 64 bits may be a pointer, until it is computed with and never followed. One that
 * may come back from global memory would be stale there after a move. */
static uint64_t immovable_bases(const struct addresses *addresses)
{
    return (addresses->suspects & ~addresses->pointers) |
           (addresses->follows_loaded_pointer ? addresses->escaped : 0);
}

void addresses_follow(struct addresses *addresses)
{
    struct flow *flow = addresses->flow;
    addresses->base_count = addresses->base_count ?: BASE_FIRST_NAMED;
    addresses->values =
        addresses->values ?: flow_allocate(flow, flow->register_count, sizeof(struct value));
    if (!addresses->values)
        return;
    do {
        memset(addresses->values, 0, flow->register_count * sizeof(struct value));
        addresses->suspects = addresses->pointers = addresses->escaped = 0;
        addresses->keeps_loaded_pointer = addresses->follows_loaded_pointer = false;
        addresses->is_settling = false;
        iterate(addresses);
        addresses->is_settling = true;
        iterate(addresses);
    } while (addresses_fix_arguments(addresses, immovable_bases(addresses)));
    addresses->escaped &= WINDOWS | BASE_BIT(BASE_WORKSPACE);
}

void addresses_release(struct addresses *addresses)
{
    free(addresses->stores.items);
    free(addresses->variables.items);
}
