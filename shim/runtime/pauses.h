/* Cuts inside a running kernel: asks a flight to pause, and captures through its grid. The lock is
 * held. */
#ifndef PKFT_SHIM_RUNTIME_PAUSES_H
#define PKFT_SHIM_RUNTIME_PAUSES_H

#include "shim/runtime/resumable_flights.h"

/* How long a join should wait, if it would otherwise wait that long. */
uint64_t pauses_limit_join(uint64_t limit_ns);
/* After a join has failed. False if no flight can be cut instead, or none has paused for long. */
bool pauses_request(void);
/* Why the first flight cannot be cut now, as a whole clause; or NULL. */
const char *pauses_obstacle(void);
/* Before a launch, for cuts that go by a count of safepoints. */
void pauses_request_by_count(void);

/* The pump's part in replay mode. Gives how long it may rest, which is at most `period_ns`. */
uint64_t pauses_attend(uint64_t period_ns);
/* Takes any request back, and lets a grid that waits go on. */
void pauses_dismiss(void);

/* Waits until the first flight has paused, without the lock; then runs `capture`, whose cut goes
 * through the grid. -ECANCELED if there was no pause or it was abandoned, and -ESRCH if the flight
 * has ended. */
int pauses_cut_now(int (*capture)(void *context, struct error *error), void *context,
                   struct error *error);

#endif
