/* The contract between the host and a paused grid, which does the work of pkft's own kernels
 * because it may leave them no room. Addresses are the device's.
 *
 * The host gives orders one at a time, and the leader replies to each. Both words hold the pause's
 * number above a step, so an order that comes after the grid has left is never obeyed. */
#ifndef PKFT_SHIM_KERNELS_PAUSED_H
#define PKFT_SHIM_KERNELS_PAUSED_H

#include "common/pause.h"
#include "shim/executor/device.h"

#define PAUSE_STEP_BITS 32
#define PAUSE_STEP_LEFT UINT64_C(0xffffffff) /* in a reply: the grid runs again */

/* In the area, after the anchors: which launch the state belongs to. */
struct saved_launch {
    uint64_t name, twin; /* digests of the kernel's name, and of all the twin's text */
    uint64_t shape;      /* of its dimensions and the kind of GPU */
    uint64_t arguments;  /* of those that must be the same */
};

enum command_kind {
    COMMAND_SIGN = 1, /* puts `launch` into the area */
    COMMAND_EDIT,
    COMMAND_FOLD,
    COMMAND_CLEAR_CARDS,
    COMMAND_CAPTURE,
    COMMAND_SEAL,
    COMMAND_LEAVE,
};

struct command {
    uint64_t kind;
    uint64_t patience_ns; /* for the order after this one */
    struct page_table table;
    struct saved_launch launch;
    struct audit_slice slice; /* or the groups to seal */
    uint32_t scanned, has_cards, has_suspects, audited;
    uint64_t edit_count;
    struct edit_batch batch; /* last, since only the edits in use are read */
};

/* In host memory. */
struct pause_mailbox {
    struct pause_posts posts;
    /* From the host. */
    uint64_t patience_ns; /* for the other blocks to arrive, and then for the first order */
    uint64_t order;
    /* From the grid. */
    uint64_t reply;
    uint64_t serial;       /* of the launch that is paused */
    uint64_t abandoned_ns; /* when the blocks last gave up waiting for each other */
    struct command command;
};

/* In device memory. All before `command` is zero when a launch starts. */
struct pause_control {
    struct pause_signals signals;
    uint64_t gathering;
    uint64_t broadcasts, blocks_done;
    struct command command;
};

#endif
