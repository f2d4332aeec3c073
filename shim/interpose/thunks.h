/* The entry points that the program is given. Each passes its number to interpose_route(), and
 * jumps to what that returns with the caller's arguments and return address untouched, whatever its
 * signature. Rows that are not passed through have one each; the spare ones serve functions of
 * drivers that are newer than the table. */
#ifndef PKFT_SHIM_INTERPOSE_THUNKS_H
#define PKFT_SHIM_INTERPOSE_THUNKS_H

#define THUNK_BYTES 16
#define SPARE_THUNKS 512

#ifndef __ASSEMBLER__
#include "shim/driver/driver.h"

extern char thunks[] __attribute__((visibility("hidden")));

static inline void *thunk_address(unsigned number)
{
    return thunks + (size_t)number * THUNK_BYTES;
}

entry_point interpose_route(unsigned number);
/* The same for dlsym. */
dlsym_function interpose_route_dlsym(void *handle, const char *name);
#endif

#endif
