/* Writes a report for a person. Reasons go on lines of their own, because C++ names are long. */
#include "ptxrewrite/report.h"

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static size_t number_of(const json_t *object, const char *key)
{
    return (size_t)json_integer_value(json_object_get(object, key));
}

static void write_line(const char *heading, const char *text, struct buffer *out)
{
    if (text)
        buffer_printf(out, "%s%s\n", heading, text);
}

static size_t count_having(const json_t *kernels, const char *reason)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(kernels); i++)
        count += text_of(json_array_get(kernels, i), reason) != NULL;
    return count;
}

static void write_counts(size_t tracked, size_t opaque, size_t unrestorable, struct buffer *out)
{
    buffer_printf(out, ": %zu tracked, %zu opaque, %zu unrestorable\n", tracked, opaque,
                  unrestorable);
}

static void write_module(const json_t *module, struct buffer *out)
{
    buffer_printf(out, "On sm_%zu", number_of(module, "gpu"));
    if (text_of(module, "section"))
        buffer_printf(out, ", at %#zx in %s", number_of(module, "offset"),
                      text_of(module, "section"));
    const json_t *kernels = json_object_get(module, "kernels");
    if (!kernels) {
        write_line(": cannot be read: ", text_of(module, "error"), out);
        return;
    }

    size_t opaque = count_having(kernels, "opaque");
    buffer_printf(out, ", from %s for %s", text_of(module, "from"), text_of(module, "target"));
    write_counts(json_array_size(kernels) - opaque, opaque, count_having(kernels, "unrestorable"),
                 out);
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        write_line(text_of(kernel, "opaque") ? "  opaque   " : "  tracked  ",
                   text_of(kernel, "name"), out);
        write_line("           because it ", text_of(kernel, "opaque"), out);
        write_line("           unrestorable, because it ", text_of(kernel, "unrestorable"), out);
        const char *obstacle = text_of(kernel, "not_resumable");
        if (!text_of(kernel, "opaque"))
            write_line(obstacle ? "           not resumable, because it " : "           resumable",
                       obstacle ?: "", out);
    }
}

static void write_reasons(const char *verdict, const json_t *reasons, struct buffer *out)
{
    for (size_t i = 0; i < json_array_size(reasons); i++) {
        const json_t *entry = json_array_get(reasons, i);
        buffer_printf(out, "%9zu  %s: %s\n", number_of(entry, "kernels"), verdict,
                      text_of(entry, "reason"));
    }
}

static void write_total(const json_t *total, struct buffer *out)
{
    size_t modules = number_of(total, "modules"), unreadable = number_of(total, "unreadable");
    buffer_printf(out, "\nTotal on sm_%zu, in %zu module%s", number_of(total, "gpu"), modules,
                  modules == 1 ? "" : "s");
    if (unreadable > 0)
        buffer_printf(out, " (%zu unreadable)", unreadable);
    write_counts(number_of(total, "tracked"), number_of(total, "opaque"),
                 number_of(total, "unrestorable"), out);
    write_reasons("opaque", json_object_get(total, "opaque_reasons"), out);
    write_reasons("unrestorable", json_object_get(total, "unrestorable_reasons"), out);
}

void report_write_text(const json_t *document, struct buffer *out)
{
    const json_t *modules = json_object_get(document, "modules");
    const json_t *totals = json_object_get(document, "totals");
    for (size_t i = 0; i < json_array_size(modules); i++)
        write_module(json_array_get(modules, i), out);
    for (size_t i = 0; i < json_array_size(totals); i++)
        write_total(json_array_get(totals, i), out);
    size_t without_code = number_of(document, "modules_without_code");
    if (without_code > 0)
        buffer_printf(out, "\nModules left out, with no code that this GPU can load: %zu\n",
                      without_code);
}
