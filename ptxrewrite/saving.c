/* This code runs only at a pause, so it is written to be short, and to keep few registers busy. */
#include "ptxrewrite/saving.h"

#include <inttypes.h>
#include <stddef.h>

/* Keeps a saved address apart from a null pointer, which stays as it is, and from any real one. */
#define DISTANCE_BIAS "0x4000000000000000"

enum {
    WORD_BYTES = 8,
    WIDEST_REGISTER_BYTES = 16,
};

#define TEXT(...) emit_text(saver->emitter, __VA_ARGS__)

/* Bases and tags */

static void load_base(struct saver *saver, uint32_t number, const char *into)
{
    static const char *const windows[] = {[BASE_SHARED_WINDOW] = "shared",
                                          [BASE_LOCAL_WINDOW] = "local",
                                          [BASE_PARAMETER_WINDOW] = "param"};
    const struct base *base = &saver->addresses->bases[number];
    if (number < COUNT_OF(windows)) {
        TEXT("mov.u64 %s, 0", into);
        TEXT("cvta.%s.u64 %s, %s", windows[number], into, into);
    } else if (number == BASE_WORKSPACE) {
        TEXT("mov.u32 ~v, %%envreg2");
        TEXT("mov.u32 ~w, %%envreg1");
        TEXT("mov.b64 %s, {~v, ~w}", into);
    } else if (base->variable->space == PTX_SPACE_GLOBAL) {
        TEXT("mov.u64 %s, %s", into, base->variable->name);
    } else {
        TEXT("ld.%s.u64 %s, [%s+%" PRId64 "]", ptx_space_name(base->variable->space), into,
             base->variable->name, base->offset);
    }
}

/* Changes `a`. With `tagged`, only if that register's tag names this base. */
static void shift_by_base(struct saver *saver, uint32_t base, const uint32_t *tagged,
                          enum direction direction)
{
    load_base(saver, base, "~b");
    TEXT("sub.u64 ~b, ~b, " DISTANCE_BIAS);
    TEXT("setp.ne.u64 ~p, ~a, 0");
    if (tagged)
        TEXT("setp.eq.and.u32 ~p, ~tag%u, %u, ~p", *tagged, base + 1);
    TEXT("@~p %s.u64 ~a, ~a, ~b", direction == SAVE ? "sub" : "add");
}

static void shift_register(struct saver *saver, uint32_t number, enum direction direction)
{
    for (uint64_t left = saver->addresses->values[number].bases; left; left &= left - 1)
        shift_by_base(saver, (uint32_t)__builtin_ctzll(left),
                      saver->plan->is_tagged[number] ? &number : NULL, direction);
}

/* A tag is its base's number plus 1, or 0 for a plain number. */
static int tag_of_value(struct value value)
{
    return __builtin_ffsll((long long)value.bases);
}

static const char *tag_of(struct saver *saver, const struct ptx_operand *operand)
{
    struct arena *arena = saver->addresses->flow->arena;
    const char *text =
        ptx_is_register(operand) && saver->plan->is_tagged[ptx_register_number(operand)]
            ? arena_printf(arena, "~tag%u", ptx_register_number(operand))
            : arena_printf(arena, "%d",
                           tag_of_value(addresses_of_operand(saver->addresses, operand)));
    saver->emitter->failed |= !text;
    return text ?: "";
}

void saving_update_tag(struct saver *saver, uint32_t node)
{
    const struct ptx_instruction *writer = flow_instruction(saver->addresses->flow, node);
    const struct ptx_operand *result = flow_result(writer), *operands = writer->operands;
    if (!result || !ptx_is_register(result) || !saver->plan->is_tagged[ptx_register_number(result)])
        return;

    const struct ptx_operand *carrier = addresses_carrier(saver->addresses, node);
    struct value value = addresses_of_result(saver->addresses, node, 0);
    const char *at = !writer->guard ? "" : writer->guard->negated ? "@!" : "@";
    const char *guard = writer->guard ? writer->guard->name : "", *tag = tag_of(saver, result);
    if (!value_is_ambiguous(&value))
        TEXT("%s%s mov.u32 %s, %d", at, guard, tag, tag_of_value(value));
    else if (!carrier)
        TEXT("%s%s selp.u32 %s, %s, %s, %s", at, guard, tag,
             tag_of(saver, &operands[1 + operands[3].negated]),
             tag_of(saver, &operands[2 - operands[3].negated]),
             operands[3].name
                 ?: operands[3].value ? "1"
                                      : "0");
    else if (!ptx_same_variable(carrier, result))
        TEXT("%s%s mov.u32 %s, %s", at, guard, tag, tag_of(saver, carrier));
}

/* Registers */

static void transfer(struct saver *saver, const char *name, const char *part, uint32_t bytes,
                     uint64_t offset, enum direction direction)
{
    if (direction == SAVE)
        TEXT("st.global.b%u [~state+%" PRIu64 "], %s%s", 8 * bytes, offset, name, part);
    else
        TEXT("ld.global.b%u %s%s, [~state+%" PRIu64 "]", 8 * bytes, name, part, offset);
}

static void move_predicate(struct saver *saver, const char *name, uint64_t offset,
                           enum direction direction)
{
    if (direction == SAVE)
        TEXT("selp.u32 ~u, 1, 0, %s", name);
    transfer(saver, "~u", "", 1, offset, direction);
    if (direction == RESTORE)
        TEXT("setp.ne.u32 %s, ~u, 0", name);
}

static void move_widest(struct saver *saver, const char *name, uint64_t offset,
                        enum direction direction)
{
    if (direction == SAVE)
        TEXT("mov.b128 {~a, ~b}, %s", name);
    transfer(saver, "~a", "", WORD_BYTES, offset, direction);
    transfer(saver, "~b", "", WORD_BYTES, offset + WORD_BYTES, direction);
    if (direction == RESTORE)
        TEXT("mov.b128 %s, {~a, ~b}", name);
}

static void move_address(struct saver *saver, uint32_t number, uint64_t offset,
                         enum direction direction)
{
    const char *name = saver->addresses->flow->registers[number].variable->name;
    if (direction == SAVE)
        TEXT("mov.b64 ~a, %s", name);
    else
        transfer(saver, "~a", "", WORD_BYTES, offset, RESTORE);
    shift_register(saver, number, direction);
    if (direction == SAVE)
        transfer(saver, "~a", "", WORD_BYTES, offset, SAVE);
    else
        TEXT("mov.b64 %s, ~a", name);
}

static void move_register(struct saver *saver, uint32_t number, uint64_t offset,
                          enum direction direction)
{
    static const char *const parts[] = {".x", ".y", ".z", ".w"};
    const struct ptx_variable *variable = saver->addresses->flow->registers[number].variable;
    uint32_t bytes = ptx_type_bytes(variable->type);
    if (variable->type == PTX_TYPE_PRED)
        move_predicate(saver, variable->name, offset, direction);
    else if (bytes == WIDEST_REGISTER_BYTES)
        move_widest(saver, variable->name, offset, direction);
    else if (saver->addresses->values[number].bases)
        move_address(saver, number, offset, direction);
    else
        for (uint32_t i = 0; i < variable->vector && i < COUNT_OF(parts); i++)
            transfer(saver, variable->name, variable->vector > 1 ? parts[i] : "", bytes,
                     offset + (uint64_t)i * bytes, direction);
}

/* The widest come first, so that nothing is padded. Without a direction it only measures. */
static uint64_t lay_out_registers(struct saver *saver, const struct node *safepoint,
                                  const enum direction *direction)
{
    const struct flow_register *registers = saver->addresses->flow->registers;
    uint64_t offset = saver->registers_start;
    for (uint32_t width = WIDEST_REGISTER_BYTES; width; width /= 2) {
        FOR_EACH_LINK (alive, safepoint->alive) {
            const struct flow_register *reg = &registers[alive->number];
            if (reg->is_invariant || ptx_type_bytes(reg->variable->type) != width)
                continue;
            if (saver->plan->is_tagged[alive->number]) {
                if (direction)
                    transfer(saver,
                             arena_printf(saver->addresses->flow->arena, "~tag%u", alive->number)
                                 ?: "",
                             "", sizeof(uint32_t), offset, *direction);
                offset += WORD_BYTES;
            }
            if (direction)
                move_register(saver, alive->number, offset, *direction);
            offset += (uint64_t)width * reg->variable->vector;
        }
    }
    return round_up(offset, WORD_BYTES);
}

void saving_move_registers(struct saver *saver, const struct node *safepoint,
                           enum direction direction)
{
    lay_out_registers(saver, safepoint, &direction);
}

/* Memory */

/* `into` gets the index of a thread in its block, or of a block in the grid. */
static void flatten_index(struct saver *saver, const char *into, const char *index,
                          const char *size)
{
    TEXT("mov.u32 %s, %%%s.z", into, index);
    for (const char *axis = "yx"; *axis; axis++) {
        TEXT("mov.u32 ~v, %%%s.%c", size, *axis);
        TEXT("mov.u32 ~w, %%%s.%c", index, *axis);
        TEXT("mad.lo.u32 %s, %s, ~v, ~w", into, into);
    }
}

/* Multiplies `u` by the number of threads in a block, or of blocks in the grid. */
static void scale_by_volume(struct saver *saver, const char *size)
{
    for (const char *axis = "xyz"; *axis; axis++) {
        TEXT("mov.u32 ~v, %%%s.%c", size, *axis);
        TEXT("mul.lo.u32 ~u, ~u, ~v");
    }
}

static void skip_threads(struct saver *saver, const char *address)
{
    TEXT("mad.wide.u32 %s, ~u, %" PRIu64 ", %s", address, saver->layout.thread_bytes, address);
}

static void load_area(struct saver *saver, const char *into)
{
    TEXT("ld.param.u64 %s, [~launch+%zu]", into, offsetof(struct pause_launch, area));
    TEXT("add.u64 %s, %s, %d", into, into, PAUSE_HEADER_BYTES);
}

void saving_find_state(struct saver *saver)
{
    load_area(saver, "~state");
    flatten_index(saver, "~u", "ctaid", "nctaid");
    scale_by_volume(saver, "ntid");
    skip_threads(saver, "~state");
    flatten_index(saver, "~u", "tid", "ntid");
    skip_threads(saver, "~state");
}

/* Into `d`. */
static void find_block_state(struct saver *saver)
{
    load_area(saver, "~d");
    TEXT("mov.u32 ~u, 1");
    scale_by_volume(saver, "ntid");
    scale_by_volume(saver, "nctaid");
    skip_threads(saver, "~d");
    flatten_index(saver, "~u", "ctaid", "nctaid");
    TEXT("mov.u32 ~v, %%dynamic_smem_size");
    TEXT("add.u32 ~v, ~v, %" PRIu64, saver->layout.block_bytes + WORD_BYTES - 1);
    TEXT("and.b32 ~v, ~v, %d", -WORD_BYTES);
    TEXT("mad.wide.u32 ~d, ~u, ~v, ~d");
}

static bool is_dynamic(const struct saver *saver, const struct ptx_variable *variable)
{
    return variable == saver->addresses->dynamic_shared;
}

struct copy {
    const struct ptx_variable *variable;
    const char *saved; /* the register that points at the copy, apart from `offset` */
    uint64_t offset;
    uint32_t width;
};

/* Moves the elements from byte `v` up to byte `w`, in steps of `u`. */
static void copy_elements(struct saver *saver, struct copy copy, enum direction direction)
{
    const char *space = ptx_space_name(copy.variable->space);
    unsigned loop = saver->loops++, bits = 8 * copy.width;
    emit_label(saver->emitter, "copy", loop);
    TEXT("setp.ge.u32 ~p, ~v, ~w");
    TEXT("@~p bra ~copied%u", loop);
    TEXT("mov.u64 ~b, %s", copy.variable->name);
    TEXT("mad.wide.u32 ~b, ~v, 1, ~b");
    TEXT("mad.wide.u32 ~c, ~v, 1, %s", copy.saved);
    if (direction == SAVE) {
        TEXT("ld.%s.b%u ~a, [~b]", space, bits);
        TEXT("st.global.b%u [~c+%" PRIu64 "], ~a", bits, copy.offset);
    } else {
        TEXT("ld.global.b%u ~a, [~c+%" PRIu64 "]", bits, copy.offset);
        TEXT("st.%s.b%u [~b], ~a", space, bits);
    }
    TEXT("add.u32 ~v, ~v, ~u");
    TEXT("bra ~copy%u", loop);
    emit_label(saver->emitter, "copied", loop);
}

/* The block's threads share the whole elements; or the tail, which is the bytes after those. */
static void share_elements(struct saver *saver, struct copy copy, enum direction direction,
                           bool is_tail)
{
    flatten_index(saver, "~u", "tid", "ntid");
    TEXT("mul.wide.u32 ~a, ~u, %u", copy.width);
    TEXT("mov.u32 ~u, %u", copy.width);
    scale_by_volume(saver, "ntid");
    TEXT("cvt.u32.u64 ~v, ~a");
    if (is_dynamic(saver, copy.variable))
        TEXT("mov.u32 ~w, %%dynamic_smem_size");
    else
        TEXT("mov.u32 ~w, %" PRIu64, ptx_variable_bytes(copy.variable));
    if (is_tail) {
        TEXT("and.b32 ~w, ~w, %d",
             -(int)min_u64(ptx_variable_alignment(copy.variable), WORD_BYTES));
        TEXT("add.u32 ~v, ~v, ~w");
        TEXT("mov.u32 ~w, %%dynamic_smem_size");
    } else {
        TEXT("and.b32 ~w, ~w, %d", -(int)copy.width);
    }
    copy_elements(saver, copy, direction);
}

static void move_variable(struct saver *saver, const struct ptx_variable *variable, uint64_t offset,
                          enum direction direction)
{
    uint64_t bytes = ptx_variable_bytes(variable),
             bits = ptx_variable_alignment(variable) | bytes | WORD_BYTES;
    struct copy copy = {variable, "~d", offset, (uint32_t)(bits & -bits)};
    if (variable->space == PTX_SPACE_LOCAL) {
        copy.saved = "~state";
        TEXT("mov.u32 ~u, %u", copy.width);
        TEXT("mov.u32 ~v, 0");
        TEXT("mov.u32 ~w, %" PRIu64, bytes);
        copy_elements(saver, copy, direction);
        return;
    }
    share_elements(saver, copy, direction, false);
    if (is_dynamic(saver, variable) && copy.width > 1) {
        copy.width = 1;
        share_elements(saver, copy, direction, true);
    }
}

/* Gives where the variables of fixed size end. Without a direction it only measures. */
static uint64_t lay_out_variables(struct saver *saver, enum ptx_space space, uint64_t offset,
                                  const enum direction *direction)
{
    for (size_t i = 0; i < saver->addresses->variables.count; i++) {
        const struct ptx_variable *variable = saver->addresses->variables.items[i];
        if (variable->space != space || is_dynamic(saver, variable))
            continue;
        if (direction)
            move_variable(saver, variable, offset, *direction);
        offset += round_up(min_u64(ptx_variable_bytes(variable), INT32_MAX), WORD_BYTES);
    }
    return offset;
}

/* In place, since a restore follows every save. */
static void shift_slot(struct saver *saver, const struct slot *slot, enum direction direction)
{
    const char *space = ptx_space_name(slot->span.variable->space);
    unsigned loop = saver->loops++;
    if (slot->span.variable->space == PTX_SPACE_SHARED)
        TEXT("@!~master bra ~shifted%u", loop);
    TEXT("mov.u32 ~u, %" PRId64, slot->span.start);
    emit_label(saver->emitter, "shift", loop);
    TEXT("mov.u64 ~c, %s", slot->span.variable->name);
    TEXT("mad.wide.u32 ~c, ~u, 1, ~c");
    TEXT("ld.%s.u64 ~a, [~c]", space);
    shift_by_base(saver, slot->base, NULL, direction);
    TEXT("st.%s.u64 [~c], ~a", space);
    TEXT("add.u32 ~u, ~u, %d", WORD_BYTES);
    TEXT("setp.lt.u32 ~p, ~u, %" PRId64, slot->span.end);
    TEXT("@~p bra ~shift%u", loop);
    emit_label(saver->emitter, "shifted", loop);
}

static void shift_slots(struct saver *saver, enum direction direction)
{
    TEXT("barrier.sync 0");
    for (size_t i = 0; i < saver->plan->slots.count; i++)
        shift_slot(saver, &saver->plan->slots.items[i], direction);
    if (saver->plan->slots.count)
        TEXT("barrier.sync 0");
}

static bool copies_asynchronously(const struct flow *flow)
{
    for (uint32_t node = 0; node < flow->node_count; node++)
        if (flow_is(flow_instruction(flow, node), " cp "))
            return true;
    return false;
}

void saving_move_memory(struct saver *saver, enum direction direction)
{
    if (direction == SAVE && copies_asynchronously(saver->addresses->flow))
        TEXT("cp.async.wait_all");
    if (direction == SAVE)
        shift_slots(saver, SAVE);
    lay_out_variables(saver, PTX_SPACE_LOCAL, sizeof(struct saved_thread), &direction);
    find_block_state(saver);
    lay_out_variables(saver, PTX_SPACE_SHARED, 0, &direction);
    if (saver->addresses->dynamic_shared)
        move_variable(saver, saver->addresses->dynamic_shared, saver->layout.block_bytes,
                      direction);
    if (direction == RESTORE)
        shift_slots(saver, RESTORE);
}

static void mix_anchor(struct saver *saver)
{
    TEXT("mad.lo.u64 ~a, ~a, 0x9E3779B97F4A7C15, ~b");
    TEXT("shr.u64 ~b, ~a, 29");
    TEXT("xor.b64 ~a, ~a, ~b");
}

void saving_digest_anchors(struct saver *saver)
{
    const struct addresses *addresses = saver->addresses;
    TEXT("mov.u64 ~a, 1");
    for (size_t i = 0; i < addresses->variables.count; i++) {
        TEXT("mov.u64 ~b, %s", addresses->variables.items[i]->name);
        mix_anchor(saver);
    }
    for (uint32_t base = 0; base < addresses->base_count; base++) {
        if (!addresses->bases[base].fixed_bits)
            continue;
        load_base(saver, base, "~b");
        TEXT("and.b64 ~b, ~b, %#" PRIx64, addresses->bases[base].fixed_bits);
        mix_anchor(saver);
    }
}

void saving_start(struct saver *saver)
{
    const struct flow *flow = saver->addresses->flow;
    saver->registers_start =
        lay_out_variables(saver, PTX_SPACE_LOCAL, sizeof(struct saved_thread), NULL);
    saver->layout.block_bytes = lay_out_variables(saver, PTX_SPACE_SHARED, 0, NULL);
    for (const struct node *node = flow->nodes; node->statement; node++)
        if (node->is_safepoint)
            saver->layout.thread_bytes =
                max_u64(saver->layout.thread_bytes, lay_out_registers(saver, node, NULL));

    TEXT(".reg .b64 ~a, ~b, ~c, ~d, ~state");
    TEXT(".reg .b32 ~u, ~v, ~w");
    TEXT(".reg .pred ~p");
    for (uint32_t number = 0; number < flow->register_count; number++)
        if (saver->plan->is_tagged[number])
            TEXT(".reg .b32 ~tag%u", number);
}
