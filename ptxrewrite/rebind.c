/* Each function loads the addresses of its variables at its start, and names those registers in
 * their place. Constants of which the twin keeps a copy move to global memory with the rest. */
#include "ptxrewrite/rebind.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ptxrewrite/emitter.h"

struct rebinder {
    struct emitter emitter;
    const variable_list *list;
    struct ptx_variable *table;
    bool table_is_used;
    struct ptx_operand *addresses; /* by place in the list; valid in the function that they name */
    struct ptx_operand sum;        /* likewise */
};

static bool is_declared_here(const struct rebinder *rebinder, const struct ptx_operand *reg)
{
    return reg->variable && reg->variable->function == rebinder->emitter.function;
}

static inline bool is_listed(const struct ptx_operand *name)
{
    return name->binding == PTX_BINDING_VARIABLE && !ptx_is_register(name) &&
           variable_role(name->variable) == VARIABLE_LISTED;
}

static uint32_t place_of(const struct rebinder *rebinder, const struct ptx_operand *name)
{
    return (uint32_t)(variables_find(rebinder->list, name->name) - rebinder->list->items);
}

static void load_address(void *context, const struct ptx_operand *name)
{
    struct rebinder *rebinder = context;
    if (!is_listed(name))
        return;
    uint32_t place = place_of(rebinder, name);
    struct ptx_operand *address = &rebinder->addresses[place];
    if (is_declared_here(rebinder, address))
        return;
    struct ptx_operand entry = {.kind = PTX_OPERAND_NAME,
                                .binding = PTX_BINDING_VARIABLE,
                                .name = rebinder->table->name,
                                .variable = rebinder->table,
                                .value = (int64_t)(place * sizeof(uint64_t))};
    *address = emit_register(&rebinder->emitter, PTX_TYPE_B64, "variable", place);
    EMIT(&rebinder->emitter, NULL, "ld.const.u64", *address,
         emit_address(&rebinder->emitter, entry));
    rebinder->table_is_used = true;
}

static void rebind_operand(struct rebinder *rebinder, struct ptx_operand *operand)
{
    bool bracketed = operand->kind == PTX_OPERAND_ADDRESS;
    struct ptx_operand *name = bracketed ? operand->items : operand;
    if (!is_listed(name))
        return;
    int64_t offset = name->value;
    *name = rebinder->addresses[place_of(rebinder, name)];
    if (bracketed || offset == 0) {
        name->value = offset;
        return;
    }
    if (!is_declared_here(rebinder, &rebinder->sum))
        rebinder->sum = emit_register(&rebinder->emitter, PTX_TYPE_B64, "sum", 0);
    EMIT(&rebinder->emitter, NULL, "add.s64", rebinder->sum, *name, emit_integer(offset));
    *name = rebinder->sum;
}

/* No kernel can change a constant, so a load may use the non-coherent cache. That takes few other
 * qualifiers. */
static bool is_plain_load(const struct ptx_instruction *instruction)
{
    uint32_t vector = ptx_has_modifier(instruction, "v2") || ptx_has_modifier(instruction, "v4");
    return ptx_is_word(instruction->opcode, "ld") && instruction->modifier_count == 2 + vector;
}

static void address_global_memory(struct emitter *emitter, struct ptx_instruction *instruction)
{
    uint32_t count = 0;
    const char **modifiers =
        arena_allocate(&emitter->module->arena, (instruction->modifier_count + 1) * sizeof(char *));
    emitter->failed |= !modifiers;
    for (uint32_t i = 0; modifiers && i < instruction->modifier_count; i++) {
        bool is_space = strcmp(instruction->modifiers[i], "const") == 0;
        modifiers[count++] = is_space ? "global" : instruction->modifiers[i];
        if (is_space && is_plain_load(instruction))
            modifiers[count++] = "nc";
    }
    instruction->modifiers = modifiers;
    instruction->modifier_count = count;
}

static void rebind_instruction(struct rebinder *rebinder, struct ptx_instruction *instruction)
{
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        rebind_operand(rebinder, &instruction->operands[i]);
    if (ptx_has_modifier(instruction, "const"))
        address_global_memory(&rebinder->emitter, instruction);
}

static void move_to_global_memory(struct ptx_variable *variable)
{
    if (variable->space == PTX_SPACE_CONST)
        variable->space = PTX_SPACE_GLOBAL;
}

static void rebind_function(struct rebinder *rebinder, struct ptx_function *function)
{
    struct ptx_statement *first = function->body;
    emitter_enter(&rebinder->emitter, function);
    for (const struct ptx_statement *statement = first; statement; statement = statement->next)
        if (statement->kind == PTX_STATEMENT_INSTRUCTION)
            ptx_visit_names(statement->instruction.operands, statement->instruction.operand_count,
                            load_address, rebinder);

    for (struct ptx_statement *statement = first; statement; statement = statement->next) {
        if (statement->kind == PTX_STATEMENT_INSTRUCTION && !rebinder->emitter.failed)
            rebind_instruction(rebinder, &statement->instruction);
        rebinder->emitter.place = &statement->next;
    }
    /* Last, because a function's own variable is COPIED only while it is constant. */
    for (struct ptx_statement *statement = first; statement; statement = statement->next)
        if (statement->kind == PTX_STATEMENT_VARIABLE)
            move_to_global_memory(statement->variable);
}

static void drop_shared_variables(struct ptx_statement **link)
{
    while (*link) {
        struct ptx_statement *item = *link;
        enum variable_role role = item->kind == PTX_STATEMENT_VARIABLE
                                      ? variable_role(item->variable)
                                      : VARIABLE_TRANSIENT;
        if (role == VARIABLE_COPIED)
            move_to_global_memory(item->variable);
        if (role == VARIABLE_COPIED || role == VARIABLE_TRANSIENT)
            link = &item->next;
        else
            *link = item->next;
    }
}

static struct ptx_statement *declare_table(struct arena *arena, uint64_t entries)
{
    struct ptx_variable table = {.name = VARIABLES_TABLE_NAME,
                                 .space = PTX_SPACE_CONST,
                                 .type = PTX_TYPE_U64,
                                 .vector = 1,
                                 .alignment = sizeof(uint64_t),
                                 .dimension_count = 1,
                                 .dimensions = arena_copy(arena, &entries, sizeof entries),
                                 .pointee_space = PTX_SPACE_COUNT};
    struct ptx_statement declaration = {.kind = PTX_STATEMENT_VARIABLE,
                                        .variable = arena_copy(arena, &table, sizeof table)};
    return table.dimensions && declaration.variable
               ? arena_copy(arena, &declaration, sizeof declaration)
               : NULL;
}

int rebind_variables(struct ptx_module *module, const variable_list *list)
{
    struct ptx_statement *declaration = declare_table(&module->arena, list->count);
    struct rebinder rebinder = {
        .list = list,
        .addresses = arena_allocate(&module->arena, list->count * sizeof *rebinder.addresses)};
    if (!declaration || !rebinder.addresses)
        return -ENOMEM;
    rebinder.table = declaration->variable;

    emitter_start(&rebinder.emitter, module);
    for (struct ptx_statement *item = module->statements; item; item = item->next)
        if (item->kind == PTX_STATEMENT_FUNCTION)
            rebind_function(&rebinder, item->function);
    drop_shared_variables(&module->statements);
    if (rebinder.table_is_used) {
        declaration->next = module->statements;
        module->statements = declaration;
    }
    return rebinder.emitter.failed ? -ENOMEM : 0;
}
