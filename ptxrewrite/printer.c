/* Prints a syntax tree, one statement to a line. Floats are printed as their bits, so nothing is
 * rounded. The buffer remembers a failed append, so only the entry points look for one. */
#include "ptxrewrite/printer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static void print_operand(const struct ptx_operand *operand, struct buffer *out);
static void print_statement(const struct ptx_statement *statement, struct buffer *out);

/* A module is millions of short pieces, nearly all of which fit in the room that is left. */
static inline void put_bytes(struct buffer *out, const char *bytes, size_t length)
{
    if (out->capacity - out->length <= length) {
        buffer_append(out, bytes, length);
        return;
    }
    memcpy(out->bytes + out->length, bytes, length);
    out->length += length;
    out->bytes[out->length] = '\0';
}

static inline void put(struct buffer *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

/* For opcodes, modifiers and names, which are copied in less time than two calls take. */
static inline void put_word(struct buffer *out, const char *word)
{
    enum {
        SHORT_BYTES = 16
    };
    if (out->capacity - out->length <= SHORT_BYTES) {
        put(out, word);
        return;
    }
    char *end = out->bytes + out->length;
    size_t length = 0;
    while ((end[length] = word[length]) && length < SHORT_BYTES)
        length++;
    out->length += length;
    if (word[length])
        put(out, word + length);
}

static void put_between(struct buffer *out, const char *before, const char *text, const char *after)
{
    put(out, before);
    put(out, text);
    put(out, after);
}

static void put_unsigned(struct buffer *out, uint64_t value)
{
    char digits[20];
    size_t start = sizeof digits;
    do
        digits[--start] = (char)('0' + value % 10);
    while (value /= 10);
    put_bytes(out, digits + start, sizeof digits - start);
}

static void put_signed(struct buffer *out, int64_t value)
{
    if (value < 0)
        put(out, "-");
    put_unsigned(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static inline void print_list(const struct ptx_operand *items, uint32_t count,
                              const char *separator, struct buffer *out)
{
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0)
            put(out, separator);
        print_operand(&items[i], out);
    }
}

static void print_items(const struct ptx_operand *operand, const char *open, const char *separator,
                        const char *close, struct buffer *out)
{
    put(out, open);
    print_list(operand->items, operand->count, separator, out);
    put(out, close);
}

static void print_name(const struct ptx_operand *operand, struct buffer *out)
{
    if (operand->negated || operand->minus)
        put(out, operand->negated ? "!" : "-");
    if (operand->generic)
        put_between(out, "generic(", operand->name, ")");
    else
        put_word(out, operand->name);
    if (operand->component)
        put_between(out, ".", operand->component, "");
    if (operand->value != 0) {
        put(out, "+");
        put_signed(out, operand->value);
    }
}

static void print_integer(const struct ptx_operand *operand, struct buffer *out)
{
    if (operand->is_unsigned) {
        put_unsigned(out, (uint64_t)operand->value);
        put(out, "U");
    } else if (operand->value == INT64_MIN) {
        put(out, "(.s64)9223372036854775808"); /* the bare number would be unsigned */
    } else {
        put_signed(out, operand->value);
    }
}

static void print_operand(const struct ptx_operand *operand, struct buffer *out)
{
    switch (operand->kind) {
    case PTX_OPERAND_NAME:
        print_name(operand, out);
        break;
    case PTX_OPERAND_INTEGER:
        print_integer(operand, out);
        break;
    case PTX_OPERAND_F32:
        buffer_printf(out, "0f%08" PRIX32, (uint32_t)operand->value);
        break;
    case PTX_OPERAND_F64:
        buffer_printf(out, "0d%016" PRIX64, (uint64_t)operand->value);
        break;
    case PTX_OPERAND_ADDRESS:
        print_items(operand, "[", ", ", operand->unified ? "].unified" : "]", out);
        break;
    case PTX_OPERAND_VECTOR:
        print_items(operand, "{", ", ", "}", out);
        break;
    case PTX_OPERAND_PAIR:
        print_items(operand, "", "|", "", out);
        break;
    case PTX_OPERAND_LIST:
        print_items(operand, "(", ", ", ")", out);
        break;
    case PTX_OPERAND_ELEMENT:
        print_items(operand, "", "[", "]", out);
        break;
    case PTX_OPERAND_MASK:
        buffer_printf(out, "0x%" PRIX64, (uint64_t)operand->value);
        print_items(operand, "(", "", ")", out);
        break;
    case PTX_OPERAND_FIELD:
        put(out, operand->name);
        print_items(operand, " = ", "", "", out);
        break;
    }
}

int ptx_print_opcode(const struct ptx_instruction *instruction, struct buffer *out)
{
    put_word(out, instruction->opcode);
    for (uint32_t i = 0; i < instruction->modifier_count; i++) {
        put(out, ".");
        put_word(out, instruction->modifiers[i]);
    }
    return out->failed ? -ENOMEM : 0;
}

static void print_instruction(const struct ptx_instruction *instruction, struct buffer *out)
{
    if (instruction->guard) {
        put(out, "@");
        print_operand(instruction->guard, out);
        put(out, " ");
    }
    ptx_print_opcode(instruction, out);
    if (instruction->operand_count > 0)
        put(out, " ");
    print_list(instruction->operands, instruction->operand_count, ", ", out);
    put(out, ";");
}

static void print_linkage(enum ptx_linkage linkage, struct buffer *out)
{
    if (linkage != PTX_LINKAGE_NONE)
        put_between(out, ".", ptx_linkage_name(linkage), " ");
}

static void print_attributes(const char *attributes, struct buffer *out)
{
    if (attributes)
        put_between(out, ".attribute(", attributes, ") ");
}

static void print_alignment(uint32_t alignment, struct buffer *out)
{
    if (alignment)
        buffer_printf(out, ".align %u ", alignment);
}

static void print_qualifiers(const struct ptx_variable *variable, struct buffer *out)
{
    print_linkage(variable->linkage, out);
    put_between(out, ".", ptx_space_name(variable->space), " ");
    print_attributes(variable->attributes, out);
    print_alignment(variable->alignment, out);
    if (variable->vector > 1)
        buffer_printf(out, ".v%u ", variable->vector);
    put_between(out, ".", ptx_type_name(variable->type), " ");
    if (!variable->is_pointer)
        return;
    put(out, ".ptr ");
    if (variable->pointee_space != PTX_SPACE_COUNT)
        put_between(out, ".", ptx_space_name(variable->pointee_space), " ");
    print_alignment(variable->pointee_alignment, out);
}

static void print_variable(const struct ptx_variable *variable, struct buffer *out)
{
    print_qualifiers(variable, out);
    put(out, variable->name);
    if (variable->is_range)
        buffer_printf(out, "<%u>", variable->range);
    for (uint32_t i = 0; i < variable->dimension_count; i++) {
        put(out, "[");
        if (variable->dimensions[i] > 0)
            put_unsigned(out, variable->dimensions[i]);
        put(out, "]");
    }
    if (variable->initializer) {
        put(out, " = ");
        print_operand(variable->initializer, out);
    }
}

static void print_parameters(struct ptx_variable *const *parameters, uint32_t count,
                             struct buffer *out)
{
    put(out, "(");
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0)
            put(out, ", ");
        print_variable(parameters[i], out);
    }
    put(out, ")");
}

static void print_tuning(const struct ptx_tuning *tuning, struct buffer *out)
{
    put_between(out, "\n.", tuning->name, "");
    if (tuning->text)
        put_between(out, " ", tuning->text, "");
    for (uint32_t i = 0; i < tuning->value_count; i++) {
        put(out, i > 0 ? ", " : " ");
        put_unsigned(out, tuning->values[i]);
    }
}

static void print_signature(const struct ptx_function *function, const char *name,
                            struct buffer *out)
{
    print_attributes(function->attributes, out);
    if (function->result_count > 0) {
        print_parameters(function->results, function->result_count, out);
        put(out, " ");
    }
    put(out, name);
    print_parameters(function->parameters, function->parameter_count, out);
    for (const struct ptx_tuning *tuning = function->tunings; tuning; tuning = tuning->next)
        print_tuning(tuning, out);
}

static void print_function(const struct ptx_function *function, struct buffer *out)
{
    put(out, "\n");
    print_linkage(function->linkage, out);
    put(out, function->is_kernel ? ".entry " : ".func ");
    print_signature(function, function->name, out);
    if (!function->has_body) {
        put(out, ";");
        return;
    }
    put(out, "\n{\n");
    for (const struct ptx_statement *statement = function->body; statement;
         statement = statement->next) {
        if (statement->kind != PTX_STATEMENT_LABEL)
            put(out, "\t");
        print_statement(statement, out);
    }
    put(out, "}");
}

static void print_targets(const struct ptx_targets *targets, struct buffer *out)
{
    put(out, targets->name);
    put(out, targets->are_functions ? ": .calltargets " : ": .branchtargets ");
    print_list(targets->items, targets->count, ", ", out);
    put(out, ";");
}

static void print_statement(const struct ptx_statement *statement, struct buffer *out)
{
    switch (statement->kind) {
    case PTX_STATEMENT_INSTRUCTION:
        print_instruction(&statement->instruction, out);
        break;
    case PTX_STATEMENT_VARIABLE:
        print_variable(statement->variable, out);
        put(out, ";");
        break;
    case PTX_STATEMENT_FUNCTION:
        print_function(statement->function, out);
        break;
    case PTX_STATEMENT_LABEL:
        put_between(out, "", statement->label.name, ":");
        break;
    case PTX_STATEMENT_OPEN:
        put(out, "{");
        break;
    case PTX_STATEMENT_CLOSE:
        put(out, "}");
        break;
    case PTX_STATEMENT_PROTOTYPE:
        put_between(out, "", statement->function->name, ": .callprototype ");
        print_signature(statement->function, "_ ", out);
        put(out, ";");
        break;
    case PTX_STATEMENT_TARGETS:
        print_targets(&statement->targets, out);
        break;
    case PTX_STATEMENT_DIRECTIVE:
        put_between(out, ".", statement->directive.name, " ");
        put(out, statement->directive.text);
        break;
    }
    put(out, "\n");
}

int ptx_print(const struct ptx_module *module, struct buffer *out)
{
    buffer_printf(out, ".version %u.%u\n.target %s%s\n", module->version_major,
                  module->version_minor, module->target, module->target_options);
    if (module->address_size)
        buffer_printf(out, ".address_size %u\n", module->address_size);
    for (const struct ptx_statement *item = module->statements; item; item = item->next)
        print_statement(item, out);
    return out->failed ? -ENOMEM : 0;
}
