/* The host's side of paused.h. Once it is set up, nothing here calls the driver: another thread may
 * be holding the driver's lock until the kernel ends. Calls are serialised by the caller. */
#ifndef PKFT_SHIM_KERNELS_PAUSED_GRID_H
#define PKFT_SHIM_KERNELS_PAUSED_GRID_H

#include "shim/executor/executor.h"
#include "shim/kernels/paused.h"

struct paused_grid {
    struct stand_in stand_in; /* for an executor, between paused_grid_sign() and the release */
    struct pause_mailbox *mailbox;
    CUdeviceptr mailbox_on_device, control; /* 0 until it is set up */
    uint64_t requests, abandoned_ns;

    /* Where captured pages go. `nudge` tells their consumer, and gives 0 or a negative errno. */
    struct page_ring pages, pages_on_device;
    struct totals *report;
    int (*nudge)(struct error *error);
};

/* In the current context. It may wait for running kernels. */
int paused_grid_set_up(struct paused_grid *grid, struct error *error);

/* Asks for one pause, that many safepoints from now; 0 takes a request back. Blocks wait for each
 * other, and then for the host, for `patience_ns`. */
void paused_grid_request(struct paused_grid *grid, uint32_t safepoints, uint64_t patience_ns);
bool paused_grid_is_requested(const struct paused_grid *grid);

/* Whether a launch has paused. Taking it up gives its serial, and a release must follow. */
bool paused_grid_is_waiting(const struct paused_grid *grid);
uint64_t paused_grid_take_up(struct paused_grid *grid);
/* True once for each time that not all blocks came. */
bool paused_grid_has_given_up(struct paused_grid *grid);

/* This, and the stand-in's work, give -ECANCELED if the grid has left and no harm is done. */
int paused_grid_sign(struct paused_grid *grid, struct saved_launch launch, struct error *error);
void paused_grid_release(struct paused_grid *grid);

#endif
