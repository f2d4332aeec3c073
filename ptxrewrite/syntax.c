/* Questions about a syntax tree that need no knowledge of what instructions do: spellings, sizes,
 * look-ups and the layout of a kernel's parameters. */
#include "ptxrewrite/syntax.h"

#include <string.h>

#include "common/util.h"

static const char *const space_names[PTX_SPACE_COUNT] = {
    [PTX_SPACE_REG] = "reg",       [PTX_SPACE_PARAM] = "param", [PTX_SPACE_LOCAL] = "local",
    [PTX_SPACE_SHARED] = "shared", [PTX_SPACE_CONST] = "const", [PTX_SPACE_GLOBAL] = "global",
    [PTX_SPACE_TEX] = "tex",
};

static const char *const linkage_names[PTX_LINKAGE_COUNT] = {
    [PTX_LINKAGE_NONE] = "",     [PTX_LINKAGE_EXTERN] = "extern", [PTX_LINKAGE_VISIBLE] = "visible",
    [PTX_LINKAGE_WEAK] = "weak", [PTX_LINKAGE_COMMON] = "common",
};

static const struct {
    const char *name;
    uint32_t bytes;
} types[PTX_TYPE_COUNT] = {
    [PTX_TYPE_PRED] = {"pred", 1},       [PTX_TYPE_B8] = {"b8", 1},
    [PTX_TYPE_B16] = {"b16", 2},         [PTX_TYPE_B32] = {"b32", 4},
    [PTX_TYPE_B64] = {"b64", 8},         [PTX_TYPE_B128] = {"b128", 16},
    [PTX_TYPE_U8] = {"u8", 1},           [PTX_TYPE_U16] = {"u16", 2},
    [PTX_TYPE_U32] = {"u32", 4},         [PTX_TYPE_U64] = {"u64", 8},
    [PTX_TYPE_S8] = {"s8", 1},           [PTX_TYPE_S16] = {"s16", 2},
    [PTX_TYPE_S32] = {"s32", 4},         [PTX_TYPE_S64] = {"s64", 8},
    [PTX_TYPE_F16] = {"f16", 2},         [PTX_TYPE_F16X2] = {"f16x2", 4},
    [PTX_TYPE_BF16] = {"bf16", 2},       [PTX_TYPE_BF16X2] = {"bf16x2", 4},
    [PTX_TYPE_F32] = {"f32", 4},         [PTX_TYPE_F64] = {"f64", 8},
    [PTX_TYPE_TEXREF] = {"texref", 8},   [PTX_TYPE_SAMPLERREF] = {"samplerref", 8},
    [PTX_TYPE_SURFREF] = {"surfref", 8},
};

const char *ptx_space_name(enum ptx_space space)
{
    return space_names[space];
}

const char *ptx_type_name(enum ptx_type type)
{
    return types[type].name;
}

const char *ptx_linkage_name(enum ptx_linkage linkage)
{
    return linkage_names[linkage];
}

uint32_t ptx_type_bytes(enum ptx_type type)
{
    return types[type].bytes;
}

static uint32_t element_bytes(const struct ptx_variable *variable)
{
    return ptx_type_bytes(variable->type) * variable->vector;
}

static uint64_t dimension_length(const struct ptx_variable *variable, uint32_t dimension)
{
    const struct ptx_operand *initializer = variable->initializer;
    if (dimension == 0 && variable->dimensions[0] == 0 && initializer &&
        initializer->kind == PTX_OPERAND_VECTOR)
        return initializer->count;
    return variable->dimensions[dimension];
}

uint64_t ptx_variable_bytes(const struct ptx_variable *variable)
{
    uint64_t bytes = element_bytes(variable);
    for (uint32_t i = 0; i < variable->dimension_count; i++)
        if (__builtin_mul_overflow(bytes, dimension_length(variable, i), &bytes))
            return UINT64_MAX;
    return bytes;
}

uint32_t ptx_variable_alignment(const struct ptx_variable *variable)
{
    return (uint32_t)max_u64(variable->alignment, element_bytes(variable));
}

uint32_t ptx_value_bytes(const struct ptx_instruction *instruction)
{
    for (enum ptx_type type = 0; type < PTX_TYPE_COUNT; type++)
        if (ptx_has_modifier(instruction, types[type].name))
            return types[type].bytes;
    return 0;
}

void ptx_visit_items(const struct ptx_operand *operand, ptx_name_visitor *visit, void *context)
{
    ptx_visit_names(operand->items, operand->count, visit, context);
}

/* Takes the next operand if it is of this kind. */
static const struct ptx_operand *take_operand(const struct ptx_instruction *instruction,
                                              uint32_t *next, enum ptx_operand_kind kind)
{
    if (*next == instruction->operand_count || instruction->operands[*next].kind != kind)
        return NULL;
    return &instruction->operands[(*next)++];
}

struct ptx_call ptx_call_operands(const struct ptx_instruction *call)
{
    struct ptx_call operands;
    uint32_t next = 0;
    operands.results = take_operand(call, &next, PTX_OPERAND_LIST);
    operands.callee = take_operand(call, &next, PTX_OPERAND_NAME);
    operands.arguments = take_operand(call, &next, PTX_OPERAND_LIST);
    operands.prototype = take_operand(call, &next, PTX_OPERAND_NAME);
    return operands;
}

struct ptx_function *ptx_find_function(const struct ptx_module *module, const char *name)
{
    struct ptx_function *found = NULL;
    for (const struct ptx_statement *item = module->statements; item; item = item->next) {
        if (item->kind != PTX_STATEMENT_FUNCTION || strcmp(item->function->name, name) != 0)
            continue;
        found = item->function;
        if (found->has_body)
            break;
    }
    return found;
}

const struct ptx_tuning *ptx_find_tuning(const struct ptx_function *function, const char *name)
{
    const struct ptx_tuning *tuning = function->tunings;
    while (tuning && strcmp(tuning->name, name) != 0)
        tuning = tuning->next;
    return tuning;
}

static uint32_t lay_out_from(uint32_t start, const struct ptx_function *kernel,
                             struct ptx_parameter_slot *slots)
{
    uint32_t length = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct ptx_variable *parameter = kernel->parameters[i];
        slots[i].offset =
            (uint32_t)round_up(start + length, ptx_variable_alignment(parameter)) - start;
        slots[i].bytes = (uint32_t)ptx_variable_bytes(parameter);
        length = slots[i].offset + slots[i].bytes;
    }
    return length;
}

/* Up to sm_90 ptxas aligns a parameter's place in the constant bank, where the buffer does not
 * start at 0. Later, and for a large buffer before sm_90, it aligns the place in the buffer. */
uint32_t ptx_parameter_layout_on(const struct ptx_function *kernel, uint32_t architecture,
                                 struct ptx_parameter_slot *slots)
{
    enum {
        START_ON_SM_90 = 0x210,
        START_BEFORE_SM_90 = 0x160,
        LARGEST_SMALL_BYTES = 4352,
    };
    uint32_t length = lay_out_from(0, kernel, slots);
    if (architecture == 90)
        return lay_out_from(START_ON_SM_90, kernel, slots);
    if (architecture < 90 && length <= LARGEST_SMALL_BYTES)
        return lay_out_from(START_BEFORE_SM_90, kernel, slots);
    return length;
}
