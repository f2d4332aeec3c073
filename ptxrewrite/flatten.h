/* Makes a kernel one function with one scope, so that a single stretch of code can name all of its
 * state and branch to any place in it. Every call to a function with a body is replaced by that
 * body, every register becomes a variable of its own, and labels are numbered anew. */
#ifndef PKFT_PTXREWRITE_FLATTEN_H
#define PKFT_PTXREWRITE_FLATTEN_H

#include "common/array.h"
#include "common/error.h"
#include "ptxrewrite/syntax.h"

struct flattened {
    uint32_t label_count;
    /* Each pkft_safepoint() has become a block-wide barrier. free(items) releases them. */
    ARRAY(struct ptx_statement *) marked;
};

/* Whether the statement is what pkft_safepoint() leaves in the PTX. */
bool flatten_is_mark(const struct ptx_statement *statement);

/* 0, -ENOMEM, or -ENOTSUP with a phrase whose subject is the kernel, which is then spoiled. */
int flatten_kernel(struct ptx_module *module, struct ptx_function *kernel, struct flattened *result,
                   struct error *why);

#endif
