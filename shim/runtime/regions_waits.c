/* How pkft.h's calls wait: without the lock, within a bound, and no longer than protection lasts.
 */
#include <errno.h>

#include "common/units.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/regions.h"

int regions_check_protection(struct error *error)
{
    if (is_protected())
        return 0;
    if (regions.loss_code)
        return error_set(error, regions.loss_code, "%s", regions.loss.text);
    return error_set(error, -ESHUTDOWN, "the process is exiting");
}

int regions_judge(int status, struct error *error)
{
    if (keep_protection(status, error))
        return status;
    return regions_check_protection(error)
               ?: error_set(error, -EAGAIN, "the log cannot be written for now: %s", error->text);
}

/* A paused call may hold the driver's lock, and even a query can invalidate a capture. */
static bool may_call_driver(void)
{
    return !runtime.epochs.pauses && !runtime.captures.count;
}

int regions_await(int (*poll)(void *context, struct error *error), void *context, uint64_t limit_ns,
                  const char *what, struct error *error)
{
    for (struct patience patience = patience_for(limit_ns);;) {
        int status = regions_check_protection(error);
        if (status == 0)
            status = may_call_driver() ? poll(context, error) : -EINPROGRESS;
        if (status != -EINPROGRESS)
            return status;
        if (!runtime_pause(&patience))
            return error_set(error, -ETIMEDOUT, "gave up after %s of waiting for %s",
                             format_duration(limit_ns).text,
                             may_call_driver() ? what
                                               : "another thread's stream capture or driver call");
    }
}

static int poll_nothing(void *context, struct error *error)
{
    (void)context;
    (void)error;
    return 0;
}

int regions_await_driver(struct error *error)
{
    return regions_await(poll_nothing, NULL, STUCK_NS, "the driver", error);
}

void regions_await_lease_end(void)
{
    epochs_pause(&runtime.epochs);
    contexts_await_lease_end();
    epochs_resume(&runtime.epochs);
}

int regions_claim(struct error *error)
{
    struct pkft *handle = &regions.handle;
    uint64_t limit_ns = max_u64(runtime.settings.max_interval_ns, STUCK_NS);
    for (uint64_t deadline = clock_now_ns() + limit_ns; handle->is_claimed; runtime_await(SECOND))
        if (clock_now_ns() >= deadline)
            return error_set(error, -EBUSY, "another thread's call to pkft has not returned in %s",
                             format_duration(limit_ns).text);
    handle->is_claimed = true;
    return 0;
}

void regions_unclaim(void)
{
    if (regions.handle.log)
        log_release_files(regions.handle.log);
    regions.handle.is_claimed = false;
    runtime_notify();
}
