/* Decodes mma, ldmatrix and movmatrix, in the dense forms that sm_80 has for 8-, 16- and 19-bit
 * elements. */
#include "tests/simgpu/interp/decoder.h"

enum {
    MAX_FRAGMENTS = 4,
    TILE_BITS = LANES * 32
};

static void expect_modifiers(struct decoder *decoder, const char *const *names)
{
    for (; *names; names++)
        if (!take_modifier(decoder, *names))
            reject_unsupported(decoder, "this instruction without .%s", *names);
}

/* The registers of an operand that must have `count` of them; NULL after an error. */
static const struct ptx_operand *fragments_of(struct decoder *decoder, unsigned index,
                                              unsigned count)
{
    const struct ptx_operand *operand = &decoder->instruction->operands[index];
    bool is_vector = operand->kind == PTX_OPERAND_VECTOR;
    if ((is_vector ? operand->count : 1) == count)
        return is_vector ? operand->items : operand;
    reject_invalid(decoder, "operand %u should have %u registers", index + 1, count);
    return NULL;
}

static struct op put_op(const struct decoder *decoder, enum fragment first, unsigned count)
{
    struct op op = op_new(decoder, matrix_put, 0);
    op.mode = first;
    op.count = (uint8_t)count;
    return op;
}

static void emit_put(struct decoder *decoder, unsigned index, enum fragment first, unsigned count)
{
    const struct ptx_operand *values = fragments_of(decoder, index, count);
    struct op op = put_op(decoder, first, count);
    for (unsigned i = 0; values && i < count; i++)
        op.operand[i] = operand_input(decoder, &values[i], PTX_TYPE_B32);
    emit(decoder, &op);
}

/* Emits the meeting, and then the move of its results to the first operand. */
static void emit_meeting(struct decoder *decoder, struct op *meeting, unsigned results)
{
    meeting->kind = OP_COLLECTIVE;
    meeting->operand[MEET_MASK] = operand_constant(decoder, ALL_LANES);
    meeting->target = meeting_key(decoder->instruction);
    emit(decoder, meeting);

    const struct ptx_operand *registers = fragments_of(decoder, 0, results);
    struct op op = op_new(decoder, matrix_take, results);
    op.count = (uint8_t)results;
    for (unsigned i = 0; registers && i < results; i++)
        op.operand[i] = operand_output(decoder, &registers[i], PTX_TYPE_B32);
    emit(decoder, &op);
}

static void take_shape(struct decoder *decoder, struct op *op)
{
    static const struct {
        const char *name;
        uint8_t rows, depth;
    } shapes[] = {{"m16n8k4", 16, 4},   {"m16n8k8", 16, 8}, {"m16n8k16", 16, 16},
                  {"m16n8k32", 16, 32}, {"m8n8k16", 8, 16}, {NULL, 0, 0}};
    for (size_t i = 0; shapes[i].name; i++) {
        if (take_modifier(decoder, shapes[i].name)) {
            op->count = shapes[i].rows;
            op->mode = shapes[i].depth;
            return;
        }
    }
    reject_unsupported(decoder, "this shape");
}

/* The types of D, A, B and C. A .tf32 factor travels as .f32. */
static void take_types(struct decoder *decoder, struct op *op)
{
    op->type[0] = take_type(decoder, TYPE(F16) | TYPE(F32) | TYPE(S32));
    bool is_integer = op->type[0] == PTX_TYPE_S32;
    for (unsigned i = 1; i <= 2; i++)
        op->type[i] =
            !is_integer && take_modifier(decoder, "tf32")
                ? PTX_TYPE_F32
                : take_type(decoder, is_integer ? TYPE(S8) | TYPE(U8) : TYPE(F16) | TYPE(BF16));
    op->type[3] = take_type(decoder, is_integer ? TYPE(S32) : TYPE(F16) | TYPE(F32));
    take_flags(decoder, is_integer ? FLAG_SATFINITE : 0, op);
}

static void decode_multiply(struct decoder *decoder)
{
    struct op op = op_new(decoder, matrix_multiply, MEET_VALUE);
    take_shape(decoder, &op);
    expect_modifiers(decoder, (const char *[]){"sync", "aligned", "row", "col", NULL});
    take_types(decoder, &op);
    unsigned b_count = 8U * op.mode * type_bits(op.type[2]) / TILE_BITS;
    if (b_count < 1 || b_count > 2 || type_bits(op.type[1]) != type_bits(op.type[2]))
        reject_unsupported(decoder, "this shape for these types");
    if (decoder->status < 0 || !expect_operands(decoder, 4))
        return;
    emit_put(decoder, 1, FRAGMENT_A, b_count * op.count / 8);
    emit_put(decoder, 2, FRAGMENT_B, b_count);
    emit_put(decoder, 3, FRAGMENT_C, 8U * op.count * type_bits(op.type[3]) / TILE_BITS);
    emit_meeting(decoder, &op, 8U * op.count * type_bits(op.type[0]) / TILE_BITS);
}

static void decode_load_matrix(struct decoder *decoder)
{
    static const struct choice counts[] = {{"x1", 1}, {"x2", 2}, {"x4", 4}, {NULL, 0}};
    expect_modifiers(decoder, (const char *[]){"sync", "aligned", "m8n8", "b16", NULL});
    struct op meeting = op_new(decoder, matrix_share_rows, MEET_VALUE);
    meeting.count = (uint8_t)take_choice(decoder, counts, 1);
    meeting.mode = take_modifier(decoder, "trans");
    struct op load = op_new(decoder, matrix_load_rows, MAX_FRAGMENTS);
    load.space = take_space(decoder);
    load.mode = meeting.count;
    set_size(&load, PTX_TYPE_B32, MAX_FRAGMENTS);
    if (!expect_operands(decoder, 2))
        return;
    set_address(decoder, &load, &decoder->instruction->operands[1]);
    struct op put = put_op(decoder, FRAGMENT_A, MAX_FRAGMENTS);
    for (unsigned i = 0; i < MAX_FRAGMENTS; i++) {
        load.operand[i] = operand_temporary(decoder, PTX_TYPE_B32);
        put.operand[i] = as_input(load.operand[i]);
    }
    emit(decoder, &load);
    emit(decoder, &put);
    emit_meeting(decoder, &meeting, meeting.count);
}

static void decode_move_matrix(struct decoder *decoder)
{
    expect_modifiers(decoder, (const char *[]){"sync", "aligned", "m8n8", "trans", "b16", NULL});
    if (!expect_operands(decoder, 2))
        return;
    struct op meeting = op_new(decoder, matrix_transpose, MEET_VALUE);
    emit_put(decoder, 1, FRAGMENT_A, 1);
    emit_meeting(decoder, &meeting, 1);
}

const struct instruction_decoder matrix_decoders[] = {
    {"mma", decode_multiply},
    {"ldmatrix", decode_load_matrix},
    {"movmatrix", decode_move_matrix},
    {NULL, NULL},
};
