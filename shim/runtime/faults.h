/* Notices the errors after which a process cannot use its GPUs again, whichever call met them, and
 * tells a supervising tool. A process that has had one does not finish its run. */
#ifndef PKFT_SHIM_RUNTIME_FAULTS_H
#define PKFT_SHIM_RUNTIME_FAULTS_H

#include "shim/driver/driver.h"

/* These hold the lock. The first is for cuInit, and the second for a newly protected context. */
void faults_meet_driver(void);
void faults_meet_context(CUdevice device);
/* Before a context is destroyed, and its error with it. It lets go of the lock meanwhile. */
void faults_check_context(unsigned slot);

/* These need no lock. This is for each result other than success. */
void faults_note(CUresult result);
/* For a process that is about to end. It may be called from a signal handler. */
void faults_check_at_exit(void);
/* False after a sticky error, or once the tool has been told to stop: the program may then exit
 * with 0, though its work is not done. */
bool faults_allow_finish(void);

#endif
