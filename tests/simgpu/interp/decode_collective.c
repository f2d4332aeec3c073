/* Decodes barriers and the operations that the lanes of a warp do together. */
#include <string.h>

#include "common/checksum.h"
#include "tests/simgpu/interp/decoder.h"

static struct op meeting_op(const struct decoder *decoder, enum op_kind kind, handler *run)
{
    struct op op = op_new(decoder, run, MEET_VALUE);
    op.kind = kind;
    return op;
}

uint32_t meeting_key(const struct ptx_instruction *instruction)
{
    uint64_t key = checksum(instruction->opcode, strlen(instruction->opcode), 0);
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        key += checksum(instruction->modifiers[i], strlen(instruction->modifiers[i]), 0);
    return (uint32_t)key >> 1;
}

/* The member mask is always the last operand. */
static void emit_collective(struct decoder *decoder, struct op *op)
{
    const struct ptx_instruction *instruction = decoder->instruction;
    op->operand[MEET_MASK] = operand_input(
        decoder, &instruction->operands[instruction->operand_count - 1], PTX_TYPE_B32);
    op->target = meeting_key(instruction);
    emit(decoder, op);
}

static bool expect_synchronised(struct decoder *decoder, uint32_t count)
{
    if (!take_modifier(decoder, "sync"))
        reject_unsupported(decoder, "this instruction without .sync, as sm_70 and later do");
    return expect_operands(decoder, count);
}

static int take_mode(struct decoder *decoder, const struct choice *modes)
{
    int mode = take_choice(decoder, modes, -1);
    if (mode < 0)
        reject_unsupported(decoder, "this mode of the instruction");
    return mode;
}

/* The first operand is `d`, `d|p`, or where `type` is .pred just `p`. */
static void set_results(struct decoder *decoder, struct op *op, enum ptx_type type)
{
    const struct ptx_operand *results[2];
    operand_split_pair(&decoder->instruction->operands[0], results);
    op->operand[type == PTX_TYPE_PRED ? MEET_PREDICATE : MEET_RESULT] =
        operand_output(decoder, results[0], type);
    if (results[1])
        op->operand[MEET_PREDICATE] = operand_output(decoder, results[1], PTX_TYPE_PRED);
}

static struct operand one_or_zero(struct decoder *decoder, const struct ptx_operand *predicate)
{
    return EMIT(decoder, "selp", PTX_TYPE_B32, operand_temporary(decoder, PTX_TYPE_B32),
                operand_constant(decoder, 1), NO_INPUT,
                operand_input(decoder, predicate, PTX_TYPE_PRED));
}

static void decode_shuffle(struct decoder *decoder)
{
    static const struct choice modes[] = {{"up", SHUFFLE_UP},
                                          {"down", SHUFFLE_DOWN},
                                          {"bfly", SHUFFLE_BUTTERFLY},
                                          {"idx", SHUFFLE_INDEX},
                                          {NULL, 0}};
    struct op op = meeting_op(decoder, OP_COLLECTIVE, collective_shuffle);
    op.run_whole_warp = decoder->kit->shuffle;
    op.mode = (uint8_t)take_mode(decoder, modes);
    enum ptx_type type = take_type(decoder, TYPE(B32));
    if (!expect_synchronised(decoder, 5))
        return;
    for (unsigned i = 0; i < 3; i++)
        op.operand[MEET_VALUE + i] =
            operand_input(decoder, &decoder->instruction->operands[1 + i], type);
    set_results(decoder, &op, type);
    emit_collective(decoder, &op);
}

static void decode_vote(struct decoder *decoder)
{
    static const struct choice modes[] = {{"all", VOTE_ALL},
                                          {"any", VOTE_ANY},
                                          {"uni", VOTE_UNIFORM},
                                          {"ballot", VOTE_BALLOT},
                                          {NULL, 0}};
    struct op op = meeting_op(decoder, OP_COLLECTIVE, collective_vote);
    op.mode = (uint8_t)take_mode(decoder, modes);
    enum ptx_type type = take_type(decoder, op.mode == VOTE_BALLOT ? TYPE(B32) : TYPE(PRED));
    if (!expect_synchronised(decoder, 3))
        return;
    op.operand[MEET_VALUE] = one_or_zero(decoder, &decoder->instruction->operands[1]);
    set_results(decoder, &op, type);
    emit_collective(decoder, &op);
}

static void decode_match(struct decoder *decoder)
{
    static const struct choice modes[] = {{"all", VOTE_ALL}, {"any", VOTE_ANY}, {NULL, 0}};
    struct op op = meeting_op(decoder, OP_COLLECTIVE, collective_match);
    op.mode = (uint8_t)take_mode(decoder, modes);
    enum ptx_type type = take_type(decoder, TYPE(B32) | TYPE(B64));
    if (!expect_synchronised(decoder, 3))
        return;
    op.operand[MEET_VALUE] = operand_input(decoder, &decoder->instruction->operands[1], type);
    set_results(decoder, &op, PTX_TYPE_B32);
    emit_collective(decoder, &op);
}

static void decode_reduce(struct decoder *decoder)
{
    static const char *const names[] = {"add", "min", "max", "and", "or", "xor", NULL};
    struct op op = meeting_op(decoder, OP_COLLECTIVE, collective_reduce);
    op.type[1] = take_type(decoder, TYPE(U32) | TYPE(S32) | TYPE(B32));
    for (const char *const *name = names; *name && !op.compute; name++) {
        const struct operation *operation = operation_find(*name, op.type[1]);
        if (operation && take_modifier(decoder, *name))
            op.compute = operation->compute;
    }
    if (!op.compute)
        reject_unsupported(decoder, "this reduction");
    if (!expect_synchronised(decoder, 3))
        return;
    op.operand[MEET_VALUE] = operand_input(decoder, &decoder->instruction->operands[1], op.type[1]);
    set_results(decoder, &op, op.type[1]);
    emit_collective(decoder, &op);
}

static void decode_active_mask(struct decoder *decoder)
{
    struct op op = op_new(decoder, special_active_mask, 1);
    enum ptx_type type = take_type(decoder, TYPE(B32));
    if (!expect_operands(decoder, 1))
        return;
    op.operand[0] = operand_output(decoder, &decoder->instruction->operands[0], type);
    emit(decoder, &op);
}

/* bar.sync a{, b}; bar.arrive a, b; bar.red d, a{, b}, c */
static void decode_block_barrier(struct decoder *decoder)
{
    static const struct choice votes[] = {
        {"popc", VOTE_COUNT}, {"and", VOTE_ALL}, {"or", VOTE_ANY}, {NULL, 0}};
    const struct ptx_operand *operands = decoder->instruction->operands;
    struct op op = meeting_op(decoder, OP_BARRIER, collective_sync);
    enum ptx_type type = PTX_TYPE_U32;
    take_modifier(decoder, "cta");
    take_modifier(decoder, "aligned");
    uint32_t reduces = take_modifier(decoder, "red");
    if (reduces) {
        op.run = collective_barrier_vote;
        op.mode = (uint8_t)take_mode(decoder, votes);
        type = take_type(decoder, op.mode == VOTE_COUNT ? TYPE(U32) : TYPE(PRED));
    } else if (!take_modifier(decoder, "sync") && take_modifier(decoder, "arrive")) {
        op.flags = FLAG_ARRIVE;
    }
    uint32_t has_count = op.flags || decoder->instruction->operand_count > 1 + 2 * reduces;
    if (!expect_operands(decoder, 1 + has_count + 2 * reduces))
        return;
    op.operand[MEET_B] = operand_input(decoder, &operands[reduces], PTX_TYPE_U32);
    if (has_count)
        op.operand[MEET_C] = operand_input(decoder, &operands[reduces + 1], PTX_TYPE_U32);
    if (reduces) {
        op.operand[MEET_VALUE] = one_or_zero(decoder, &operands[2 + has_count]);
        set_results(decoder, &op, type);
    }
    op.operand[MEET_MASK] = operand_constant(decoder, ALL_LANES);
    emit(decoder, &op);
}

static void decode_barrier(struct decoder *decoder)
{
    struct op op = meeting_op(decoder, OP_COLLECTIVE, collective_sync);
    if (!take_modifier(decoder, "warp"))
        decode_block_barrier(decoder);
    else if (expect_synchronised(decoder, 1))
        emit_collective(decoder, &op);
}

const struct instruction_decoder collective_decoders[] = {
    {"bar", decode_barrier},
    {"barrier", decode_barrier},
    {"shfl", decode_shuffle},
    {"vote", decode_vote},
    {"match", decode_match},
    {"redux", decode_reduce},
    {"activemask", decode_active_mask},
    {NULL, NULL},
};
