/* Loads a kernel's twin and decides, launch by launch, whether it may stand in. A twin that cannot
 * is no failure: the original runs, as an opaque kernel. */
#ifndef PKFT_SHIM_KERNELS_TWIN_H
#define PKFT_SHIM_KERNELS_TWIN_H

#include "shim/kernels/modules.h"

static inline bool twin_is_wanted(const struct kernel *kernel)
{
    return !kernel->twin && !kernel->opaque;
}

/* Sets `twin` or `opaque`. The kernel's context is current, and has no running kernels to wait for.
 */
void twin_load(struct kernel *kernel);
void twin_unload(struct module *module);

/* The twin, or NULL for a launch that it does not fit. */
CUfunction twin_for_launch(struct modules *modules, struct kernel *kernel,
                           const struct geometry *geometry);

#endif
