/* Runs pkft-ptx on an image. It is a process of its own, which keeps libelf, and any crash of a
 * parser, out of the program. */
#ifndef PKFT_SHIM_KERNELS_REWRITER_H
#define PKFT_SHIM_KERNELS_REWRITER_H

#include "shim/kernels/image.h"
#include "shim/kernels/manifest.h"

struct twin_target {
    unsigned compute_capability;
    uint64_t cards; /* the card table's address, or 0 for no twin */
};

int rewriter_run(const struct image *image, struct twin_target target, struct manifest *manifest,
                 struct error *error);

#endif
