/* The passes destroy what the plain twins are made from, so they work on a second survey of the
 * image. Few images need one. */
#include "ptxrewrite/resumable.h"

#include <errno.h>
#include <stdlib.h>

#include "ptxrewrite/graph.h"
#include "ptxrewrite/pausing.h"
#include "ptxrewrite/printer.h"
#include "ptxrewrite/prune.h"
#include "ptxrewrite/rebind.h"
#include "ptxrewrite/safepoints.h"
#include "ptxrewrite/webs.h"

enum {
    OLDEST_ARCHITECTURE = 70 /* that has scoped loads and stores */
};

struct caller {
    struct graph *graph;
    uint32_t number;
};

static void link_callee(void *context, const struct ptx_operand *name)
{
    const struct caller *caller = context;
    if (name->binding == PTX_BINDING_FUNCTION)
        graph_link(caller->graph, caller->number, name->function->number);
}

/* By function number: not NULL if a safepoint may be in reach. NULL without memory. */
static const char **find_hopes(struct survey *survey)
{
    struct graph graph;
    const char **hopes =
        arena_allocate(&survey->arena, (survey->module->function_count + 1) * sizeof *hopes);
    if (!hopes || graph_start(&graph, &survey->arena, survey->module->function_count) < 0)
        return NULL;
    for (const struct ptx_statement *item = survey->module->statements; item; item = item->next) {
        if (item->kind != PTX_STATEMENT_FUNCTION)
            continue;
        struct caller caller = {&graph, item->function->number};
        hopes[caller.number] = safepoints_may_be_in(item->function) ? "" : NULL;
        for (const struct ptx_statement *each = item->function->body; each; each = each->next)
            if (each->kind == PTX_STATEMENT_INSTRUCTION && flow_is(&each->instruction, " call "))
                ptx_visit_names(each->instruction.operands, each->instruction.operand_count,
                                link_callee, &caller);
    }
    graph_inherit(&graph, hopes);
    return graph.failed ? NULL : hopes;
}

static const char *plain_obstacle(const struct survey *survey, const struct kernel *kernel,
                                  const char **hopes)
{
    if (kernel->verdict.opaque)
        return "is opaque";
    if (!hopes[kernel->function->number])
        return PAUSE_NO_SAFEPOINTS;
    if (kernel->verdict.unrestorable)
        return "is unrestorable";
    return survey->module->architecture < OLDEST_ARCHITECTURE
               ? "is built for a GPU older than sm_70"
               : NULL;
}

/* Makes the module's list one that has this kernel as its only definition. */
static int isolate(struct ptx_module *module, const struct ptx_statement *all,
                   const struct ptx_function *kernel)
{
    struct ptx_statement **link = &module->statements;
    for (const struct ptx_statement *item = all; item; item = item->next) {
        if (item->kind == PTX_STATEMENT_FUNCTION && item->function != kernel &&
            (item->function->has_body || item->function->linkage != PTX_LINKAGE_EXTERN))
            continue;
        if (!(*link = arena_copy(&module->arena, item, sizeof *item)))
            return -ENOMEM;
        link = &(*link)->next;
    }
    *link = NULL;
    return 0;
}

struct job {
    struct survey *owner; /* of the results */
    struct resumption *result;
    struct ptx_module *module;
    struct ptx_function *kernel;
    const struct ptx_parameter_slot *slots; /* of its parameters */
    const struct card_table *table;
};

static int list_movable(const struct job *job, const struct addresses *addresses)
{
    struct ptx_parameter_slot *words =
        arena_allocate(&job->owner->arena, BASE_LIMIT * sizeof *words);
    job->result->movable = words;
    for (const struct base *base = addresses->bases;
         words && base < addresses->bases + addresses->base_count; base++)
        for (uint32_t i = 0; base->fixed_bits != UINT64_MAX && i < job->kernel->parameter_count;
             i++)
            if (job->kernel->parameters[i] == base->variable)
                words[job->result->movable_count++] = (struct ptx_parameter_slot){
                    job->slots[i].offset + (uint32_t)base->offset, sizeof(uint64_t)};
    job->result->keeps_loaded_pointer = addresses->keeps_loaded_pointer;
    return words ? 0 : -ENOMEM;
}

static int keep_text(const struct job *job)
{
    struct buffer text = {0};
    if (ptx_print(job->module, &text) == 0)
        job->result->text = arena_copy_text(&job->owner->arena, text.bytes, text.length);
    buffer_release(&text);
    return job->result->text ? 0 : -ENOMEM;
}

static int build(const struct job *job, struct error *why)
{
    struct arena arena = {0};
    struct flattened flattened;
    struct flow flow;
    struct addresses addresses = {.flow = &flow};
    struct relocation plan = {0};
    int status = flatten_kernel(job->module, job->kernel, &flattened, why)
        ?: flow_build(&flow, &arena, job->kernel, flattened.label_count)
        ?: webs_split(job->module, job->kernel, &flow)
        ?: flow_build(&flow, &arena, job->kernel, flattened.label_count)
        ?: safepoints_find(&addresses, &flattened, why)
        ?: relocation_plan(&plan, &addresses, why)
        ?: list_movable(job, &addresses)
        ?: cards_mark(job->module, job->table)
        ?: pausing_add(job->module, job->kernel, &addresses, &plan, &job->result->layout)
        ?: keep_text(job);
    free(plan.slots.items);
    free(flattened.marked.items);
    addresses_release(&addresses);
    arena_release(&arena);
    return status;
}

static int build_all(struct survey *survey, struct survey *copy, const struct card_table *table)
{
    struct ptx_module *module = copy->module;
    bool *kept = arena_allocate(&copy->arena, module->function_count * sizeof *kept);
    for (size_t i = 0; kept && i < survey->kernels.count; i++)
        if (!survey->kernels.items[i].resumption.obstacle)
            kept[copy->kernels.items[i].function->number] = true;
    int status = !kept ? -ENOMEM : prune_module(module, kept) ?: rebind_variables(module, &copy->variables);

    const struct ptx_statement *all = module->statements;
    for (size_t i = 0; i < survey->kernels.count && status == 0; i++) {
        struct kernel *kernel = &survey->kernels.items[i];
        if (kernel->resumption.obstacle)
            continue;
        struct error why;
        struct job job = {survey,
                          &kernel->resumption,
                          module,
                          (struct ptx_function *)copy->kernels.items[i].function,
                          kernel->parameters,
                          table};
        status = isolate(module, all, job.kernel) ?: build(&job, &why);
        if (status == -ENOTSUP) {
            kernel->resumption.obstacle = arena_printf(&survey->arena, "%s", why.text);
            status = kernel->resumption.obstacle ? 0 : -ENOMEM;
        }
    }
    return status;
}

int resumable_survey(struct survey *survey, const struct image *image,
                     const struct card_table *table)
{
    bool has_tracked = survey_count_tracked(survey) > 0, has_candidates = false;
    const char **hopes = has_tracked ? find_hopes(survey) : NULL;
    if (has_tracked && !hopes)
        return -ENOMEM;
    for (size_t i = 0; i < survey->kernels.count; i++) {
        struct kernel *kernel = &survey->kernels.items[i];
        kernel->resumption.obstacle = hopes ? plain_obstacle(survey, kernel, hopes) : "is opaque";
        has_candidates |= !kernel->resumption.obstacle;
    }
    if (!has_candidates)
        return 0;

    /* It has succeeded once, so only memory can be lacking. */
    struct survey copy;
    struct error error;
    int status = survey_take(&copy, image, survey->loaded, survey->architecture, &error) < 0
                     ? -ENOMEM
                     : build_all(survey, &copy, table);
    survey_release(&copy);
    return status;
}
