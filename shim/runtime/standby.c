/* A standby applies each epoch as it commits, while its daemon waits for the member's lock. That
 * comes free when the owner has died, or has given the member up after a fault, and its daemon has
 * drained. What is left to do then is what was committed since the last look. */
#include <errno.h>
#include <unistd.h>

#include "common/message.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/regions.h"

#define POLL_NS (2 * MILLISECOND)

static struct pkft *const handle = &regions.handle;

void standby_end_if_needless(int status)
{
    if (status != -ESHUTDOWN || !(regions_tool_flags() & RESUME_FOLLOW))
        return;
    message("the owner has finished the run, so this standby ends");
    regions_report(RESUME_NEEDLESS, 0);
    _exit(0);
}

/* After a revocation the newest restorable epoch is an older one, and the regions go back to it. */
static int catch_up(struct error *error)
{
    const struct log_epoch *epoch = NULL;
    int status = regions_refresh_log(error) ?: log_choose_epoch(handle->log, 0, &epoch, error)
                     ?: regions_apply(epoch, error);
    /* Nothing has been committed yet, or compaction has just taken a file. */
    return status == -ENOENT || status == -ESTALE ? 0 : status;
}

static bool has_lock(void)
{
    return load_acquire(&runtime.daemon.header->state) == DAEMON_OWNING;
}

/* Another thread may have given the GPU work meanwhile. */
static bool regions_may_be_written(void)
{
    const struct write_set *written = &runtime.epochs.written;
    regions_collect_writes();
    for (size_t i = 0; i < written->ranges.list.count; i++)
        if (table_find_overlap(&handle->table, written->ranges.list.items[i]))
            return true;
    return written->cards || written->everything || handle->touched.list.count;
}

int standby_follow(struct error *error)
{
    int status = catch_up(error);
    if (status == 0)
        message("following %s", handle->member_folder);
    while (status == 0 && !has_lock()) {
        store_release(&runtime.daemon.header->is_ready, 1);
        runtime_await(POLL_NS);
        status = regions_rejoin_if_lost(error) ?: catch_up(error);
    }
    if (status < 0) {
        if (runtime.daemon.header)
            store_release(&runtime.daemon.header->is_ready, 0);
        return status;
    }
    status = regions_become_owner(error) ?: regions_await_driver(error);
    if (status == 0 && regions_may_be_written())
        handle->held_epoch = 0;
    return status;
}
