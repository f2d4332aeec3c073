/* Forgets what the lost consumer was told. */
#include "shim/epoch/start_over.h"

static int drop_tasks(struct epochs *epochs, struct tracker *tracker, struct error *error)
{
    (void)epochs;
    return executor_drop_tasks(&tracker->executor, tracker->table.state, error);
}

static void let_go_of_ring(struct epochs *epochs)
{
    if (epochs->ring_context) {
        driver_enter(epochs->ring_context);
        driver.cuMemHostUnregister(epochs->registered_ring);
        driver_leave();
    }
    epochs->ring_context = NULL;
    epochs->sink->adopt(epochs->sink);
}

int epochs_start_over(struct epochs *epochs, struct error *error)
{
    int status = epochs_for_all(epochs, drop_tasks, error);
    for (size_t i = 0; i < epochs->extents->list.count && status == 0; i++)
        if (epochs_forget(epochs, &epochs->extents->list.items[i]) < 0)
            status = error_no_memory(error);
    if (status < 0)
        return status;

    let_go_of_ring(epochs);
    epochs->open = (struct open_epoch){0};
    epochs->pre_copy_is_futile = false;
    epochs->commits = epochs->durable_commits;
    epochs->audited_commits = epochs->rotation_start = epochs->commits;
    epochs->sink_losses = epochs->sink->losses;
    return 0;
}
