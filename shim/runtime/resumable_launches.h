/* A launch's way to its resumable twin, and a restored kernel's way back onto the GPU. The lock is
 * held. */
#ifndef PKFT_SHIM_RUNTIME_RESUMABLE_LAUNCHES_H
#define PKFT_SHIM_RUNTIME_RESUMABLE_LAUNCHES_H

#include "common/clock.h"
#include "logger/reader.h"
#include "shim/runtime/call.h"

#define LONG_KERNEL_NS (60 * SECOND)

/* The hooks of a launch. The second gives true if it has dealt with the call itself. */
void resumable_prepare(struct call *call, struct kernel *kernel);
bool resumable_take_over(struct call *call);
void resumable_finish(const struct call *call);

/* After a graph's launch, whose kernels run as plain twins. */
void resumable_note_graph(void);

/* Whether the launch must go through those hooks every time. */
bool resumable_needs_lock(const struct call *call);

/* Why the program's kernels give no occasion for a cut. Sets `is_long` if one that is not resumable
 * has been running for long. */
const char *resumable_explain(bool *is_long);

/* A restore, in this order. In regions mode only the second is called, and the kernel's next launch
 * does the rest. */

/* Takes the calls that came after the cut off the tape. */
int resumable_open_tape(const struct log_epoch *epoch, struct buffer *tape, struct error *error);
/* Registers an extent for the epoch's saved threads, if any, in place of an earlier one. */
int resumable_adopt_threads(const struct log_extent *extents, size_t count, struct error *error);
uint64_t resumable_threads_address(void);
/* Once their pages are back. */
int resumable_check_threads(struct error *error);
int resumable_continue(struct error *error);

#endif
