/* Decides whether a twin, which the driver compiles from PTX with its default options, computes
 * what the original does. */
#ifndef PKFT_PTXREWRITE_PROVENANCE_H
#define PKFT_PTXREWRITE_PROVENANCE_H

#include "ptxrewrite/cubin.h"

/* The first of these options for ptxas, with its value, that is not known to leave results alone.
 * Empty if there is none. */
struct bytes provenance_risky_option(struct bytes options);

/* LLVM's front ends write their choice not to fuse arithmetic into the PTX, as explicit rounding,
 * so such text does not rely on ptxas being told the same. */
bool provenance_is_from_llvm(const struct ptx_module *module);

/* ptxas blanks each line that starts with .loc when it embeds PTX, and an instruction on such a
 * line goes too. Sets *whole unless that may have happened. `module` is the embedded text, parsed.
 * 0 or -ENOMEM. */
int provenance_check_embedded(const struct cubin *cubin, const struct ptx_module *module,
                              bool *whole);

#endif
