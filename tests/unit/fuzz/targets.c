/* The list of targets, which the fuzzer and the replay share. */
#include "tests/unit/fuzz/targets.h"

#include <string.h>

#include "common/error.h"
#include "common/util.h"

const struct fuzz_target *fuzz_target_named(const char *name)
{
    static const struct fuzz_target targets[] = {
        {"ptx", fuzz_ptx},
        {"image", fuzz_image},
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(name, targets[i].name) == 0)
            return &targets[i];
    fprintf(stderr, "there is no fuzz target `%s`\n", name);
    exit(EXIT_USAGE);
}
