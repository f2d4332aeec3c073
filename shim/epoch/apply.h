/* Puts an epoch's pages back through the executor, and verifies them on the device. That also fills
 * the fingerprint table, so the next epoch is incremental. */
#ifndef PKFT_SHIM_EPOCH_APPLY_H
#define PKFT_SHIM_EPOCH_APPLY_H

#include "shim/epoch/epochs.h"

struct applier;

/* Where the pages come from: the log, or a test. */
struct source {
    /* Gives apply_page() every page of every extent that is not dormant, and says what their digest
     * must be. */
    int (*read)(struct source *source, struct applier *applier, struct digest *expected,
                struct error *error);
};

/* `bytes` is NULL for zeros. */
int apply_page(struct applier *applier, const struct extent *extent, uint32_t page,
               const void *bytes, struct error *error);

/* The program's streams are idle and no cut has been taken. -EBADMSG if the digest differs. */
int apply_epoch(struct epochs *epochs, struct source *source, struct error *error);

/* The same, for extents that share no memory. It may be repeated, and the source then gives only
 * the pages that differ; it takes no longer than they need. */
int apply_changes(struct epochs *epochs, struct source *source, struct error *error);

#endif
