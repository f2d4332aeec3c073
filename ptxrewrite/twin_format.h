/* What `pkft-ptx twin` writes for the shim. Lines end with a newline, fields are separated by one
 * tab, and an empty field is written as "-". No field holds a control character.
 *
 *   pkft-twin  1
 *   identity  HEX                see identity.h; only if there is line information
 *   for each kernel:
 *     kernel  NAME  tracked|opaque  PARAMETERS  WHY-OPAQUE  WHY-UNRESTORABLE  READ
 *     resumable  THREAD-BYTES  BLOCK-BYTES  MOVABLE  FLAGS  LENGTH
 *     LENGTH bytes of PTX and a newline: a module with its resumable twin
 *     unresumable  WHY           instead of those two, if it is tracked and has safepoints
 *   variable  NAME  FLAGS        for each variable, sorted by name
 *   ptx  LENGTH
 *   LENGTH bytes of PTX, without a NUL: a module with the twin of each tracked kernel
 *
 * PARAMETERS is "offset:size" pairs, in bytes, joined by commas. READ is such pairs too, sorted and
 * merged: the bytes that the kernel may read. A reason is a phrase whose subject is the kernel.
 * FLAGS has `u` if a kernel can reach the variable, `r` if the loader puts addresses into it, and
 * `m` if it is managed.
 *
 * A twin has its kernel's name and parameters. If any twin uses a variable, the module declares
 * `.const .u64 __pkft_variables[N]`, with an entry for each variable line. Those with `u` must be
 * given the original's addresses before a launch.
 *
 * common/pause.h describes a resumable twin and its sizes. MOVABLE is as PARAMETERS: the words that
 * may be other addresses at a resume. Its FLAGS has `p` if it keeps a pointer that it has loaded.
 *
 * After a failure the second line is the last, and reads
 *
 *   error  REASON */
#ifndef PKFT_PTXREWRITE_TWIN_FORMAT_H
#define PKFT_PTXREWRITE_TWIN_FORMAT_H

#include "ptxrewrite/survey.h"

/* Each appends a whole answer, and returns 0 or -ENOMEM. */
int twin_format_answer(const struct survey *survey, uint64_t identity, const struct buffer *twins,
                       struct buffer *out);
int twin_format_error(const char *reason, struct buffer *out);

#endif
