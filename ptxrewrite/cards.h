/* The card-marking pass. The card table has 2^bits bytes at a constant device address; the card of
 * address A is table[(A >> 12) & (2^bits - 1)], and a mark stores 0 there. */
#ifndef PKFT_PTXREWRITE_CARDS_H
#define PKFT_PTXREWRITE_CARDS_H

#include "common/error.h"
#include "ptxrewrite/syntax.h"

#define CARDS_DEFAULT_ADDRESS UINT64_C(0x2f0000000000)

enum {
    CARDS_DEFAULT_BITS = 24,
    CARDS_MAX_BITS = 32,
};

struct card_table {
    uint64_t address;
    uint64_t bits;
};

/* 0, or -EINVAL unless the table has a possible size and is aligned to it. */
int cards_check(const struct card_table *table, struct error *error);

/* Marks after every store that effect_of() can follow, in every function. Whether that covers all
 * that a kernel writes is for verdicts.h to say. 0 or -ENOMEM. */
int cards_mark(struct ptx_module *module, const struct card_table *table);

#endif
