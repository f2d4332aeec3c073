/* Times in which no epoch can be logged: the daemon is stopped or dead, or its disk is full. The
 * program runs on, and is protected again when the cause has gone. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_OUTAGE_H
#define PKFT_SHIM_RUNTIME_OUTAGE_H

#include <stdbool.h>

/* Says so, unless this outage has been told already. */
void outage_begin(const char *cause);
bool outage_is_on(void);
/* Its run has been closed. */
void outage_forget(void);

/* Replaces a lost daemon, less and less often while that fails, and notices the outage's end. It
 * lets go of the lock while a daemon starts. */
void outage_attend(void);

#endif
