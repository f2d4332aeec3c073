/* Judges each function of a module, with all that it can call. */
#ifndef PKFT_PTXREWRITE_VERDICTS_H
#define PKFT_PTXREWRITE_VERDICTS_H

#include "ptxrewrite/syntax.h"

/* Each reason is NULL, or a phrase whose subject is the kernel: "uses the module variable `x`". */
struct verdict {
    const char *opaque;       /* why no twin can stand in for it */
    const char *unrestorable; /* why it has state that pkft cannot bring back */
};

/* Returns one verdict for each function number, in the module's arena; NULL without memory. */
const struct verdict *verdicts_judge(struct ptx_module *module);

#endif
