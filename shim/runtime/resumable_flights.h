/* A flight is a launch of a resumable twin, from its call until the kernel ends. All that are in
 * the air are in one stream, so only one of them runs at a time. This file knows whether a cut
 * inside a flight would be exact. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_RESUMABLE_FLIGHTS_H
#define PKFT_SHIM_RUNTIME_RESUMABLE_FLIGHTS_H

#include "shim/kernels/paused_grid.h"
#include "shim/kernels/resumable.h"
#include "shim/runtime/state.h"
#include "shim/runtime/work.h"

struct flight {
    uint64_t serial;
    struct saved_launch identity;
    struct extent threads; /* the area in which it saves them */
    uint64_t since_ns;     /* when it was launched, or the one before it was seen to end */
    const char *spoiled;   /* NULL, or why no cut inside it can be exact */
    bool has_rivals;       /* work that came earlier, in other streams, may not have ended */

    /* As its call left them; `calls` is 0 until then. */
    uint64_t calls, launches, extents_digest;
};

extern struct flights {
    struct context *context; /* for which the rest is set up, or NULL */
    struct paused_grid grid;
    CUevent landed; /* behind the last */
    CUdeviceptr area;
    uint64_t area_bytes;

    ARRAY(struct flight) list; /* oldest first */
    uint64_t last_serial;
    bool is_launching;
    struct stream_key {
        unsigned long long id;
        CUstream handle;
        uint64_t thread; /* whose default stream it is, or 0 */
        bool is_blocking;
    } stream;
    struct write_set later_writes; /* of the work behind the oldest */
    unsigned writers;              /* calls under way that give the GPU writes to make */
    unsigned frees;                /* calls under way that free memory */
} flights;

/* Here the context is current, and a reason is a phrase whose subject is the kernel. */

/* Loads the twin and sets up what else is missing. If that needs an idle GPU it joins, so the
 * caller is not inside the gate. */
const char *flights_equip(struct context *context, const struct kernel_launch *launch);
/* Makes the area at least that large. False if the GPU is full. */
bool flights_reserve(uint64_t bytes, CUstream stream);

/* With `threads`, it resumes from that extent. It lets go of the lock for the driver's call. */
const char *flights_launch(const struct kernel_launch *launch, struct saved_launch identity,
                           const struct extent *threads);
/* This thread's launch is now the last of this many calls and kernels. */
void flights_note_launched(uint64_t calls, uint64_t launches);

/* Around the hooks of any call. The second comes right before it is taped. */
void flights_begin_call(const struct call *call);
void flights_end_call(const struct call *call);

/* Around the driver's call for any work. */
void flights_begin_work(const struct call *call, const struct steps *steps);
void flights_end_work(const struct steps *steps);

/* Forgets those that have ended, and their threads. Gives the one that runs, or is next to, or
 * NULL. */
struct flight *flights_first(void);
/* Why a cut inside it would not be exact now, as a whole clause; or NULL. */
const char *flights_obstacle(struct flight *flight);
/* Whether the extent is one whose allocation lies behind the launch on the tape, or will. */
bool flights_is_newer(const struct flight *flight, const struct extent *extent);

/* Whether nothing runs beside the first. */
bool flights_is_alone(void);
/* Whether what that stream is given now waits for the flights. */
bool flights_hold_up(CUstream stream);

/* The GPU is idle. */
void flights_land(void);
/* Takes the extent out of the epochs, if it is in them. */
void flights_drop_threads(const struct extent *threads);
void flights_forget_context(const struct context *context);

#endif
