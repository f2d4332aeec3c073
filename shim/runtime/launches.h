/* Turns a kernel launch, direct or in a graph, into a step. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_LAUNCHES_H
#define PKFT_SHIM_RUNTIME_LAUNCHES_H

#include "shim/runtime/call.h"

/* The kernel behind a handle, with its variables registered and, if wanted and possible, its twin
 * loaded. NULL if the handle is not valid or protection has ended. The caller is not inside the
 * gate. */
struct kernel *launches_find_kernel(CUfunction handle, bool wants_twin);

/* Describes the launch, and gives the twin that should run instead, or NULL. */
CUfunction launches_describe(struct kernel *kernel, const struct geometry *geometry,
                             struct arguments arguments, struct step *step);

/* For a handle that is not valid. The launch should fail; if not, nothing is known of it. */
static inline struct step launches_unknown_kernel(void)
{
    return (struct step){.kind = STEP_OPAQUE_KERNEL,
                         .unrestorable = "runs a kernel that the driver does not describe"};
}

/* Loads the twins for which the GPU was not idle. It is now, and the gate is held. */
void launches_load_deferred_twins(void);

#endif
