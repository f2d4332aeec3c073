/* The code that faces bytes which nobody vouches for. A target aborts if the product breaks a
 * promise, and otherwise says whether the input was accepted. */
#ifndef PKFT_TESTS_FUZZ_TARGETS_H
#define PKFT_TESTS_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>

#include "tests/unit/disk/require.h"

struct fuzz_target {
    const char *name;
    bool (*run)(const char *bytes, size_t length);
};

/* Ends the program if there is none of that name. */
const struct fuzz_target *fuzz_target_named(const char *name);

bool fuzz_ptx(const char *bytes, size_t length);
bool fuzz_image(const char *bytes, size_t length);

#endif
