/* What the software GPU says on stderr. Every line says "simulated" and gives the seed. */
#ifndef PKFT_SIMGPU_REPORT_H
#define PKFT_SIMGPU_REPORT_H

#include <stddef.h>

void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the process with status 70, after a report of why it cannot go on. */
_Noreturn void give_up(void);

/* Bookkeeping that finds no host memory ends the process: an error code would pass for the GPU's
 * own. `result` is that of a container in common/. */
void must(int result);
void *must_allocate(size_t bytes); /* zeroed */
void *must_copy(const void *bytes, size_t length);

#endif
