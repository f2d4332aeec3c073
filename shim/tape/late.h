/* Transfers that happen after their call has returned. They are taped, and in a replay delivered,
 * by a host callback behind the work, so both are in stream order. Everything here is thread-safe.
 */
#ifndef PKFT_SHIM_TAPE_LATE_H
#define PKFT_SHIM_TAPE_LATE_H

#include "shim/objects/steps.h"
#include "shim/tape/player.h"
#include "shim/tape/recorder.h"

/* A graph's host node may use or change a download before the graph ends. So each runs through a
 * relay, which first tapes the downloads that lead to it. An executable graph has one set. */
struct relays;
struct relays *relays_create(void);
/* Accepts NULL. They live on until the graph's last launch has ended. */
void relays_release(struct relays *relays);

/* Redirects the graph's nth callback. 0 or -ENOMEM. */
int relays_wrap(struct relays *relays, size_t nth, CUDA_HOST_NODE_PARAMS *callback);

struct late_job;

/* Recording takes two steps, around the real call. NULL for want of memory. */
struct late_job *late_prepare(const struct steps *steps, struct relays *relays);
int late_record(struct late_job *job, const struct recorder *recorder, uint64_t thread,
                uint64_t ordinal, CUstream stream, struct error *error);
void late_cancel(struct late_job *job);

/* `on_difference` gets `description` if the uploads differ from the tape's. */
int late_replay(const struct steps *steps, const struct taped *late, CUstream stream,
                const char *description, void (*on_difference)(const char *description),
                struct error *error);
/* Whether any replayed job has yet to run. */
bool late_has_undelivered(void);
/* Whether any replayed upload has yet to be compared. */
bool late_has_unchecked_uploads(void);

#endif
