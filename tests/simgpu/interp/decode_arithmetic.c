/* Decodes arithmetic, comparisons, moves and conversions. Most are one entry of the tables of
 * operations; the rest are built from a few of those. */
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/interp/decoder.h"

#define ANY_TYPE ((1U << PTX_TYPE_COUNT) - 1)

static const struct ptx_operand *operand_at(const struct decoder *decoder, unsigned index)
{
    return &decoder->instruction->operands[index];
}

static struct operand input_at(struct decoder *decoder, unsigned index, enum ptx_type type)
{
    return operand_input(decoder, operand_at(decoder, index), type);
}

static struct operand output_at(struct decoder *decoder, unsigned index, enum ptx_type type)
{
    return operand_output(decoder, operand_at(decoder, index), type);
}

/* What follows the opcode in the operation's name: "" or ".wide". NULL for another opcode's. */
static const char *name_after_opcode(const struct operation *operation, const char *opcode)
{
    size_t length = strlen(opcode);
    if (operation->name[0] != opcode[0] || strncmp(operation->name, opcode, length) != 0)
        return NULL;
    const char *rest = operation->name + length;
    return !*rest || *rest == '.' ? rest : NULL;
}

static const struct operation *take_operation(struct decoder *decoder, enum ptx_type *type)
{
    const struct operation *tables[] = {integer_operations, real_operations};
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct operation *operation = tables[i]; operation->name; operation++) {
            const char *rest = name_after_opcode(operation, decoder->instruction->opcode);
            if (rest && !is_known)
                *type = take_type(decoder, ANY_TYPE);
            is_known |= rest != NULL;
            if (rest && type_in(*type, operation->types) &&
                (!*rest || take_modifier(decoder, rest + 1)))
                return operation;
        }
    }
    reject_unsupported(decoder, is_known ? "this form of the instruction" : "this instruction");
    return NULL;
}

void decode_operation(struct decoder *decoder)
{
    enum ptx_type type = PTX_TYPE_B32;
    const struct operation *operation = take_operation(decoder, &type);
    if (!operation)
        return;
    struct op op = op_for_operation(decoder, operation, type);
    take_flags(decoder, operation->accepts, &op);
    uint32_t count = (uint32_t)strlen(operation->shape);
    if (!expect_operands(decoder, count))
        return;
    for (uint32_t i = 1; i < count; i++)
        op.operand[i] = input_at(decoder, i, op.type[i]);
    op.operand[0] = output_at(decoder, 0, op.type[0]);
    op_vectorise(decoder, &op, operation->name, type);
    emit(decoder, &op);
}

/* add, sub and mad with .cc, and addc, subc and madc. */
static void decode_carrying(struct decoder *decoder)
{
    const char *opcode = decoder->instruction->opcode;
    bool takes_carry = opcode[3] == 'c', gives_carry = take_modifier(decoder, "cc");
    bool multiplies = opcode[0] == 'm', subtracts = opcode[0] == 's';
    if (!takes_carry && !gives_carry) {
        decode_operation(decoder);
        return;
    }
    enum ptx_type type = take_type(decoder, INTEGER_TYPES & ~TYPES_16);
    bool is_high = multiplies && !take_modifier(decoder, "lo") && take_modifier(decoder, "hi");
    if (!expect_operands(decoder, multiplies ? 4 : 3))
        return;
    struct operand carry = {SLOT_CARRY, SLOT_SINK};
    struct operand a = input_at(decoder, 1, type), b = input_at(decoder, 2, type);
    struct operand carry_in = takes_carry ? as_input(carry) : NO_INPUT;
    if (multiplies) {
        a = EMIT(decoder, is_high ? "mul.hi" : "mul.lo", type, operand_temporary(decoder, type), a,
                 b);
        b = input_at(decoder, 3, type);
    }
    struct operand result = EMIT(decoder, subtracts ? " subc" : " addc", type,
                                 operand_temporary(decoder, type), a, b, carry_in);
    if (gives_carry)
        EMIT(decoder, subtracts ? " borrow" : " carry", type, carry, a, b, carry_in);
    EMIT(decoder, "mov", type, output_at(decoder, 0, type), result);
}

/* For the instructions on packed bytes, whose first two inputs each have a type of their own. */
static void emit_packed(struct decoder *decoder, struct op *op)
{
    op->type[0] = op->type[3] = PTX_TYPE_U32;
    op->type[1] = take_type(decoder, TYPE(U32) | TYPE(S32));
    op->type[2] = take_type(decoder, TYPE(U32) | TYPE(S32));
    if (!expect_operands(decoder, 4))
        return;
    for (unsigned i = 1; i < 4; i++)
        op->operand[i] = input_at(decoder, i, op->type[i]);
    op->operand[0] = output_at(decoder, 0, PTX_TYPE_U32);
    emit(decoder, op);
}

static void decode_dot_product(struct decoder *decoder)
{
    struct op op = op_new(decoder, lanes_compute, 1);
    op.compute = integer_dot_product;
    op.count = strcmp(decoder->instruction->opcode, "dp4a") == 0 ? 4 : 2;
    if (op.count == 2 && !take_modifier(decoder, "lo") && take_modifier(decoder, "hi"))
        op.mode = 2;
    emit_packed(decoder, &op);
}

/* The one video instruction that nvcc still emits. */
static void decode_byte_distances(struct decoder *decoder)
{
    struct op op = op_new(decoder, lanes_compute, 1);
    op.compute = integer_byte_distances;
    op.mode = take_modifier(decoder, "add");
    take_type(decoder, TYPE(U32) | TYPE(S32));
    emit_packed(decoder, &op);
}

/* Comparisons */

enum {
    COMPARED_TYPES = PLAIN_TYPES | HALF_TYPES,
    ORDERED = LESS | EQUAL | GREATER
};

struct comparison {
    enum ptx_type type;
    int relations;
    uint16_t flags;
    const char *logic; /* that combines the outcome with a third input; or NULL */
    struct operand a, b, c;
};

static struct operand new_predicate(struct decoder *decoder)
{
    return operand_temporary(decoder, PTX_TYPE_PRED);
}

static struct operand emit_comparison(struct decoder *decoder, const struct comparison *comparison,
                                      struct operand result)
{
    struct op op =
        op_for_operation(decoder, operation_find(" compare", comparison->type), comparison->type);
    op.mode = (uint8_t)comparison->relations;
    op.flags = comparison->flags;
    op.operand[0] = comparison->logic ? new_predicate(decoder) : result;
    op.operand[1] = comparison->a;
    op.operand[2] = comparison->b;
    op_vectorise(decoder, &op, " compare", comparison->type);
    emit(decoder, &op);
    if (comparison->logic)
        EMIT(decoder, comparison->logic, PTX_TYPE_PRED, result, as_input(op.operand[0]),
             comparison->c);
    return as_input(result);
}

static bool take_comparison(struct decoder *decoder, struct comparison *comparison)
{
    static const struct choice relations[] = {{"eq", EQUAL},
                                              {"ne", LESS | GREATER},
                                              {"lt", LESS},
                                              {"le", LESS | EQUAL},
                                              {"gt", GREATER},
                                              {"ge", GREATER | EQUAL},
                                              {"lo", LESS},
                                              {"ls", LESS | EQUAL},
                                              {"hi", GREATER},
                                              {"hs", GREATER | EQUAL},
                                              {"equ", UNORDERED | EQUAL},
                                              {"neu", UNORDERED | LESS | GREATER},
                                              {"ltu", UNORDERED | LESS},
                                              {"leu", UNORDERED | LESS | EQUAL},
                                              {"gtu", UNORDERED | GREATER},
                                              {"geu", UNORDERED | GREATER | EQUAL},
                                              {"num", ORDERED},
                                              {"nan", UNORDERED},
                                              {NULL, 0}};
    static const char *const logics[] = {"and", "or", "xor"};
    *comparison = (struct comparison){.type = take_type(decoder, COMPARED_TYPES),
                                      .relations = take_choice(decoder, relations, 0)};
    if (!comparison->relations)
        reject_invalid(decoder, "no comparison is named");
    if (type_in(comparison->type, REAL_TYPES) && take_modifier(decoder, "ftz"))
        comparison->flags = FLAG_FTZ;
    for (size_t i = 0; i < COUNT_OF(logics) && !comparison->logic; i++)
        comparison->logic = take_modifier(decoder, logics[i]) ? logics[i] : NULL;
    if (!expect_operands(decoder, comparison->logic ? 4 : 3))
        return false;
    comparison->a = input_at(decoder, 1, comparison->type);
    comparison->b = input_at(decoder, 2, comparison->type);
    if (comparison->logic)
        comparison->c = input_at(decoder, 3, PTX_TYPE_PRED);
    return true;
}

static struct operand upper_half(struct decoder *decoder, struct operand pair)
{
    return EMIT(decoder, "shr", PTX_TYPE_B32, operand_temporary(decoder, PTX_TYPE_B32), pair,
                operand_constant(decoder, 16));
}

/* The second outcome: that for the upper halves of pairs, and otherwise the opposite of the first.
 */
static struct operand emit_second_comparison(struct decoder *decoder, struct comparison comparison)
{
    if (type_in(comparison.type, PAIR_TYPES)) {
        comparison.a = upper_half(decoder, comparison.a);
        comparison.b = upper_half(decoder, comparison.b);
    } else {
        comparison.relations ^= ORDERED | UNORDERED;
    }
    return emit_comparison(decoder, &comparison, new_predicate(decoder));
}

static void decode_set_predicate(struct decoder *decoder)
{
    struct comparison comparison;
    const struct ptx_operand *results[2];
    if (!take_comparison(decoder, &comparison))
        return;
    operand_split_pair(operand_at(decoder, 0), results);
    struct operand first = operand_output(decoder, results[0], PTX_TYPE_PRED);
    if (!results[1]) {
        emit_comparison(decoder, &comparison, first);
        return;
    }
    /* Either result may also be the guard or the third input. */
    struct operand guard = {decoder->guard, SLOT_ZERO};
    struct operand second = emit_second_comparison(decoder, comparison);
    struct op copy = op_for_operation(decoder, operation_find("mov", PTX_TYPE_PRED), PTX_TYPE_PRED);
    op_vectorise(decoder, &copy, "mov", PTX_TYPE_PRED);
    copy.guard = SLOT_TRUE;
    copy.guard_flip = 0;
    copy.operand[0] = new_predicate(decoder);
    copy.operand[1] = guard;
    emit(decoder, &copy);
    decoder->guard = copy.operand[0].low;
    emit_comparison(decoder, &comparison, first);
    EMIT(decoder, "mov", PTX_TYPE_PRED, operand_output(decoder, results[1], PTX_TYPE_PRED), second);
}

/* set gives 1.0 or all ones, in each half where it compares pairs. */
static void decode_set(struct decoder *decoder)
{
    enum ptx_type type = take_type(decoder, (INTEGER_TYPES | REAL_TYPES) & ~TYPES_64);
    struct comparison comparison;
    if (!take_comparison(decoder, &comparison))
        return;
    bool is_pair = type_in(comparison.type, PAIR_TYPES);
    uint64_t truth = type_in(type, REAL_TYPES) ? real_to_bits(type, 1, 0)
                                               : type_mask(is_pair ? PTX_TYPE_U16 : type);
    struct operand holds = emit_comparison(decoder, &comparison, new_predicate(decoder));
    struct operand otherwise = NO_INPUT, then = operand_constant(decoder, truth);
    if (is_pair) {
        struct operand upper_holds = emit_second_comparison(decoder, comparison);
        otherwise = EMIT(decoder, "selp", PTX_TYPE_B32, operand_temporary(decoder, PTX_TYPE_B32),
                         operand_constant(decoder, truth << 16), NO_INPUT, upper_holds);
        then = EMIT(decoder, "or", PTX_TYPE_B32, operand_temporary(decoder, PTX_TYPE_B32), then,
                    otherwise);
    }
    EMIT(decoder, "selp", PTX_TYPE_B32, output_at(decoder, 0, type), then, otherwise, holds);
}

static void decode_select_by_sign(struct decoder *decoder)
{
    enum ptx_type type = take_type(decoder, PLAIN_TYPES);
    struct comparison comparison = {.type = take_type(decoder, TYPE(S32) | TYPE(F32)),
                                    .relations = GREATER | EQUAL,
                                    .b = NO_INPUT};
    if (comparison.type == PTX_TYPE_F32 && take_modifier(decoder, "ftz"))
        comparison.flags = FLAG_FTZ;
    if (!expect_operands(decoder, 4))
        return;
    comparison.a = input_at(decoder, 3, comparison.type);
    struct operand holds = emit_comparison(decoder, &comparison, new_predicate(decoder));
    EMIT(decoder, "selp", type, output_at(decoder, 0, type), input_at(decoder, 1, type),
         input_at(decoder, 2, type), holds);
}

/* Moves and conversions */

static enum ptx_type element_type(struct decoder *decoder, enum ptx_type whole, uint32_t count)
{
    if ((count != 2 && count != 4) || type_bits(whole) / count < 8) {
        reject_invalid(decoder, ".%s has no %u parts", ptx_type_name(whole), count);
        return PTX_TYPE_B32;
    }
    if (type_bits(whole) / count == 32)
        return PTX_TYPE_B32;
    return type_bits(whole) / count == 16 ? PTX_TYPE_B16 : PTX_TYPE_B8;
}

static void decode_pack(struct decoder *decoder, enum ptx_type type)
{
    const struct ptx_operand *parts = operand_at(decoder, 1);
    enum ptx_type element = element_type(decoder, type, parts->count);
    struct operand whole = NO_INPUT;
    for (uint32_t i = 0; i < parts->count; i++) {
        struct operand part = operand_input(decoder, &parts->items[i], element);
        if (element != PTX_TYPE_B32)
            whole = EMIT(decoder, "bfi", PTX_TYPE_B64, operand_temporary(decoder, PTX_TYPE_B64),
                         part, whole, operand_constant(decoder, i * type_bits(element)),
                         operand_constant(decoder, type_bits(element)));
        else if (i == 0)
            whole.low = part.low;
        else
            whole.high = part.low;
    }
    EMIT(decoder, "mov", type, output_at(decoder, 0, type), whole);
}

static void decode_unpack(struct decoder *decoder, enum ptx_type type)
{
    const struct ptx_operand *parts = operand_at(decoder, 0);
    enum ptx_type element = element_type(decoder, type, parts->count);
    struct operand whole = input_at(decoder, 1, type);
    for (uint32_t i = 0; i < parts->count; i++) {
        uint32_t position = i * type_bits(element);
        struct operand word = {position < 32 ? whole.low : whole.high, SLOT_ZERO};
        EMIT(decoder, "shr", PTX_TYPE_B32, operand_output(decoder, &parts->items[i], element), word,
             operand_constant(decoder, position % 32));
    }
}

static void decode_widest_move(struct decoder *decoder)
{
    bool packs = operand_at(decoder, 1)->kind == PTX_OPERAND_VECTOR;
    const struct ptx_operand *halves = operand_at(decoder, packs),
                             *whole = operand_at(decoder, !packs);
    if (halves->kind != PTX_OPERAND_VECTOR || halves->count != 2 || !ptx_is_register(whole) ||
        whole->variable->type != PTX_TYPE_B128) {
        reject_unsupported(decoder, "this form of a 128-bit move");
        return;
    }
    for (uint32_t i = 0; i < 2; i++) {
        struct operand half = operand_of_part(decoder, whole->variable, whole->index, i);
        EMIT(decoder, "mov", PTX_TYPE_B64,
             packs ? half : operand_output(decoder, &halves->items[i], PTX_TYPE_B64),
             packs ? operand_input(decoder, &halves->items[i], PTX_TYPE_B64) : half);
    }
}

static void decode_move(struct decoder *decoder)
{
    if (decoder->instruction->operand_count == 2 && take_modifier(decoder, "b128"))
        decode_widest_move(decoder);
    else if (decoder->instruction->operand_count == 2 &&
             operand_at(decoder, 1)->kind == PTX_OPERAND_VECTOR)
        decode_pack(decoder, take_type(decoder, BIT_TYPES));
    else if (decoder->instruction->operand_count == 2 &&
             operand_at(decoder, 0)->kind == PTX_OPERAND_VECTOR)
        decode_unpack(decoder, take_type(decoder, BIT_TYPES));
    else
        decode_operation(decoder);
}

static void take_conversion(struct decoder *decoder, struct op *op)
{
    static const struct choice integer_roundings[] = {{"rni", ROUND_NEAREST},
                                                      {"rzi", ROUND_ZERO},
                                                      {"rmi", ROUND_DOWN},
                                                      {"rpi", ROUND_UP},
                                                      {NULL, 0}};
    const uint32_t scalars = ((INTEGER_TYPES | BYTE_TYPES | REAL_TYPES) & ~PAIR_TYPES) ^ TYPE(B8);
    op->type[0] = take_type(decoder, scalars | PAIR_TYPES);
    bool is_pair = type_in(op->type[0], PAIR_TYPES);
    op->type[1] = op->type[2] = take_type(decoder, is_pair ? TYPE(F32) : scalars);
    op->compute = is_pair ? convert_pair : convert;
    bool to_real = type_in(op->type[0], REAL_TYPES), from_real = type_in(op->type[1], REAL_TYPES);
    int rounding = from_real && !is_pair ? take_choice(decoder, integer_roundings, -1) : -1;
    if (rounding >= 0) {
        op->rounding = rounding;
        op->flags = FLAG_INTEGRAL;
    } else if (from_real && !to_real) {
        reject_invalid(decoder, "a conversion to an integer needs .rni, .rzi, .rmi or .rpi");
    }
    take_flags(decoder,
               FLAG_SAT | (to_real || from_real ? FLAG_FTZ : 0) |
                   (to_real && rounding < 0 ? TAKES_ROUNDING | FLAG_RELU | FLAG_SATFINITE : 0),
               op);
}

static void decode_convert(struct decoder *decoder)
{
    struct op op = op_new(decoder, lanes_compute, 1);
    if (take_modifier(decoder, "tf32")) {
        if (!take_modifier(decoder, "rna"))
            reject_unsupported(decoder, "conversions to .tf32 but for .rna");
        op.type[0] = op.type[1] = take_type(decoder, TYPE(F32));
        op.compute = convert_to_tf32;
        take_flags(decoder, FLAG_SATFINITE, &op);
    } else {
        take_conversion(decoder, &op);
    }
    uint32_t count = op.compute == convert_pair ? 3 : 2;
    if (!expect_operands(decoder, count))
        return;
    for (uint32_t i = 1; i < count; i++)
        op.operand[i] = operand_wide_input(decoder, operand_at(decoder, i), op.type[1]);
    op.operand[0] = operand_wide_output(decoder, operand_at(decoder, 0), op.type[0]);
    if (op.operand[0].high == SLOT_SINK || type_bits(op.type[0]) == 64)
        op_vectorise(decoder, &op, "cvt", op.type[0]);
    emit(decoder, &op);
}

const struct instruction_decoder arithmetic_decoders[] = {
    {"mov", decode_move},
    {"cvt", decode_convert},
    {"add", decode_carrying},
    {"sub", decode_carrying},
    {"mad", decode_carrying},
    {"addc", decode_carrying},
    {"subc", decode_carrying},
    {"madc", decode_carrying},
    {"setp", decode_set_predicate},
    {"set", decode_set},
    {"slct", decode_select_by_sign},
    {"dp4a", decode_dot_product},
    {"dp2a", decode_dot_product},
    {"vabsdiff4", decode_byte_distances},
    {NULL, NULL},
};
