/* The memory that run_twins gives to kernels, and the card table that their twins must use. */
#ifndef PKFT_TESTS_PTXREWRITE_RUN_TWINS_H
#define PKFT_TESTS_PTXREWRITE_RUN_TWINS_H

/* Both of its 32-bit halves are nonzero. */
#define RUN_CARDS_ADDRESS 0x2f0040000000ULL

/* A kernel with such a name has generic stores to shared or local memory, which mark cards too. */
#define RUN_MIXED_PREFIX "mixed"

/* The kernel before which the software GPU must take its snapshots. */
#define RUN_FENCE "fence"

enum {
    RUN_PAGES = 256,
    RUN_CARD_BITS = 12,
};

#endif
