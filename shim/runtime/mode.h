/* The two ways to get the host side back, replay and regions, behind one interface. The lock is
 * held for each hook. */
#ifndef PKFT_SHIM_RUNTIME_MODE_H
#define PKFT_SHIM_RUNTIME_MODE_H

#include "logger/records.h"
#include "shim/runtime/work.h"

struct mode_hooks {
    bool finishes_at_exit; /* an exit with status 0 finishes the member */
    /* May change the call's kind and flags. False leaves it to the driver alone. */
    bool (*admit)(struct call *call);
    /* As work_before() and work_after(). */
    bool (*before_work)(struct call *call, struct work work);
    void (*after_work)(struct call *call, struct work work);
    /* `who` has done `what`, which pkft cannot follow. */
    void (*meet_unrestorable)(const char *who, const char *what);
    /* Protection has ended, and the log has been told. */
    void (*meet_loss)(int code, const char *reason);
    void (*describe_branch)(struct log_branch_info *info);
    /* The pump's turn. Gives how long it may rest if no epoch is in flight. */
    uint64_t (*take_turn)(void);
};

extern const struct mode_hooks replay_mode, regions_mode;

/* Takes replay mode's place, at the process's first call. */
void regions_mode_enter(void);

#endif
