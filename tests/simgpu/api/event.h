/* Events, as streams and graphs record and wait for them. */
#ifndef PKFT_SIMGPU_EVENT_H
#define PKFT_SIMGPU_EVENT_H

#include "tests/simgpu/api/capture.h"

struct event {
    struct context *context;
    bool is_timed;
    struct work *mark;        /* NULL if never recorded */
    struct frontier captured; /* if its latest recording was captured */
};

/* The caller submits the work. */
struct work *event_make_record(struct event *event);
struct work *event_make_wait(const struct event *event);

#endif
