/* A sticky error may surface at a call that passes through, where the shim does not see it. But it
 * stays, so the contexts are asked for it before they end. A thread of its own does the asking: the
 * program may be ending in a signal handler that has interrupted the driver. */
#include "shim/runtime/faults.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/board.h"
#include "common/thread.h"
#include "ringbuf/doorbell.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"

#define CHECK_LIMIT_NS (5 * SECOND)
#define LOCK_LIMIT_NS (100 * MILLISECOND)

static struct board *board; /* NULL without a tool */
static bool shares_view;    /* the board numbers GPUs as this process does */
static pid_t checked_pid;   /* the process that has the thread; its children have not */
static struct doorbell asked, answered;
static bool has_fault;

static bool is_sticky(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return true;
    default:
        return false;
    }
}

/* Gives whether it is this process's first. */
static bool report_fault(CUresult result)
{
    uint64_t none = 0;
    if (board && __atomic_compare_exchange_n(&board->fault, &none, result, false, __ATOMIC_SEQ_CST,
                                             __ATOMIC_SEQ_CST))
        BOARD_WRITE(board, faulted_pid, (uint64_t)getpid());
    return !__atomic_exchange_n(&has_fault, true, __ATOMIC_SEQ_CST);
}

static void add_gpu(uint64_t *set, CUdevice device)
{
    if (device < BOARD_MAX_GPUS)
        __atomic_or_fetch(set, UINT64_C(1) << device, __ATOMIC_SEQ_CST);
}

/* Nothing else makes a query of pkft's own stream fail with an unknown error. */
static void check(CUcontext handle, CUstream stream, CUdevice device)
{
    driver_enter(handle);
    CUresult result = driver.cuStreamQuery(stream);
    driver_leave();
    if (!is_sticky(result) && result != CUDA_ERROR_UNKNOWN)
        return;
    if (shares_view)
        add_gpu(&board->faulted_gpus, device);
    report_fault(result);
}

static CUstream own_stream(unsigned slot)
{
    return runtime.epochs.trackers[slot].executor.stream;
}

void faults_check_context(unsigned slot)
{
    const struct context *context = &runtime.contexts[slot];
    CUcontext handle = context->handle;
    CUdevice device = context->device;
    CUstream stream = own_stream(slot);
    runtime_unlock();
    check(handle, stream, device);
    runtime_lock();
}

/* If the lock cannot be had, its holder is the thread that is waiting for the answer. */
static void check_contexts(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool is_locked = runtime_lock_within(LOCK_LIMIT_NS);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    FOR_EACH_CONTEXT (context)
        check(context->handle, own_stream(context->slot), context->device);
    if (is_locked)
        runtime_unlock();
}

static void *run_checks(void *unused)
{
    for (uint32_t served = 0;; doorbell_wait(&asked, served, 3600 * SECOND)) {
        uint32_t wanted = doorbell_count(&asked);
        if (served != wanted)
            check_contexts();
        for (; served != wanted; served++)
            doorbell_ring(&answered);
    }
    return unused;
}

static void ask_for_check(void)
{
    if (__atomic_load_n(&checked_pid, __ATOMIC_SEQ_CST) != getpid())
        return;
    doorbell_ring(&asked);
    uint32_t wanted = doorbell_count(&asked), served;
    for (uint64_t start = clock_now_ns();
         (served = doorbell_count(&answered)) < wanted && clock_now_ns() - start < CHECK_LIMIT_NS;)
        doorbell_wait(&answered, served, LOCK_LIMIT_NS);
}

/* After a fault a context may have ended unseen, and its handle must not be used. */
static bool is_healthy(void)
{
    if (!__atomic_load_n(&has_fault, __ATOMIC_SEQ_CST))
        ask_for_check();
    return !__atomic_load_n(&has_fault, __ATOMIC_SEQ_CST);
}

void faults_check_at_exit(void)
{
    if (__atomic_load_n(&board, __ATOMIC_SEQ_CST))
        is_healthy();
}

void faults_note(CUresult result)
{
    if (is_sticky(result) && report_fault(result) && board)
        ask_for_check();
}

bool faults_allow_finish(void)
{
    return is_healthy() && !(board && board_is_stopping(board));
}

void faults_meet_driver(void)
{
    if (!board)
        __atomic_store_n(&board, board_open(), __ATOMIC_SEQ_CST);
    if (board)
        BOARD_WRITE(board, used_driver, 1);
}

/* Now, since a GPU that has been lost may not say who it was. */
static bool list_gpus(void)
{
    int count = 0;
    if (!board_has_same_view(board) || driver.cuDeviceGetCount(&count) != CUDA_SUCCESS ||
        count > BOARD_MAX_GPUS)
        return false;
    for (CUdevice device = 0; device < count; device++) {
        CUuuid uuid;
        if (driver.cuDeviceGetUuid_v2(&uuid, device) != CUDA_SUCCESS)
            return false;
        memcpy(&board->gpus[device], &uuid, sizeof uuid);
    }
    BOARD_WRITE(board, gpu_count, (uint64_t)count);
    return true;
}

void faults_meet_context(CUdevice device)
{
    if (!checked_pid && thread_start_quiet(run_checks, NULL, "pkft-faults") == 0) {
        __atomic_store_n(&checked_pid, getpid(), __ATOMIC_SEQ_CST);
        shares_view = board && list_gpus();
        /* Registered after the driver's own handlers, so that it runs before them. */
        if (board)
            atexit(faults_check_at_exit);
    }
    if (shares_view)
        add_gpu(&board->used_gpus, device);
}
