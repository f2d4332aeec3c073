/* The streams of one context that have been given work since they were last seen idle: what a cut
 * must wait for. Every function needs that context to be current. */
#ifndef PKFT_SHIM_OBJECTS_STREAMS_H
#define PKFT_SHIM_OBJECTS_STREAMS_H

#include "common/array.h"
#include "shim/driver/driver.h"

/* A stream that another thread cannot query (a per-thread default stream, or one that has been
 * destroyed) is followed through an event behind its work. */
struct busy_stream {
    CUstream stream; /* NULL once destroyed */
    uint64_t thread; /* whose default stream it is, or 0 */
    CUevent event;
};

struct streams {
    ARRAY(struct busy_stream) busy;
};

/* `stream` is never NULL: the default streams go by their explicit handles. */
int streams_note_work(struct streams *streams, CUstream stream, struct error *error);
bool streams_is_busy(struct streams *streams, CUstream stream);
int streams_before_destroy(struct streams *streams, CUstream stream, struct error *error);

/* 0 when all the work has finished, -EAGAIN when some has not, or the GPU's error. */
int streams_poll(struct streams *streams, struct error *error);

/* For a context that no longer exists. */
void streams_release(struct streams *streams);

#endif
