/* The runtime's lock, and the gate through which calls pass. Holding the gate keeps new calls out
 * and waits for those inside, which is how a cut finds a point in the order of submissions. All but
 * the locking functions need the lock; those that wait let go of it meanwhile. */
#ifndef PKFT_SHIM_RUNTIME_GATE_H
#define PKFT_SHIM_RUNTIME_GATE_H

#include <stdbool.h>
#include <stdint.h>

#include "shim/driver/wait.h"

void runtime_lock(void);
bool runtime_lock_within(uint64_t limit_ns);
void runtime_unlock(void);

/* Sleeps until runtime_notify(), or for that long. */
void runtime_await(uint64_t limit_ns);
void runtime_notify(void);
/* patience_pause() without the lock. */
bool runtime_pause(const struct patience *patience);

void gate_await_open(void);
void gate_enter(void);
/* For a call that is inside already, by way of a lane (express.h). */
void gate_admit(void);
void gate_leave(void);

/* False if calls are still inside after `limit_ns`; the gate is then open again. */
bool gate_hold(uint64_t limit_ns);
void gate_release(void);
bool gate_is_held(void);

#endif
