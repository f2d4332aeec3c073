/* The thread that renews the executor's lease, feeds and watches the daemon, and takes the
 * cuts for which the program gives no occasion. The lock is held for each function. */
#ifndef PKFT_SHIM_RUNTIME_PUMP_H
#define PKFT_SHIM_RUNTIME_PUMP_H

void pump_start(void);

/* Wakes it if an epoch is in flight. */
void pump_nudge(void);

/* Ends protection if the tape has passed its cap. */
void pump_limit_tape(void);
/* Spills a tape that grows faster than the daemon takes it, or else slows the program. */
void pump_limit_backlog(void);

/* For a process that is ending: gives a committed epoch a short time to drain. */
void pump_finish(void);

#endif
