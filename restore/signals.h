/* The signals that a supervisor passes on. They are blocked and taken in turn, so there is no
 * handler and no moment at which one could be lost. */
#ifndef PKFT_RESTORE_SIGNALS_H
#define PKFT_RESTORE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

#include "common/board.h"

/* Blocks them, and SIGCHLD, for good: a second request to stop must not cut short the bounded wait
 * for the log. */
int signals_hold(void);
/* For a child: as this process inherited them. */
void signals_let_go(void);

/* Gives the next one, or 0 after `timeout_ns`. A `board` hears of a SIGTERM before it is taken. */
int signals_take(uint64_t timeout_ns, struct board *board, siginfo_t *info);

bool signal_asks_to_stop(int number);
/* Whether a program that it ends has crashed, rather than been told to go. */
bool signal_means_crash(int number);

#endif
