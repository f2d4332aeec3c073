/* The optimal string alignment distance. */
#include "common/spelling.h"

#include <string.h>

#include "common/units.h"
#include "common/util.h"

enum {
    WORD_BYTES = 32
};

static bool is_same(char a, char b)
{
    return ascii_upper(a) == ascii_upper(b);
}

size_t spelling_slips(const char *typed, const char *known)
{
    size_t rows = strlen(typed), columns = strlen(known);
    if (rows >= WORD_BYTES || columns >= WORD_BYTES)
        return SIZE_MAX;

    uint8_t slips[WORD_BYTES][WORD_BYTES] = {{0}}; /* between prefixes of these lengths */
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            uint64_t least = i + j;
            if (i && j)
                least = min_u64(min_u64(slips[i - 1][j], slips[i][j - 1]) + 1,
                                slips[i - 1][j - 1] + !is_same(typed[i - 1], known[j - 1]));
            if (i > 1 && j > 1 && is_same(typed[i - 1], known[j - 2]) &&
                is_same(typed[i - 2], known[j - 1]))
                least = min_u64(least, slips[i - 2][j - 2] + 1);
            slips[i][j] = (uint8_t)least;
        }
    }
    return slips[rows][columns];
}
