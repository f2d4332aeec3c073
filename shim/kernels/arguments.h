/* Reduces a launch's arguments to a digest that is the same in every run of the same program. */
#ifndef PKFT_SHIM_KERNELS_ARGUMENTS_H
#define PKFT_SHIM_KERNELS_ARGUMENTS_H

#include "shim/kernels/modules.h"
#include "shim/memory/extents.h"
#include "shim/memory/pinned.h"

/* The two ways in which the driver takes them. */
struct arguments {
    void **pointers; /* one for each parameter */
    void **extra;    /* or a list that names one packed buffer */
};

struct arguments_summary {
    uint64_t digest;
    bool has_pinned_address;
};

/* Bytes that the kernel never reads do not count, nor do the values of addresses in host memory,
 * nor where the loader put a variable. */
struct arguments_summary arguments_summarise(const struct kernel *kernel,
                                             struct arguments arguments,
                                             const struct extents *extents,
                                             const struct pinned *pinned);

/* The bytes that the kernel gets, until the next call of either. Callers are serialised. */
char *arguments_pack(const struct kernel *kernel, struct arguments arguments, size_t *bytes);

/* The same bytes for any thread at any time. The caller frees them; NULL for want of memory. */
char *arguments_copy(const struct kernel *kernel, struct arguments arguments);

/* The same digest without the registries, for any thread at any time. False if they are needed. */
bool arguments_digest_alone(const struct kernel *kernel, struct arguments arguments,
                            uint64_t *digest);

#endif
