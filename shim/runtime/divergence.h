/* Stops a restore whose program differs from the recorded one, naming both sides. */
#ifndef PKFT_SHIM_RUNTIME_DIVERGENCE_H
#define PKFT_SHIM_RUNTIME_DIVERGENCE_H

#include "shim/runtime/call.h"

/* `call` should match `call->taped`. `what` differs, or with NULL the function does. */
void diverge(const struct call *call, const char *what) __attribute__((noreturn));

/* The same in two steps, for a difference that is found on another thread. */
void divergence_describe(const struct call *call, const char *what, struct error *description);
void diverge_with(const char *description) __attribute__((noreturn));

/* For arguments or uploaded bytes that differ, and for such bytes on another thread. A relaxed
 * restore only counts them. */
void diverge_in_data(const struct call *call, const char *what);
void diverge_in_upload(const char *description);
/* Says how many there were, and which was the first. */
void divergence_report_relaxed(void);

/* `call` has waited too long for another thread, or for itself, to make the log's next call. */
void diverge_by_waiting(const struct call *call) __attribute__((noreturn));

#endif
