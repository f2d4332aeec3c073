/* Finds the kernel behind a launch handle, and describes it at its first use. */
#ifndef PKFT_SHIM_KERNELS_KERNEL_H
#define PKFT_SHIM_KERNELS_KERNEL_H

#include "shim/kernels/modules.h"

/* A handle is a CUfunction or a CUkernel. NULL if it is new. */
struct kernel *kernel_find(const struct modules *modules, CUfunction handle, CUcontext context);

struct kernel_origin {
    CUfunction function;
    CUkernel alias;
    CUmodule module;
    CUlibrary library;
    const char *name;
};

/* Asks the driver about a handle in the current context; false if it is not valid. This may load
 * the kernel, and so wait for running ones, as its launch would. */
bool kernel_trace_origin(CUfunction handle, struct kernel_origin *origin);

/* The library that a CUfunction comes from, or NULL. A graph may give back such a function for a
 * node that was made with a CUkernel. */
CUlibrary kernel_find_library(const struct modules *modules, const struct kernel_origin *origin);

/* The module has been read. NULL for want of memory. */
struct kernel *kernel_describe(struct modules *modules, struct module *module,
                               const struct kernel_origin *origin);

#endif
