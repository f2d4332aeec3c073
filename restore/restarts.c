/* Progress is a restorable epoch further on in the program than any before. A program that fails at
 * the same place each time soon makes none, however many epochs it takes on the way there. */
#include "restore/restarts.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/util.h"
#include "restore/signals.h"
#include "restore/text.h"

#define PAUSE_STEP_NS (500 * MILLISECOND)

enum {
    MOST_IN_VAIN = 3
};

bool restarts_are_due(const struct restarts *restarts, const struct ending *ending)
{
    if (!ending->has_failed || !ending->board.used_driver || restarts->most == 0)
        return false;
    if (restarts->count < restarts->most)
        return true;
    tell("giving up after %" PRIu64 " restart%s; the same command line resumes, and --restarts "
         "allows more",
         restarts->count, restarts->count == 1 ? "" : "s");
    return false;
}

/* Gives a request to stop that has come before or meanwhile, or 0. With no program to warn, an
 * announced pre-emption is one too. */
static int pause_for(uint64_t pause_ns)
{
    uint64_t start = clock_now_ns();
    for (;;) {
        siginfo_t info;
        uint64_t left_ns = pause_ns - min_u64(pause_ns, clock_now_ns() - start);
        int number = signals_take(left_ns, NULL, &info);
        if (number != SIGCHLD && (number || !left_ns))
            return number;
    }
}

bool restarts_begin(struct restarts *restarts, struct ending *ending, uint64_t progress)
{
    bool has_moved = ending->board.fault && gpus_avoid_fault(&restarts->gpus, &ending->board);
    restarts->in_vain = progress > restarts->furthest || has_moved ? 0 : restarts->in_vain + 1;
    restarts->furthest = max_u64(restarts->furthest, progress);
    if (restarts->in_vain == MOST_IN_VAIN) {
        tell("giving up: %d attempts in a row have made no progress; look at the program's "
             "messages, or shorten PKFT_INTERVAL if it fails before each next epoch",
             MOST_IN_VAIN);
        return false;
    }

    int stop_signal = pause_for(restarts->in_vain * PAUSE_STEP_NS);
    if (stop_signal) {
        ending->exit_status = SHELL_SIGNALLED + stop_signal;
        return false;
    }
    tell("restart %" PRIu64 " of at most %" PRIu64, ++restarts->count, restarts->most);
    return true;
}
