/* Streams: the order of work within one context, and every way in which the host waits for it.
 * Callers hold the driver's lock. Each wait gives it up meanwhile, and returns the sticky error. */
#ifndef PKFT_SIMGPU_STREAM_H
#define PKFT_SIMGPU_STREAM_H

#include <stdbool.h>

#include "tests/simgpu/streams/engine.h"

typedef ARRAY(CUlaunchAttribute) attribute_list;

struct stream {
    struct stream_set *set;
    uint64_t id;
    unsigned queue;
    int priority;
    bool is_blocking; /* ordered with the legacy stream */
    bool is_destroyed;
    struct work *last;
    /* The API's */
    attribute_list attributes;
    struct branch *branch; /* NULL unless it is being captured */
};

/* The streams of one context. */
struct stream_set {
    struct channel channel;
    ARRAY(struct stream *) streams;
    struct stream *legacy;
    unsigned next_queue;
    unsigned lock_holders; /* calls that hold the context lock while they wait for a drain */
};

void stream_set_open(struct stream_set *set);
/* The set must have drained. */
void stream_set_close(struct stream_set *set);
/* Waits for the work submitted so far. */
CUresult stream_set_synchronize(struct stream_set *set);
/* Waits until no work is left, holding the context lock, so that other threads' calls wait too. */
CUresult stream_set_drain(struct stream_set *set);
CUresult stream_set_wait_for_lock(struct stream_set *set);
/* Queues are finite: a host that runs too far ahead waits. */
CUresult stream_set_wait_for_room(struct stream_set *set);

struct stream *stream_new(struct stream_set *set, bool is_blocking, int priority);
/* Its work goes on. */
void stream_destroy(struct stream *stream);
/* Orders the work after the stream's earlier work, and after the legacy stream's where that counts.
 */
void stream_submit(struct stream *stream, struct work *work);
CUresult stream_submit_and_wait(struct stream *stream, struct work *work);
/* For graph nodes: uses the stream's queue, but follows only the work's own predecessors. */
void stream_submit_unordered(struct stream *stream, struct work *work);
bool stream_is_idle(const struct stream *stream);
CUresult stream_synchronize(struct stream *stream);

/* `work` may be NULL. */
CUresult wait_for_work(struct work *work);

#endif
