/* Goes by what the shims reported before the command's status, which a wrapper may have changed. */
#include "restore/verdict.h"

#include <errno.h>
#include <inttypes.h>

#include "restore/text.h"

#define ADVICE "check that its code, arguments and input are those of the first run"

/* Of the members that have an epoch to restore. */
struct tally {
    size_t awaited, live, tried;
    const char *cut_short; /* one whose process ended during its replay, or NULL */
};

/* In regions mode a program may try again after a failure. */
static bool went_live_after(const struct resume *resume, size_t event)
{
    for (size_t i = event; i < resume->event_count; i++)
        if (resume->events[i].offer == resume->events[event].offer &&
            resume->events[i].stage == RESUME_LIVE)
            return true;
    return false;
}

/* NULL if there is none. */
static const struct resume_event *first_failure(const struct resume *resume)
{
    for (size_t i = 0; i < resume->event_count; i++)
        if (resume->events[i].stage == RESUME_FAILED && !went_live_after(resume, i))
            return &resume->events[i];
    return NULL;
}

/* Where there is no failure. */
static struct tally count_members(const struct resume *resume)
{
    struct tally tally = {0};
    for (uint64_t i = 0; i < resume->request->offer_count; i++) {
        if (!resume->offers[i].epoch)
            continue;
        enum resume_stage stage = resume_stage_of(resume, i);
        tally.awaited++;
        tally.live += stage >= RESUME_LIVE;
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

static int judge_replay(const struct resume *resume, const struct attempt *attempt,
                        struct verdict *verdict, struct error *error)
{
    const struct child_end *end = &attempt->end;
    struct tally tally = count_members(resume);
    if (child_fatal_signal(end) || attempt->board.fault || tally.live == tally.awaited)
        return 0;
    /* It left because it was asked to, which is no divergence, and no success either. */
    if (attempt->stop_signal) {
        verdict->exit_status = end->status ?: SHELL_SIGNALLED + attempt->stop_signal;
        return 0;
    }
    return tally.live && !tally.cut_short ? 0
                                          : explain_early_end(resume, &tally, end->status, error);
}

static int judge_rehearsal(const struct resume *resume, const struct attempt *attempt,
                           struct verdict *verdict, struct error *error)
{
    struct tally tally = count_members(resume);
    if (tally.live == tally.awaited) {
        verdict->exit_status = 0;
        tell("the rehearsal has passed: run %s can be restored here; the log is unchanged",
             run_id(attempt->choice->run));
        return 0;
    }
    int status = judge_replay(resume, attempt, verdict, error);
    return status == 0 && verdict->exit_status == 0
               ? error_set(error, -EILSEQ, "the command ended before every member's cut; " ADVICE)
               : status;
}

int verdict_on_resume(const struct resume *resume, const struct attempt *attempt,
                      struct verdict *verdict, struct error *error)
{
    uint64_t flags = attempt->plan->flags;
    *verdict = (struct verdict){
        .exit_status = attempt->end.status,
        .was_onlooker =
            flags & RESUME_REHEARSE || (flags & RESUME_FOLLOW && !first_event(resume, RESUME_LIVE)),
    };
    if (!attempt->end.started)
        return 0;
    /* In regions mode it is for the program to say what it resumes, perhaps on other hosts. */
    if (!attempt->choice->is_of_regions)
        tell_unreached(resume);
    const struct resume_event *failure = first_failure(resume);
    if (failure) {
        verdict->exit_status = (int)failure->exit_code;
        verdict->has_diverged = failure->exit_code == EXIT_DIVERGED;
        return 0;
    }
    if (flags & RESUME_REHEARSE)
        return judge_rehearsal(resume, attempt, verdict, error);
    return attempt->choice->is_of_regions ? 0 : judge_replay(resume, attempt, verdict, error);
}

bool verdict_has_failure(void)
{
    struct resume resume = {0};
    bool has_failure = resume_read(&resume, NULL) == 0 && first_failure(&resume);
    resume_release(&resume);
    return has_failure;
}

bool verdict_rehearsal_is_over(void)
{
    struct resume resume = {0};
    bool is_over = resume_read(&resume, NULL) < 0 || first_failure(&resume);
    if (!is_over) {
        struct tally tally = count_members(&resume);
        is_over = tally.live == tally.awaited;
    }
    resume_release(&resume);
    return is_over;
}

bool verdict_is_all_in_replay(void)
{
    struct resume resume = {0};
    bool is_in_replay = resume_read(&resume, NULL) == 0;
    for (size_t i = 0; is_in_replay && i < resume.event_count; i++) {
        const struct resume_event *event = &resume.events[i];
        is_in_replay = event->stage != RESUME_LIVE && event->offer < resume.request->offer_count &&
                       resume.offers[event->offer].epoch;
    }
    resume_release(&resume);
    return is_in_replay;
}
