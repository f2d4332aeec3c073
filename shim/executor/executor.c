/* Loads and launches pkft's kernels, and feeds the executor. */
#include "shim/executor/executor.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "shim/driver/wait.h"
#include "shim/executor/operators.h"

extern const char executor_ptx[];

/* Enough blocks to fill a multiprocessor with any of these kernels. */
enum {
    BLOCKS_PER_MULTIPROCESSOR = 8
};

static const char *const kernel_names[KERNEL_COUNT] = {
    [KERNEL_EDIT] = "pkft_edit",
    [KERNEL_FOLD] = "pkft_fold",
    [KERNEL_CLEAR_CARDS] = "pkft_clear_cards",
    [KERNEL_CAPTURE] = "pkft_capture",
    [KERNEL_SEAL] = "pkft_seal",
    [KERNEL_EXECUTOR] = "pkft_executor",
};

static int load_kernel(CUmodule module, enum own_kernel kernel, CUfunction *function,
                       struct error *error)
{
    int status = DRIVER(error, cuModuleGetFunction, function, module, kernel_names[kernel]);
    /* Loaded lazily, its first launch would wait for the program's kernels. */
    if (status == 0)
        driver.cuFuncLoad(*function);
    return status;
}

static int load_kernels(struct executor *executor, struct error *error)
{
    CUmodule module;
    int status = DRIVER(error, cuModuleLoadData, &module, executor_ptx);
    for (unsigned i = 0; i < KERNEL_COUNT && status == 0; i++)
        status = load_kernel(module, i, &executor->kernels[i], error);
    return status;
}

/* The executor keeps its place in device memory, so any build of it can take the next lease. */
int executor_specialise(struct executor *executor, unsigned tiles, struct error *error)
{
    struct buffer ptx = {0};
    CUmodule module = NULL;
    CUfunction function = NULL;
    executor->tiles = tiles;
    executor_ask_to_leave(executor);
    int status = (operators_write(executor_ptx, tiles, &ptx) < 0 ? error_no_memory(error) : 0)
                     ?: DRIVER(error, cuModuleLoadData, &module, ptx.bytes)
                     ?: load_kernel(module, KERNEL_EXECUTOR, &function, error)
                     ?: wait_for_stream(executor->stream, error);
    buffer_release(&ptx);

    CUmodule unused = status == 0 ? executor->specialised : module;
    if (status == 0) {
        executor->specialised = module;
        executor->kernels[KERNEL_EXECUTOR] = function;
    }
    if (unused)
        driver.cuModuleUnload(unused);
    return status;
}

/* The driver's own host memory would vanish with the context, while another thread reads it. */
static int create_mailbox(struct executor *executor, struct error *error)
{
    _Static_assert(sizeof(struct mailbox) <= PAGE_BYTES, "the mailbox is one page");
    void *memory = aligned_alloc(PAGE_BYTES, PAGE_BYTES);
    if (!memory)
        return error_no_memory(error);
    executor->mailbox = memset(memory, 0, PAGE_BYTES);
    return DRIVER(error, cuMemHostRegister_v2, memory, PAGE_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP)
               ?: DRIVER(error, cuMemHostGetDevicePointer_v2, &executor->mailbox_on_device, memory,
                         0);
}

int executor_init(struct executor *executor, CUdevice device, struct error *error)
{
    *executor = (struct executor){0};
    int multiprocessors = 0, lowest = 0, highest = 0;
    int status =
        DRIVER(error, cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device)
        ?: DRIVER(error, cuCtxGetStreamPriorityRange, &lowest, &highest)
        ?: DRIVER(error, cuStreamCreateWithPriority, &executor->stream, CU_STREAM_NON_BLOCKING, highest);
    executor->widest_grid = (unsigned)multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    return status ?: load_kernels(executor, error) ?: create_mailbox(executor, error);
}

void executor_release(struct executor *executor)
{
    free(executor->mailbox);
    *executor = (struct executor){0};
}

int executor_launch(struct executor *executor, enum own_kernel kernel, uint64_t warps,
                    unsigned rows, void **arguments, struct error *error)
{
    if (executor->stand_in)
        return executor->stand_in->run(executor->stand_in, kernel, rows, arguments, error);
    uint64_t blocks =
        min_u64(divide_up(warps, BLOCK_WARPS), divide_up(executor->widest_grid, rows));
    return DRIVER(error, cuLaunchKernel, executor->kernels[kernel], (unsigned)max_u64(blocks, 1),
                  rows, 1, BLOCK_THREADS, 1, 1, 0, executor->stream, arguments, NULL);
}

void executor_post(struct executor *executor, struct task task)
{
    struct mailbox *mailbox = executor->mailbox;
    if (task.items == 0)
        return;
    assert(ring_room(&mailbox->task_ring, TASK_SLOTS, executor->tasks_posted) > 0);
    mailbox->tasks[executor->tasks_posted++ % TASK_SLOTS] = task;
    ring_publish(&mailbox->task_ring, executor->tasks_posted);
}

uint64_t executor_task_count(const struct executor *executor)
{
    return TASK_SLOTS -
           ring_room(&executor->mailbox->task_ring, TASK_SLOTS, executor->tasks_posted);
}

void executor_post_audit(struct executor *executor, uint64_t first_group, uint64_t end_group)
{
    struct mailbox *mailbox = executor->mailbox;
    uint64_t position = mailbox->audit_ring.published;
    store_release(&mailbox->audit_offset, first_group - position);
    ring_publish(&mailbox->audit_ring, position + (end_group - first_group));
}

bool executor_has_audit(const struct executor *executor)
{
    const struct ring *ring = &executor->mailbox->audit_ring;
    return load_acquire(&ring->consumed) != ring->published;
}

int executor_drop_tasks(struct executor *executor, struct device_state *state, struct error *error)
{
    assert(!executor->is_leased);
    ring_consume(&executor->mailbox->task_ring, executor->tasks_posted);
    return DRIVER(error, cuMemcpyHtoDAsync_v2, (CUdeviceptr)&state->task_position,
                  &executor->tasks_posted, sizeof executor->tasks_posted, executor->stream)
               ?: DRIVER(error, cuMemsetD8Async, (CUdeviceptr)&state->items_done, 0,
                         sizeof state->items_done, executor->stream);
}

void executor_ask_to_leave(struct executor *executor)
{
    /* A plain store: a CUDA call could be stuck behind the very call that waits for the executor.
     * Pairs with the acquire in plan_round(). */
    store_release(&executor->mailbox->leave, 1);
}

int executor_poll(struct executor *executor, struct error *error)
{
    CUresult result = driver.cuStreamQuery(executor->stream);
    if (result == CUDA_ERROR_NOT_READY)
        return 0;
    executor->is_leased = false;
    executor->leases_ended++;
    return driver_check(result, "the GPU", error);
}

int executor_lease(struct executor *executor, struct page_table *table, struct error *error)
{
    assert(!executor->is_leased);
    store_release(&executor->mailbox->leave, 0);
    uint64_t lease_ns = LEASE_NS;
    void *arguments[] = {table, &executor->mailbox_on_device, &lease_ns};
    int status = executor_launch(executor, KERNEL_EXECUTOR, 1, 1, arguments, error);
    executor->is_leased = status == 0;
    return status;
}
