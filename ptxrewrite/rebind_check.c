/* Decides whether a function can be rebound. A variable must be named where a 64-bit register may
 * stand. An address in constant memory changes its meaning, so it must be made and used up within
 * the function, in 64-bit registers. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ptxrewrite/rebind.h"

struct checker {
    bool *holds_constant_address;            /* by register number */
    bool saw_variable, saw_constant_address; /* in the operand at hand */
};

static bool is(const struct ptx_instruction *instruction, const char *opcode)
{
    return ptx_is_word(instruction->opcode, opcode);
}

static void note_name(void *context, const struct ptx_operand *name)
{
    struct checker *checker = context;
    if (name->binding != PTX_BINDING_VARIABLE)
        return;
    if (ptx_is_register(name)) {
        checker->saw_constant_address |= checker->holds_constant_address[ptx_register_number(name)];
        return;
    }
    bool is_constant = name->variable->space == PTX_SPACE_CONST;
    checker->saw_constant_address |= is_constant;
    checker->saw_variable |= is_constant || variable_role(name->variable) == VARIABLE_LISTED;
}

static void look_at(struct checker *checker, const struct ptx_operand *operands, uint32_t count)
{
    checker->saw_variable = checker->saw_constant_address = false;
    ptx_visit_names(operands, count, note_name, checker);
}

static bool has_wide_result(const struct ptx_instruction *instruction)
{
    return instruction->operand_count > 1 && ptx_is_wide_register(&instruction->operands[0]);
}

static bool is_address_arithmetic(const struct ptx_instruction *instruction)
{
    return has_wide_result(instruction) &&
           (is(instruction, "mov") || is(instruction, "add") || is(instruction, "sub") ||
            is(instruction, "mad") || is(instruction, "selp"));
}

static bool converts_to_constant(const struct ptx_instruction *instruction)
{
    return is(instruction, "cvta") && ptx_has_modifier(instruction, "to") &&
           ptx_has_modifier(instruction, "const") && has_wide_result(instruction);
}

/* Ignores the order of instructions. Returns whether it found a new register. */
static bool follow_constant_addresses(struct checker *checker,
                                      const struct ptx_statement *statement)
{
    bool found = false;
    for (; statement; statement = statement->next) {
        const struct ptx_instruction *instruction = &statement->instruction;
        if (statement->kind != PTX_STATEMENT_INSTRUCTION || !has_wide_result(instruction))
            continue;
        bool *holds =
            &checker->holds_constant_address[ptx_register_number(&instruction->operands[0])];
        look_at(checker, instruction->operands + 1, instruction->operand_count - 1);
        if (!*holds && (converts_to_constant(instruction) ||
                        (checker->saw_constant_address && is_address_arithmetic(instruction))))
            found = *holds = true;
    }
    return found;
}

static bool takes_a_register(const struct ptx_instruction *instruction,
                             const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_ADDRESS)
        return operand->count == 1 && operand->items[0].kind == PTX_OPERAND_NAME;
    return operand->kind == PTX_OPERAND_NAME && has_wide_result(instruction) &&
           (is(instruction, "mov") || is(instruction, "cvta"));
}

static bool can_convert(struct checker *checker, const struct ptx_instruction *instruction)
{
    bool reads_constant_address = false;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        look_at(checker, operand, 1);
        if (checker->saw_variable && !takes_a_register(instruction, operand))
            return false;
        if (i > 0 || operand->kind == PTX_OPERAND_ADDRESS)
            reads_constant_address |= checker->saw_constant_address;
    }

    if (ptx_has_modifier(instruction, "const"))
        return converts_to_constant(instruction) ||
               (reads_constant_address &&
                (is(instruction, "ld") ||
                 (is(instruction, "cvta") && has_wide_result(instruction))));
    return !reads_constant_address || is_address_arithmetic(instruction) || is(instruction, "setp");
}

int rebind_find_obstacle(const struct ptx_function *function,
                         const struct ptx_instruction **obstacle)
{
    struct checker checker = {.holds_constant_address = calloc(function->register_count + 1, 1)};
    if (!checker.holds_constant_address)
        return -ENOMEM;
    while (follow_constant_addresses(&checker, function->body))
        continue;

    *obstacle = NULL;
    for (const struct ptx_statement *statement = function->body; statement && !*obstacle;
         statement = statement->next)
        if (statement->kind == PTX_STATEMENT_INSTRUCTION &&
            !can_convert(&checker, &statement->instruction))
            *obstacle = &statement->instruction;
    free(checker.holds_constant_address);
    return 0;
}
