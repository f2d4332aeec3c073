/* Finds the first reason in each function's own body and each variable's initialiser, then passes
 * reasons on to their users. A call through a pointer may reach any function whose address is out.
 */
#include "ptxrewrite/verdicts.h"

#include <string.h>

#include "ptxrewrite/effects.h"
#include "ptxrewrite/graph.h"
#include "ptxrewrite/printer.h"
#include "ptxrewrite/rebind.h"
#include "ptxrewrite/symbols.h"

/* The nodes are the functions, by number, then the listed variables, then one that stands for the
 * target of any call through a pointer. */
struct judge {
    struct ptx_module *module;
    variable_list *variables;
    struct graph graph;
    const char **opaque, **unrestorable; /* these three by node */
    bool *is_exposed;                    /* its address is known to something */
    uint32_t current;
    const struct ptx_operand *callee; /* of the instruction at hand */
    bool has_aliases;
};

#define OPAQUE(judge, ...)                                                                         \
    graph_give_reason(&(judge)->graph, &(judge)->opaque[(judge)->current], __VA_ARGS__)
#define UNRESTORABLE(judge, ...)                                                                   \
    graph_give_reason(&(judge)->graph, &(judge)->unrestorable[(judge)->current], __VA_ARGS__)

static uint32_t unknown_callee(const struct judge *judge)
{
    return judge->graph.count - 1;
}

static uint32_t node_of(const struct judge *judge, const struct module_variable *listed)
{
    return judge->module->function_count + (uint32_t)(listed - judge->variables->items);
}

static void use(struct judge *judge, uint32_t node)
{
    graph_link(&judge->graph, judge->current, node);
}

static void judge_variable(struct judge *judge, const struct ptx_variable *variable)
{
    enum variable_role role = variable_role(variable);
    if (role != VARIABLE_LISTED && strcmp(variable->name, VARIABLES_TABLE_NAME) == 0)
        OPAQUE(judge, "uses the name `%s`, which twins need", variable->name);
    const struct module_variable *listed =
        role == VARIABLE_LISTED ? variables_find(judge->variables, variable->name) : NULL;
    if (listed)
        use(judge, node_of(judge, listed));
    else if (role != VARIABLE_TRANSIENT && role != VARIABLE_COPIED)
        OPAQUE(judge, "uses the variable `%s`, which a twin cannot share", variable->name);
    if (role == VARIABLE_NAMELESS)
        UNRESTORABLE(judge, "uses the private variable `%s`", variable->name);
}

static void judge_name(void *context, const struct ptx_operand *name)
{
    struct judge *judge = context;
    if (name->binding == PTX_BINDING_VARIABLE) {
        judge_variable(judge, name->variable);
    } else if (name->binding == PTX_BINDING_FUNCTION) {
        use(judge, name->function->number);
        if (name == judge->callee)
            return;
        /* A twin would hand out the address of its own copy, and either moves between runs. */
        OPAQUE(judge, "takes the address of the function `%s`", name->name);
        UNRESTORABLE(judge, "takes the address of the function `%s`", name->name);
        judge->is_exposed[name->function->number] = true;
    } else if (name->binding == PTX_BINDING_NONE && name->name[0] != '%' &&
               strcmp(name->name, "_") != 0) {
        OPAQUE(judge, "uses `%s`, which is not declared", name->name);
    }
}

/* Most names are numbered registers, and their range has been judged where it was declared. */
static inline void judge_unless_register(void *context, const struct ptx_operand *name)
{
    if (!ptx_is_register(name) || !name->variable->is_range)
        judge_name(context, name);
}

static void judge_initial_name(void *context, const struct ptx_operand *name)
{
    struct judge *judge = context;
    if (name->binding == PTX_BINDING_FUNCTION)
        judge->is_exposed[name->function->number] = true;
    if (name->binding != PTX_BINDING_VARIABLE)
        return;
    judge_variable(judge, name->variable);
    if (name->variable->space == PTX_SPACE_CONST && !name->generic)
        OPAQUE(judge, "reads the place of `%s` in constant memory from a variable", name->name);
}

static void judge_initializer(struct judge *judge, const struct ptx_variable *variable)
{
    if (variable->initializer)
        ptx_visit_names(variable->initializer, 1, judge_initial_name, judge);
}

static void blame_instruction(struct judge *judge, const struct ptx_instruction *instruction,
                              const char *why)
{
    struct buffer opcode = {0};
    if (ptx_print_opcode(instruction, &opcode) == 0)
        OPAQUE(judge, "uses `%s`, which %s", opcode.bytes, why);
    else
        judge->graph.failed = true;
    buffer_release(&opcode);
}

/* Only its words are known. After `call`, the first function is taken for the callee. */
static void judge_unreadable(struct judge *judge, const struct ptx_instruction *instruction)
{
    OPAQUE(judge, "has PTX that cannot be read: %s", instruction->problem);
    bool awaits_callee = false;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const struct ptx_operand *word = &instruction->operands[i];
        if (effect_of(&(struct ptx_instruction){.opcode = word->name}).kind == EFFECT_SURFACE)
            UNRESTORABLE(judge, "writes a surface");
        awaits_callee |= strcmp(word->name, "call") == 0;
        judge->callee = awaits_callee && word->binding == PTX_BINDING_FUNCTION ? word : NULL;
        awaits_callee &= !judge->callee;
        judge_name(judge, word);
    }
    if (awaits_callee)
        use(judge, unknown_callee(judge));
}

static void judge_instruction(struct judge *judge, const struct ptx_instruction *instruction)
{
    struct effect effect = effect_of(instruction);
    if (effect.why)
        blame_instruction(judge, instruction, effect.why);
    if (effect.kind == EFFECT_SURFACE)
        UNRESTORABLE(judge, "writes a surface");

    judge->callee = effect.kind == EFFECT_CALL ? ptx_call_operands(instruction).callee : NULL;
    if (effect.kind == EFFECT_CALL &&
        (!judge->callee || judge->callee->binding != PTX_BINDING_FUNCTION)) {
        OPAQUE(judge, "calls a function through a pointer");
        use(judge, unknown_callee(judge));
    }
    ptx_visit_names(instruction->operands, instruction->operand_count, judge_unless_register,
                    judge);
}

static void judge_statement(struct judge *judge, const struct ptx_statement *statement)
{
    if (statement->kind == PTX_STATEMENT_INSTRUCTION && statement->instruction.problem) {
        judge_unreadable(judge, &statement->instruction);
    } else if (statement->kind == PTX_STATEMENT_INSTRUCTION) {
        judge_instruction(judge, &statement->instruction);
    } else if (statement->kind == PTX_STATEMENT_VARIABLE) {
        judge_variable(judge, statement->variable);
        judge_initializer(judge, statement->variable);
    } else if (statement->kind == PTX_STATEMENT_TARGETS && statement->targets.are_functions) {
        OPAQUE(judge, "calls a function through a pointer");
    }
}

static void judge_body(struct judge *judge, const struct ptx_function *function)
{
    for (const struct ptx_statement *statement = function->body; statement;
         statement = statement->next)
        judge_statement(judge, statement);

    const struct ptx_instruction *obstacle = NULL;
    if (!judge->opaque[judge->current] && rebind_find_obstacle(function, &obstacle) < 0)
        judge->graph.failed = true;
    if (obstacle)
        blame_instruction(judge, obstacle, "takes a variable or constant where a twin cannot");
}

/* The reasons are worded for its callers. An alias has no body either, and leads back into the
 * module. */
static void judge_external(struct judge *judge, const struct ptx_function *function)
{
    if (symbol_is_harmless_call(function->name))
        return;
    OPAQUE(judge, "calls the external function `%s`", function->name);
    const char *state = symbol_hidden_state(function->name);
    if (state && function->linkage == PTX_LINKAGE_EXTERN)
        UNRESTORABLE(judge, "calls `%s` %s", function->name, state);
    else
        use(judge, unknown_callee(judge));
}

static void judge_function(struct judge *judge, const struct ptx_function *function)
{
    judge->current = function->number;
    if (judge->module->address_size != 64)
        OPAQUE(judge, "is in a module without 64-bit addresses");
    else if (strstr(judge->module->target_options, "debug"))
        OPAQUE(judge, "is compiled for debugging");
    else if (strcmp(function->name, VARIABLES_TABLE_NAME) == 0)
        OPAQUE(judge, "uses the name `%s`, which twins need", function->name);

    if (function->has_body)
        judge_body(judge, function);
    else
        judge_external(judge, function);
}

/* An unlisted variable's users are opaque already, but what it points to must count as used. */
static void judge_definition(struct judge *judge, const struct ptx_variable *variable)
{
    struct module_variable *listed = variables_find(judge->variables, variable->name);
    judge->current = listed ? node_of(judge, listed) : unknown_callee(judge);
    judge_initializer(judge, variable);
    if (!listed)
        return;
    listed->is_relocated |= variable_holds_addresses(variable);
    if (listed->is_managed)
        UNRESTORABLE(judge, "uses the managed variable `%s`", listed->name);
    if (judge->variables->count > VARIABLES_TABLE_LIMIT)
        OPAQUE(judge, "uses one of more than %d module variables", VARIABLES_TABLE_LIMIT);
}

static void judge_items(struct judge *judge)
{
    for (const struct ptx_statement *item = judge->module->statements; item; item = item->next) {
        if (item->kind == PTX_STATEMENT_FUNCTION)
            judge_function(judge, item->function);
        else if (item->kind == PTX_STATEMENT_VARIABLE)
            judge_definition(judge, item->variable);
        else
            judge->has_aliases |= strcmp(item->directive.name, "alias") == 0;
    }
}

/* What a function certainly reaches is a better reason than what it might, so this comes second. */
static void judge_unknown_callee(struct judge *judge)
{
    judge->current = unknown_callee(judge);
    for (const struct ptx_statement *item = judge->module->statements; item; item = item->next) {
        if (item->kind != PTX_STATEMENT_FUNCTION)
            continue;
        uint32_t number = item->function->number;
        judge->is_exposed[number] |= judge->has_aliases && !item->function->is_kernel;
        if (judge->is_exposed[number] && judge->unrestorable[number])
            UNRESTORABLE(judge, "may reach code that %s", judge->unrestorable[number]);
    }
    graph_inherit(&judge->graph, judge->unrestorable);
}

/* An exposed function counts as running, since the host may hand its address to any module. */
static void find_used_variables(struct judge *judge)
{
    bool *reached = judge->is_exposed;
    reached[unknown_callee(judge)] = true;
    for (const struct ptx_statement *item = judge->module->statements; item; item = item->next)
        if (item->kind == PTX_STATEMENT_FUNCTION && item->function->is_kernel)
            reached[item->function->number] = true;
    graph_reach(&judge->graph, reached);
    for (size_t i = 0; i < judge->variables->count; i++)
        judge->variables->items[i].is_used |= reached[judge->module->function_count + i];
}

const struct verdict *verdicts_judge(struct ptx_module *module, variable_list *variables)
{
    struct arena *arena = &module->arena;
    uint32_t count = module->function_count + (uint32_t)variables->count + 1;
    struct verdict *verdicts = arena_allocate(arena, count * sizeof *verdicts);
    struct judge judge = {.module = module,
                          .variables = variables,
                          .opaque = arena_allocate(arena, count * sizeof(char *)),
                          .unrestorable = arena_allocate(arena, count * sizeof(char *)),
                          .is_exposed = arena_allocate(arena, count * sizeof(bool))};
    if (!verdicts || !judge.opaque || !judge.unrestorable || !judge.is_exposed ||
        graph_start(&judge.graph, arena, count) < 0)
        return NULL;

    judge_items(&judge);
    graph_inherit(&judge.graph, judge.opaque);
    graph_inherit(&judge.graph, judge.unrestorable);
    judge_unknown_callee(&judge);
    find_used_variables(&judge);
    for (uint32_t i = 0; i < module->function_count; i++)
        verdicts[i] = (struct verdict){judge.opaque[i], judge.unrestorable[i]};
    return judge.graph.failed ? NULL : verdicts;
}
