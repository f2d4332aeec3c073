/* The record of what the GPU really did, one line per event; docs/software-gpu.md has the format.
 * Only the device thread writes it, so its order is the order of execution. */
#ifndef PKFT_SIMGPU_TRACE_H
#define PKFT_SIMGPU_TRACE_H

#include "common/error.h"

/* Without a trace in the settings, all of these do nothing. */
int trace_open(struct error *error);
/* The line is in the file when this returns, and so survives SIGKILL. */
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The line may wait for the next trace(). */
void trace_batched(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Says which device the next lines are about, if that changes. At first it is device 0. */
void trace_device(int device);

#endif
