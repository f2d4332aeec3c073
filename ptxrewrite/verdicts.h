/* Judges each function of a module, with all the functions and variables that it can reach. */
#ifndef PKFT_PTXREWRITE_VERDICTS_H
#define PKFT_PTXREWRITE_VERDICTS_H

#include "ptxrewrite/variables.h"

/* Each reason is NULL, or a phrase whose subject is the kernel: "writes a surface". */
struct verdict {
    const char *opaque;       /* why no twin can stand in for it */
    const char *unrestorable; /* why it has state that pkft cannot bring back */
};

/* Returns one verdict for each function number, in the module's arena; NULL without memory. The
 * list is that of the loaded module, and gains the flags that this text shows. */
const struct verdict *verdicts_judge(struct ptx_module *module, variable_list *variables);

#endif
