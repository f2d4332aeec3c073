/* Gives each variable its place, in the caller's global memory, in shared memory or in a frame, and
 * works out the first values of those that have any. */
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/interp/decoder.h"

enum {
    MAX_LAYOUT_BYTES = 16 << 20
};

static bool is_dynamic_shared(const struct ptx_variable *variable)
{
    return variable->space == PTX_SPACE_SHARED && variable->linkage == PTX_LINKAGE_EXTERN;
}

static bool is_texture(const struct ptx_variable *variable)
{
    return variable->space == PTX_SPACE_TEX || variable->type >= PTX_TYPE_TEXREF;
}

static bool is_defined_global(const struct ptx_variable *variable)
{
    return (variable->space == PTX_SPACE_GLOBAL || variable->space == PTX_SPACE_CONST) &&
           variable->linkage != PTX_LINKAGE_EXTERN && !is_texture(variable);
}

void variable_declare(struct decoder *decoder, const struct ptx_variable *variable)
{
    struct interp_module *module = decoder->module;
    decoder->line = variable->line;
    if (variable->is_range && variable->space != PTX_SPACE_REG)
        reject_unsupported(decoder, "ranges of variables in memory, such as %s", variable->name);
    if (is_dynamic_shared(variable))
        decoder->dynamic_shared_alignment =
            (uint32_t)max_u64(decoder->dynamic_shared_alignment, ptx_variable_alignment(variable));
    if (!is_defined_global(variable))
        return;
    char *name = decoder_copy_text(decoder, variable->name);
    if (!name)
        return;
    struct interp_variable described = {.name = name,
                                        .bytes = ptx_variable_bytes(variable),
                                        .alignment = ptx_variable_alignment(variable),
                                        .is_const = variable->space == PTX_SPACE_CONST,
                                        .is_managed = variable->attributes &&
                                                      strstr(variable->attributes, "managed")};
    struct variable_data data = {.address_rows = NO_INPUT};
    if (decoder_check(decoder, ARRAY_PUSH(&module->variable_data, data)) &&
        decoder_check(decoder, ARRAY_PUSH(&module->variables, described)))
        decoder_check(decoder, map_put(&decoder->variable_numbers, (uintptr_t)variable,
                                       (void *)module->variables.count));
}

/* NULL after an error. An .extern declaration stands for the definition of that name. */
static struct variable_data *data_of(struct decoder *decoder, const struct ptx_variable *variable)
{
    struct interp_module *module = decoder->module;
    uintptr_t number = (uintptr_t)map_get(&decoder->variable_numbers, (uintptr_t)variable);
    for (size_t i = 0; !number && i < module->variables.count; i++)
        if (strcmp(module->variables.items[i].name, variable->name) == 0)
            number = i + 1;
    if (number)
        return &module->variable_data.items[number - 1];
    reject_unsupported(decoder, "the %s %s",
                       is_texture(variable) ? "texture or surface" : "external variable",
                       variable->name);
    return NULL;
}

uint64_t function_address(struct decoder *decoder, const struct ptx_function *function)
{
    if (!function->has_body)
        reject_unsupported(decoder, "the external function %s", function->name);
    return FUNCTION_WINDOW + function->number;
}

/* First values */

struct initialiser {
    struct decoder *decoder;
    const struct ptx_variable *variable;
    struct variable_data *data;
    uint64_t bytes;
};

static void initialise_with_address(const struct initialiser *initialiser,
                                    const struct ptx_operand *name, struct fixup fixup)
{
    struct decoder *decoder = initialiser->decoder;
    if (name->binding == PTX_BINDING_FUNCTION) {
        /* A table may hold an external function; only a call to it faults. */
        uint64_t bits = (FUNCTION_WINDOW + name->function->number) >> fixup.shift;
        memcpy(initialiser->data->image + fixup.offset, &bits, fixup.bytes);
    } else if (name->binding == PTX_BINDING_VARIABLE) {
        const struct variable_data *target = data_of(decoder, name->variable);
        if (!target)
            return;
        fixup.target = (uint32_t)(target - decoder->module->variable_data.items);
        fixup.addend = (uint64_t)name->value;
        decoder_check(decoder, ARRAY_PUSH(&initialiser->data->fixups, fixup));
    } else {
        reject_invalid(decoder, "%s is not a variable or a function", name->name);
    }
}

static void initialise_element(const struct initialiser *initialiser,
                               const struct ptx_operand *value, uint64_t offset)
{
    enum ptx_type type = initialiser->variable->type;
    struct fixup part = {.offset = offset, .bytes = ptx_type_bytes(type)};
    if (value->kind == PTX_OPERAND_MASK && value->value != 0) {
        part.shift = (uint32_t)__builtin_ctzll((uint64_t)value->value);
        part.bytes = 1;
        value = value->items;
    }
    if (offset + part.bytes > initialiser->bytes) {
        reject_invalid(initialiser->decoder, "%s has too many values", initialiser->variable->name);
    } else if (part.bytes > sizeof(uint64_t) || value->kind > PTX_OPERAND_F64) {
        reject_unsupported(initialiser->decoder, "the kind of initialiser that %s has",
                           initialiser->variable->name);
    } else if (value->kind == PTX_OPERAND_NAME) {
        initialise_with_address(initialiser, value, part);
    } else {
        uint64_t bits = literal_bits(value, part.shift ? PTX_TYPE_B64 : type) >> part.shift;
        memcpy(initialiser->data->image + offset, &bits, part.bytes);
    }
}

/* The size of each item within braces nested `depth` deep. */
static uint64_t item_bytes(const struct ptx_variable *variable, uint32_t depth)
{
    uint64_t bytes = ptx_type_bytes(variable->type);
    if (depth < variable->dimension_count)
        bytes *= variable->vector;
    for (uint32_t i = depth + 1; i < variable->dimension_count; i++)
        bytes *= variable->dimensions[i];
    return bytes;
}

static void initialise(const struct initialiser *initialiser, const struct ptx_operand *value,
                       uint64_t offset, uint32_t depth)
{
    if (value->kind != PTX_OPERAND_VECTOR) {
        initialise_element(initialiser, value, offset);
        return;
    }
    uint64_t stride = item_bytes(initialiser->variable, depth);
    for (uint32_t i = 0; i < value->count; i++)
        initialise(initialiser, &value->items[i], offset + i * stride, depth + 1);
}

void variable_initialise(struct decoder *decoder, const struct ptx_variable *variable)
{
    if (!variable->initializer || is_texture(variable) || decoder->status < 0)
        return;
    decoder->line = variable->line;
    if (!is_defined_global(variable)) {
        reject_invalid(decoder, "%s cannot have an initialiser", variable->name);
        return;
    }
    struct initialiser initialiser = {decoder, variable, data_of(decoder, variable),
                                      ptx_variable_bytes(variable)};
    if (initialiser.data)
        initialiser.data->image = decoder_allocate(decoder, initialiser.bytes);
    if (initialiser.data && initialiser.data->image)
        initialise(&initialiser, variable->initializer, 0, 0);
}

/* Addresses */

static bool layout_fits(struct decoder *decoder, const struct layout *layout, uint64_t bytes,
                        uint32_t alignment)
{
    if (bytes <= MAX_LAYOUT_BYTES && layout->bytes + bytes + alignment <= MAX_LAYOUT_BYTES)
        return true;
    reject_invalid(decoder, "%s has too much shared or local memory", decoder->source->name);
    return false;
}

static void layout_put(struct decoder *decoder, struct layout *layout,
                       const struct ptx_variable *variable, uint32_t offset)
{
    decoder_check(decoder,
                  map_put(&layout->offsets, (uintptr_t)variable, (void *)((uintptr_t)offset + 1)));
}

/* -1 for a variable that has no place there yet. */
static int64_t layout_get(const struct layout *layout, const struct ptx_variable *variable)
{
    return (int64_t)(uintptr_t)map_get(&layout->offsets, (uintptr_t)variable) - 1;
}

struct parcel frame_reserve(struct decoder *decoder, uint64_t bytes, uint32_t alignment)
{
    struct layout *frame = &decoder->frame;
    if (layout_fits(decoder, frame, bytes, alignment)) {
        frame->bytes = (uint32_t)round_up(frame->bytes + bytes, alignment);
        frame->alignment = (uint32_t)max_u64(frame->alignment, alignment);
    }
    return (struct parcel){frame->bytes, (uint32_t)bytes};
}

struct parcel variable_parcel(struct decoder *decoder, const struct ptx_variable *variable)
{
    uint64_t bytes = ptx_variable_bytes(variable);
    int64_t depth = layout_get(&decoder->frame, variable);
    if (depth >= 0)
        return (struct parcel){(uint32_t)depth, (uint32_t)bytes};
    struct parcel parcel = frame_reserve(decoder, bytes, ptx_variable_alignment(variable));
    layout_put(decoder, &decoder->frame, variable, parcel.depth);
    return parcel;
}

static struct operand computed_address(struct decoder *decoder, handler *run, int64_t offset)
{
    struct op op = op_new(decoder, run, 1);
    op.offset = offset;
    op.operand[0] = operand_temporary(decoder, PTX_TYPE_U32);
    emit(decoder, &op);
    return as_input(op.operand[0]);
}

struct operand frame_address(struct decoder *decoder, struct parcel parcel)
{
    return computed_address(decoder, special_local_address, -(int64_t)parcel.depth);
}

static uint32_t shared_offset(struct decoder *decoder, const struct ptx_variable *variable)
{
    bool is_kernel = decoder->source->is_kernel;
    struct layout *layout = is_kernel ? &decoder->kernel_shared : &decoder->functions_shared;
    int64_t offset = layout_get(layout, variable);
    if (offset < 0 && decoder->makes_calls)
        offset = layout_get(&decoder->functions_shared, variable);
    if (offset >= 0)
        return (uint32_t)offset;
    uint64_t bytes = ptx_variable_bytes(variable);
    if (!layout_fits(decoder, layout, bytes, ptx_variable_alignment(variable)))
        return 0;
    uint32_t start = (uint32_t)round_up(layout->bytes, ptx_variable_alignment(variable));
    layout->bytes = start + (uint32_t)bytes;
    layout_put(decoder, layout, variable, start);
    return start;
}

static struct operand global_address(struct decoder *decoder, const struct ptx_variable *variable)
{
    struct variable_data *data = data_of(decoder, variable);
    if (!data)
        return NO_INPUT;
    if (data->address_rows.low == SLOT_ZERO &&
        decoder_check(decoder, ARRAY_PUSH(&decoder->constants, 0)) &&
        decoder_check(decoder, ARRAY_PUSH(&decoder->constants, 0))) {
        int32_t last = -(int32_t)decoder->constants.count;
        data->address_rows = (struct operand){last + 1, last};
    }
    return data->address_rows;
}

static const struct interp_parameter *kernel_parameter(const struct decoder *decoder,
                                                       const struct ptx_variable *variable)
{
    for (uint32_t i = 0; decoder->source->is_kernel && i < decoder->source->parameter_count; i++)
        if (decoder->source->parameters[i] == variable)
            return &decoder->kernel_parameters[i];
    return NULL;
}

enum space variable_space(const struct decoder *decoder, const struct ptx_variable *variable)
{
    if (variable->space == PTX_SPACE_PARAM || variable->space == PTX_SPACE_LOCAL)
        return kernel_parameter(decoder, variable) ? SPACE_PARAM : SPACE_LOCAL;
    return variable->space == PTX_SPACE_SHARED ? SPACE_SHARED : SPACE_GLOBAL;
}

struct operand variable_address(struct decoder *decoder, const struct ptx_variable *variable)
{
    switch (variable_space(decoder, variable)) {
    case SPACE_PARAM:
        return operand_constant(decoder, kernel_parameter(decoder, variable)->offset);
    case SPACE_LOCAL:
        if (variable->function != decoder->source)
            reject_unsupported(decoder, "local memory at module scope, such as %s", variable->name);
        return frame_address(decoder, variable_parcel(decoder, variable));
    case SPACE_SHARED:
        return is_dynamic_shared(variable)
                   ? computed_address(decoder, special_dynamic_shared, 0)
                   : operand_constant(decoder, shared_offset(decoder, variable));
    default:
        return global_address(decoder, variable);
    }
}
