/* The device thread, the thread for host callbacks, and the driver's lock, which guards everything
 * from this layer up. The device thread does not hold that lock while it executes. */
#ifndef PKFT_SIMGPU_ENGINE_H
#define PKFT_SIMGPU_ENGINE_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#include "tests/simgpu/base/settings.h"
#include "tests/simgpu/streams/work.h"

/* A context's way to the device. Work leaves each queue in order, so work that must wait holds up
 * all behind it, whatever its stream. */
struct channel {
    struct work_list queues[MAX_QUEUES];
    bool is_kept[MAX_QUEUES]; /* by a WORK_MEMOP */
    struct work_list pending; /* all that is not done, oldest first */
    uint64_t pending_count, last_serial;
    LIST_ENTRY(channel) link;
};

int engine_start(void);
/* At exit: nothing executes afterwards. Safe even if a signal interrupted a call. */
void engine_stop(void);
bool engine_is_callback_thread(void);

/* `call` names the caller in a report of deadlock. */
void driver_lock(const char *call);
void driver_unlock(void);

/* The rest need the lock. A channel must be empty when it is closed. */
void engine_open(struct channel *channel);
void engine_close(struct channel *channel);
void engine_submit(struct channel *channel, unsigned queue, struct work *work);
/* The sticky error, or CUDA_SUCCESS. After one, work is finished without being executed. */
CUresult engine_fault(void);

/* Gives up the lock until the condition holds, then returns engine_fault(). If the device makes no
 * progress for too long, it reports a deadlock and ends the process. */
CUresult engine_wait(bool (*is_over)(const void *subject), const void *subject);
/* Has the waiters look again. */
void engine_announce(void);

#endif
