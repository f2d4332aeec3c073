/* Decodes a whole module, and links it to the addresses of its variables. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ptxrewrite/parser.h"
#include "tests/simgpu/interp/decoder.h"

static void for_each_variable(struct decoder *decoder,
                              void (*visit)(struct decoder *, const struct ptx_variable *))
{
    for (const struct ptx_statement *statement = decoder->syntax->statements; statement;
         statement = statement->next)
        if (statement->kind == PTX_STATEMENT_VARIABLE)
            visit(decoder, statement->variable);
}

static void decode_functions(struct decoder *decoder, bool kernels)
{
    for (const struct ptx_statement *statement = decoder->syntax->statements;
         statement && decoder->status == 0; statement = statement->next)
        if (statement->kind == PTX_STATEMENT_FUNCTION && statement->function->has_body &&
            statement->function->is_kernel == kernels)
            decode_function(decoder, statement->function);
}

static void set_constant(struct interp_module *module, int32_t slot, uint32_t value)
{
    struct row *row = module->constants + module->constant_count + slot;
    for (uint32_t lane = 0; lane < LANES; lane++)
        row->lane[lane] = value;
}

static void make_constant_rows(struct decoder *decoder)
{
    struct interp_module *module = decoder->module;
    module->constant_count = decoder->constants.count;
    module->constants =
        aligned_alloc(_Alignof(struct row), module->constant_count * sizeof(struct row));
    if (!module->constants) {
        decoder_check(decoder, -ENOMEM);
        return;
    }
    for (size_t i = 0; i < module->constant_count; i++)
        set_constant(module, -1 - (int32_t)i, decoder->constants.items[i]);
}

static void decode_module(struct decoder *decoder)
{
    struct interp_module *module = decoder->module;
    const struct ptx_module *syntax = decoder->syntax;
    if (syntax->address_size != 64)
        reject_unsupported(decoder, "32-bit addresses; the module needs .address_size 64");
    operand_constant(decoder, 0); /* SLOT_ZERO */
    module->function_count = syntax->function_count;
    module->functions =
        decoder_allocate(decoder, module->function_count * sizeof *module->functions);
    for_each_variable(decoder, variable_declare);
    for_each_variable(decoder, variable_initialise);
    /* The functions go first, since a kernel's shared memory starts with theirs. */
    decode_functions(decoder, false);
    decode_functions(decoder, true);
    if (decoder->status == 0)
        make_constant_rows(decoder);
    module->info =
        (struct interp_module_info){.version = syntax->version_major * 10 + syntax->version_minor,
                                    .target_sm = syntax->architecture,
                                    .kernels = module->kernels.items,
                                    .variables = module->variables.items,
                                    .kernel_count = module->kernels.count,
                                    .variable_count = module->variables.count};
}

int interp_module_decode(const char *text, size_t length, struct interp_module **module,
                         struct error *error)
{
    struct ptx_module *syntax = NULL;
    *module = NULL;
    int status = ptx_parse(text, length, &syntax, error);
    if (status < 0)
        return status;
    struct decoder decoder = {.module = calloc(1, sizeof **module),
                              .syntax = syntax,
                              .kit = vector_kit_in_use(),
                              .error = error,
                              .line = 1};
    if (decoder.module)
        decode_module(&decoder);
    else
        decoder_check(&decoder, -ENOMEM);
    free(decoder.constants.items);
    free(decoder.label_ops.items);
    map_release(&decoder.constant_slots, NULL);
    map_release(&decoder.variable_numbers, NULL);
    map_release(&decoder.functions_shared.offsets, NULL);
    ptx_module_release(syntax);
    if (decoder.status < 0)
        interp_module_free(decoder.module);
    else
        *module = decoder.module;
    return decoder.status;
}

const struct interp_module_info *interp_module_info(const struct interp_module *module)
{
    return &module->info;
}

void interp_module_link(struct interp_module *module, const uint64_t *variable_addresses)
{
    for (size_t i = 0; i < module->variable_data.count; i++) {
        struct variable_data *data = &module->variable_data.items[i];
        data->address = variable_addresses[i];
        if (data->address_rows.low == SLOT_ZERO)
            continue;
        set_constant(module, data->address_rows.low, (uint32_t)data->address);
        set_constant(module, data->address_rows.high, (uint32_t)(data->address >> 32));
    }
}

void interp_module_initial_value(const struct interp_module *module, size_t variable, void *bytes)
{
    const struct variable_data *data = &module->variable_data.items[variable];
    if (data->image)
        memcpy(bytes, data->image, module->variables.items[variable].bytes);
    else
        memset(bytes, 0, module->variables.items[variable].bytes);
    for (size_t i = 0; i < data->fixups.count; i++) {
        const struct fixup *fixup = &data->fixups.items[i];
        uint64_t address = module->variable_data.items[fixup->target].address + fixup->addend;
        address >>= fixup->shift;
        memcpy((uint8_t *)bytes + fixup->offset, &address, fixup->bytes);
    }
}

void interp_module_free(struct interp_module *module)
{
    if (!module)
        return;
    for (size_t i = 0; i < module->variable_data.count; i++)
        free(module->variable_data.items[i].fixups.items);
    free(module->variable_data.items);
    free(module->variables.items);
    free(module->kernels.items);
    free(module->ops.items);
    free(module->constants);
    arena_release(&module->arena);
    free(module);
}
