/* Builds new statements in a module's arena, under names that cannot meet the module's own. */
#include "ptxrewrite/emitter.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/util.h"

static const char stem[] = "%pkft";

static void *noting_failure(struct emitter *emitter, void *piece)
{
    emitter->failed |= !piece;
    return piece;
}

void *emit_copy(struct emitter *emitter, const void *bytes, size_t length)
{
    return noting_failure(emitter, arena_copy(&emitter->module->arena, bytes, length));
}

static size_t underscores_after_stem(const char *name)
{
    return strncmp(name, stem, strlen(stem)) == 0 ? strspn(name + strlen(stem), "_") : 0;
}

static size_t most_underscores(const struct ptx_statement *statement);

static size_t most_underscores_in_function(const struct ptx_function *function)
{
    size_t most = max_u64(underscores_after_stem(function->name), most_underscores(function->body));
    for (uint32_t i = 0; i < function->parameter_count; i++)
        most = max_u64(most, underscores_after_stem(function->parameters[i]->name));
    for (uint32_t i = 0; i < function->result_count; i++)
        most = max_u64(most, underscores_after_stem(function->results[i]->name));
    return most;
}

static size_t most_underscores(const struct ptx_statement *statement)
{
    size_t most = 0;
    for (; statement; statement = statement->next) {
        if (statement->kind == PTX_STATEMENT_VARIABLE)
            most = max_u64(most, underscores_after_stem(statement->variable->name));
        if (statement->kind == PTX_STATEMENT_LABEL)
            most = max_u64(most, underscores_after_stem(statement->label.name));
        if (statement->kind == PTX_STATEMENT_TARGETS)
            most = max_u64(most, underscores_after_stem(statement->targets.name));
        if (statement->kind == PTX_STATEMENT_FUNCTION || statement->kind == PTX_STATEMENT_PROTOTYPE)
            most = max_u64(most, most_underscores_in_function(statement->function));
    }
    return most;
}

void emitter_start(struct emitter *emitter, struct ptx_module *module)
{
    *emitter = (struct emitter){.module = module, .prefix = ""};
    size_t underscores = most_underscores(module->statements) + 1;
    char *prefix =
        noting_failure(emitter, arena_allocate(&module->arena, sizeof stem + underscores));
    if (!prefix)
        return;
    memset(stpcpy(prefix, stem), '_', underscores);
    emitter->prefix = prefix;
}

void emitter_enter(struct emitter *emitter, struct ptx_function *function)
{
    emitter->function = function;
    emitter->place = emitter->declarations = &function->body;
}

static void insert(struct emitter *emitter, struct ptx_statement ***place,
                   struct ptx_statement statement)
{
    statement.next = **place;
    statement.line = statement.next ? statement.next->line : emitter->function->line;
    struct ptx_statement *stored = emit_copy(emitter, &statement, sizeof statement);
    if (emitter->failed)
        return;
    **place = stored;
    *place = &stored->next;
}

const char *emit_name(struct emitter *emitter, const char *role, unsigned number)
{
    return noting_failure(
        emitter, arena_printf(&emitter->module->arena, "%s%s%u", emitter->prefix, role, number));
}

struct ptx_operand emit_label(struct emitter *emitter, const char *role, unsigned number)
{
    struct ptx_statement **link = emitter->place;
    const char *name = emit_name(emitter, role, number);
    insert(emitter, &emitter->place,
           (struct ptx_statement){.kind = PTX_STATEMENT_LABEL, .label.name = name});
    return (struct ptx_operand){
        .kind = PTX_OPERAND_NAME, .binding = PTX_BINDING_LABEL, .name = name, .label = *link};
}

struct ptx_operand emit_register(struct emitter *emitter, enum ptx_type type, const char *role,
                                 unsigned number)
{
    struct ptx_variable variable = {
        .name = emit_name(emitter, role, number),
        .function = emitter->function,
        .space = PTX_SPACE_REG,
        .type = type,
        .vector = 1,
        .first_register = emitter->function->register_count++,
        .pointee_space = PTX_SPACE_COUNT,
    };
    return emit_variable(emitter, variable);
}

struct ptx_operand emit_variable(struct emitter *emitter, struct ptx_variable variable)
{
    struct ptx_variable *stored = emit_copy(emitter, &variable, sizeof variable);
    bool at_start = emitter->place == emitter->declarations;
    insert(emitter, &emitter->declarations,
           (struct ptx_statement){.kind = PTX_STATEMENT_VARIABLE, .variable = stored});
    if (at_start)
        emitter->place = emitter->declarations;
    return (struct ptx_operand){.kind = PTX_OPERAND_NAME,
                                .binding = PTX_BINDING_VARIABLE,
                                .name = variable.name,
                                .variable = stored};
}

static void split_spelling(struct emitter *emitter, const char *spelling,
                           struct ptx_instruction *instruction)
{
    const char *modifiers[8];
    char *rest = emit_copy(emitter, spelling, strlen(spelling) + 1);
    instruction->opcode = strsep(&rest, ".");
    while (rest && instruction->modifier_count < COUNT_OF(modifiers))
        modifiers[instruction->modifier_count++] = strsep(&rest, ".");
    instruction->modifiers =
        emit_copy(emitter, modifiers, instruction->modifier_count * sizeof(const char *));
}

void emit_instruction(struct emitter *emitter, const struct ptx_operand *guard,
                      const char *spelling, const struct ptx_operand *operands, uint32_t count)
{
    struct ptx_instruction instruction = {
        .guard = guard ? emit_copy(emitter, guard, sizeof *guard) : NULL,
        .operands = emit_copy(emitter, operands, count * sizeof *operands),
        .operand_count = count,
    };
    split_spelling(emitter, spelling, &instruction);
    insert(emitter, &emitter->place,
           (struct ptx_statement){.kind = PTX_STATEMENT_INSTRUCTION, .instruction = instruction});
}

void emit_text(struct emitter *emitter, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    emitter->failed |= length < 0;
    if (length < 0)
        return;
    struct buffer whole = {0};
    for (char *rest = text; rest;) {
        const char *piece = strsep(&rest, "~");
        buffer_printf(&whole, "%s%s", piece, rest ? emitter->prefix : "");
    }
    emitter->failed |= whole.failed;
    if (whole.bytes)
        insert(emitter, &emitter->place,
               (struct ptx_statement){.kind = PTX_STATEMENT_INSTRUCTION,
                                      .instruction.opcode =
                                          emit_copy(emitter, whole.bytes, whole.length + 1)});
    buffer_release(&whole);
    free(text);
}

void emit_statement(struct emitter *emitter, struct ptx_statement *statement)
{
    if (!statement)
        return;
    statement->next = *emitter->place;
    *emitter->place = statement;
    emitter->place = &statement->next;
}

struct ptx_operand emit_address(struct emitter *emitter, struct ptx_operand base)
{
    return (struct ptx_operand){
        .kind = PTX_OPERAND_ADDRESS, .count = 1, .items = emit_copy(emitter, &base, sizeof base)};
}
