/* Decodes branches, calls, and the ways in which a thread stops. A branch holds its label's number
 * until the end of the function. */
#include <string.h>

#include "tests/simgpu/interp/decoder.h"

static struct op control_op(const struct decoder *decoder, enum op_kind kind)
{
    struct op op = op_new(decoder, NULL, 0);
    op.kind = kind;
    return op;
}

static const struct ptx_statement *
labelled(struct decoder *decoder, const struct ptx_operand *operand, enum ptx_statement_kind kind)
{
    if (operand->kind == PTX_OPERAND_NAME && operand->binding == PTX_BINDING_LABEL &&
        operand->label->kind == kind)
        return operand->label;
    reject_invalid(decoder, "the target is not a label of the right kind in this function");
    return NULL;
}

static uint32_t label_number(struct decoder *decoder, const struct ptx_operand *operand)
{
    const struct ptx_statement *statement = labelled(decoder, operand, PTX_STATEMENT_LABEL);
    return statement ? statement->label.number : 0;
}

static void decode_branch(struct decoder *decoder)
{
    take_modifier(decoder, "uni");
    if (!expect_operands(decoder, 1))
        return;
    struct op op = control_op(decoder, OP_BRANCH);
    op.target = label_number(decoder, &decoder->instruction->operands[0]);
    emit(decoder, &op);
}

static void decode_branch_table(struct decoder *decoder)
{
    const struct ptx_operand *operands = decoder->instruction->operands;
    take_modifier(decoder, "idx");
    take_modifier(decoder, "uni");
    if (!expect_operands(decoder, 2))
        return;
    const struct ptx_statement *table = labelled(decoder, &operands[1], PTX_STATEMENT_TARGETS);
    if (!table)
        return;
    struct op op = control_op(decoder, OP_BRANCH_TABLE);
    op.operand[0] = operand_input(decoder, &operands[0], PTX_TYPE_U32);
    op.target_count = table->targets.count;
    op.targets = decoder_allocate(decoder, op.target_count * sizeof *op.targets);
    for (uint32_t i = 0; op.targets && i < op.target_count; i++)
        op.targets[i] = label_number(decoder, &table->targets.items[i]);
    emit(decoder, &op);
}

static bool is_in_frame(const struct decoder *decoder, const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_NAME && operand->binding == PTX_BINDING_VARIABLE &&
           variable_space(decoder, operand->variable) == SPACE_LOCAL;
}

/* The type in which a register or literal travels; `formal` is NULL where the callee is unknown. */
static enum ptx_type travelling_type(struct decoder *decoder, const struct ptx_operand *operand,
                                     const struct ptx_variable *formal)
{
    const struct ptx_variable *variable =
        operand->kind == PTX_OPERAND_NAME && ptx_is_register(operand) ? operand->variable : formal;
    if (variable && type_in(variable->type, PLAIN_TYPES | HALF_TYPES | BYTE_TYPES))
        return variable->type;
    reject_unsupported(decoder, "this kind of argument or result");
    return PTX_TYPE_B32;
}

/* A .param variable is a parcel as it stands. Anything else gets one for this call. */
static const struct parcel *parcels_for(struct decoder *decoder, const struct ptx_operand *list,
                                        struct ptx_variable *const *formals, bool are_arguments)
{
    struct parcel *parcels = decoder_allocate(decoder, (list ? list->count : 0) * sizeof *parcels);
    for (uint32_t i = 0; parcels && list && i < list->count; i++) {
        const struct ptx_operand *item = &list->items[i];
        if (is_in_frame(decoder, item)) {
            parcels[i] = variable_parcel(decoder, item->variable);
            continue;
        }
        enum ptx_type type = travelling_type(decoder, item, formals ? formals[i] : NULL);
        parcels[i] = frame_reserve(decoder, ptx_type_bytes(type), ptx_type_bytes(type));
        if (are_arguments)
            emit_parcel_store(decoder, operand_input(decoder, item, type), parcels[i]);
    }
    return parcels;
}

static void load_results(struct decoder *decoder, const struct ptx_operand *list,
                         const struct parcel *parcels)
{
    for (uint32_t i = 0; parcels && list && i < list->count; i++) {
        const struct ptx_operand *item = &list->items[i];
        if (!is_in_frame(decoder, item))
            emit_parcel_load(decoder,
                             operand_output(decoder, item, travelling_type(decoder, item, NULL)),
                             parcels[i]);
    }
}

static handler *built_in(const struct ptx_function *function)
{
    if (!function || function->has_body)
        return NULL;
    if (strcmp(function->name, "vprintf") == 0 && function->parameter_count == 2)
        return print_formatted;
    if (strcmp(function->name, "__assertfail") == 0 && function->parameter_count == 5)
        return print_failed_assertion;
    return NULL;
}

/* The function or prototype that says what the call must pass; or NULL. */
static const struct ptx_function *declaration_of(const struct ptx_call *call)
{
    if (call->callee->binding == PTX_BINDING_FUNCTION)
        return call->callee->function;
    if (call->prototype && call->prototype->binding == PTX_BINDING_LABEL &&
        call->prototype->label->kind == PTX_STATEMENT_PROTOTYPE)
        return call->prototype->label->function;
    return NULL;
}

static void decode_call(struct decoder *decoder)
{
    take_modifier(decoder, "uni");
    struct ptx_call call = ptx_call_operands(decoder->instruction);
    struct signature *site = decoder_allocate(decoder, sizeof *site);
    if (!site || !call.callee) {
        reject_invalid(decoder, "nothing is called");
        return;
    }
    const struct ptx_function *declared = declaration_of(&call);
    site->result_count = call.results ? call.results->count : 0;
    site->parameter_count = call.arguments ? call.arguments->count : 0;
    if (declared && (declared->result_count != site->result_count ||
                     declared->parameter_count != site->parameter_count)) {
        reject_invalid(decoder, "%s has another number of parameters or results", declared->name);
        return;
    }
    site->parameters =
        parcels_for(decoder, call.arguments, declared ? declared->parameters : NULL, true);
    site->results = parcels_for(decoder, call.results, NULL, false);
    struct op op = op_new(decoder, NULL, 0);
    op.site = site;
    op.function = decoder->function;
    op.run = built_in(call.callee->binding == PTX_BINDING_FUNCTION ? declared : NULL);
    if (!op.run) {
        op.kind = OP_CALL;
        op.operand[0] = operand_input(decoder, call.callee, PTX_TYPE_U64);
    }
    emit(decoder, &op);
    load_results(decoder, call.results, site->results);
}

void emit_return(struct decoder *decoder)
{
    const struct ptx_function *source = decoder->source;
    for (uint32_t i = 0; i < source->result_count; i++) {
        const struct ptx_variable *result = source->results[i];
        if (result->space == PTX_SPACE_REG)
            emit_parcel_store(decoder, as_input(operand_of_register(decoder, result, 0)),
                              variable_parcel(decoder, result));
    }
    struct op op = control_op(decoder, source->is_kernel ? OP_EXIT : OP_RETURN);
    op.function = decoder->function;
    emit(decoder, &op);
}

static void decode_return(struct decoder *decoder)
{
    take_modifier(decoder, "uni");
    if (expect_operands(decoder, 0))
        emit_return(decoder);
}

static void decode_exit(struct decoder *decoder)
{
    struct op op = control_op(decoder, OP_EXIT);
    if (expect_operands(decoder, 0))
        emit(decoder, &op);
}

static void decode_trap(struct decoder *decoder)
{
    struct op op = op_new(decoder, special_trap, 0);
    if (expect_operands(decoder, 0))
        emit(decoder, &op);
}

static void decode_sleep(struct decoder *decoder)
{
    enum ptx_type type = take_type(decoder, TYPE(U32));
    if (!expect_operands(decoder, 1))
        return;
    struct op op = control_op(decoder, OP_SLEEP);
    op.operand[0] = operand_input(decoder, &decoder->instruction->operands[0], type);
    emit(decoder, &op);
}

const struct instruction_decoder control_decoders[] = {
    {"bra", decode_branch}, {"brx", decode_branch_table}, {"call", decode_call},
    {"ret", decode_return}, {"exit", decode_exit},        {"trap", decode_trap},
    {"brkpt", decode_trap}, {"nanosleep", decode_sleep},  {NULL, NULL},
};
