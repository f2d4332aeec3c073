/* One mutex and one condition. Whoever holds the gate does so for a bounded time, which bounds the
 * waits at it. */
#include "shim/runtime/gate.h"

#include <pthread.h>

#include "common/clock.h"
#include "shim/runtime/express.h"

/* A launch that leaves its lane wakes nobody. */
#define LANE_POLL_NS (20 * MICROSECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned calls_inside;
static bool is_held;

/* A thread that was cancelled at one of pkft's sleeps would take the lock with it. */
static __thread int cancel_state;

void runtime_lock(void)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    express_collect();
}

bool runtime_lock_within(uint64_t limit_ns)
{
    struct timespec deadline = clock_timespec(clock_wall_ns() + limit_ns);
    if (pthread_mutex_timedlock(&lock, &deadline) != 0)
        return false;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    express_collect();
    return true;
}

void runtime_unlock(void)
{
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

void runtime_await(uint64_t limit_ns)
{
    struct timespec deadline = clock_timespec(clock_now_ns() + limit_ns);
    /* The callers loop. */
    /* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp) */
    pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline);
    express_collect();
}

void runtime_notify(void)
{
    pthread_cond_broadcast(&changed);
}

bool runtime_pause(const struct patience *patience)
{
    runtime_unlock();
    bool has_time = patience_pause(patience);
    runtime_lock();
    return has_time;
}

void gate_await_open(void)
{
    while (is_held)
        runtime_await(SECOND);
}

void gate_enter(void)
{
    gate_await_open();
    gate_admit();
}

void gate_admit(void)
{
    calls_inside++;
}

void gate_leave(void)
{
    if (--calls_inside == 0 && is_held)
        runtime_notify();
}

bool gate_hold(uint64_t limit_ns)
{
    gate_await_open();
    is_held = true;
    express_close_routes();
    for (uint64_t deadline = clock_now_ns() + limit_ns, now; calls_inside || express_is_in_use();) {
        now = clock_now_ns();
        if (now >= deadline) {
            gate_release();
            return false;
        }
        runtime_await(calls_inside ? deadline - now : LANE_POLL_NS);
    }
    express_collect();
    return true;
}

void gate_release(void)
{
    is_held = false;
    express_close_routes();
    runtime_notify();
}

bool gate_is_held(void)
{
    return is_held;
}
