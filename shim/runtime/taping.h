/* Puts calls on the tape, and matches them against it in a replay. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_TAPING_H
#define PKFT_SHIM_RUNTIME_TAPING_H

#include "shim/runtime/call.h"

/* In a replay, finds the call's entry by its label and shape, sets `taped` and `result`, and
 * returns true; a call that differs ends the process. Otherwise false. */
bool taping_match(struct call *call);
/* The same for `entry.data`; `what` names it. */
void taping_match_data(const struct call *call, const char *what);

/* The answer of a call that succeeded: stored when recording, and fetched in a replay. */
void taping_put_answer(struct call *call, const void *bytes, size_t length);
const char *taping_answer(const struct call *call, size_t length);

/* How many taped calls this thread has finished. */
uint64_t taping_ordinal(void);
void taping_finish(struct call *call);
/* The two halves of that for calls that went round the lock: the first is for their own thread, and
 * needs no lock. The tape must have their labels already. */
void taping_count_call(void);
void taping_write_calls(const struct tape_entry *entries, size_t count);

/* Records, before a cut, the addresses that will have moved by a restore. */
void taping_write_facts(void);

#endif
