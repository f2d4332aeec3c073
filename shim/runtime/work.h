/* What launches, copies and graphs have in common, once they are steps: the tape, the write set and
 * the host's side of transfers. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_WORK_H
#define PKFT_SHIM_RUNTIME_WORK_H

#include "shim/runtime/call.h"

struct work {
    const struct steps *steps;
    enum {
        WORK_SYNCHRONOUS,  /* the host's part is over when the call returns */
        WORK_ASYNCHRONOUS, /* the same, unless the host memory is pinned */
        WORK_GRAPH,
    } manner;
    struct relays *relays;
};

/* An `applies` hook for all work: finds its context. */
bool work_applies(struct call *call);

/* `call->entry.shape` may already hold a digest of what the steps leave out. */
bool work_before(struct call *call, struct work work);
void work_after(struct call *call, struct work work);

/* What those two do in replay mode. */
bool work_tape_before(struct call *call, struct work work);
void work_tape_after(struct call *call, struct work work);

/* What is left to do for a launch that has succeeded, and that needs no more than a tape entry. */
struct plain_launch {
    uint64_t label, shape; /* of that entry */
    uint64_t arguments;    /* its step's `data` */
    struct context *context;
    CUstream stream;
    enum step_kind kind;
};

void work_note_plain_launches(uint64_t thread, const struct plain_launch *launches, size_t count);

/* Ends protection if the host's part of some work may be ordered by a word on the GPU. */
void work_check_order(void);

/* Resolves the addresses of a copy or a wait, and describes it. Other steps are left alone. */
void work_describe(struct step *step);

#endif
