/* Goes by what the shims reported before the command's status, which a wrapper may have changed. */
#include "restore/verdict.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "restore/text.h"

#define ADVICE "check that its code, arguments and input are those of the first run"

/* Of the members that have an epoch to restore. */
struct tally {
    size_t awaited, live, tried;
    const char *cut_short; /* one whose process ended during its replay, or NULL */
};

static struct tally count_members(const struct resume *resume)
{
    struct tally tally = {0};
    for (uint64_t i = 0; i < resume->request->offer_count; i++) {
        if (!resume->offers[i].epoch)
            continue;
        enum resume_stage stage = resume_stage_of(resume, i);
        tally.awaited++;
        tally.live += stage == RESUME_LIVE;
        tally.tried += stage == RESUME_TRYING;
        if (stage == RESUME_TAKEN)
            tally.cut_short = resume->offers[i].member;
    }
    return tally;
}

/* NULL if there is none. */
static const struct resume_event *first_event(const struct resume *resume, enum resume_stage stage)
{
    for (size_t i = 0; i < resume->event_count; i++)
        if (resume->events[i].stage == stage)
            return &resume->events[i];
    return NULL;
}

static void tell_unreached(const struct resume *resume)
{
    if (resume->request->offer_count == 1 && !first_event(resume, RESUME_TAKEN))
        return;
    for (uint64_t i = 0; i < resume->request->offer_count; i++)
        if (resume->offers[i].epoch && resume_stage_of(resume, i) < RESUME_TAKEN)
            tell("member %s was never reached, so its epoch %" PRIu64 " was not restored",
                 resume->offers[i].member, resume->offers[i].epoch);
}

/* A shell passes on a child's death by a signal as a status. */
static bool was_killed(const struct child_end *end)
{
    return end->status > SHELL_SIGNALLED && end->status <= SHELL_SIGNALLED + SIGSYS;
}

static int explain_early_end(const struct resume *resume, const struct tally *tally, int status,
                             struct error *error)
{
    bool gave_work = first_event(resume, RESUME_TAKEN);
    if (tally->cut_short && resume->request->offer_count > 1)
        return error_set(error, -EILSEQ,
                         "member %s ended before the cut; " ADVICE ". Its log is unchanged",
                         tally->cut_short);
    if (!tally->cut_short && gave_work)
        return status != 0
                   ? 0
                   : error_set(error, -EILSEQ,
                               "the command ended with status 0, but restored no member; " ADVICE);
    bool used_cuda = tally->cut_short || tally->tried;
    if (!used_cuda && status != 0)
        return error_set(error, -ENODEV,
                         "the program ended with status %d before it reached a CUDA driver; check "
                         "its messages, and that this machine has a GPU and a driver. The log is "
                         "unchanged",
                         status);
    return error_set(error, -EILSEQ,
                     "the program ended with status %d %s; " ADVICE ". The log is unchanged",
                     status, used_cuda ? "before the cut" : "without using CUDA");
}

int verdict_on_resume(const struct resume *resume, const struct child_end *end, int *exit_status,
                      struct error *error)
{
    *exit_status = end->status;
    if (!end->started)
        return 0;
    tell_unreached(resume);
    const struct resume_event *failure = first_event(resume, RESUME_FAILED);
    if (failure) {
        *exit_status = (int)failure->exit_code;
        return 0;
    }

    struct tally tally = count_members(resume);
    if (end->signal || was_killed(end) || tally.live == tally.awaited)
        return 0;
    /* It left because it was asked to, which is no divergence, and no success either. */
    if (end->stop_signal) {
        *exit_status = end->status ? end->status : SHELL_SIGNALLED + end->stop_signal;
        return 0;
    }
    return tally.live && !tally.cut_short ? 0
                                          : explain_early_end(resume, &tally, end->status, error);
}
