/* Each command reads one file and makes its whole answer in memory, so a failure writes nothing. */
#include "ptxrewrite/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/message.h"
#include "ptxrewrite/cache.h"
#include "ptxrewrite/identity.h"
#include "ptxrewrite/printer.h"
#include "ptxrewrite/report.h"
#include "ptxrewrite/resumable.h"
#include "ptxrewrite/twin_format.h"

typedef int answer_function(const struct request *request, const struct buffer *input,
                            struct buffer *out, struct error *error);

static bool is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

static int read_input(const char *path, struct buffer *input, struct error *error)
{
    int status =
        is_standard(path) ? buffer_read_fd(input, STDIN_FILENO) : buffer_read_file(input, path);
    return status < 0 ? error_set(error, -EIO, "cannot read %s: %s",
                                  is_standard(path) ? "standard input" : path, strerror(-status))
                      : 0;
}

static int write_file(const char *path, const struct buffer *output)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return -errno;
    int status = write_all(fd, output->bytes, output->length);
    return close(fd) < 0 && status == 0 ? -errno : status;
}

static int write_output(const char *path, const struct buffer *output, struct error *error)
{
    int status = is_standard(path) ? write_all(STDOUT_FILENO, output->bytes, output->length)
                                   : write_file(path, output);
    return status < 0 ? error_set(error, -EIO, "cannot write %s: %s",
                                  is_standard(path) ? "standard output" : path, strerror(-status))
                      : 0;
}

static int run(const struct request *request, answer_function *answer, struct error *error)
{
    struct buffer input = {0}, output = {0};
    int status = read_input(request->input, &input, error);
    if (status == 0)
        status = answer(request, &input, &output, error);
    if (status == 0)
        status = write_output(request->output, &output, error);
    if (status == -ENOMEM)
        error_set(error, status, "out of memory");
    if (status == -EBADMSG && !is_standard(request->input))
        error_set(error, status, "%s: %s", request->input, error->text);
    buffer_release(&input);
    buffer_release(&output);
    return status;
}

static bool is_bare_ptx(const struct image *image)
{
    return image->parts.count == 1 && image->parts.items[0].kind == IMAGE_PART_PTX &&
           image->parts.items[0].architecture == 0;
}

static void warn_of_opaque_kernels(const struct survey *survey)
{
    size_t count = survey->kernels.count, opaque = count - survey_count_tracked(survey);
    if (opaque > 0)
        message("%zu of %zu kernels are opaque, so their marks cannot be relied on; "
                "`pkft-ptx report` says why",
                opaque, count);
}

static int rewrite_image(const struct request *request, const struct image *image,
                         struct buffer *out, struct error *error)
{
    if (!is_bare_ptx(image))
        return error_set(error, -EBADMSG,
                         "rewrite takes PTX text; `pkft-ptx twin` takes cubins and fatbins");
    struct survey survey;
    int status = survey_take(&survey, image, image->parts.items, 0, error);
    if (status == 0 && survey.module->problem)
        status = error_set(error, -EBADMSG, "%s", survey.module->problem);
    if (status == 0 && !request->no_marks) {
        warn_of_opaque_kernels(&survey);
        status = cards_mark(survey.module, &request->table);
    }
    if (status == 0)
        status = ptx_print(survey.module, out);
    survey_release(&survey);
    return status;
}

static int answer_rewrite(const struct request *request, const struct buffer *input,
                          struct buffer *out, struct error *error)
{
    struct image image;
    int status = image_open(&image, input->bytes, input->length, error);
    if (status == 0)
        status = rewrite_image(request, &image, out, error);
    image_release(&image);
    return status;
}

int command_rewrite(const struct request *request, struct error *error)
{
    return run(request, answer_rewrite, error);
}

static const struct image_part *choose_part(const struct request *request,
                                            const struct image *image, uint32_t architecture)
{
    return request->force_ptx ? image_choose_kind(image, IMAGE_PART_PTX, architecture)
                              : image_choose(image, architecture);
}

static int survey_on(struct survey *survey, const struct request *request,
                     const struct image *image, uint32_t architecture, struct error *error)
{
    const struct image_part *loaded = choose_part(request, image, architecture);
    if (loaded)
        return survey_take(survey, image, loaded, architecture, error);
    *survey = (struct survey){0};
    if (image_choose_kind(image, IMAGE_PART_LTO, architecture))
        return error_set(
            error, -EBADMSG,
            "for sm_%u the image has only code for link-time optimisation, which cannot be read",
            architecture);
    return error_set(error, -EBADMSG, "the image has no %s for sm_%u",
                     request->force_ptx ? "PTX" : "code", architecture);
}

/* In a host file, a module that cannot be read is only one finding among many. */
static int report_on(struct report *report, const struct request *request,
                     const struct image *image, const struct host_fatbin *place,
                     uint32_t architecture, struct error *error)
{
    struct survey survey;
    int status = survey_on(&survey, request, image, architecture, error)
                     ?: resumable_survey(&survey, image, &request->table);
    if (status == 0)
        report_add(report, place, &survey);
    survey_release(&survey);
    if (status != -EBADMSG || !place)
        return status;
    if (choose_part(request, image, architecture))
        report_add_failure(report, place, architecture, error->text);
    else
        report->without_code++;
    return 0;
}

/* The oldest one above `previous` that the image has code for, or 0. */
static uint32_t next_architecture(const struct image *image, uint32_t previous)
{
    uint32_t next = 0;
    for (size_t i = 0; i < image->parts.count; i++) {
        const struct image_part *part = &image->parts.items[i];
        if ((part->kind == IMAGE_PART_PTX || part->kind == IMAGE_PART_CUBIN) &&
            part->architecture > previous && (next == 0 || part->architecture < next))
            next = part->architecture;
    }
    return next;
}

static int report_image(struct report *report, const struct request *request,
                        const struct image *image, const struct host_fatbin *place,
                        struct error *error)
{
    if (request->architecture || is_bare_ptx(image))
        return report_on(report, request, image, place, request->architecture, error);

    int status = 0;
    uint32_t architecture = next_architecture(image, 0);
    report->without_code += architecture == 0;
    for (; architecture && status == 0; architecture = next_architecture(image, architecture))
        status = report_on(report, request, image, place, architecture, error);
    return status;
}

static int report_host_file(struct report *report, const struct request *request,
                            const struct buffer *input, struct error *error)
{
    struct host_file file;
    int status = host_file_open(&file, input->bytes, input->length, error);
    if (status == 0 && file.fatbins.count == 0)
        status = error_set(error, -EBADMSG, "the file holds no fatbin");
    for (size_t i = 0; i < file.fatbins.count && status == 0; i++) {
        const struct host_fatbin *fatbin = &file.fatbins.items[i];
        status = report_image(report, request, &fatbin->image, fatbin, error);
    }
    host_file_release(&file);
    return status;
}

static int report_lone_image(struct report *report, const struct request *request,
                             const struct buffer *input, struct error *error)
{
    struct image image;
    int status = image_open(&image, input->bytes, input->length, error);
    if (status == 0)
        status = report_image(report, request, &image, NULL, error);
    image_release(&image);
    return status;
}

static int answer_report(const struct request *request, const struct buffer *input,
                         struct buffer *out, struct error *error)
{
    struct report report = {0};
    int status = host_file_is(input->bytes, input->length)
                     ? report_host_file(&report, request, input, error)
                     : report_lone_image(&report, request, input, error);
    if (status == 0 && !report.modules && !report.failed)
        status = request->architecture
                     ? error_set(error, -EBADMSG, "the file has no code for sm_%u",
                                 request->architecture)
                     : error_set(error, -EBADMSG, "the file has no PTX or machine code");
    if (status == 0)
        status = report_write(&report, request->as_json, out);
    report_release(&report);
    return status;
}

int command_report(const struct request *request, struct error *error)
{
    return run(request, answer_report, error);
}

static int make_twins(const struct request *request, const struct buffer *input, struct buffer *out,
                      struct error *error)
{
    struct image image;
    struct survey survey = {0};
    struct buffer twins = {0};
    uint64_t identity = 0;
    int status = image_open(&image, input->bytes, input->length, error);
    if (status == 0)
        status = survey_on(&survey, request, &image, request->architecture, error);
    if (status == 0)
        status = identity_of(&survey, &identity, error);
    if (status == 0 && !request->no_marks)
        status = resumable_survey(&survey, &image, &request->table)
                     ?: survey_build_twins(&survey, &request->table, &twins);
    if (status == 0)
        status = twin_format_answer(&survey, identity, &twins, out);
    buffer_release(&twins);
    survey_release(&survey);
    image_release(&image);
    return status;
}

static int answer_twin(const struct request *request, const struct buffer *input,
                       struct buffer *out, struct error *error)
{
    char options[80];
    snprintf(options, sizeof options, "%u %" PRIx64 " %" PRIu64 " %d %d", request->architecture,
             request->table.address, request->table.bits, request->no_marks, request->force_ptx);
    struct cache_slot slot;
    cache_open(&slot, CACHE_DEFAULT_BYTES, input, options);
    int status = 0;
    if (!cache_load(&slot, out)) {
        status = make_twins(request, input, out, error);
        if (status == 0)
            cache_store(&slot, out);
    }
    cache_close(&slot);
    return status;
}

int command_twin(const struct request *request, struct error *error)
{
    int status = run(request, answer_twin, error);
    struct buffer refusal = {0};
    if ((status == -EBADMSG || status == -ENOMEM) && twin_format_error(error->text, &refusal) == 0)
        write_output(request->output, &refusal, NULL);
    buffer_release(&refusal);
    return status;
}
