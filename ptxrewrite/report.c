/* Writes `pkft-ptx report`. Reasons go on lines of their own, because C++ names are long. */
#include "ptxrewrite/report.h"

#include <errno.h>

#include "ptxrewrite/fields.h"

static void write_line(const char *heading, const char *text, struct buffer *out)
{
    if (!text)
        return;
    buffer_printf(out, "%s", heading);
    append_field(out, text);
    buffer_printf(out, "\n");
}

static void write_heading(const struct survey *survey, struct buffer *out)
{
    const struct image_part *loaded = survey->loaded;
    buffer_printf(out, "On sm_%u, ", survey->architecture);
    if (loaded->kind == IMAGE_PART_PTX)
        buffer_printf(out, "from PTX for %s", survey->module->target);
    else
        buffer_printf(out, "from machine code for sm_%u%.1s", loaded->architecture,
                      &loaded->variant);

    size_t tracked = survey_count_tracked(survey), unrestorable = 0;
    for (size_t i = 0; i < survey->kernels.count; i++)
        unrestorable += survey->kernels.items[i].verdict.unrestorable != NULL;
    buffer_printf(out, ": %zu tracked, %zu opaque, %zu unrestorable\n", tracked,
                  survey->kernels.count - tracked, unrestorable);
}

int report_write(const struct survey *survey, struct buffer *out)
{
    write_heading(survey, out);
    for (size_t i = 0; i < survey->kernels.count; i++) {
        const struct kernel *kernel = &survey->kernels.items[i];
        write_line(kernel->verdict.opaque ? "  opaque   " : "  tracked  ", kernel->name, out);
        write_line("           because it ", kernel->verdict.opaque, out);
        write_line("           unrestorable, because it ", kernel->verdict.unrestorable, out);
    }
    return out->failed ? -ENOMEM : 0;
}
