/* Finds a flattened kernel's safepoints. Each is a barrier for its whole block: the one with which
 * a grid.sync() ends, or the one that stands for a pkft_safepoint(). */
#ifndef PKFT_PTXREWRITE_SAFEPOINTS_H
#define PKFT_PTXREWRITE_SAFEPOINTS_H

#include "ptxrewrite/addresses.h"
#include "ptxrewrite/flatten.h"

/* Whether the function's own statements could hold or lead to one. It need not be flattened. */
bool safepoints_may_be_in(const struct ptx_function *function);

/* Sets `is_safepoint` and `alive` in the flow, and checks that pausing there leaves no state that
 * cannot be saved. 0, -ENOMEM, or -ENOTSUP with a phrase whose subject is the kernel. */
int safepoints_find(struct addresses *addresses, const struct flattened *flattened,
                    struct error *why);

#endif
