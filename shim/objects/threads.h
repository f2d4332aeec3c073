/* A thread's identity, the same in every run: its parent's identity, the library that holds its
 * start routine, and how many such threads the parent made before. It does not depend on which
 * thread reaches CUDA first, nor on the threads that other libraries start. */
#ifndef PKFT_SHIM_OBJECTS_THREADS_H
#define PKFT_SHIM_OBJECTS_THREADS_H

#include <stdint.h>

/* For what every launch touches. A preloaded library can have these without a call for each use. */
#define HOT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Never 0. */
uint64_t thread_identity(void);

/* The parent names a child, and the child adopts that name before it does anything else. */
uint64_t thread_name_child(const void *start_routine);
void thread_adopt(uint64_t identity);

#endif
