/* check_corpus SEED SAMPLE LARGEST_BYTES LIBRARY...: parses, judges and rewrites all the PTX in
 * some libraries. Then ptxas must accept the twins of a sample of the modules up to that size. */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ptxrewrite/host_file.h"
#include "ptxrewrite/parser.h"
#include "ptxrewrite/survey.h"

struct module {
    const char *library;
    uint64_t offset;
    struct image_part part;
};

struct reason {
    char *text;
    size_t kernels;
};

static struct {
    size_t modules, bytes, rewritten, kernels, tracked, failures;
    ARRAY(struct reason) opaque, unrestorable;
    ARRAY(struct module) candidates;
} seen;

static void require(int status)
{
    if (status < 0)
        errx(EXIT_FAILURE, "%s", strerror(-status));
}

static void fail(const struct module *module, const char *problem)
{
    warnx("%s, at %#zx, sm_%u: %s", module->library, (size_t)module->offset,
          module->part.architecture, problem);
    seen.failures++;
}

/* The module is judged as bare text: the options recorded beside it would make many opaque before
 * the rewriter is tried. False if it does not parse. */
static bool survey_module(const struct module *module, struct survey *survey, struct buffer *text)
{
    struct error error;
    struct image image = {0};
    *survey = (struct survey){0};
    bool parses = image_unpack(&module->part, text, &error) == 0 &&
                  image_open(&image, text->bytes, text->length, &error) == 0 &&
                  survey_take(survey, &image, image.parts.items, 0, &error) == 0;
    if (!parses || survey->module->problem)
        fail(module, parses ? survey->module->problem : error.text);
    image_release(&image);
    return parses;
}

static void build_twins(struct survey *survey, struct buffer *twins)
{
    struct card_table table = {CARDS_DEFAULT_ADDRESS, CARDS_DEFAULT_BITS};
    require(survey_build_twins(survey, &table, twins));
}

/* Reasons that differ only in the name between their backquotes count as one. */
static char *without_name(const char *reason)
{
    const char *open = strchr(reason, '`'), *close = strrchr(reason, '`');
    struct buffer text = {0};
    require(open ? buffer_printf(&text, "%.*s...%s", (int)(open - reason), reason, close + 1)
                 : buffer_printf(&text, "%s", reason));
    return text.bytes;
}

static void count_reason(__typeof__(seen.opaque) *reasons, const char *reason)
{
    char *text = without_name(reason);
    for (size_t i = 0; i < reasons->count; i++) {
        if (strcmp(reasons->items[i].text, text) == 0) {
            reasons->items[i].kernels++;
            free(text);
            return;
        }
    }
    require(ARRAY_PUSH(reasons, (struct reason){text, 1}));
}

static void count_kernels(const struct survey *survey)
{
    seen.kernels += survey->kernels.count;
    seen.tracked += survey_count_tracked(survey);
    for (size_t i = 0; i < survey->kernels.count; i++) {
        const struct verdict *verdict = &survey->kernels.items[i].verdict;
        if (verdict->opaque)
            count_reason(&seen.opaque, verdict->opaque);
        if (verdict->unrestorable)
            count_reason(&seen.unrestorable, verdict->unrestorable);
    }
}

static void check_module(const struct module *module, size_t largest_bytes)
{
    struct survey survey;
    struct buffer text = {0}, twins = {0};
    if (survey_module(module, &survey, &text)) {
        count_kernels(&survey);
        build_twins(&survey, &twins);
    }
    seen.modules++;
    seen.bytes += text.length;
    seen.rewritten += twins.length > 0;
    if (twins.length > 0 && text.length <= largest_bytes)
        require(ARRAY_PUSH(&seen.candidates, *module));
    survey_release(&survey);
    buffer_release(&text);
    buffer_release(&twins);
}

/* The file stays mapped, for the sample. */
static void check_library(const char *path, size_t largest_bytes)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        err(EXIT_FAILURE, "%s", path);
    size_t length = (size_t)status.st_size;
    char *bytes = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    close(fd);
    struct host_file file;
    struct error error = {"cannot be mapped"};
    if (bytes == MAP_FAILED || host_file_open(&file, bytes, length, &error) < 0)
        errx(EXIT_FAILURE, "%s: %s", path, error.text);

    for (size_t i = 0; i < file.fatbins.count; i++) {
        const struct host_fatbin *fatbin = &file.fatbins.items[i];
        for (size_t j = 0; j < fatbin->image.parts.count; j++)
            if (fatbin->image.parts.items[j].kind == IMAGE_PART_PTX)
                check_module(&(struct module){path, fatbin->offset, fatbin->image.parts.items[j]},
                             largest_bytes);
    }
    host_file_release(&file);
}

static bool assembles(const struct buffer *text, const char *target, bool quietly)
{
    char command[256];
    int input = memfd_create("ptx", 0), output = memfd_create("cubin", 0), status;
    require(write_all(input, text->bytes, text->length));
    snprintf(command, sizeof command, "ptxas -w -arch=%.16s /dev/fd/%d -o /dev/fd/%d %s", target,
             input, output, quietly ? "2>/dev/null" : "");
    char *arguments[] = {"sh", "-c", command, NULL};
    pid_t child;
    require(-posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ));
    bool accepted = waitpid(child, &status, 0) == child && status == 0;
    close(input);
    close(output);
    return accepted;
}

/* Some libraries have PTX that is newer than the toolkit's ptxas, which then judges nothing. */
static bool version_is_known(const struct ptx_module *module)
{
    struct buffer empty = {0};
    require(buffer_printf(&empty, ".version %u.%u\n.target %s\n.address_size 64\n",
                          module->version_major, module->version_minor, module->target));
    bool is_known = assembles(&empty, module->target, true);
    buffer_release(&empty);
    return is_known;
}

static void check_sample(size_t wanted)
{
    size_t tried = 0, accepted = 0, with_variables = 0, too_new = 0;
    for (size_t left = seen.candidates.count; left > 0 && tried < wanted; left--) {
        struct module *place = &seen.candidates.items[(size_t)random() % left], module = *place;
        *place = seen.candidates.items[left - 1];
        struct survey survey;
        struct buffer text = {0}, twins = {0};
        if (survey_module(&module, &survey, &text) && version_is_known(survey.module)) {
            build_twins(&survey, &twins);
            tried++;
            with_variables += strstr(twins.bytes, VARIABLES_TABLE_NAME) != NULL;
            if (assembles(&twins, survey.module->target, false))
                accepted++;
            else
                fail(&module, "ptxas refuses the twins");
        } else {
            too_new++;
        }
        survey_release(&survey);
        buffer_release(&text);
        buffer_release(&twins);
    }
    printf("ptxas accepts %zu of %zu sampled modules (%zu share variables), drawn from %zu; "
           "%zu more were too new for it\n",
           accepted, tried, with_variables, seen.candidates.count, too_new);
    if (tried < wanted)
        errx(EXIT_FAILURE, "the libraries have too few modules for a sample of %zu", wanted);
}

static void print_reasons(const char *verdict, const __typeof__(seen.opaque) *reasons)
{
    for (size_t i = 0; i < reasons->count; i++)
        printf("%9zu  %s: %s\n", reasons->items[i].kernels, verdict, reasons->items[i].text);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        errx(EXIT_FAILURE, "usage: check_corpus SEED SAMPLE LARGEST_BYTES LIBRARY...");
    srandom((unsigned)strtoul(argv[1], NULL, 10));
    for (int i = 4; i < argc; i++)
        check_library(argv[i], strtoul(argv[3], NULL, 10));
    printf("%zu modules (%zu bytes), %zu unreadable, %zu with twins\n%zu of %zu kernels tracked\n",
           seen.modules, seen.bytes, seen.failures, seen.rewritten, seen.tracked, seen.kernels);
    print_reasons("opaque", &seen.opaque);
    print_reasons("unrestorable", &seen.unrestorable);
    fflush(stdout);
    check_sample(strtoul(argv[2], NULL, 10));
    return seen.failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
