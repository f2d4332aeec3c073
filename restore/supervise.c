/* Starts a new or resumed program, and decides what its end means for the run. */
#include "restore/supervise.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "restore/environment.h"
#include "restore/folder.h"
#include "restore/gpus.h"
#include "restore/text.h"
#include "restore/verdict.h"

/* For a command that has ended with 0. The shims know whether a SIGTERM came before their exit, and
 * a program in regions mode says itself when it is done. */
static bool is_done(const struct attempt *attempt, const struct catalog_run *run)
{
    if (attempt->board.fault || (attempt->was_terminated && !attempt->ended_unasked))
        return false;
    return catalog_members_have_finished(run) ||
           (!attempt->was_terminated && !run_is_of_regions(run));
}

/* The program's status stands whatever happens to its log, so trouble here is only told. Gives
 * whether the command has finished the run. */
static bool conclude_run(const struct attempt *attempt, const struct catalog_run *run,
                         bool has_succeeded)
{
    const struct child_end *end = &attempt->end;
    bool is_finished = has_succeeded && is_done(attempt, run);
    struct error error;
    if (run_is_shared_by_ranks(run))
        return is_finished;
    if (run->state == MEMBER_RUNNING)
        tell("the command has ended, but run %s is still in use; pkft-inspect show names the "
             "process",
             run_id(run));
    else if (is_finished && catalog_finish_run(run, &error) < 0)
        tell("cannot mark run %s as finished, so it may be resumed again: %s", run_id(run),
             error.text);
    else if (!is_finished && run->state == MEMBER_UNFINISHED && attempt->was_terminated)
        tell("stopped by SIGTERM; run %s is unfinished, and %s resumes it", run_id(run),
             attempt->plan->command ? "the same command line" : "pkft-restore");
    else if (end->signal && run->state == MEMBER_UNFINISHED)
        tell("the program was ended by signal %d (%s); run %s is unfinished", end->signal,
             strsignal(end->signal), run_id(run));
    return is_finished;
}

static void warn_of_no_driver(const struct attempt *attempt)
{
    if (attempt->end.started && !attempt->board.used_driver && !attempt->stop_signal)
        tell("warning: the command never used the CUDA driver, so nothing was protected; check "
             "that it runs on the GPU, and that nothing in it drops LD_PRELOAD");
}

/* Waits for the daemons. */
static bool conclude(const struct attempt *attempt, bool has_succeeded)
{
    struct runs runs = {0};
    struct error error = {"out of memory"};
    int status;
    const struct catalog_run *run = attempt_find_run(attempt, true, &runs, &status, &error);
    bool is_finished = run && conclude_run(attempt, run, has_succeeded);
    if (status < 0)
        tell("cannot see how the run has ended: %s", error.text);
    else if (!run && !attempt->choice)
        warn_of_no_driver(attempt);
    runs_release(&runs);
    return is_finished;
}

/* A scheduler must not take work that is left for work that is done. */
static void describe_ending(const struct attempt *attempt, bool is_finished, struct ending *ending)
{
    ending->board = attempt->board;
    ending->has_failed = attempt_has_failed(attempt);
    if (attempt->board.fault)
        tell("the GPU gave %s (%" PRIu64 "), after which a process cannot use it",
             gpus_name_fault(attempt->board.fault), attempt->board.fault);
    if (ending->exit_status == 0 && attempt->was_terminated && !is_finished)
        ending->exit_status = SHELL_SIGNALLED + SIGTERM;
    else if (ending->exit_status == 0 && attempt->board.fault)
        ending->exit_status = EXIT_NOT_HERE;
}

int supervise_new(const struct plan *plan, const char *absolute_dir, const char *name,
                  struct ending *ending, struct error *error)
{
    struct attempt attempt = {.plan = plan, .dir = absolute_dir, .name = name};
    int status = environment_protect(absolute_dir, name, error)
                     ?: attempt_run(&attempt, plan->command, error);
    if (status == 0) {
        ending->exit_status = attempt.end.status;
        describe_ending(&attempt, conclude(&attempt, attempt.end.status == 0), ending);
    }
    free(attempt.leader);
    return status;
}

/* Recorded settings need trust as much as a command does: some of CUDA's name libraries to load. */
static int adopt_record(const struct choice *choice, bool with_command, struct error *error)
{
    const struct catalog_run *run = choice->run;
    struct error distrust;
    if (folder_check_private(choice->runs.dir, run, &distrust) < 0) {
        if (with_command)
            return error_set(error, -ENOTSUP,
                             "not running the recorded command, because %s; see it with "
                             "pkft-inspect show, and give it yourself after \"--\"",
                             distrust.text);
        if (*run->settings)
            tell("not applying the recorded settings, because %s", distrust.text);
        return 0;
    }
    if (with_command && !*run->command)
        return error_set(error, -ENOTSUP, "run %s has no recorded command; give one after \"--\"",
                         run_id(run));
    int status = environment_apply_recorded(run->settings, error);
    return status == 0 && with_command ? environment_enter(run->working_directory, error) : status;
}

static void announce_member(const struct choice *choice, size_t member)
{
    const struct resume_offer *offer = &choice->offers[member];
    if (offer->epoch)
        tell("  %s from epoch %" PRIu64 ", taken %s ago", offer->member, offer->epoch,
             format_age(choice->epoch_wall_ns[member]).text);
    else
        tell("  %s afresh, as it %s", offer->member,
             choice->run->members[member].status.state == MEMBER_FINISHED
                 ? "had finished"
                 : "has no restorable epoch");
}

static void announce_members(const struct choice *choice, uint64_t flags)
{
    const char *doing = flags & RESUME_REHEARSE ? "rehearsing" : "resuming";
    const char *id = run_id(choice->run);
    if (flags & RESUME_FOLLOW) {
        tell("following run %s, to take over when its owner dies", id);
    } else if (choice->run->member_count == 1 && choice->offers->epoch) {
        tell("%s run %s from epoch %" PRIu64 ", taken %s ago", doing, id, choice->offers->epoch,
             format_age(*choice->epoch_wall_ns).text);
    } else if (choice->is_of_regions && !(flags & RESUME_GIVEN_EPOCH)) {
        tell("%s run %s from the newest step that every rank has", doing, id);
    } else {
        tell("%s run %s:", doing, id);
        for (size_t i = 0; i < choice->run->member_count; i++)
            announce_member(choice, i);
    }
}

static int announce(const struct choice *choice, uint64_t flags, bool with_command)
{
    announce_members(choice, flags);
    if (!with_command)
        return 0;

    struct buffer command = {0};
    text_append_command(&command, choice->run->command);
    int status = command.failed ? -ENOMEM : 0;
    if (status == 0)
        tell("running in %s: %s", choice->run->working_directory, command.bytes);
    buffer_release(&command);
    return status;
}

static bool is_same_command(char *const *a, char *const *b)
{
    for (; *a && *b && strcmp(*a, *b) == 0; a++)
        b++;
    return !*a && !*b;
}

static int offer_members(const struct plan *plan, const struct choice *choice, struct error *error)
{
    const struct catalog_run *run = choice->run;
    struct resume_request request = {
        .flags = plan->flags,
        .tool = (uint64_t)getpid(),
        .other_command = plan->command && !is_same_command(plan->command, run->command),
        .offer_count = run->member_count,
    };
    snprintf(request.run, sizeof request.run, "%s", run->folder);
    return environment_request_resume(&request, choice->offers, error);
}

static int conclude_resume(const struct attempt *attempt, struct ending *ending,
                           struct error *error)
{
    struct resume resume = {0};
    struct verdict verdict = {0};
    int status =
        resume_read(&resume, error) ?: verdict_on_resume(&resume, attempt, &verdict, error);
    resume_release(&resume);
    ending->exit_status = verdict.exit_status;
    ending->has_diverged = !attempt->stop_signal && (status == -EILSEQ || verdict.has_diverged);
    bool has_succeeded = status == 0 && verdict.exit_status == 0;
    describe_ending(attempt, !verdict.was_onlooker && conclude(attempt, has_succeeded), ending);
    return status;
}

int supervise_resume(const struct plan *plan, const struct choice *choice, struct ending *ending,
                     struct error *error)
{
    const struct catalog_run *run = choice->run;
    struct attempt attempt = {.plan = plan, .dir = choice->runs.dir, .choice = choice};
    int status = environment_protect(choice->runs.dir, run->name, error)
        ?: adopt_record(choice, !plan->command, error)
        ?: offer_members(plan, choice, error)
        ?: announce(choice, plan->flags, !plan->command)
        ?: attempt_run(&attempt, plan->command ?: run->command, error)
        ?: conclude_resume(&attempt, ending, error);
    free(attempt.leader);
    return status;
}
