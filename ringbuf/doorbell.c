/* The doorbell, on a shared futex. */
#include "ringbuf/doorbell.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

void doorbell_ring(struct doorbell *bell)
{
    /* Publishes the work; pairs with the acquire in doorbell_count(). */
    __atomic_fetch_add(&bell->rings, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

uint32_t doorbell_count(const struct doorbell *bell)
{
    /* Pairs with the release in doorbell_ring(). */
    return __atomic_load_n(&bell->rings, __ATOMIC_ACQUIRE);
}

void doorbell_wait(struct doorbell *bell, uint32_t count, uint64_t timeout_ns)
{
    struct timespec timeout = clock_timespec(timeout_ns);
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT, count, &timeout, NULL, 0);
}
