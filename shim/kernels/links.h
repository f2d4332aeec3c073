/* Remembers what the driver's linker made of a single PTX input. Its output is machine code alone,
 * but a twin can be built from that input. */
#ifndef PKFT_SHIM_KERNELS_LINKS_H
#define PKFT_SHIM_KERNELS_LINKS_H

#include "common/map.h"
#include "shim/kernels/image.h"

/* If memory runs out a link is not remembered, and its kernels are opaque. */
struct links {
    struct map open;    /* CUlinkState to struct link */
    struct map sources; /* the id of an output to its input's struct image */
};

void links_create(struct links *links, CUlinkState state, struct jit_options options);
/* Takes the reference to `ptx`, which is NULL for any other kind of input. */
void links_add(struct links *links, CUlinkState state, struct image *ptx,
               struct jit_options options);
void links_complete(struct links *links, CUlinkState state, const void *output);
void links_destroy(struct links *links, CUlinkState state);

/* Exchanges a reference to an image for one to its source, if it has one. */
struct image *links_source_of(const struct links *links, struct image *image);

#endif
