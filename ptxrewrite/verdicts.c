/* Finds the first reason in each function's own body, then passes reasons from callees to callers.
 * A function that can reach code or data which it does not name is judged by the whole module. */
#include "ptxrewrite/verdicts.h"

#include <string.h>

#include "ptxrewrite/effects.h"
#include "ptxrewrite/printer.h"
#include "ptxrewrite/symbols.h"

struct caller {
    uint32_t number;
    struct caller *next;
};

struct node {
    struct caller *callers;
    bool reaches_anything;
};

struct judge {
    struct ptx_module *module;
    struct verdict *verdicts; /* both by function number */
    struct node *nodes;
    uint32_t current;
    const struct ptx_operand *callee; /* of the instruction at hand */
    const char *module_unrestorable;
    bool failed;
};

/* Keeps the first reason. */
#define GIVE_REASON(judge, reason, ...)                                                            \
    do {                                                                                           \
        if (!(reason) && !((reason) = arena_printf(&(judge)->module->arena, __VA_ARGS__)))         \
            (judge)->failed = true;                                                                \
    } while (0)

static struct verdict *current_verdict(const struct judge *judge)
{
    return &judge->verdicts[judge->current];
}

static void note_name(void *found, const struct ptx_operand *name)
{
    (void)name;
    *(bool *)found = true;
}

static bool holds_addresses(const struct ptx_variable *variable)
{
    bool found = false;
    if (variable->initializer)
        ptx_visit_names(variable->initializer, 1, note_name, &found);
    return found;
}

/* A twin is a module of its own, and would have its own copy. */
static bool is_module_state(const struct ptx_variable *variable)
{
    if (variable->space != PTX_SPACE_GLOBAL && variable->space != PTX_SPACE_CONST &&
        variable->space != PTX_SPACE_TEX)
        return false;
    return !symbol_is_compiler_constant(variable->name) ||
           variable->linkage == PTX_LINKAGE_EXTERN || holds_addresses(variable);
}

static bool is_writable_state(const struct ptx_variable *variable)
{
    return variable->space == PTX_SPACE_GLOBAL && variable->type != PTX_TYPE_TEXREF &&
           variable->type != PTX_TYPE_SAMPLERREF && variable->type != PTX_TYPE_SURFREF &&
           !symbol_is_compiler_constant(variable->name);
}

static void judge_variable(struct judge *judge, const struct ptx_variable *variable)
{
    if (!is_module_state(variable))
        return;
    struct verdict *verdict = current_verdict(judge);
    GIVE_REASON(judge, verdict->opaque, "uses the module variable `%s`", variable->name);
    if (is_writable_state(variable))
        GIVE_REASON(judge, verdict->unrestorable, "uses the module variable `%s`", variable->name);
    else if (holds_addresses(variable))
        judge->nodes[judge->current].reaches_anything = true;
}

static void add_call(struct judge *judge, const struct ptx_function *callee)
{
    struct caller *caller = arena_allocate(&judge->module->arena, sizeof *caller);
    if (!caller) {
        judge->failed = true;
        return;
    }
    *caller = (struct caller){judge->current, judge->nodes[callee->number].callers};
    judge->nodes[callee->number].callers = caller;
}

static void judge_name(void *context, const struct ptx_operand *name)
{
    struct judge *judge = context;
    struct verdict *verdict = current_verdict(judge);
    if (name->binding == PTX_BINDING_VARIABLE) {
        judge_variable(judge, name->variable);
    } else if (name->binding == PTX_BINDING_FUNCTION) {
        /* A twin would hand out the address of its own copy. */
        if (name != judge->callee)
            GIVE_REASON(judge, verdict->opaque, "takes the address of the function `%s`",
                        name->name);
        add_call(judge, name->function);
    } else if (name->binding == PTX_BINDING_NONE && name->name[0] != '%' &&
               strcmp(name->name, "_") != 0) {
        GIVE_REASON(judge, verdict->opaque, "uses `%s`, which is not declared", name->name);
    }
}

static void judge_unfollowed_write(struct judge *judge, const struct ptx_instruction *instruction,
                                   const char *why)
{
    struct buffer opcode = {0};
    if (ptx_print_opcode(instruction, &opcode) == 0)
        GIVE_REASON(judge, current_verdict(judge)->opaque, "uses `%s`, which %s", opcode.bytes,
                    why);
    else
        judge->failed = true;
    buffer_release(&opcode);
}

static void judge_instruction(struct judge *judge, const struct ptx_instruction *instruction)
{
    struct verdict *verdict = current_verdict(judge);
    struct effect effect = effect_of(instruction);
    if (effect.why)
        judge_unfollowed_write(judge, instruction, effect.why);
    if (effect.kind == EFFECT_SURFACE)
        GIVE_REASON(judge, verdict->unrestorable, "writes a surface");

    judge->callee = effect.kind == EFFECT_CALL ? ptx_call_operands(instruction).callee : NULL;
    if (effect.kind == EFFECT_CALL &&
        (!judge->callee || judge->callee->binding != PTX_BINDING_FUNCTION)) {
        GIVE_REASON(judge, verdict->opaque, "calls a function through a pointer");
        judge->nodes[judge->current].reaches_anything = true;
    }
    ptx_visit_names(instruction->operands, instruction->operand_count, judge_name, judge);
}

static void judge_body(struct judge *judge, const struct ptx_statement *statement)
{
    for (; statement; statement = statement->next) {
        if (statement->kind == PTX_STATEMENT_INSTRUCTION)
            judge_instruction(judge, &statement->instruction);
        else if (statement->kind == PTX_STATEMENT_VARIABLE)
            judge_variable(judge, statement->variable);
        else if (statement->kind == PTX_STATEMENT_TARGETS)
            ptx_visit_names(statement->targets.items, statement->targets.count, judge_name, judge);
    }
}

/* The reasons are worded for its callers. An alias has no body either, and leads back into the
 * module. */
static void judge_external(struct judge *judge, const struct ptx_function *function)
{
    if (symbol_is_harmless_call(function->name))
        return;
    struct verdict *verdict = current_verdict(judge);
    GIVE_REASON(judge, verdict->opaque, "calls the external function `%s`", function->name);
    const char *state = symbol_hidden_state(function->name);
    if (state && function->linkage == PTX_LINKAGE_EXTERN)
        GIVE_REASON(judge, verdict->unrestorable, "uses %s (`%s`)", state, function->name);
    else
        judge->nodes[judge->current].reaches_anything = true;
}

static void judge_function(struct judge *judge, const struct ptx_function *function)
{
    judge->current = function->number;
    struct verdict *verdict = current_verdict(judge);
    if (judge->module->address_size != 64)
        verdict->opaque = "is in a module without 64-bit addresses";
    else if (strstr(judge->module->target_options, "debug"))
        verdict->opaque = "is compiled for debugging";

    if (function->has_body)
        judge_body(judge, function->body);
    else
        judge_external(judge, function);
    if (verdict->unrestorable)
        GIVE_REASON(judge, judge->module_unrestorable, "may reach code that %s",
                    verdict->unrestorable);
}

static void judge_items(struct judge *judge)
{
    for (const struct ptx_statement *item = judge->module->statements; item; item = item->next) {
        if (item->kind == PTX_STATEMENT_FUNCTION)
            judge_function(judge, item->function);
        else if (item->kind == PTX_STATEMENT_VARIABLE && is_writable_state(item->variable))
            GIVE_REASON(judge, judge->module_unrestorable, "may use the module variable `%s`",
                        item->variable->name);
    }
}

static const char **opaque_of(struct verdict *verdict)
{
    return &verdict->opaque;
}

static const char **unrestorable_of(struct verdict *verdict)
{
    return &verdict->unrestorable;
}

/* Breadth first, so each function gets the reason that is fewest calls away. */
static void pass_to_callers(struct judge *judge, const char **(*reason_of)(struct verdict *),
                            uint32_t *queue)
{
    uint32_t queued = 0;
    for (uint32_t number = 0; number < judge->module->function_count; number++)
        if (*reason_of(&judge->verdicts[number]))
            queue[queued++] = number;

    for (uint32_t next = 0; next < queued; next++) {
        const struct caller *caller = judge->nodes[queue[next]].callers;
        for (; caller; caller = caller->next) {
            const char **reason = reason_of(&judge->verdicts[caller->number]);
            if (*reason)
                continue;
            *reason = *reason_of(&judge->verdicts[queue[next]]);
            queue[queued++] = caller->number;
        }
    }
}

const struct verdict *verdicts_judge(struct ptx_module *module)
{
    size_t count = module->function_count;
    struct judge judge = {
        .module = module,
        .verdicts = arena_allocate(&module->arena, count * sizeof *judge.verdicts),
        .nodes = arena_allocate(&module->arena, count * sizeof *judge.nodes),
    };
    uint32_t *queue = arena_allocate(&module->arena, count * sizeof *queue);
    if (!judge.verdicts || !judge.nodes || !queue)
        return NULL;

    judge_items(&judge);
    pass_to_callers(&judge, opaque_of, queue);
    /* What a function certainly reaches is a better reason than what it might. */
    pass_to_callers(&judge, unrestorable_of, queue);
    for (size_t i = 0; i < count; i++)
        if (judge.nodes[i].reaches_anything && !judge.verdicts[i].unrestorable)
            judge.verdicts[i].unrestorable = judge.module_unrestorable;
    pass_to_callers(&judge, unrestorable_of, queue);
    return judge.failed ? NULL : judge.verdicts;
}
