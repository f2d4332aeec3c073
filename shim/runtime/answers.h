/* Polls, whose failures are not on the tape one by one. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_ANSWERS_H
#define PKFT_SHIM_RUNTIME_ANSWERS_H

/* Records, before a cut, the polls that have failed since each thread's last taped call. */
void answers_write_failed_polls(void);

#endif
