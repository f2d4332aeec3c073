/* A cut inside a kernel lies behind that kernel's launch, but the program may have made later
 * calls, which are on the tape. A restore leaves those out, and makes them again. */
#ifndef PKFT_SHIM_RUNTIME_RESUMABLE_TAPE_H
#define PKFT_SHIM_RUNTIME_RESUMABLE_TAPE_H

#include <stdint.h>

#include "common/buffer.h"

/* Obeys each TAPE_REWIND, and then keeps at most `calls` calls. A damaged end is left for the
 * player to find. 0 or -ENOMEM. */
int resumable_rewind_tape(struct buffer *tape, uint64_t calls);

#endif
