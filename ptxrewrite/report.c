/* Gathers surveys into one JSON document, and counts them. */
#include "ptxrewrite/report.h"

#include <errno.h>
#include <stdlib.h>

struct report_total {
    uint32_t architecture;
    json_int_t modules, unreadable, kernels, opaque, unrestorable, resumable;
    json_t *opaque_reasons, *unrestorable_reasons; /* counts by reason */
};

/* Text from an image need not be printable, or UTF-8. */
static json_t *printable(const char *text)
{
    if (!text)
        return json_null();
    char *copy = strdup(text);
    for (char *next = copy; next && *next; next++)
        if (*next < ' ' || *next > '~')
            *next = '?';
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

static struct report_total *total_for(struct report *report, uint32_t architecture)
{
    size_t place = 0, count = report->totals.count;
    while (place < count && report->totals.items[place].architecture < architecture)
        place++;
    if (place < count && report->totals.items[place].architecture == architecture)
        return &report->totals.items[place];
    if (ARRAY_RESERVE(&report->totals, count + 1) < 0)
        return NULL;
    struct report_total *total = &report->totals.items[place];
    memmove(total + 1, total, (report->totals.count++ - place) * sizeof *total);
    *total = (struct report_total){.architecture = architecture,
                                   .opaque_reasons = json_object(),
                                   .unrestorable_reasons = json_object()};
    return total;
}

/* Takes `module`, which says what is known of it. NULL without memory. */
static struct report_total *add_module(struct report *report, const struct host_fatbin *place,
                                       uint32_t architecture, json_t *module)
{
    json_t *entry = place ? json_pack("{ss sI si}", "section", place->section, "offset",
                                      (json_int_t)place->offset, "gpu", architecture)
                          : json_pack("{si}", "gpu", architecture);
    if (!report->modules)
        report->modules = json_array();
    report->failed |= json_object_update_new(entry, module) < 0;
    report->failed |= json_array_append_new(report->modules, entry) < 0;
    struct report_total *total = total_for(report, architecture);
    report->failed |= !total;
    if (total)
        total->modules++;
    return total;
}

static void count_reason(struct report *report, json_int_t *sum, json_t *counts,
                         const json_t *reason)
{
    const char *text = json_string_value(reason);
    if (!text)
        return;
    ++*sum;
    json_int_t count = json_integer_value(json_object_get(counts, text));
    report->failed |= json_object_set_new(counts, text, json_integer(count + 1)) < 0;
}

static json_t *target_of(const struct survey *survey)
{
    if (survey->loaded->kind == IMAGE_PART_PTX)
        return printable(survey->module->target);
    return json_sprintf("sm_%u%.1s", survey->loaded->architecture, &survey->loaded->variant);
}

void report_add(struct report *report, const struct host_fatbin *place, const struct survey *survey)
{
    json_t *kernels = json_array();
    const char *source = survey->loaded->kind == IMAGE_PART_PTX ? "PTX" : "machine code";
    struct report_total *total = add_module(
        report, place, survey->architecture,
        json_pack("{ss so sO}", "from", source, "target", target_of(survey), "kernels", kernels));

    for (size_t i = 0; total && i < survey->kernels.count; i++) {
        const struct kernel *kernel = &survey->kernels.items[i];
        json_t *entry = json_pack("{so so so sb so}", "name", printable(kernel->name), "opaque",
                                  printable(kernel->verdict.opaque), "unrestorable",
                                  printable(kernel->verdict.unrestorable), "resumable",
                                  !kernel->resumption.obstacle, "not_resumable",
                                  printable(kernel->resumption.obstacle));
        total->kernels++;
        total->resumable += !kernel->resumption.obstacle;
        count_reason(report, &total->opaque, total->opaque_reasons,
                     json_object_get(entry, "opaque"));
        count_reason(report, &total->unrestorable, total->unrestorable_reasons,
                     json_object_get(entry, "unrestorable"));
        report->failed |= json_array_append_new(kernels, entry) < 0;
    }
    json_decref(kernels);
}

void report_add_failure(struct report *report, const struct host_fatbin *place,
                        uint32_t architecture, const char *reason)
{
    struct report_total *total =
        add_module(report, place, architecture, json_pack("{so}", "error", printable(reason)));
    if (total)
        total->unreadable++;
}

struct counted_reason {
    const char *reason;
    json_int_t kernels;
};

static int commonest_first(const void *a, const void *b)
{
    const struct counted_reason *first = a, *second = b;
    if (first->kernels != second->kernels)
        return first->kernels > second->kernels ? -1 : 1;
    return strcmp(first->reason, second->reason);
}

static json_t *rank_reasons(json_t *counts)
{
    struct counted_reason *ranked = calloc(json_object_size(counts) + 1, sizeof *ranked);
    if (!ranked)
        return NULL;
    size_t count = 0;
    for (void *next = json_object_iter(counts); next; next = json_object_iter_next(counts, next))
        ranked[count++] = (struct counted_reason){json_object_iter_key(next),
                                                  json_integer_value(json_object_iter_value(next))};
    qsort(ranked, count, sizeof *ranked, commonest_first);

    json_t *list = json_array();
    bool failed = false;
    for (size_t i = 0; i < count; i++)
        failed |= json_array_append_new(list, json_pack("{ss sI}", "reason", ranked[i].reason,
                                                        "kernels", ranked[i].kernels)) < 0;
    free(ranked);
    if (failed)
        json_decref(list);
    return failed ? NULL : list;
}

static json_t *describe_total(const struct report_total *total)
{
    return json_pack("{si sI sI sI sI sI sI so so}", "gpu", total->architecture, "modules",
                     total->modules, "unreadable", total->unreadable, "tracked",
                     total->kernels - total->opaque, "opaque", total->opaque, "unrestorable",
                     total->unrestorable, "resumable", total->resumable, "opaque_reasons",
                     rank_reasons(total->opaque_reasons), "unrestorable_reasons",
                     rank_reasons(total->unrestorable_reasons));
}

static int append_json(const char *text, size_t length, void *out)
{
    return buffer_append(out, text, length) < 0 ? -1 : 0;
}

int report_write(const struct report *report, bool as_json, struct buffer *out)
{
    json_t *totals = json_array();
    bool failed = report->failed;
    for (size_t i = 0; i < report->totals.count; i++)
        failed |= json_array_append_new(totals, describe_total(&report->totals.items[i])) < 0;
    json_t *document = json_pack("{sO so sI}", "modules", report->modules, "totals", totals,
                                 "modules_without_code", (json_int_t)report->without_code);
    if (as_json) {
        failed |= json_dump_callback(document, append_json, out, JSON_INDENT(2)) < 0;
        buffer_printf(out, "\n");
    } else {
        report_write_text(document, out);
    }
    failed |= !document || out->failed;
    json_decref(document);
    return failed ? -ENOMEM : 0;
}

void report_release(struct report *report)
{
    for (size_t i = 0; i < report->totals.count; i++) {
        json_decref(report->totals.items[i].opaque_reasons);
        json_decref(report->totals.items[i].unrestorable_reasons);
    }
    free(report->totals.items);
    json_decref(report->modules);
    *report = (struct report){0};
}
