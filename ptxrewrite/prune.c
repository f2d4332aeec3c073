/* Collects the names that the kept kernels can reach, then unlinks everything else. */
#include "ptxrewrite/prune.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "common/map.h"

struct pruner {
    bool *kept;
    /* The parser stores each spelling once, so a declaration and its definition share a key. */
    struct map names;
    ARRAY(struct ptx_function *) unvisited;
    bool failed;
};

static void keep_name(struct pruner *pruner, const char *name)
{
    pruner->failed |= map_put(&pruner->names, (uintptr_t)name, pruner) < 0;
}

static void keep_function(struct pruner *pruner, struct ptx_function *function)
{
    pruner->kept[function->number] = true;
    keep_name(pruner, function->name);
    pruner->failed |= ARRAY_PUSH(&pruner->unvisited, function) < 0;
}

static void keep_what_is_named(void *context, const struct ptx_operand *name)
{
    struct pruner *pruner = context;
    if (name->binding == PTX_BINDING_VARIABLE && !name->variable->function)
        keep_name(pruner, name->name);
    if (name->binding == PTX_BINDING_FUNCTION && !pruner->kept[name->function->number])
        keep_function(pruner, name->function);
}

static bool is_kept(const struct pruner *pruner, const struct ptx_statement *statement)
{
    if (statement->kind == PTX_STATEMENT_DIRECTIVE)
        return strcmp(statement->directive.name, "pragma") == 0;
    if (statement->kind == PTX_STATEMENT_FUNCTION)
        return map_get(&pruner->names, (uintptr_t)statement->function->name);
    if (statement->kind != PTX_STATEMENT_VARIABLE)
        return true;
    /* Shared variables all stay: even an unused one can set the alignment of dynamic memory. */
    const struct ptx_variable *variable = statement->variable;
    return variable->function || variable->space == PTX_SPACE_SHARED || variable->is_range ||
           map_get(&pruner->names, (uintptr_t)variable->name);
}

static void filter(const struct pruner *pruner, struct ptx_statement **link)
{
    while (*link) {
        if (is_kept(pruner, *link))
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
}

static void visit_function(struct pruner *pruner, struct ptx_function *function)
{
    filter(pruner, &function->body);
    for (const struct ptx_statement *statement = function->body; statement;
         statement = statement->next)
        if (statement->kind == PTX_STATEMENT_INSTRUCTION)
            ptx_visit_names(statement->instruction.operands, statement->instruction.operand_count,
                            keep_what_is_named, pruner);
}

int prune_module(struct ptx_module *module, bool *kept)
{
    struct pruner pruner = {.kept = kept};
    for (const struct ptx_statement *item = module->statements; item; item = item->next)
        if (item->kind == PTX_STATEMENT_FUNCTION && kept[item->function->number])
            keep_function(&pruner, item->function);
    while (pruner.unvisited.count > 0)
        visit_function(&pruner, pruner.unvisited.items[--pruner.unvisited.count]);
    filter(&pruner, &module->statements);

    map_release(&pruner.names, NULL);
    free(pruner.unvisited.items);
    return pruner.failed ? -ENOMEM : 0;
}
