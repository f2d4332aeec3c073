/* Events, as streams and graphs record and wait for them. */
#ifndef PKFT_SIMGPU_EVENT_H
#define PKFT_SIMGPU_EVENT_H

#include "tests/simgpu/api/capture.h"

/* The recordings of an event that processes share. */
struct shared_counts {
    uint64_t submitted, done;
};

struct event {
    struct context *context;
    bool is_timed;
    struct work *mark;            /* NULL if never recorded */
    struct frontier captured;     /* if its latest recording was captured */
    struct shared_counts *shared; /* or NULL */
    int shared_fd;
};

CUresult event_share(struct event *event);
/* Gives a copy of the event a handle. */
CUevent event_adopt(const struct event *event);

/* The caller submits the work. */
struct work *event_make_record(struct event *event);
struct work *event_make_wait(const struct event *event);

#endif
