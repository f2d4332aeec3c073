/* Writes the answer that twin_format.h describes. */
#include "ptxrewrite/twin_format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define FIRST_LINE "pkft-twin\t1\n"

/* Control characters become '?'. */
static void write_field(const char *text, struct buffer *out)
{
    size_t start = out->length + 1;
    buffer_printf(out, "\t%s", text && *text ? text : "-");
    for (size_t i = start; i < out->length; i++)
        if ((unsigned char)out->bytes[i] < ' ' || out->bytes[i] == '\x7f')
            out->bytes[i] = '?';
}

static void write_ranges(const struct ptx_parameter_slot *ranges, uint32_t count,
                         struct buffer *out)
{
    if (count == 0)
        write_field(NULL, out);
    for (uint32_t i = 0; i < count; i++)
        buffer_printf(out, "%c%u:%u", i == 0 ? '\t' : ',', ranges[i].offset, ranges[i].bytes);
}

static void write_variable(const struct module_variable *variable, struct buffer *out)
{
    char flags[sizeof "urm"];
    snprintf(flags, sizeof flags, "%s%s%s", variable->is_used ? "u" : "",
             variable->is_relocated ? "r" : "", variable->is_managed ? "m" : "");
    buffer_printf(out, "variable");
    write_field(variable->name, out);
    write_field(flags, out);
    buffer_printf(out, "\n");
}

static void write_resumption(const struct kernel *kernel, struct buffer *out)
{
    const struct resumption *resumption = &kernel->resumption;
    if (resumption->text) {
        buffer_printf(out, "resumable\t%" PRIu64 "\t%" PRIu64, resumption->layout.thread_bytes,
                      resumption->layout.block_bytes);
        write_ranges(resumption->movable, resumption->movable_count, out);
        write_field(resumption->keeps_loaded_pointer ? "p" : NULL, out);
        buffer_printf(out, "\t%zu\n%s\n", strlen(resumption->text), resumption->text);
    } else if (resumption->obstacle && !kernel->verdict.opaque &&
               strcmp(resumption->obstacle, PAUSE_NO_SAFEPOINTS) != 0) {
        buffer_printf(out, "unresumable");
        write_field(resumption->obstacle, out);
        buffer_printf(out, "\n");
    }
}

static void write_kernel(const struct kernel *kernel, struct buffer *out)
{
    buffer_printf(out, "kernel");
    write_field(kernel->name, out);
    write_field(kernel->verdict.opaque ? "opaque" : "tracked", out);
    write_ranges(kernel->parameters, kernel->parameter_count, out);
    write_field(kernel->verdict.opaque, out);
    write_field(kernel->verdict.unrestorable, out);
    write_ranges(kernel->read.items, kernel->read.count, out);
    buffer_printf(out, "\n");
    write_resumption(kernel, out);
}

int twin_format_answer(const struct survey *survey, uint64_t identity, const struct buffer *twins,
                       struct buffer *out)
{
    buffer_printf(out, FIRST_LINE);
    if (identity)
        buffer_printf(out, "identity\t%" PRIx64 "\n", identity);
    for (size_t i = 0; i < survey->kernels.count; i++)
        write_kernel(&survey->kernels.items[i], out);
    for (size_t i = 0; i < survey->variables.count; i++)
        write_variable(&survey->variables.items[i], out);
    buffer_printf(out, "ptx\t%zu\n", twins->length);
    buffer_append(out, twins->bytes, twins->length);
    return out->failed ? -ENOMEM : 0;
}

int twin_format_error(const char *reason, struct buffer *out)
{
    buffer_printf(out, FIRST_LINE "error");
    write_field(reason, out);
    return buffer_printf(out, "\n");
}
