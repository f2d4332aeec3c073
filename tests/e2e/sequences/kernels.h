/* What the kernels and the host's model of them agree on. Every kernel has the same parameters:
 * out, in, count, stride and value. */
#ifndef PKFT_SEQUENCES_KERNELS_H
#define PKFT_SEQUENCES_KERNELS_H

enum {
    STATE_WORDS = 1100, /* more than a page */
    FACTOR_WORDS = 300,
    CURSOR_WORD = 5, /* of `state`, where `cursor` points */
    SCATTER_STEP = 7919,
};

#endif
