/* A loop that wakes for each signal, and a few times a second to look at the board. */
#include "restore/attempt.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "logger/process.h"
#include "restore/cuts.h"
#include "restore/environment.h"
#include "restore/signals.h"
#include "restore/text.h"
#include "restore/verdict.h"

#define TICK_NS (200 * MILLISECOND)
#define QUICK_TICK_NS (20 * MILLISECOND)
#define SURVIVORS_NS (60 * SECOND)

struct watch {
    struct attempt *attempt;
    struct child child;
    struct board *board;
    bool has_ended;
    bool owes_sigterm;
    uint64_t fault_seen_ns;
};

const struct catalog_run *attempt_find_run(const struct attempt *attempt, bool settled,
                                           struct runs *runs, int *status, struct error *error)
{
    char id[PATH_MAX];
    struct run_filter filter = {.dir = attempt->dir, .name = attempt->name};
    if (attempt->choice) {
        snprintf(id, sizeof id, "%s/", run_id(attempt->choice->run));
        filter = (struct run_filter){attempt->dir, id, .name_may_be_id = true};
    }
    *status = (settled ? runs_read_settled : runs_read)(runs, &filter, error);
    for (size_t i = 0; *status == 0 && i < runs->matches.count; i++)
        if (strcmp(runs->matches.items[i]->leader, attempt->leader) == 0)
            return runs->matches.items[i];
    return NULL;
}

bool attempt_has_failed(const struct attempt *attempt)
{
    return !attempt->stop_signal &&
           (attempt->board.fault || signal_means_crash(child_fatal_signal(&attempt->end)));
}

/* The terminal signals its whole foreground group, so the command has these already. */
static bool came_from_keyboard(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

/* Gives whether there was one. */
static bool handle_signal(struct watch *watch, uint64_t timeout_ns)
{
    struct attempt *attempt = watch->attempt;
    siginfo_t info;
    int number = signals_take(timeout_ns, watch->board, &info);
    if (signal_asks_to_stop(number))
        attempt->stop_signal = number;
    if (number == SIGTERM && !attempt->was_terminated)
        attempt->was_terminated = watch->owes_sigterm = true;
    if (number == SIGCHLD)
        watch->has_ended = watch->has_ended || child_has_ended(&watch->child, &attempt->end);
    else if (number && !came_from_keyboard(&info) && !(number == SIGTERM && watch->owes_sigterm))
        child_signal(&watch->child, number);
    return number != 0;
}

static bool pause_unless_ended(void *context, uint64_t pause_ns)
{
    struct watch *watch = context;
    handle_signal(watch, pause_ns);
    return !watch->has_ended;
}

/* A rehearsal's run, and a standby's, may be another process's. */
static bool may_take_last_cut(const struct watch *watch)
{
    const struct attempt *attempt = watch->attempt;
    return !(attempt->plan->flags & (RESUME_REHEARSE | RESUME_FOLLOW)) && attempt->plan->grace_ns &&
           !BOARD_READ(watch->board, fault) && !(attempt->choice && verdict_is_all_in_replay());
}

static void report_last_cut(const char *member, uint64_t epoch, const char *problem)
{
    if (problem)
        tell("no last cut of %s: %s", member, problem);
    else
        tell("the last cut of %s is epoch %" PRIu64, member, epoch);
}

static void take_last_cut(struct watch *watch)
{
    struct runs runs = {0};
    struct error error;
    int status;
    const struct catalog_run *run = attempt_find_run(watch->attempt, false, &runs, &status, &error);
    if (status < 0)
        tell("no last cut: %s", error.text);
    else if (run && !run_is_of_regions(run))
        cuts_take(run, &(struct cut_wait){watch->attempt->plan->grace_ns, pause_unless_ended,
                                          report_last_cut, watch});
    runs_release(&runs);
}

static void terminate(struct watch *watch)
{
    if (may_take_last_cut(watch))
        take_last_cut(watch);
    if (watch->has_ended)
        return;
    child_signal(&watch->child, SIGTERM);
    watch->owes_sigterm = false;
}

/* A server may catch the error and go on failing every request. */
static bool outstays_fault(struct watch *watch)
{
    const struct attempt *attempt = watch->attempt;
    pid_t faulted = (pid_t)BOARD_READ(watch->board, faulted_pid);
    if (!faulted || !attempt->plan->may_restart || attempt->stop_signal)
        return false;
    watch->fault_seen_ns = watch->fault_seen_ns ?: clock_now_ns();
    if (clock_now_ns() - watch->fault_seen_ns < attempt->plan->grace_ns ||
        !process_is_alive(faulted))
        return false;
    tell("process %d has not ended within %s of its GPU's error; killing the command", faulted,
         format_duration(attempt->plan->grace_ns).text);
    return true;
}

/* False if the command is to be killed instead. */
static bool await_end(struct watch *watch)
{
    bool is_rehearsal = watch->attempt->plan->flags & RESUME_REHEARSE;
    while (!watch->has_ended) {
        if (outstays_fault(watch) || (is_rehearsal && verdict_rehearsal_is_over()))
            return false;
        handle_signal(watch, is_rehearsal ? QUICK_TICK_NS : TICK_NS);
        if (watch->owes_sigterm && !watch->has_ended)
            terminate(watch);
    }
    while (handle_signal(watch, 0))
        continue;
    return true;
}

/* A shell dies at once, and leaves its program to shut down. In a container, the tool's end would
 * be that program's too. */
static void await_survivors(struct watch *watch)
{
    for (uint64_t start = clock_now_ns();
         child_has_survivors(&watch->child) && clock_now_ns() - start < SURVIVORS_NS;)
        handle_signal(watch, QUICK_TICK_NS);
}

/* What is left would hold the run, and the GPUs, against the next attempt. */
static bool must_leave_nothing(const struct attempt *attempt)
{
    const struct plan *plan = attempt->plan;
    return plan->flags & RESUME_REHEARSE || (plan->may_restart && attempt_has_failed(attempt)) ||
           (plan->may_start_afresh && attempt->choice && verdict_has_failure());
}

static void watch_over(struct watch *watch)
{
    struct attempt *attempt = watch->attempt;
    bool has_ended = await_end(watch);
    if (!has_ended)
        attempt->end = (struct child_end){true, SHELL_SIGNALLED + SIGKILL, SIGKILL};
    if (attempt->was_terminated && attempt->end.signal == SIGTERM)
        await_survivors(watch);
    attempt->ended_unasked = watch->owes_sigterm;
    attempt->board = *watch->board;
    child_release(&watch->child, !has_ended || must_leave_nothing(attempt));
}

int attempt_run(struct attempt *attempt, char *const *command, struct error *error)
{
    struct watch watch = {.attempt = attempt};
    int status =
        environment_offer_board(&watch.board, error) ?: child_start(&watch.child, command, error);
    if (status == 0) {
        attempt->leader = attempt->choice ? strdup(attempt->choice->run->leader)
                                          : process_name_uniquely(watch.child.keeper);
        if (attempt->leader)
            watch_over(&watch);
        else
            child_release(&watch.child, true);
    }
    board_close(watch.board);
    return status == 0 && !attempt->leader ? error_no_memory(error) : status;
}
