/* Brings the program to rest, and takes cuts. The lock is held, and the caller is not inside the
 * gate. */
#ifndef PKFT_SHIM_RUNTIME_CUTS_H
#define PKFT_SHIM_RUNTIME_CUTS_H

#include "common/clock.h"
#include "shim/runtime/governor.h"

/* How long submissions are held for the program's streams to end. */
#define JOIN_LIMIT_NS (2 * SECOND)

/* Holds the gate and waits until the GPU has none of the program's work. It polls from the host,
 * since a kernel may be spinning on work that is being held. False leaves the gate open. */
bool cuts_join(uint64_t limit_ns);

/* Cuts, if the governor wants it. */
void cuts_consider(enum occasion occasion);

#endif
