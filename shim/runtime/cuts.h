/* Brings the program to rest, and takes cuts. The lock is held, and the caller is not inside the
 * gate. */
#ifndef PKFT_SHIM_RUNTIME_CUTS_H
#define PKFT_SHIM_RUNTIME_CUTS_H

#include "common/clock.h"
#include "shim/epoch/capture.h"
#include "shim/runtime/governor.h"

/* How long submissions are held for the program's streams to end. */
#define JOIN_LIMIT_NS (2 * SECOND)

/* Holds the gate and waits until the GPU has none of the program's work. It polls from the host,
 * since a kernel may be spinning on work that is being held. False leaves the gate open. */
bool cuts_join(uint64_t limit_ns);

enum demand {
    DEMAND_NONE,
    DEMAND_SOON, /* it may be pre-copied */
    DEMAND_NOW,  /* a tool waits for it */
};

/* Asks for one epoch that the governor would not take yet, even if nothing has changed. */
void cuts_demand(enum demand urgency);

/* Cuts, if the governor wants it or it has been demanded. */
void cuts_consider(enum occasion occasion);

/* The parts of that which a cut inside a kernel shares. */
const char *cuts_obstacle(void);
int cuts_capture(struct capture_request request, struct error *error);
void cuts_skip(const char *reason, uint64_t cost_ns);

#endif
