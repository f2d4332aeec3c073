/* What `pkft-ptx twin` says about an image: its kernels, its variables and the twin's text. */
#ifndef PKFT_SHIM_KERNELS_MANIFEST_H
#define PKFT_SHIM_KERNELS_MANIFEST_H

#include <stdint.h>

#include "common/array.h"
#include "common/buffer.h"
#include "common/error.h"
#include "common/pause.h"

/* The twin reads the addresses of the original's variables from this array, in manifest order. */
#define TWIN_VARIABLE_TABLE "__pkft_variables"

/* The texts point into the manifest's own. */
struct manifest_resumption {
    const char *text;     /* of its resumable twin, or NULL */
    const char *obstacle; /* if it has safepoints and yet no such twin */
    struct pause_layout layout;
    const char *movable; /* as `parameters`: the words that may be other addresses at a resume */
    bool keeps_loaded_pointer;
};

struct manifest_kernel {
    const char *name;
    const char *parameters;   /* "offset:size,...", or NULL if it has none */
    const char *read;         /* in that form, the argument bytes that it may read */
    const char *opaque;       /* NULL, or why it has no twin */
    const char *unrestorable; /* NULL, or what it does that replay cannot restore */
    struct manifest_resumption resumption;
};

struct manifest_variable {
    const char *name;
    bool is_used;      /* by a kernel or by another variable */
    bool is_relocated; /* the loader puts addresses into it */
    bool is_managed;
};

struct manifest {
    struct buffer text;
    ARRAY(struct manifest_kernel) kernels;
    ARRAY(struct manifest_variable) variables;
    uint64_t identity; /* of the code without its source files' names; 0 if it has none */
    const char *twin;  /* NULL if there is none */
};

/* Takes `manifest->text` apart in place. */
int manifest_parse(struct manifest *manifest, struct error *error);
void manifest_release(struct manifest *manifest);

const struct manifest_kernel *manifest_find_kernel(const struct manifest *manifest,
                                                   const char *name);

#endif
