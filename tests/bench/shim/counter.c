/* Preloaded in front of the shim, it counts the locks that are taken and the allocations that are
 * made between a thread's odd call of getppid() and its next, and prints both at exit. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static __thread bool is_counting __attribute__((tls_model("initial-exec")));
static _Atomic unsigned long bursts, locks, allocations;

/* libc's own, which need no look-up; that would allocate. */
void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *old, size_t size) __asm__("__libc_realloc");

EXPORTED pid_t getppid(void)
{
    is_counting = !is_counting;
    bursts += is_counting;
    return (pid_t)syscall(SYS_getppid);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static __typeof__(pthread_mutex_lock) *_Atomic real;
    if (!real)
        real = dlvsym(RTLD_NEXT, "pthread_mutex_lock", "GLIBC_2.2.5");
    locks += is_counting;
    return real(mutex);
}

EXPORTED void *malloc(size_t size)
{
    allocations += is_counting;
    return libc_malloc(size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    allocations += is_counting;
    return libc_calloc(count, size);
}

EXPORTED void *realloc(void *old, size_t size)
{
    allocations += is_counting;
    return libc_realloc(old, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__attribute__((destructor)) static void report(void)
{
    if (bursts)
        printf("%lu %lu\n", locks, allocations);
}
