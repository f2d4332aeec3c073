/* Decodes one kernel or function: its signature, each statement in turn, then its labels and
 * slots. */
#include <errno.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/interp/decoder.h"

enum {
    MIN_ALIGNMENT = 16,
    MIN_REGISTERS = 8,
    MAX_REGISTERS = 255,
    REGISTER_UNIT = 8,
    REGISTERS_PER_BLOCK = 65536
};

static void dispatch(struct decoder *decoder)
{
    const struct instruction_decoder *tables[] = {arithmetic_decoders, memory_decoders,
                                                  control_decoders, collective_decoders,
                                                  matrix_decoders};
    const char *opcode = decoder->instruction->opcode;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct instruction_decoder *entry = tables[i]; entry->opcode; entry++) {
            if (entry->opcode[0] == opcode[0] && strcmp(entry->opcode, opcode) == 0) {
                entry->decode(decoder);
                return;
            }
        }
    }
    decode_operation(decoder);
}

static void leave_instruction(struct decoder *decoder)
{
    decoder->instruction = NULL;
    decoder->guard = SLOT_TRUE;
    decoder->guard_flip = 0;
}

/* A large module must load although some of its kernels could not run, so an instruction that the
 * interpreter lacks becomes an op that faults. */
static void replace_with_fault(struct decoder *decoder, size_t first_op)
{
    decoder->status = 0;
    decoder->module->ops.count = first_op;
    struct op op = op_new(decoder, special_unsupported, 0);
    op.complaint = decoder_copy_text(decoder, decoder->complaint.text);
    emit(decoder, &op);
}

static void decode_instruction(struct decoder *decoder, const struct ptx_instruction *instruction)
{
    decoder->instruction = instruction;
    decoder->taken = 0;
    size_t first_op = decoder->module->ops.count;
    if (instruction->guard) {
        struct ptx_operand guard = *instruction->guard;
        guard.negated = false;
        decoder->guard = operand_input(decoder, &guard, PTX_TYPE_PRED).low;
        decoder->guard_flip = instruction->guard->negated ? ALL_LANES : 0;
    }
    dispatch(decoder);
    reject_untaken_modifiers(decoder);
    if (decoder->status == -ENOTSUP)
        replace_with_fault(decoder, first_op);
    leave_instruction(decoder);
    decoder->ordinal++;
}

static void decode_statement(struct decoder *decoder, const struct ptx_statement *statement)
{
    decoder->line = statement->line;
    if (statement->kind == PTX_STATEMENT_INSTRUCTION) {
        decode_instruction(decoder, &statement->instruction);
    } else if (statement->kind == PTX_STATEMENT_VARIABLE) {
        variable_declare(decoder, statement->variable);
        variable_initialise(decoder, statement->variable);
    } else if (statement->kind == PTX_STATEMENT_LABEL) {
        decoder_check(decoder,
                      ARRAY_PUSH(&decoder->label_ops, (uint32_t)decoder->module->ops.count));
    }
}

static void resolve_labels(struct decoder *decoder)
{
    const uint32_t *label_ops = decoder->label_ops.items;
    struct op *ops = decoder->module->ops.items + decoder->function->first_op;
    for (struct op *op = ops; op < ops + decoder->function->op_count; op++) {
        if (op->kind == OP_BRANCH)
            op->target = label_ops[op->target];
        for (uint32_t i = 0; op->kind == OP_BRANCH_TABLE && i < op->target_count; i++)
            op->targets[i] = label_ops[op->targets[i]];
    }
}

static const struct parcel *formal_parcels(struct decoder *decoder,
                                           struct ptx_variable *const *formals, uint32_t count)
{
    struct parcel *parcels = decoder_allocate(decoder, count * sizeof *parcels);
    for (uint32_t i = 0; parcels && i < count; i++) {
        if (formals[i]->type == PTX_TYPE_PRED)
            reject_unsupported(decoder, "predicates as parameters, such as %s", formals[i]->name);
        parcels[i] = variable_parcel(decoder, formals[i]);
    }
    return parcels;
}

static void decode_signature(struct decoder *decoder)
{
    const struct ptx_function *source = decoder->source;
    struct signature *signature = &decoder->function->signature;
    signature->result_count = source->result_count;
    signature->parameter_count = source->parameter_count;
    signature->results = formal_parcels(decoder, source->results, source->result_count);
    signature->parameters = formal_parcels(decoder, source->parameters, source->parameter_count);
    for (uint32_t i = 0; signature->parameters && i < source->parameter_count; i++)
        if (source->parameters[i]->space == PTX_SPACE_REG)
            emit_parcel_load(decoder, operand_of_register(decoder, source->parameters[i], 0),
                             signature->parameters[i]);
}

static void lay_out_parameters(struct decoder *decoder, struct interp_kernel *kernel)
{
    uint32_t count = decoder->source->parameter_count;
    struct ptx_parameter_slot *slots = decoder_allocate(decoder, count * sizeof *slots);
    struct interp_parameter *parameters = decoder_allocate(decoder, count * sizeof *parameters);
    if (!slots || !parameters)
        return;
    kernel->parameter_bytes = ptx_parameter_layout(decoder->source, slots);
    kernel->parameter_count = count;
    for (uint32_t i = 0; i < count; i++)
        parameters[i] = (struct interp_parameter){slots[i].offset, slots[i].bytes};
    decoder->kernel_parameters = kernel->parameters = parameters;
}

static void read_thread_limits(const struct ptx_function *source, struct interp_kernel *kernel)
{
    const struct ptx_tuning *required = ptx_find_tuning(source, "reqntid");
    const struct ptx_tuning *limit = required ? required : ptx_find_tuning(source, "maxntid");
    kernel->max_threads = limit != NULL;
    for (uint32_t i = 0; limit && i < 3; i++) {
        uint32_t extent = i < limit->value_count ? (uint32_t)limit->values[i] : 1;
        kernel->max_threads *= extent;
        kernel->required_dim[i] = required ? extent : 0;
    }
}

/* ptxas keeps within the launch bounds by spilling, so they cap the estimate. */
static uint32_t estimate_registers(const struct decoder *decoder, uint32_t max_threads)
{
    const struct ptx_tuning *most = ptx_find_tuning(decoder->source, "maxnreg");
    const struct ptx_tuning *blocks = ptx_find_tuning(decoder->source, "minnctapersm");
    uint64_t limit = most && most->value_count ? most->values[0] : MAX_REGISTERS;
    uint64_t threads = round_up(max_threads, LANES) * (blocks ? max_u64(blocks->values[0], 1) : 1);
    if (threads)
        limit = min_u64(limit, round_down(REGISTERS_PER_BLOCK / threads, REGISTER_UNIT));
    uint64_t live = decoder->function->slot_count - SLOT_FIRST_FREE;
    return (uint32_t)max_u64(MIN_REGISTERS, min_u64(live, min_u64(limit, MAX_REGISTERS)));
}

static void add_kernel(struct decoder *decoder, struct interp_kernel *kernel)
{
    struct interp_function *function = decoder->function;
    kernel->name = function->name;
    kernel->code = function;
    kernel->local_bytes = function->local_bytes;
    kernel->static_shared_bytes = decoder->kernel_shared.bytes;
    function->dynamic_shared_start = (uint32_t)round_up(
        kernel->static_shared_bytes, max_u64(decoder->dynamic_shared_alignment, 1));
    read_thread_limits(decoder->source, kernel);
    kernel->registers = estimate_registers(decoder, kernel->max_threads);
    decoder_check(decoder, ARRAY_PUSH(&decoder->module->kernels, *kernel));
}

/* A vector or a .b128 register has up to four parts, each with slots of its own. */
static int32_t most_register_parts(const struct ptx_function *source)
{
    for (const struct ptx_statement *each = source->body; each; each = each->next)
        if (each->kind == PTX_STATEMENT_VARIABLE && each->variable->space == PTX_SPACE_REG &&
            (each->variable->vector > 1 || each->variable->type == PTX_TYPE_B128))
            return 4;
    return 1;
}

static bool calls_own_functions(const struct ptx_function *source)
{
    for (const struct ptx_statement *statement = source->body; statement;
         statement = statement->next) {
        if (statement->kind != PTX_STATEMENT_INSTRUCTION ||
            strcmp(statement->instruction.opcode, "call") != 0)
            continue;
        const struct ptx_operand *callee = ptx_call_operands(&statement->instruction).callee;
        if (callee && (callee->binding != PTX_BINDING_FUNCTION || callee->function->has_body))
            return true;
    }
    return false;
}

static void begin_function(struct decoder *decoder, const struct ptx_function *source)
{
    struct interp_module *module = decoder->module;
    decoder->source = source;
    decoder->line = source->line;
    decoder->function = &module->functions[source->number];
    *decoder->function = (struct interp_function){.module = module,
                                                  .name = decoder_copy_text(decoder, source->name),
                                                  .is_kernel = source->is_kernel,
                                                  .first_op = (uint32_t)module->ops.count};
    decoder->makes_calls = calls_own_functions(source);
    decoder->kernel_shared =
        (struct layout){.bytes = decoder->makes_calls ? decoder->functions_shared.bytes : 0};
    decoder->frame = (struct layout){.alignment = MIN_ALIGNMENT};
    decoder->first_temporary =
        SLOT_FIRST_REGISTER + 2 * most_register_parts(source) * (int32_t)source->register_count;
    decoder->next_temporary = decoder->first_temporary;
    decoder->label_ops.count = 0;
    leave_instruction(decoder);
}

static void finish_function(struct decoder *decoder)
{
    struct interp_function *function = decoder->function;
    function->op_count = (uint32_t)decoder->module->ops.count - function->first_op;
    function->local_alignment = decoder->frame.alignment;
    function->local_bytes = (uint32_t)round_up(decoder->frame.bytes, decoder->frame.alignment);
    resolve_labels(decoder);
    allocate_slots(decoder);
}

void decode_function(struct decoder *decoder, const struct ptx_function *source)
{
    struct interp_kernel kernel = {0};
    begin_function(decoder, source);
    if (source->is_kernel)
        lay_out_parameters(decoder, &kernel);
    else
        decode_signature(decoder);
    for (const struct ptx_statement *statement = source->body; statement && decoder->status == 0;
         statement = statement->next)
        decode_statement(decoder, statement);
    emit_return(decoder);
    if (decoder->status == 0)
        finish_function(decoder);
    if (decoder->status == 0 && source->is_kernel)
        add_kernel(decoder, &kernel);
    map_release(&decoder->kernel_shared.offsets, NULL);
    map_release(&decoder->frame.offsets, NULL);
}
