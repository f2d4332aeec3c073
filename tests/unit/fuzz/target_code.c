/* PTX and images, through all that `pkft-ptx` does with them. A refusal must give a reason, and
 * whatever is printed must parse again. */
#include <errno.h>
#include <string.h>

#include "ptxrewrite/host_file.h"
#include "ptxrewrite/identity.h"
#include "ptxrewrite/parser.h"
#include "ptxrewrite/printer.h"
#include "tests/unit/fuzz/targets.h"

/* Of one image. Further ones take the same paths. */
enum {
    MOST_PARTS_SURVEYED = 8
};

static bool is_accepted(int status, const struct error *error)
{
    REQUIRE(status == 0 || (status == -EBADMSG && error->text[0]), "%d: %s", status, error->text);
    return status == 0;
}

static void require_stable_print(const struct ptx_module *module)
{
    struct buffer first = {0}, second = {0};
    struct ptx_module *again;
    struct error error;
    REQUIRE(ptx_print(module, &first) == 0, "no memory");
    REQUIRE(ptx_parse(first.bytes, first.length, &again, &error) == 0, "%s in\n%s", error.text,
            first.bytes);
    REQUIRE(ptx_print(again, &second) == 0, "no memory");
    REQUIRE(strcmp(first.bytes, second.bytes) == 0, "\n%s\nbecame\n%s", first.bytes, second.bytes);
    ptx_module_release(again);
    buffer_release(&first);
    buffer_release(&second);
}

static bool make_twins(const struct image *image, const struct image_part *part)
{
    static const struct card_table table = {CARDS_DEFAULT_ADDRESS, CARDS_DEFAULT_BITS};
    struct survey survey;
    struct buffer twins = {0};
    struct error error = {""};
    uint64_t identity;
    int status = survey_take(&survey, image, part, part->architecture, &error)
                     ?: identity_of(&survey, &identity, &error)
                     ?: survey_build_twins(&survey, &table, &twins);
    buffer_release(&twins);
    survey_release(&survey);
    return is_accepted(status, &error);
}

bool fuzz_ptx(const char *bytes, size_t length)
{
    struct ptx_module *module;
    struct error error = {""};
    if (is_accepted(ptx_parse(bytes, length, &module, &error), &error))
        require_stable_print(module);
    ptx_module_release(module);

    struct image_part part = {.kind = IMAGE_PART_PTX,
                              .options = "",
                              .stored = bytes,
                              .stored_bytes = length,
                              .unpacked_bytes = length};
    return make_twins(&(struct image){.parts = {&part, 1, 1}}, &part);
}

static bool survey_parts(const struct image *image)
{
    bool accepted = image->parts.count > 0;
    for (size_t i = 0; i < image->parts.count && i < MOST_PARTS_SURVEYED; i++) {
        const struct image_part *loaded = image_choose(image, image->parts.items[i].architecture);
        accepted &= loaded && make_twins(image, loaded);
    }
    return accepted;
}

static bool read_host_file(const char *bytes, size_t length)
{
    /* libelf wants bytes that it may write. */
    char *copy = malloc(length);
    REQUIRE(copy, "no memory");
    struct host_file file;
    struct error error = {""};
    int status = host_file_open(&file, memcpy(copy, bytes, length), length, &error);
    bool accepted = is_accepted(status, &error) && file.fatbins.count > 0;
    for (size_t i = 0; i < file.fatbins.count && accepted; i++)
        accepted = survey_parts(&file.fatbins.items[i].image);
    host_file_release(&file);
    free(copy);
    return accepted;
}

bool fuzz_image(const char *bytes, size_t length)
{
    if (host_file_is(bytes, length))
        return read_host_file(bytes, length);
    struct image image;
    struct error error = {""};
    bool accepted =
        is_accepted(image_open(&image, bytes, length, &error), &error) && survey_parts(&image);
    image_release(&image);
    return accepted;
}
