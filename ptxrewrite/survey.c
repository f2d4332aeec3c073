/* Where the driver loads PTX, its kernels are judged from that. Where it loads machine code, they
 * are opaque unless the image also holds the very PTX that the code was made from. */
#include "ptxrewrite/survey.h"

#include <errno.h>
#include <stdlib.h>

#include "common/checksum.h"
#include "common/map.h"
#include "ptxrewrite/cubin_state.h"
#include "ptxrewrite/parser.h"
#include "ptxrewrite/printer.h"
#include "ptxrewrite/provenance.h"
#include "ptxrewrite/prune.h"
#include "ptxrewrite/rebind.h"

/* The functions that look for usable PTX return this, with the reason why the kernels are opaque.
 */
#define UNUSABLE (-ENOTSUP)

static int check_options(const char *options, size_t length, struct error *why)
{
    struct bytes risky =
        provenance_risky_option((struct bytes){.start = options, .length = length});
    if (risky.length == 0)
        return 0;
    return error_set(why, UNUSABLE,
                     "is assembled with `%.*s`, without which its results might differ",
                     (int)risky.length, risky.start);
}

static int check_ptx_part(const struct image_part *part, struct error *why)
{
    if (part->debug)
        return error_set(why, UNUSABLE, "is compiled for debugging");
    return check_options(part->options, part->options_bytes, why);
}

static int parse_part(struct survey *survey, const struct image_part *part, struct error *error)
{
    struct buffer text = {0};
    int status = image_unpack(part, &text, error);
    if (status == 0)
        status = ptx_parse_leniently(text.bytes, text.length, &survey->module, error);
    buffer_release(&text);
    return status;
}

static bool is_kernel_definition(const struct ptx_statement *item)
{
    return item->kind == PTX_STATEMENT_FUNCTION && item->function->is_kernel &&
           item->function->has_body;
}

static int describe_kernel(struct survey *survey, const struct ptx_function *function,
                           const struct verdict *verdicts, struct kernel *kernel)
{
    struct ptx_parameter_slot *slots =
        arena_allocate(&survey->arena, function->parameter_count * sizeof *slots);
    if (!slots)
        return -ENOMEM;
    ptx_parameter_layout_on(function, survey->architecture, slots);
    *kernel = (struct kernel){.name = function->name,
                              .parameter_count = function->parameter_count,
                              .parameters = slots,
                              .verdict = verdicts[function->number],
                              .function = function};
    return 0;
}

static int make_all_opaque(struct survey *survey, const struct error *why)
{
    const char *reason = arena_printf(&survey->arena, "%s", why->text);
    for (size_t i = 0; i < survey->kernels.count; i++)
        survey->kernels.items[i].verdict.opaque = reason;
    return reason ? 0 : -ENOMEM;
}

static int list_ptx_kernels(struct survey *survey)
{
    const struct verdict *verdicts = variables_list(survey->module, &survey->variables) == 0
                                         ? verdicts_judge(survey->module, &survey->variables)
                                         : NULL;
    if (!verdicts)
        return -ENOMEM;
    for (const struct ptx_statement *item = survey->module->statements; item; item = item->next) {
        struct kernel kernel;
        if (is_kernel_definition(item) &&
            (describe_kernel(survey, item->function, verdicts, &kernel) < 0 ||
             ARRAY_PUSH(&survey->kernels, kernel) < 0))
            return -ENOMEM;
    }
    return 0;
}

/* The driver's choice between PTX and code for link-time optimisation is not documented. */
static int check_rivals(struct survey *survey, const struct image *image, struct error *why)
{
    const struct image_part *rival = image_choose_kind(image, IMAGE_PART_LTO, survey->architecture);
    if (!rival || rival->architecture < survey->loaded->architecture)
        return 0;
    for (size_t i = 0; i < survey->kernels.count; i++)
        survey->kernels.items[i].function = NULL;
    for (size_t i = 0; i < survey->variables.count; i++)
        survey->variables.items[i].is_used = true;
    return error_set(why, UNUSABLE, "may be built from code for link-time optimisation");
}

static int survey_ptx(struct survey *survey, const struct image *image, struct error *error)
{
    int status = parse_part(survey, survey->loaded, error);
    if (status < 0)
        return status;
    if (survey->architecture == 0)
        survey->architecture = survey->module->architecture;
    if (survey->module->architecture > survey->architecture)
        return error_set(error, -EBADMSG, "PTX for %s cannot run on sm_%u", survey->module->target,
                         survey->architecture);

    struct error why;
    status = list_ptx_kernels(survey);
    if (status == 0 &&
        (check_rivals(survey, image, &why) < 0 || check_ptx_part(survey->loaded, &why) < 0))
        status = make_all_opaque(survey, &why);
    return status;
}

static int list_cubin_kernels(struct survey *survey)
{
    const char **reasons = cubin_judge_state(&survey->cubin, &survey->arena, &survey->variables);
    int status = reasons ? 0 : -ENOMEM;
    for (size_t i = 0; i < survey->cubin.kernels.count && status == 0; i++) {
        const struct cubin_kernel *kernel = &survey->cubin.kernels.items[i];
        struct verdict verdict = {"is not in its module's PTX", reasons[kernel->symbol]};
        status =
            ARRAY_PUSH(&survey->kernels, (struct kernel){.name = kernel->name,
                                                         .parameter_count = kernel->parameter_count,
                                                         .parameters = kernel->parameters,
                                                         .verdict = verdict});
    }
    return status;
}

static const struct image_part *find_sibling_ptx(const struct image *image,
                                                 const struct image_part *code)
{
    for (size_t i = 0; i < image->parts.count; i++) {
        const struct image_part *part = &image->parts.items[i];
        if (part->kind == IMAGE_PART_PTX && part->architecture == code->architecture &&
            part->variant == code->variant)
            return part;
    }
    return NULL;
}

static int parse_embedded(struct survey *survey, struct error *why)
{
    struct buffer text = {0};
    bool whole = false;
    int status = cubin_embedded_ptx(&survey->cubin, &text, why);
    if (status == 0)
        status = ptx_parse(text.bytes, text.length, &survey->module, why);
    if (status == 0 && !survey->cubin.options &&
        (survey->cubin.has_tool_note || !provenance_is_from_llvm(survey->module)))
        status = error_set(why, UNUSABLE, "does not record how it was assembled");
    if (status == 0)
        status = provenance_check_embedded(&survey->cubin, survey->module, &whole);
    if (status == 0 && !whole)
        status = error_set(why, UNUSABLE,
                           "embeds PTX that may lack an instruction from the line of a `.loc`");
    buffer_release(&text);
    return status;
}

static int parse_source(struct survey *survey, const struct image *image, struct error *why)
{
    const struct cubin *cubin = &survey->cubin;
    const struct image_part *sibling = find_sibling_ptx(image, survey->loaded);
    if (sibling && cubin->source_architecture &&
        cubin->source_architecture != sibling->architecture)
        sibling = NULL;
    if (!sibling && cubin->ptx_lines.length == 0)
        return error_set(why, UNUSABLE, "is machine code for sm_%u, with no PTX of that target",
                         survey->loaded->architecture);

    int status = cubin->options ? check_options(cubin->options, strlen(cubin->options), why) : 0;
    if (status == 0 && sibling)
        status = check_ptx_part(sibling, why);
    if (status == 0)
        status = sibling ? parse_part(survey, sibling, why) : parse_embedded(survey, why);
    if (status == -EBADMSG)
        return error_set(why, UNUSABLE, "has PTX that cannot be read: %s", why->text);
    return status;
}

static bool have_same_parameters(const struct kernel *a, const struct kernel *b)
{
    return a->parameter_count == b->parameter_count &&
           memcmp(a->parameters, b->parameters, a->parameter_count * sizeof *a->parameters) == 0;
}

static uint64_t name_key(const char *name)
{
    return checksum(name, strlen(name), 0) | 1;
}

static int adopt_source(struct survey *survey, const struct map *by_name,
                        const struct ptx_function *function, const struct verdict *verdicts)
{
    struct kernel source, *kernel = map_get(by_name, name_key(function->name));
    if (!kernel || strcmp(kernel->name, function->name) != 0)
        return 0;
    if (describe_kernel(survey, function, verdicts, &source) < 0)
        return -ENOMEM;
    if (have_same_parameters(kernel, &source))
        *kernel = source;
    else
        kernel->verdict.opaque = "has other parameters in its PTX than in its machine code";
    return 0;
}

/* Replaces what the cubin says of each kernel with what its PTX says. */
static int adopt_sources(struct survey *survey)
{
    const struct verdict *verdicts = verdicts_judge(survey->module, &survey->variables);
    struct map by_name = {0};
    int status = verdicts ? 0 : -ENOMEM;
    for (size_t i = 0; i < survey->kernels.count && status == 0; i++)
        status =
            map_put(&by_name, name_key(survey->kernels.items[i].name), &survey->kernels.items[i]);
    for (const struct ptx_statement *item = survey->module->statements; item && status == 0;
         item = item->next)
        if (is_kernel_definition(item))
            status = adopt_source(survey, &by_name, item->function, verdicts);
    map_release(&by_name, NULL);
    return status;
}

static int survey_cubin(struct survey *survey, const struct image *image, struct error *error)
{
    int status = cubin_open(&survey->cubin, survey->loaded, error);
    if (status == 0)
        status = list_cubin_kernels(survey);
    if (status < 0)
        return status;

    struct error why;
    status = parse_source(survey, image, &why);
    if (status == UNUSABLE)
        return make_all_opaque(survey, &why);
    return status == 0 ? adopt_sources(survey) : status;
}

static int find_arguments_read(struct survey *survey)
{
    int status = 0;
    for (size_t i = 0; i < survey->kernels.count && status == 0; i++) {
        struct kernel *kernel = &survey->kernels.items[i];
        status = arguments_read(kernel->function, kernel->parameters, kernel->parameter_count,
                                &survey->arena, &kernel->read);
    }
    return status;
}

int survey_take(struct survey *survey, const struct image *image, const struct image_part *loaded,
                uint32_t architecture, struct error *error)
{
    *survey = (struct survey){.loaded = loaded, .architecture = architecture};
    int status = loaded->kind == IMAGE_PART_PTX ? survey_ptx(survey, image, error)
                                                : survey_cubin(survey, image, error);
    if (status == 0)
        status = find_arguments_read(survey);
    return status == -ENOMEM ? error_set(error, status, "out of memory") : status;
}

void survey_release(struct survey *survey)
{
    free(survey->kernels.items);
    free(survey->variables.items);
    ptx_module_release(survey->module);
    cubin_release(&survey->cubin);
    arena_release(&survey->arena);
    *survey = (struct survey){0};
}

size_t survey_count_tracked(const struct survey *survey)
{
    size_t count = 0;
    for (size_t i = 0; i < survey->kernels.count; i++)
        count += !survey->kernels.items[i].verdict.opaque;
    return count;
}

int survey_build_twins(struct survey *survey, const struct card_table *table, struct buffer *out)
{
    if (survey_count_tracked(survey) == 0)
        return 0;
    bool *kept = arena_allocate(&survey->arena, survey->module->function_count * sizeof *kept);
    if (!kept)
        return -ENOMEM;
    for (size_t i = 0; i < survey->kernels.count; i++)
        if (!survey->kernels.items[i].verdict.opaque)
            kept[survey->kernels.items[i].function->number] = true;

    int status = prune_module(survey->module, kept);
    if (status == 0)
        status = rebind_variables(survey->module, &survey->variables);
    if (status == 0)
        status = cards_mark(survey->module, table);
    return status == 0 ? ptx_print(survey->module, out) : status;
}
