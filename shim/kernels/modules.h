/* The registry of the program's modules, libraries and kernels, by the driver's own handles.
 * Loading only keeps the image; it is read when one of its kernels or variables is first used. */
#ifndef PKFT_SHIM_KERNELS_MODULES_H
#define PKFT_SHIM_KERNELS_MODULES_H

#include "common/map.h"
#include "common/ranges.h"
#include "shim/kernels/rewriter.h"

struct module {
    CUmodule handle;
    CUcontext context;
    CUlibrary library;   /* of which it is one context's instance, or NULL */
    struct image *image; /* NULL if pkft did not see it loaded */
    uint64_t load;       /* the image's, when the module was made */
    bool is_read;
    struct manifest manifest;
    uint64_t code_id;   /* with is_read: the same in every run */
    uint64_t instance;  /* with is_read: differs for each load of one image, and not between runs */
    bool has_variables; /* those that its kernels use are registered */
    CUmodule twin;
    char *twin_failure; /* why there will be none */
    ARRAY(CUmodule) resumable_twins;
    ARRAY(struct kernel *) kernels;
};

struct layout {
    struct range *items; /* of byte offsets in the arguments */
    size_t count, capacity;
};

struct geometry {
    unsigned grid[3], block[3];
    unsigned shared_bytes;
};

struct kernel {
    CUfunction function;
    CUkernel alias; /* the other handle by which it is launched, or NULL */
    struct module *module;
    char *name;
    uint64_t id; /* of its code */
    struct layout parameters, read;
    size_t argument_bytes;    /* where the last parameter ends */
    const char *opaque;       /* NULL, or why it has no twin */
    const char *unrestorable; /* NULL, or what it does that replay cannot restore */
    bool is_noted;            /* the log says whether it is tracked */

    CUfunction twin;
    uint64_t attributes_seen; /* the twin inherited its attributes at this `attribute_changes` */
    struct residency {
        unsigned threads, shared_bytes; /* of the block that these were measured for */
        uint64_t original, twin;        /* blocks that the GPU holds at once */
    } residency;

    const struct manifest_resumption *resumption; /* NULL if pkft did not see its code */
    struct layout movable;
    struct resumable_twin {
        CUfunction function;     /* NULL if it did not load */
        unsigned register_limit; /* with which it was last loaded, or 0 */
        uint64_t id, attributes_seen;
    } resumable;
    uint64_t retries_at_commit; /* the GPU was not idle, so it is not waited for until then */
    bool is_noted_resumable, is_reported_unresumable;
};

struct modules {
    struct map modules;
    struct map libraries;     /* by CUlibrary, its struct image */
    struct map kernels;       /* by CUfunction, and by CUkernel and context */
    struct map loads;         /* how many there have been of each kind, to tell them apart */
    struct map cache_configs; /* by CUfunction or CUkernel, plus 1; the driver cannot be asked */
    uint64_t attribute_changes;
};

/* Threads that each load one image do so in any order, so a load is named by its thread. That does
 * not suit an image that a runtime loads once, on whichever thread needs it first: leave those
 * unnamed. 0 or -ENOMEM. */
int modules_name_load(struct modules *modules, struct image *image, uint64_t thread);

/* These take the reference to the image, and give -ENOMEM if it is NULL. */
int modules_add(struct modules *modules, CUmodule handle, CUcontext context, struct image *image);
int modules_add_library(struct modules *modules, CUlibrary handle, struct image *image);

/* The module with that handle. One that is new is the library's, or else of unknown origin. NULL
 * for want of memory. */
struct module *modules_adopt(struct modules *modules, CUmodule handle, CUcontext context,
                             CUlibrary library);

/* Some module that matches the handle, library or context given; the others are NULL. */
struct module *modules_find(const struct modules *modules, CUmodule handle, CUlibrary library,
                            CUcontext context);
void modules_remove(struct modules *modules, struct module *module);
void modules_remove_library(struct modules *modules, CUlibrary handle);

/* Runs pkft-ptx on the module's image, once. */
int modules_read(struct modules *modules, struct module *module, struct twin_target target,
                 struct error *error);

/* A CUkernel stands for another function in each context. */
uint64_t modules_alias_key(CUkernel alias, CUcontext context);

void kernel_free(struct kernel *kernel);

#endif
