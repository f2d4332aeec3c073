/* How bytes are to be read as an array: a dtype and a shape, as a user or a region's tag gives
 * them. */
#ifndef PKFT_RESTORE_INSPECT_TENSOR_H
#define PKFT_RESTORE_INSPECT_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum {
    MAX_DIMENSIONS = 32
};

struct dtype {
    const char *name;        /* as NumPy and PyTorch spell it */
    const char *alias;       /* as people do */
    const char *npy;         /* NULL where the format lacks it, like the next */
    const char *safetensors; /* accepted from the user too */
    unsigned bytes;
    bool widened_in_npy; /* it is the upper half of `npy` */
};

struct shape {
    uint64_t sizes[MAX_DIMENSIONS];
    size_t count;
    size_t open; /* 0, or the place from 1 of the size that was given as -1 */
};

struct tensor {
    const struct dtype *dtype;
    struct shape shape;
    uint64_t bytes;
};

/* Both give -EINVAL, with the accepted forms. */
int dtype_parse(const char *text, const struct dtype **dtype, struct error *error);
int shape_parse(const char *text, struct shape *shape, struct error *error);

/* Whether the tag starts with DTYPE[SIZE,...], and that fills `length` exactly. */
bool tensor_from_tag(struct tensor *tensor, const char *tag, uint64_t length);

/* A NULL dtype means bytes, and a NULL shape one dimension. A shape may leave bytes over. */
int tensor_fit(struct tensor *tensor, const struct dtype *dtype, const struct shape *shape,
               uint64_t length, struct error *error);

#endif
