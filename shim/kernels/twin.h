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
/* Unloads the module's twins of both kinds, and frees the list of them. */
void twin_unload(struct module *module);

/* The twin, or NULL for a launch that it does not fit. */
CUfunction twin_for_launch(struct modules *modules, struct kernel *kernel,
                           const struct geometry *geometry);

/* For either kind of twin. The module's context is current. */
int twin_load_text(const struct module *module, const char *text, CUmodule *twin,
                   struct error *error);
int twin_attribute(CUfunction function, CUfunction_attribute attribute);
bool twin_inherit(const struct modules *modules, const struct kernel *kernel, CUfunction twin);
uint64_t twin_resident_blocks(CUfunction function, unsigned threads, unsigned shared_bytes);

#endif
