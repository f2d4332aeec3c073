/* Forgets what the lost consumer was told. */
#include "shim/epoch/start_over.h"

static int drop_tasks(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    (void)epochs;
    return executor_drop_tasks(&tracker->executor, tracker->table.state, error);
}

int epochs_start_over(struct epochs *epochs, struct error *error)
{
    int status = epochs_for_all(epochs, drop_tasks, error);
    for (size_t i = 0; i < epochs->extents->list.count && status == 0; i++) {
        struct extent *extent = &epochs->extents->list.items[i];
        if (extent->promise != PROMISE_IMMUTABLE && epochs_forget(epochs, extent) < 0)
            status = error_no_memory(error);
    }
    if (status < 0)
        return status;

    epochs_unregister_ring(epochs);
    epochs->sink->adopt(epochs->sink);
    epochs->open = (struct open_epoch){0};
    epochs->pre_copy_is_futile = false;
    epochs->commits = epochs->durable_commits;
    for (unsigned kind = 0; kind < AUDIT_KINDS; kind++)
        epochs->rotations[kind] = (struct rotation){epochs->commits, epochs->commits};
    epochs->sink_losses = epochs->sink->losses;
    return 0;
}
