/* The life of the shim in one process: its first use, the start of logging, fork and exit. */
#ifndef PKFT_SHIM_RUNTIME_SESSION_H
#define PKFT_SHIM_RUNTIME_SESSION_H

#include <stdbool.h>
#include <stdint.h>

#include "logger/channel.h"

/* Reads the settings at the first call. The lock is held, as for what follows. */
void session_open(void);
/* The same for pkft_open(); false if an earlier call has chosen replay mode. */
bool session_open_for_regions(void);

/* Becomes a member of a run, at the first work; a process that gives none leaves no trace. */
void session_start_run(void);
/* With the daemon started: begins a branch, and starts to cut. */
void session_go_live(void);

/* The parts of a request to the daemon that are the same for a new run and a restore. */
void session_describe(struct channel_request *request);

/* Whether this process has called cuInit. */
bool session_has_driver(void);

/* These need no lock. */
bool session_is_forked(void);
uint64_t session_age_ns(void);

#endif
