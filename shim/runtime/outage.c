/* An outage lasts from its first sign until an epoch is durable again, however many daemons come
 * and go in between. */
#include "shim/runtime/outage.h"

#include <errno.h>

#include "common/message.h"
#include "common/units.h"
#include "shim/epoch/link.h"
#include "shim/runtime/cuts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/state.h"

#define FIRST_DELAY_NS (50 * MILLISECOND)
#define LONGEST_DELAY_NS (15 * SECOND)

static struct {
    bool is_on;
    uint64_t began_ns, durable_commits;
    uint64_t next_try_ns, delay_ns;
} outage;

bool outage_is_on(void)
{
    return outage.is_on;
}

void outage_begin(const char *cause)
{
    if (outage.is_on || !is_protected())
        return;
    int code = runtime.daemon.failure_code;
    if (runtime.settings.on_loss == ON_LOSS_EXIT) {
        lose_protection(code ?: -ETIMEDOUT, "%s", cause);
        return;
    }
    message("protection is interrupted: %s; the program runs on, and pkft keeps trying", cause);
    outage.is_on = true;
    outage.began_ns = outage.next_try_ns = clock_now_ns();
    outage.delay_ns = FIRST_DELAY_NS;
    outage.durable_commits = runtime.epochs.commits;
    cuts_demand(DEMAND_SOON);
}

void outage_forget(void)
{
    outage.is_on = false;
}

static void replace_daemon(void)
{
    struct channel_request request;
    struct channel_header *successor;
    struct error error;
    daemon_describe_successor(&runtime.daemon, &request);
    runtime_unlock();
    int status = link_open(&request, &successor, &error);
    runtime_lock();

    outage.next_try_ns = clock_now_ns() + outage.delay_ns;
    outage.delay_ns = min_u64(2 * outage.delay_ns, LONGEST_DELAY_NS);
    if (status < 0 && daemon_can_be_replaced(status))
        return;
    if (status == 0 && !is_recording()) {
        link_close(successor);
        return;
    }
    status = status ?: daemon_replace(&runtime.daemon, successor, &error);
    if (status == -EAGAIN || !keep_protection(status, &error))
        return;
    outage.durable_commits = runtime.daemon.earlier_commits;
    cuts_demand(DEMAND_SOON);
}

static void tell_of_slow_daemon(void)
{
    static bool has_told;
    if (has_told || !runtime.daemon.is_slow)
        return;
    has_told = true;
    message("the log is slower than the program: one epoch has taken it over %s",
            format_duration(STALL_NS).text);
}

void outage_attend(void)
{
    tell_of_slow_daemon();
    if (!outage.is_on || !is_recording())
        return;
    if (runtime.daemon.failure_code) {
        if (clock_now_ns() >= outage.next_try_ns)
            replace_daemon();
    } else if (runtime.epochs.durable_commits > outage.durable_commits) {
        outage.is_on = false;
        message("protected again, after %s",
                format_duration(clock_now_ns() - outage.began_ns).text);
    }
}
