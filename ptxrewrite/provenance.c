/* The options that cannot change results, and three looks for an instruction that is missing from
 * embedded PTX: who wrote the text, where the machine code came from, and who sets each register.
 */
#include "ptxrewrite/provenance.h"

#include <errno.h>
#include <stdlib.h>

#include "common/util.h"
#include "ptxrewrite/line_table.h"

/* Takes the next word; `=` separates words as a space does. */
static struct bytes take_word(struct bytes *text)
{
    while (text->length > 0 && strchr(" \t=", text->start[0]))
        bytes_take(text, 1);
    size_t length = 0;
    while (length < text->length && !strchr(" \t=", text->start[length]))
        length++;
    return bytes_take(text, length);
}

static bool is_word(struct bytes word, const char *text)
{
    return word.length == strlen(text) && memcmp(word.start, text, word.length) == 0;
}

#define ANY_VALUE NULL
#define NO_VALUE ""

/* They choose the target, repeat a default, limit registers, or change only messages and debug
 * information. */
static const struct harmless_option {
    const char *name, *other_name, *value;
} harmless_options[] = {
    {"-arch", "--gpu-name", ANY_VALUE},
    {"-m", "--machine", "64"},
    {"-m64", NULL, NO_VALUE},
    {"-O", "--opt-level", "3"},
    {"-O3", NULL, NO_VALUE},
    {"-fmad", "--fmad", "true"},
    {"-maxrregcount", "--maxrregcount", ANY_VALUE},
    {"-lineinfo", "--generate-line-info", NO_VALUE},
    {"-suppress-debug-info", "--suppress-debug-info", NO_VALUE},
    {"-v", "--verbose", NO_VALUE},
    {"-w", "--disable-warnings", NO_VALUE},
    {"-Werror", "--warning-as-error", NO_VALUE},
    {"-warn-spills", "--warn-on-spills", NO_VALUE},
    {"-warn-lmem-usage", "--warn-on-local-memory-usage", NO_VALUE},
    {"-warn-double-usage", "--warn-on-double-precision-use", NO_VALUE},
};

static bool is_harmless_option(struct bytes name, struct bytes value)
{
    for (size_t i = 0; i < COUNT_OF(harmless_options); i++) {
        const struct harmless_option *option = &harmless_options[i];
        if (is_word(name, option->name) ||
            (option->other_name && is_word(name, option->other_name)))
            return option->value == ANY_VALUE || is_word(value, option->value);
    }
    return false;
}

struct bytes provenance_risky_option(struct bytes options)
{
    for (struct bytes name = take_word(&options); name.length > 0; name = take_word(&options)) {
        struct bytes rest = options;
        struct bytes value = take_word(&rest);
        if (value.length == 0 || value.start[0] == '-')
            value = (struct bytes){.start = name.start + name.length};
        else
            options = rest;
        if (!is_harmless_option(name, value))
            return (struct bytes){.start = name.start,
                                  .length = (size_t)(value.start - name.start) + value.length};
    }
    return (struct bytes){.start = ""};
}

/* LLVM, the back end of nvcc, NVRTC and Triton, gives each .loc a line of its own. It names the
 * parameters of `f` f_param_0, f_param_1 and so on. */
static bool is_from_llvm(const struct ptx_function *function)
{
    size_t length = strlen(function->name);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const char *name = function->parameters[i]->name;
        if (strncmp(name, function->name, length) != 0 ||
            strncmp(name + length, "_param_", strlen("_param_")) != 0)
            return false;
    }
    return true;
}

bool provenance_is_from_llvm(const struct ptx_module *module)
{
    for (const struct ptx_statement *item = module->statements; item; item = item->next)
        if (item->kind == PTX_STATEMENT_FUNCTION && item->function->has_body &&
            !is_from_llvm(item->function))
            return false;
    return true;
}

enum {
    REGISTER_SET = 1,
    REGISTER_READ = 2,
};

struct register_uses {
    uint8_t *uses; /* by register number */
    uint8_t use;   /* of the operands being visited */
};

static void note_register(void *context, const struct ptx_operand *name)
{
    struct register_uses *registers = context;
    if (ptx_is_register(name))
        registers->uses[ptx_register_number(name)] |= registers->use;
}

static void note_registers(const struct ptx_instruction *instruction, uint8_t *uses)
{
    struct register_uses set = {uses, REGISTER_SET}, read = {uses, REGISTER_READ};
    if (instruction->guard)
        note_register(&read, instruction->guard);
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        bool is_result = i == 0 && operand->kind != PTX_OPERAND_ADDRESS;
        ptx_visit_names(operand, 1, note_register, is_result ? &set : &read);
    }
}

/* An instruction that ptxas folded into another leaves no trace in the line table, but compilers
 * set most registers only once, so its result is then set nowhere. */
static int check_registers(const struct ptx_function *function, bool *whole)
{
    uint8_t *uses = calloc(function->register_count + 1, 1);
    if (!uses)
        return -ENOMEM;
    for (const struct ptx_statement *statement = function->body; statement;
         statement = statement->next)
        if (statement->kind == PTX_STATEMENT_INSTRUCTION)
            note_registers(&statement->instruction, uses);
    *whole = *whole && !memchr(uses, REGISTER_READ, function->register_count);
    free(uses);
    return 0;
}

struct blank_lines {
    ARRAY(bool) is_blank; /* from line 1 */
    bool made_code;
};

static void note_line(void *context, uint64_t line)
{
    struct blank_lines *lines = context;
    if (line > 0 && (line > lines->is_blank.count || lines->is_blank.items[line - 1]))
        lines->made_code = true;
}

static int check_line_table(const struct cubin *cubin, bool *whole)
{
    struct blank_lines lines = {0};
    int status = 0;
    for (struct bytes text = cubin->ptx_lines; text.length > 0 && status == 0;) {
        size_t length = strnlen(text.start, text.length);
        status = ARRAY_PUSH(&lines.is_blank, length == 0);
        bytes_take(&text, length + 1);
    }
    *whole = line_table_visit(cubin->ptx_line_table, note_line, &lines) && !lines.made_code;
    free(lines.is_blank.items);
    return status;
}

static void note_row(void *found, uint64_t line)
{
    (void)line;
    *(bool *)found = true;
}

static bool may_have_had_locations(const struct cubin *cubin)
{
    bool has_rows = false;
    return !line_table_visit(cubin->source_line_table, note_row, &has_rows) || has_rows;
}

int provenance_check_embedded(const struct cubin *cubin, const struct ptx_module *module,
                              bool *whole)
{
    int status = check_line_table(cubin, whole);
    if (!may_have_had_locations(cubin))
        return status;
    *whole = *whole && provenance_is_from_llvm(module);
    for (const struct ptx_statement *item = module->statements; item && status == 0;
         item = item->next)
        if (item->kind == PTX_STATEMENT_FUNCTION && item->function->has_body)
            status = check_registers(item->function, whole);
    return status;
}
