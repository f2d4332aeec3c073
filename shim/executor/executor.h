/* The host's side of pkft's kernels in one context: their module and stream, the task ring and the
 * lease. Calls are serialised by the caller, and need the context to be current unless noted. */
#ifndef PKFT_SHIM_EXECUTOR_EXECUTOR_H
#define PKFT_SHIM_EXECUTOR_EXECUTOR_H

#include "common/clock.h"
#include "shim/driver/driver.h"
#include "shim/executor/device.h"

/* The longest that the executor can delay a driver call, apart from its last round. */
#define LEASE_NS (2 * MILLISECOND)

enum own_kernel {
    KERNEL_EDIT,
    KERNEL_FOLD,
    KERNEL_CLEAR_CARDS,
    KERNEL_CAPTURE,
    KERNEL_EXECUTOR,
    KERNEL_COUNT
};

struct executor {
    CUstream stream; /* non-blocking: the legacy stream does not wait for it */
    CUfunction kernels[KERNEL_COUNT];
    unsigned widest_grid;
    struct mailbox *mailbox;
    CUdeviceptr mailbox_on_device;
    uint64_t tasks_posted, leases_ended;
    bool is_leased;
};

/* May wait for the context's running kernels. */
int executor_init(struct executor *executor, CUdevice device, struct error *error);
/* For a context that no longer exists. */
void executor_release(struct executor *executor);

/* Launches a kernel of a cut with up to a warp for each of `groups`, in `rows` rows. */
int executor_launch(struct executor *executor, enum own_kernel kernel, uint64_t groups,
                    unsigned rows, void **arguments, struct error *error);

/* These three make no driver call. A task with no items is dropped. */
void executor_post(struct executor *executor, struct task task);
uint64_t executor_task_count(const struct executor *executor);
/* Between leases. */
int executor_drop_tasks(struct executor *executor, struct device_state *state, struct error *error);
void executor_ask_to_leave(struct executor *executor);

/* Learns whether the running lease has ended, and updates `is_leased`. */
int executor_poll(struct executor *executor, struct error *error);
/* There must be none running. */
int executor_lease(struct executor *executor, struct page_table *table, struct error *error);

#endif
