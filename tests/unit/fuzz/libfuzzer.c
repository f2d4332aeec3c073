/* libFuzzer's entry point, for the target that FUZZ_TARGET names. */
#include <stdint.h>

#include "tests/unit/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const struct fuzz_target *target;
    if (!target)
        target = fuzz_target_named(getenv("FUZZ_TARGET") ?: "");
    target->run((const char *)bytes, length);
    return 0;
}
