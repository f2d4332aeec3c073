/* This process's part in a restore, from the tool's request through the replay to going live. The
 * lock is held, except for restore_fail(). */
#ifndef PKFT_SHIM_RUNTIME_RESTORE_H
#define PKFT_SHIM_RUNTIME_RESTORE_H

#include "logger/channel.h"
#include "shim/runtime/call.h"

void restore_notice_request(void);
/* Ends the process if it has a member to restore; a mere probe may do without a GPU. */
void restore_meet_no_gpu(const char *reason);
/* For a process that starts to log with nothing to replay. If its command is being restored, says
 * in the request where in that run it belongs, and gives true. */
bool restore_join(struct channel_request *request);

/* For a taped call: starts the replay at the first. One that comes after the cut waits here until
 * the program is live. One that comes before cuInit is not taped after all. */
void restore_await_turn(struct call *call);

/* `call` is not `call->taped`; `what` is as for diverge(). That ends the restore, unless the
 * process has given no work yet: it may be a probe, and stops replaying. */
void restore_meet_difference(struct call *call, const char *what);

/* Sleeps until some other thread has made a call, which `call` needs. */
void restore_await_others(const struct call *call);
/* Ends the restore if no call has matched for restore_patience_ns(), counted from `since_ns` on. */
void restore_check_progress(const struct call *call, uint64_t since_ns);
uint64_t restore_patience_ns(void);

/* It needs no lock. */
bool restore_is_relaxed(void);

struct player *restore_player(void);
void restore_go_live_if_done(void);
/* For each page that is put back at the cut. */
void restore_count_page(void);

/* Says why, tells the tool, and ends the process. The log is unchanged. */
void restore_fail(int code, const char *format, ...)
    __attribute__((noreturn, format(printf, 2, 3)));

#endif
