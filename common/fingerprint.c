/* Fingerprints and digests computed on the host. */
#include "common/fingerprint.h"

#include <string.h>

struct fingerprint fingerprint_page(const struct fingerprint_key *key, const void *page)
{
    uint32_t words[PAGE_BYTES / 4] = {0};
    if (page)
        memcpy(words, page, sizeof words);

    struct fingerprint print = {{0, 0}};
    for (unsigned half = 0; half < 2; half++)
        for (unsigned i = 0; i < COUNT_OF(words); i += 2)
            print.half[half] += (uint64_t)(uint32_t)(words[i] + key->words[half][i]) *
                                (uint32_t)(words[i + 1] + key->words[half][i + 1]);
    return print;
}

void digest_add(struct digest *digest, uint64_t extent, uint32_t page, struct fingerprint print)
{
    for (unsigned half = 0; half < 2; half++)
        digest->half[half] += digest_term(extent, page, print.half[half]);
}
