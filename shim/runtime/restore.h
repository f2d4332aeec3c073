/* A restore, from the tool's request through the replay to going live. The lock is held, except for
 * restore_fail(). */
#ifndef PKFT_SHIM_RUNTIME_RESTORE_H
#define PKFT_SHIM_RUNTIME_RESTORE_H

#include "shim/runtime/call.h"

void restore_notice_request(void);
/* True until this process has gone live, or has found that the request is another's. */
bool restore_is_requested(void);

/* For a taped call: starts the replay at the first. One that comes after the cut waits here until
 * the program is live. */
void restore_await_turn(const struct call *call);

/* Sleeps until some other thread has made a call, which `call` needs. */
void restore_await_others(const struct call *call);
/* Ends the restore if no call has matched for restore_patience_ns(), counted from `since_ns` on. */
void restore_check_progress(const struct call *call, uint64_t since_ns);
uint64_t restore_patience_ns(void);

struct player *restore_player(void);
void restore_go_live_if_done(void);

/* Says why, tells the tool, and ends the process. The log is unchanged. */
void restore_fail(int code, const char *format, ...)
    __attribute__((noreturn, format(printf, 2, 3)));

#endif
