/* Cuts a module down to some of its kernels. What is left out could keep a twin from loading (an
 * unresolved call), or cost it time and device memory (other kernels, large variables). */
#ifndef PKFT_PTXREWRITE_PRUNE_H
#define PKFT_PTXREWRITE_PRUNE_H

#include "ptxrewrite/syntax.h"

/* `kept` is indexed by function number. It names the kernels to keep, and gains all that they call.
 * Debug information goes too, since it refers to every function. 0 or -ENOMEM. */
int prune_module(struct ptx_module *module, bool *kept);

#endif
