/* libFuzzer's entry points, for the target that FUZZ_TARGET names. */
#include <string.h>

#include "common/util.h"
#include "tests/unit/fuzz/targets.h"

enum {
    BYTES_BEFORE_CHECKSUM = 56,
    WINDOW_BYTES = 256,
    WHOLE_INPUT_PERIOD = 8,
};

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t limit);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t limit, unsigned seed);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* One of the input's checksums at random, or NULL. */
static uint8_t *pick_checksum(uint8_t *bytes, size_t length, unsigned *seed)
{
    static const uint64_t mark = FUZZ_CHECKSUM;
    uint8_t *picked = NULL, *end = bytes + length;
    int count = 0;
    for (uint8_t *at = bytes; (at = memmem(at, (size_t)(end - at), &mark, sizeof mark)); at++)
        if (rand_r(seed) % ++count == 0)
            picked = at;
    return picked;
}

/* A log is mostly pages and keys, where a change teaches nothing. So most changes are made near a
 * checksum, and move nothing. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t limit, unsigned seed)
{
    uint8_t *near = seed % WHOLE_INPUT_PERIOD ? pick_checksum(bytes, length, &seed) : NULL;
    if (!near)
        return LLVMFuzzerMutate(bytes, length, limit);
    size_t start = (size_t)(near - bytes) - min_u64((size_t)(near - bytes), BYTES_BEFORE_CHECKSUM);
    start = min_u64(start + round_down((size_t)rand_r(&seed) % WINDOW_BYTES, 8), length - 1);
    size_t width = min_u64(length - start, rand_r(&seed) % 2 ? 8 : 32);
    LLVMFuzzerMutate(bytes + start, width, width);
    return length;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const struct fuzz_target *target;
    if (!target)
        target = fuzz_target_named(getenv("FUZZ_TARGET") ?: "");
    target->run((const char *)bytes, length);
    return 0;
}
