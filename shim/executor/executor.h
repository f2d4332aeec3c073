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
    KERNEL_SEAL,
    KERNEL_EXECUTOR,
    KERNEL_COUNT
};

/* Does the work of executor_launch() at once, where no kernel of pkft's could run. */
struct stand_in {
    int (*run)(struct stand_in *stand_in, enum own_kernel kernel, unsigned rows, void **arguments,
               struct error *error);
};

struct executor {
    struct stand_in *stand_in; /* or NULL */
    CUstream stream;           /* non-blocking: the legacy stream does not wait for it */
    CUfunction kernels[KERNEL_COUNT];
    CUmodule specialised; /* where KERNEL_EXECUTOR now comes from, or NULL */
    unsigned tiles;       /* for which that was last tried; see operators_write() */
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

/* Has the driver compile operators for these tile sizes, which the next lease uses. Tasks stay as
 * they are. It may wait for the context's running kernels; if it fails, the old operators stay. */
int executor_specialise(struct executor *executor, unsigned tiles, struct error *error);

/* Launches a kernel of a cut with up to this many warps in each of `rows` rows. */
int executor_launch(struct executor *executor, enum own_kernel kernel, uint64_t warps,
                    unsigned rows, void **arguments, struct error *error);

/* These five make no driver call. A task with no items is dropped. */
void executor_post(struct executor *executor, struct task task);
uint64_t executor_task_count(const struct executor *executor);
/* The executor audits the groups when it has no task; it has none to audit yet. */
void executor_post_audit(struct executor *executor, uint64_t first_group, uint64_t end_group);
bool executor_has_audit(const struct executor *executor);
void executor_ask_to_leave(struct executor *executor);

/* Between leases. */
int executor_drop_tasks(struct executor *executor, struct device_state *state, struct error *error);

/* Learns whether the running lease has ended, and updates `is_leased`. */
int executor_poll(struct executor *executor, struct error *error);
/* There must be none running. */
int executor_lease(struct executor *executor, struct page_table *table, struct error *error);

#endif
