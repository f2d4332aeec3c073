/* Sorts a module's declarations by what a twin and the shim must do about them. */
#include "ptxrewrite/variables.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ptxrewrite/symbols.h"

static void note_name(void *found, const struct ptx_operand *name)
{
    (void)name;
    *(bool *)found = true;
}

bool variable_holds_addresses(const struct ptx_variable *variable)
{
    bool found = false;
    if (variable->initializer)
        ptx_visit_names(variable->initializer, 1, note_name, &found);
    return found;
}

static bool is_reference(const struct ptx_variable *variable)
{
    return variable->space == PTX_SPACE_TEX || variable->type == PTX_TYPE_TEXREF ||
           variable->type == PTX_TYPE_SAMPLERREF || variable->type == PTX_TYPE_SURFREF;
}

enum variable_role variable_role(const struct ptx_variable *variable)
{
    if (variable->space != PTX_SPACE_GLOBAL && variable->space != PTX_SPACE_CONST &&
        variable->space != PTX_SPACE_TEX)
        return VARIABLE_TRANSIENT;
    if (is_reference(variable) || variable->linkage == PTX_LINKAGE_EXTERN)
        return VARIABLE_FOREIGN;
    bool never_changes = symbol_is_compiler_constant(variable->name) ||
                         (variable->function && variable->space == PTX_SPACE_CONST);
    if (never_changes && !variable_holds_addresses(variable))
        return VARIABLE_COPIED;
    return variable->function || variable->is_range ? VARIABLE_NAMELESS : VARIABLE_LISTED;
}

int variables_list(const struct ptx_module *module, variable_list *list)
{
    for (const struct ptx_statement *item = module->statements; item; item = item->next) {
        if (item->kind != PTX_STATEMENT_VARIABLE ||
            variable_role(item->variable) != VARIABLE_LISTED)
            continue;
        const char *attributes = item->variable->attributes;
        struct module_variable entry = {.name = item->variable->name,
                                        .is_relocated = variable_holds_addresses(item->variable),
                                        .is_managed = attributes && strstr(attributes, ".managed")};
        if (ARRAY_PUSH(list, entry) < 0)
            return -ENOMEM;
    }
    variables_sort(list);
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct module_variable *)a)->name,
                  ((const struct module_variable *)b)->name);
}

void variables_sort(variable_list *list)
{
    if (list->count == 0)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_names);
    struct module_variable *last = list->items;
    for (const struct module_variable *next = last + 1; next < list->items + list->count; next++) {
        if (compare_names(last, next) != 0)
            *++last = *next;
        last->is_used |= next->is_used;
        last->is_relocated |= next->is_relocated;
        last->is_managed |= next->is_managed;
    }
    list->count = (size_t)(last - list->items) + 1;
}

struct module_variable *variables_find(const variable_list *list, const char *name)
{
    struct module_variable key = {.name = name};
    return list->count ? bsearch(&key, list->items, list->count, sizeof key, compare_names) : NULL;
}
