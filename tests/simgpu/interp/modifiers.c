/* Reads an instruction's modifiers, and words the decoder's errors. Each modifier must be taken by
 * something that understands it, so none is ever ignored by oversight. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/interp/decoder.h"

enum {
    MAX_MODIFIERS = 64
};

static void reject(struct decoder *decoder, int code, const char *prefix, const char *format,
                   va_list arguments)
{
    if (decoder->status < 0)
        return;
    const struct ptx_instruction *instruction = decoder->instruction;
    struct error name, cause;
    error_set(&name, 0, "%s", instruction ? instruction->opcode : "");
    for (uint32_t i = 0; instruction && i < instruction->modifier_count; i++)
        error_set(&name, 0, "%s.%s", name.text, instruction->modifiers[i]);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    error_set(&decoder->complaint, 0, "%s%s%s%s", name.text, instruction ? ": " : "", prefix,
              cause.text);
    decoder->status =
        error_set(decoder->error, code, "line %u: %s", decoder->line, decoder->complaint.text);
}

void reject_invalid(struct decoder *decoder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reject(decoder, -EBADMSG, "", format, arguments);
    va_end(arguments);
}

void reject_unsupported(struct decoder *decoder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reject(decoder, -ENOTSUP, "the software GPU lacks ", format, arguments);
    va_end(arguments);
}

bool decoder_check(struct decoder *decoder, int status)
{
    if (status < 0 && decoder->status == 0)
        decoder->status = error_set(decoder->error, status, "out of memory while decoding PTX");
    return status == 0;
}

void *decoder_allocate(struct decoder *decoder, size_t bytes)
{
    void *memory = arena_allocate(&decoder->module->arena, max_u64(bytes, 1));
    decoder_check(decoder, memory ? 0 : -ENOMEM);
    return memory;
}

char *decoder_copy_text(struct decoder *decoder, const char *text)
{
    char *copy = arena_copy_text(&decoder->module->arena, text, strlen(text));
    decoder_check(decoder, copy ? 0 : -ENOMEM);
    return copy;
}

static bool is_taken(const struct decoder *decoder, uint32_t index)
{
    return index < MAX_MODIFIERS && decoder->taken >> index & 1;
}

static bool take_at(struct decoder *decoder, uint32_t index, const char *name)
{
    if (index >= MAX_MODIFIERS || is_taken(decoder, index) ||
        strcmp(decoder->instruction->modifiers[index], name) != 0)
        return false;
    decoder->taken |= UINT64_C(1) << index;
    return true;
}

bool take_modifier(struct decoder *decoder, const char *name)
{
    for (uint32_t i = 0; i < decoder->instruction->modifier_count; i++)
        if (take_at(decoder, i, name))
            return true;
    return false;
}

int take_choice(struct decoder *decoder, const struct choice *choices, int otherwise)
{
    for (; choices->name; choices++)
        if (take_modifier(decoder, choices->name))
            return choices->value;
    return otherwise;
}

enum ptx_type take_type(struct decoder *decoder, uint32_t types)
{
    enum ptx_type harmless = (enum ptx_type)__builtin_ctz(types);
    for (uint32_t i = 0; i < decoder->instruction->modifier_count; i++) {
        for (enum ptx_type type = 0; type < PTX_TYPE_COUNT; type++) {
            if (!take_at(decoder, i, ptx_type_name(type)))
                continue;
            if (type_in(type, types))
                return type;
            reject_unsupported(decoder, "this instruction for .%s", ptx_type_name(type));
            return harmless;
        }
    }
    reject_unsupported(decoder, "this instruction without a type that it knows");
    return harmless;
}

void take_flags(struct decoder *decoder, uint32_t accepts, struct op *op)
{
    static const struct choice flags[] = {
        {"sat", FLAG_SAT},    {"ftz", FLAG_FTZ},           {"relu", FLAG_RELU},
        {"NaN", FLAG_NAN},    {"clamp", FLAG_CLAMP},       {"satfinite", FLAG_SATFINITE},
        {"wrap", TAKES_WRAP}, {"shiftamt", FLAG_SHIFTAMT},
    };
    static const struct choice roundings[] = {
        {"rn", ROUND_NEAREST}, {"rz", ROUND_ZERO}, {"rm", ROUND_DOWN}, {"rp", ROUND_UP}, {NULL, 0}};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (accepts & (uint32_t)flags[i].value && take_modifier(decoder, flags[i].name))
            op->flags |= (uint16_t)flags[i].value;
    if (accepts & TAKES_ROUNDING)
        op->rounding = take_choice(decoder, roundings, ROUND_NEAREST);
}

void reject_untaken_modifiers(struct decoder *decoder)
{
    for (uint32_t i = 0; i < decoder->instruction->modifier_count; i++)
        if (!is_taken(decoder, i))
            reject_unsupported(decoder, "the modifier .%s here",
                               decoder->instruction->modifiers[i]);
}

bool expect_operands(struct decoder *decoder, uint32_t count)
{
    if (decoder->instruction->operand_count == count)
        return true;
    /* An unknown modifier is the likelier cause, as many of them add an operand. */
    reject_untaken_modifiers(decoder);
    reject_invalid(decoder, "expected %u operands, not %u", count,
                   decoder->instruction->operand_count);
    return false;
}
