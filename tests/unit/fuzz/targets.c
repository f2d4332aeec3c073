/* The list of targets, and what they share. */
#include "tests/unit/fuzz/targets.h"

#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "tests/unit/disk/archive.h"
#include "tests/unit/logger/support.h"

static char scratch[PATH_MAX];

static void remove_scratch(void)
{
    scratch_remove(scratch);
}

const char *fuzz_scratch(void)
{
    if (!*scratch) {
        archive_make_scratch(scratch);
        atexit(remove_scratch);
    }
    archive_unpack(&(struct buffer){0}, scratch);
    return scratch;
}

void fuzz_write_seed(const char *name, struct buffer *bytes)
{
    FILE *file = fopen(name, "w");
    REQUIRE(file && fwrite(bytes->bytes, 1, bytes->length, file) == bytes->length &&
                fclose(file) == 0,
            "%s", name);
    buffer_release(bytes);
}

const struct fuzz_target *fuzz_target_named(const char *name)
{
    static const struct fuzz_target targets[] = {
        {"ptx", fuzz_ptx, NULL},
        {"image", fuzz_image, NULL},
        {"log", fuzz_log, fuzz_seed_log},
        {"daemon", fuzz_daemon, fuzz_seed_daemon},
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(name, targets[i].name) == 0)
            return &targets[i];
    fprintf(stderr, "there is no fuzz target `%s`\n", name);
    exit(EXIT_USAGE);
}
