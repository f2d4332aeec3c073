/* Joins PTX modules into one, as a device linker joins their machine code. */
#ifndef PKFT_SIMGPU_LINKER_H
#define PKFT_SIMGPU_LINKER_H

#include "common/buffer.h"
#include "common/error.h"
#include "ptxrewrite/syntax.h"

/* Fills an empty buffer with a fatbin whose one entry is the joined PTX. There is at least one
 * input, and all are spoilt. -ENOENT for an undefined symbol, -EEXIST for one defined twice. */
int link_modules(struct ptx_module *const *inputs, size_t count, struct buffer *fatbin,
                 struct error *error);

#endif
