/* Turns registers, literals, special registers and the names of variables into slots. */
#include <string.h>

#include "tests/simgpu/interp/decoder.h"

/* Cooperative groups keep their scratch space in the shared memory that sm_80 reserves in each
 * block. Here it is a variable, which only the kernels that ask for it pay for. */
static const struct ptx_variable reserved_shared = {.name = "%reserved_smem_offset_1",
                                                    .space = PTX_SPACE_SHARED,
                                                    .type = PTX_TYPE_B8,
                                                    .vector = 1,
                                                    .alignment = 16,
                                                    .dimension_count = 1,
                                                    .dimensions = (const uint64_t[]){1024}};

static int32_t constant_slot(struct decoder *decoder, uint32_t value)
{
    uintptr_t number = (uintptr_t)map_get(&decoder->constant_slots, (uint64_t)value + 1);
    if (number)
        return -(int32_t)number;
    if (!decoder_check(decoder, ARRAY_PUSH(&decoder->constants, value)))
        return SLOT_ZERO;
    number = decoder->constants.count;
    decoder_check(decoder, map_put(&decoder->constant_slots, (uint64_t)value + 1, (void *)number));
    return -(int32_t)number;
}

struct operand operand_constant(struct decoder *decoder, uint64_t value)
{
    int32_t low = constant_slot(decoder, (uint32_t)value);
    return (struct operand){low, constant_slot(decoder, (uint32_t)(value >> 32))};
}

struct operand operand_temporary(struct decoder *decoder, enum ptx_type type)
{
    int32_t low = decoder->next_temporary++;
    return (struct operand){low, type_bits(type) == 64 ? decoder->next_temporary++ : SLOT_SINK};
}

struct operand operand_of_part(struct decoder *decoder, const struct ptx_variable *variable,
                               uint32_t index, uint32_t part)
{
    int32_t low = SLOT_FIRST_REGISTER + 2 * (int32_t)(part * decoder->source->register_count +
                                                      variable->first_register + index);
    if (variable->function != decoder->source || low >= decoder->first_temporary) {
        reject_unsupported(decoder,
                           "registers at module scope, or wide ones as parameters, such as %s",
                           variable->name);
        return NO_INPUT;
    }
    return (struct operand){low, ptx_type_bytes(variable->type) >= 8 ? low + 1 : SLOT_SINK};
}

struct operand operand_of_register(struct decoder *decoder, const struct ptx_variable *variable,
                                   uint32_t index)
{
    if (variable->vector > 1 || ptx_type_bytes(variable->type) > 8)
        reject_unsupported(decoder, "whole vector and .b128 registers, such as %s", variable->name);
    return operand_of_part(decoder, variable, index, 0);
}

static bool is_register(const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_NAME && ptx_is_register(operand);
}

static struct operand checked_register(struct decoder *decoder, const struct ptx_operand *operand,
                                       enum ptx_type type, bool may_be_wider)
{
    enum ptx_type declared = operand->variable->type;
    bool fits = type_bits(declared) == type_bits(type) ||
                (may_be_wider && type_bits(declared) > type_bits(type));
    if (!fits || (declared == PTX_TYPE_PRED) != (type == PTX_TYPE_PRED))
        reject_invalid(decoder, "%s is a .%s register, where .%s is needed", operand->name,
                       ptx_type_name(declared), ptx_type_name(type));
    const char *const axes = "xyzw", *axis = operand->component && !operand->component[1]
                                                 ? strchr(axes, *operand->component)
                                                 : NULL;
    if (axis && !operand->minus && operand->variable->vector > 1 &&
        axis - axes < operand->variable->vector)
        return operand_of_part(decoder, operand->variable, operand->index, (uint32_t)(axis - axes));
    if (operand->component || operand->minus)
        reject_unsupported(decoder, "parts and negations of registers, such as %s", operand->name);
    return operand_of_register(decoder, operand->variable, operand->index);
}

uint64_t literal_bits(const struct ptx_operand *literal, enum ptx_type type)
{
    uint64_t bits = (uint64_t)literal->value;
    if (literal->kind == PTX_OPERAND_INTEGER)
        return bits & type_mask(type);
    enum ptx_type written = literal->kind == PTX_OPERAND_F32 ? PTX_TYPE_F32 : PTX_TYPE_F64;
    if (type_bits(type) == type_bits(written))
        return bits;
    enum ptx_type wanted = type_bits(type) == 64 ? PTX_TYPE_F64 : PTX_TYPE_F32;
    return real_to_bits(type_in(type, REAL_TYPES) ? type : wanted, real_from_bits(written, bits, 0),
                        0);
}

static struct operand special_register(struct decoder *decoder, const struct ptx_operand *operand,
                                       enum ptx_type type)
{
    int special = special_find(operand->name, operand->component);
    if (special < 0)
        reject_unsupported(decoder, "%s%s%s, or it was never declared", operand->name,
                           operand->component ? "." : "",
                           operand->component ? operand->component : "");
    struct op op = op_new(decoder, special_read, 1);
    op.mode = (uint8_t)special;
    op.operand[0] = operand_temporary(decoder, type);
    emit(decoder, &op);
    return as_input(op.operand[0]);
}

static struct operand add_offset(struct decoder *decoder, struct operand base, uint64_t offset,
                                 enum ptx_type type)
{
    if (offset == 0)
        return base;
    return EMIT(decoder, "add", type_bits(type) == 64 ? PTX_TYPE_U64 : PTX_TYPE_U32,
                operand_temporary(decoder, type), base, operand_constant(decoder, offset));
}

static struct operand address_of_variable(struct decoder *decoder,
                                          const struct ptx_variable *variable, uint64_t offset,
                                          enum ptx_type type)
{
    if (variable_space(decoder, variable) == SPACE_GLOBAL && type_bits(type) != 64)
        reject_unsupported(decoder, "short addresses of variables such as %s", variable->name);
    return add_offset(decoder, variable_address(decoder, variable), offset, type);
}

static struct operand named_input(struct decoder *decoder, const struct ptx_operand *operand,
                                  enum ptx_type type, bool may_be_wider)
{
    if (is_register(operand)) {
        struct operand value = as_input(checked_register(decoder, operand, type, may_be_wider));
        if (type != PTX_TYPE_PRED)
            return add_offset(decoder, value, (uint64_t)operand->value, type);
        return operand->negated
                   ? EMIT(decoder, "not", type, operand_temporary(decoder, type), value)
                   : value;
    }
    if (type == PTX_TYPE_PRED || operand->binding == PTX_BINDING_LABEL) {
        reject_invalid(decoder, "%s cannot be used as .%s", operand->name, ptx_type_name(type));
        return NO_INPUT;
    }
    if (operand->binding == PTX_BINDING_VARIABLE)
        return address_of_variable(decoder, operand->variable, (uint64_t)operand->value, type);
    if (operand->binding == PTX_BINDING_FUNCTION)
        return operand_constant(decoder, function_address(decoder, operand->function));
    if (strcmp(operand->name, reserved_shared.name) == 0)
        return variable_address(decoder, &reserved_shared);
    return special_register(decoder, operand, type);
}

/* array[index] stands for the address of that element. */
static struct operand element_address(struct decoder *decoder, const struct ptx_operand *operand,
                                      enum ptx_type type)
{
    const struct ptx_operand *array = &operand->items[0], *index = &operand->items[1];
    if (array->binding != PTX_BINDING_VARIABLE || is_register(array) ||
        index->kind != PTX_OPERAND_INTEGER) {
        reject_unsupported(decoder, "array elements whose index is not a literal");
        return NO_INPUT;
    }
    uint64_t stride = (uint64_t)ptx_type_bytes(array->variable->type) * array->variable->vector;
    return address_of_variable(decoder, array->variable, (uint64_t)index->value * stride, type);
}

static struct operand input(struct decoder *decoder, const struct ptx_operand *operand,
                            enum ptx_type type, bool may_be_wider)
{
    switch (operand->kind) {
    case PTX_OPERAND_NAME:
        return named_input(decoder, operand, type, may_be_wider);
    case PTX_OPERAND_INTEGER:
    case PTX_OPERAND_F32:
    case PTX_OPERAND_F64:
        if (type == PTX_TYPE_PRED)
            return (struct operand){operand->value ? SLOT_TRUE : SLOT_FALSE, SLOT_ZERO};
        if (operand->kind == PTX_OPERAND_INTEGER && type_in(type, FLOAT_TYPES))
            reject_invalid(decoder, "an integer stands where .%s is needed", ptx_type_name(type));
        return operand_constant(decoder, literal_bits(operand, type));
    case PTX_OPERAND_ELEMENT:
        if (type != PTX_TYPE_PRED)
            return element_address(decoder, operand, type);
        break;
    default:
        break;
    }
    reject_invalid(decoder, "expected a register or a literal of type .%s", ptx_type_name(type));
    return NO_INPUT;
}

static struct operand output(struct decoder *decoder, const struct ptx_operand *operand,
                             enum ptx_type type, bool may_be_wider)
{
    if (is_register(operand) && !operand->negated && operand->value == 0)
        return checked_register(decoder, operand, type, may_be_wider);
    if (operand->kind != PTX_OPERAND_NAME || strcmp(operand->name, "_") != 0)
        reject_invalid(decoder, "the destination is not a declared register");
    return NO_OUTPUT;
}

struct operand operand_input(struct decoder *decoder, const struct ptx_operand *operand,
                             enum ptx_type type)
{
    return input(decoder, operand, type, false);
}

struct operand operand_wide_input(struct decoder *decoder, const struct ptx_operand *operand,
                                  enum ptx_type type)
{
    return input(decoder, operand, type, true);
}

struct operand operand_output(struct decoder *decoder, const struct ptx_operand *operand,
                              enum ptx_type type)
{
    return output(decoder, operand, type, false);
}

struct operand operand_wide_output(struct decoder *decoder, const struct ptx_operand *operand,
                                   enum ptx_type type)
{
    return output(decoder, operand, type, true);
}

void operand_split_pair(const struct ptx_operand *operand, const struct ptx_operand *halves[2])
{
    bool is_pair = operand->kind == PTX_OPERAND_PAIR;
    halves[0] = is_pair ? &operand->items[0] : operand;
    halves[1] = is_pair ? &operand->items[1] : NULL;
}
