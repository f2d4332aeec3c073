/* Loads a kernel's resumable twin, and launches it. A launch that it does not suit is no failure:
 * the plain twin runs instead. The kernel's context is current. */
#ifndef PKFT_SHIM_KERNELS_RESUMABLE_H
#define PKFT_SHIM_KERNELS_RESUMABLE_H

#include "shim/kernels/arguments.h"
#include "shim/kernels/paused.h"

/* A launch, as the program asked for it. */
struct kernel_launch {
    struct kernel *kernel;
    struct geometry geometry;
    struct arguments arguments;
    CUstream stream;
    bool is_cooperative;
    const CUlaunchConfig *config; /* for its attributes, or NULL */
};

/* A reason is a phrase whose subject is the kernel. This one needs no twin. */
const char *resumable_launch_obstacle(const struct kernel_launch *launch);

/* Whether the twin has yet to be loaded for such a launch. Loading waits for running kernels. */
bool resumable_needs_loading(const struct kernel_launch *launch);
void resumable_load(const struct kernel_launch *launch);
/* Afterwards. */
const char *resumable_twin_obstacle(struct modules *modules, const struct kernel_launch *launch);

uint64_t resumable_area_bytes(const struct kernel_launch *launch);
/* With `memory_moves`, arguments that are addresses may differ at a resume; otherwise the caller
 * vouches for them all. Gives a reason if the kernel could not follow such a move. */
const char *resumable_identify(const struct kernel_launch *launch, bool memory_moves,
                               unsigned compute_capability, struct saved_launch *identity);

/* It needs no lock. A check runs one block, in `stream`. */
CUresult resumable_launch(const struct kernel_launch *launch, struct pause_launch pause,
                          CUstream stream);

#endif
