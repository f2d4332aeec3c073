/* Replay mode, which follows every call and cuts when the governor wants. */
#include "shim/runtime/mode.h"

#include <errno.h>

#include "shim/runtime/cuts.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/pauses.h"
#include "shim/runtime/state.h"

#define IDLE_PERIOD_NS (20 * MILLISECOND)

static bool admit(struct call *call)
{
    (void)call;
    return true;
}

static void meet_unrestorable(const char *who, const char *what)
{
    /* The recorded run had not done this before the cut, or it would have no such epoch. */
    lose_protection(is_replaying() ? -EILSEQ : -ENOTSUP, "%s %s, which replay cannot restore", who,
                    what);
}

static void meet_loss(int code, const char *reason)
{
    (void)code;
    (void)reason;
}

static void describe_branch(struct log_branch_info *info)
{
    info->mode = LOG_MODE_REPLAY;
    info->tape_version = TAPE_VERSION;
}

static uint64_t take_turn(void)
{
    cuts_consider(IN_BACKGROUND);
    return pauses_attend(IDLE_PERIOD_NS);
}

const struct mode_hooks replay_mode = {
    .finishes_at_exit = true,
    .admit = admit,
    .before_work = work_tape_before,
    .after_work = work_tape_after,
    .meet_unrestorable = meet_unrestorable,
    .meet_loss = meet_loss,
    .describe_branch = describe_branch,
    .take_turn = take_turn,
};
