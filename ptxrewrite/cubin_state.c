/* Linked code has relocations of its own for all that it uses. Code that ptxas finished takes the
 * addresses from one pool, so only its external calls can be told apart by kernel. */
#include "ptxrewrite/cubin_state.h"

#include <elf.h>
#include <string.h>

#include "common/checksum.h"
#include "common/map.h"
#include "ptxrewrite/graph.h"
#include "ptxrewrite/symbols.h"

/* The relocations of a call instruction, before sm_90 and from it on. */
enum {
    RELOCATION_CALL_47 = 0x3a,
    RELOCATION_CALL_55 = 0x4b,
};

/* The nodes are the symbols, then the sections, then the pool. */
struct judge {
    const struct cubin *cubin;
    struct graph graph;
    const char **reasons; /* by node */
    struct symbol_facts {
        bool is_named, is_attributed, is_relocated;
    } * facts;
};

static uint32_t section_node(const struct judge *judge, uint32_t section)
{
    return (uint32_t)judge->cubin->symbols.count + section;
}

static uint32_t pool_node(const struct judge *judge)
{
    return judge->graph.count - 1;
}

static void link_to_holder(struct judge *judge, const struct cubin_relocation *relocation)
{
    const struct cubin *cubin = judge->cubin;
    for (uint32_t i = 0; i < cubin->symbols.count; i++) {
        const struct cubin_symbol *holder = &cubin->symbols.items[i];
        if (holder->kind == CUBIN_VARIABLE && holder->section == relocation->section &&
            relocation->offset - holder->offset < holder->bytes) {
            judge->facts[i].is_relocated = true;
            graph_link(&judge->graph, i, relocation->symbol);
        }
    }
}

static bool takes_function_address(const struct cubin_relocation *relocation,
                                   const struct cubin_symbol *target)
{
    return target->is_exposed && target->section != relocation->section &&
           relocation->type != RELOCATION_CALL_47 && relocation->type != RELOCATION_CALL_55;
}

static void judge_relocation(struct judge *judge, const struct cubin_relocation *relocation)
{
    const struct cubin_section *section = &judge->cubin->sections.items[relocation->section];
    const struct cubin_symbol *target = &judge->cubin->symbols.items[relocation->symbol];
    struct symbol_facts *facts = &judge->facts[relocation->symbol];
    facts->is_named = true;
    if (section->holds_variables) {
        link_to_holder(judge, relocation);
        return;
    }
    if (!section->code && facts->is_attributed)
        return;
    uint32_t user = section->code ? section_node(judge, section->code) : pool_node(judge);
    graph_link(&judge->graph, user, relocation->symbol);
    if (takes_function_address(relocation, target))
        graph_give_reason(&judge->graph, &judge->reasons[user],
                          "takes the address of the function `%s`", target->name);
}

static void link_to_exposed_functions(struct judge *judge, uint32_t caller)
{
    for (uint32_t i = 0; i < judge->cubin->symbols.count; i++)
        if (judge->cubin->symbols.items[i].is_exposed)
            graph_link(&judge->graph, caller, i);
}

static void judge_symbol(struct judge *judge, uint32_t index)
{
    const struct cubin_symbol *symbol = &judge->cubin->symbols.items[index];
    const char *state = symbol->kind == CUBIN_EXTERNAL ? symbol_hidden_state(symbol->name) : NULL;
    if (state)
        graph_give_reason(&judge->graph, &judge->reasons[index], "calls `%s` %s", symbol->name,
                          state);
    if (symbol->kind == CUBIN_VARIABLE && symbol->is_managed)
        graph_give_reason(&judge->graph, &judge->reasons[index], "uses the managed variable `%s`",
                          symbol->name);
    if (symbol->kind == CUBIN_FUNCTION)
        graph_link(&judge->graph, index, section_node(judge, symbol->section));
    if (symbol->calls_through_pointers)
        link_to_exposed_functions(judge, index);
}

static bool is_listed(const struct judge *judge, uint32_t index)
{
    const struct cubin_symbol *symbol = &judge->cubin->symbols.items[index];
    return symbol->kind == CUBIN_VARIABLE &&
           (!symbol_is_compiler_constant(symbol->name) || judge->facts[index].is_relocated);
}

/* A linker keeps the private variables of each of its inputs, and the driver finds one of them. */
static void judge_namesakes(struct judge *judge, struct map *by_name, uint32_t index)
{
    const struct cubin_symbol *symbol = &judge->cubin->symbols.items[index];
    uint64_t key = checksum(symbol->name, strlen(symbol->name), 0) | 1;
    const char **earlier = map_get(by_name, key);
    if (symbol->is_constant || symbol_is_compiler_constant(symbol->name))
        return;
    if (earlier) {
        graph_give_reason(&judge->graph, earlier, "uses one of several variables named `%s`",
                          symbol->name);
        judge->reasons[index] = *earlier;
    }
    judge->graph.failed |= map_put(by_name, key, &judge->reasons[index]) < 0;
}

static void list_variables(struct judge *judge, variable_list *variables)
{
    struct map by_name = {0};
    for (uint32_t i = 0; i < judge->cubin->symbols.count; i++) {
        if (!is_listed(judge, i))
            continue;
        const struct cubin_symbol *symbol = &judge->cubin->symbols.items[i];
        bool is_used = symbol->is_constant || judge->facts[i].is_named ||
                       judge->cubin->sections.items[symbol->section].is_relocation_base;
        struct module_variable entry = {symbol->name, is_used, judge->facts[i].is_relocated,
                                        symbol->is_managed};
        judge->graph.failed |= ARRAY_PUSH(variables, entry) < 0;
        judge_namesakes(judge, &by_name, i);
        /* Code reads constants without a relocation. */
        if (symbol->is_constant)
            graph_link(&judge->graph, pool_node(judge), i);
    }
    map_release(&by_name, NULL);
    variables_sort(variables);
}

static void blame_pool_on_every_kernel(struct judge *judge)
{
    const char *certain = judge->reasons[pool_node(judge)], *possible = NULL;
    if (certain)
        graph_give_reason(&judge->graph, &possible, "is in a module that %s", certain);
    for (size_t i = 0; i < judge->cubin->kernels.count; i++) {
        const char **reason = &judge->reasons[judge->cubin->kernels.items[i].symbol];
        *reason = *reason ? *reason : possible;
    }
}

const char **cubin_judge_state(const struct cubin *cubin, struct arena *arena,
                               variable_list *variables)
{
    uint32_t count = (uint32_t)(cubin->symbols.count + cubin->sections.count + 1);
    struct judge judge = {.cubin = cubin,
                          .reasons = arena_allocate(arena, count * sizeof(char *)),
                          .facts = arena_allocate(arena, count * sizeof *judge.facts)};
    if (!judge.reasons || !judge.facts || graph_start(&judge.graph, arena, count) < 0)
        return NULL;

    for (size_t i = 0; i < cubin->calls.count; i++) {
        const struct cubin_call *call = &cubin->calls.items[i];
        graph_link(&judge.graph, call->caller, call->callee);
        judge.facts[call->callee].is_attributed =
            cubin->symbols.items[call->callee].kind == CUBIN_EXTERNAL;
    }
    for (uint32_t i = 0; i < cubin->symbols.count; i++)
        judge_symbol(&judge, i);
    for (size_t i = 0; i < cubin->relocations.count; i++)
        judge_relocation(&judge, &cubin->relocations.items[i]);
    list_variables(&judge, variables);
    graph_inherit(&judge.graph, judge.reasons);
    blame_pool_on_every_kernel(&judge);
    return judge.graph.failed ? NULL : judge.reasons;
}
