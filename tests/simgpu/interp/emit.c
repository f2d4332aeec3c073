/* Makes ops, picks their handlers, and appends them to the module. */
#include <assert.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/interp/decoder.h"

struct op op_new(const struct decoder *decoder, handler *run, unsigned outputs)
{
    struct op op = {.run = run,
                    .guard = decoder->guard,
                    .guard_flip = decoder->guard_flip,
                    .outputs = (uint8_t)outputs,
                    .line = decoder->line,
                    .ordinal = decoder->ordinal};
    for (unsigned i = 0; i < OP_OPERANDS; i++)
        op.operand[i] = i < outputs ? NO_OUTPUT : NO_INPUT;
    return op;
}

void emit(struct decoder *decoder, const struct op *op)
{
    if (decoder->status == 0)
        decoder_check(decoder, ARRAY_PUSH(&decoder->module->ops, *op));
}

const struct operation *operation_find(const char *name, enum ptx_type type)
{
    const struct operation *tables[] = {integer_operations, real_operations};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct operation *operation = tables[i]; operation->name; operation++)
            if (type_in(type, operation->types) && strcmp(operation->name, name) == 0)
                return operation;
    return NULL;
}

/* The type that a letter of an operation's shape stands for. */
static enum ptx_type operation_type(char letter, enum ptx_type type)
{
    switch (letter) {
    case 'p':
        return PTX_TYPE_PRED;
    case 'u':
        return PTX_TYPE_U32;
    case 's':
        return PTX_TYPE_S32;
    case 'w':
        if (type_bits(type) == 16)
            return type_is_signed(type) ? PTX_TYPE_S32 : PTX_TYPE_U32;
        return type_is_signed(type) ? PTX_TYPE_S64 : PTX_TYPE_U64;
    default:
        return type;
    }
}

struct op op_for_operation(const struct decoder *decoder, const struct operation *operation,
                           enum ptx_type type)
{
    struct op op = op_new(decoder, operation->shape[0] == 'p' ? lanes_test : lanes_compute, 1);
    op.compute = operation->compute;
    op.math = operation->math;
    for (size_t i = 0; operation->shape[i]; i++)
        op.type[i] = operation_type(operation->shape[i], type);
    return op;
}

void op_vectorise(const struct decoder *decoder, struct op *op, const char *name,
                  enum ptx_type type)
{
    if (op->flags || op->rounding != ROUND_NEAREST)
        return;
    for (const struct vector_operation *vector = decoder->kit->operations; vector->name; vector++) {
        if (type_in(type, vector->types) && strcmp(vector->name, name) == 0 &&
            (!vector->source_types || type_in(op->type[1], vector->source_types))) {
            op->run = vector->run;
            return;
        }
    }
    assert(op->compute);
}

struct operand emit_operation(struct decoder *decoder, const char *name, enum ptx_type type,
                              const struct operand *operands)
{
    const struct operation *operation = operation_find(name, type);
    assert(operation);
    struct op op = op_for_operation(decoder, operation, type);
    memcpy(op.operand, operands, strlen(operation->shape) * sizeof *operands);
    op_vectorise(decoder, &op, name, type);
    emit(decoder, &op);
    return as_input(operands[0]);
}
