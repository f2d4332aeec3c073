/* Weighs a member's lock, its processes and its log. */
#include "restore/inspect/health.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/util.h"
#include "logger/head.h"
#include "logger/process.h"
#include "restore/text.h"

enum {
    COST_EPOCHS = 16
};

#define UNPROTECTED(health, ...) error_set(&(health)->reason, -1, __VA_ARGS__)

/* The ids in a lock say nothing on another host or in another container. The age still tells. */
static int check_processes(struct health *health, const struct member_status *status)
{
    struct process_stat daemon;
    if (status->state == MEMBER_FINISHED)
        return UNPROTECTED(health, "it has finished");
    if (status->state == MEMBER_UNFINISHED)
        return UNPROTECTED(health, "no pkft-logd serves it: the program or its daemon has ended");
    if (!process_runs(status->daemon_pid, "pkft-logd"))
        return 0;
    if (process_read_stat(status->daemon_pid, &daemon) == 0 && daemon.is_stopped)
        return UNPROTECTED(health, "its pkft-logd is stopped; continue it with kill -CONT %d",
                           status->daemon_pid);
    return status->program_alive ? 0 : UNPROTECTED(health, "the program has ended");
}

/* It stays so while new daemons take the lock and fail to begin a branch. */
static bool has_run_out_of_room(const struct member_view *view)
{
    struct head head;
    head_read(view->member->folder, &head);
    return head.ran_out_of_room;
}

static int check_member(struct health *health, const uint64_t *max_age_ns)
{
    const struct member_view *view = health->member;
    if (!view)
        return UNPROTECTED(health, "%s",
                           health->run->run->problem_code < 0 ? health->run->run->problem.text
                                                              : "no process has given a GPU work");
    if (view->problem_code < 0)
        return UNPROTECTED(health, "%s", view->problem.text);
    if (view->protection_ended && !health->has_finished)
        return UNPROTECTED(health, "protection ended: %s", view->protection_ended);
    if (!health->has_finished && has_run_out_of_room(view))
        return UNPROTECTED(health, "its last pkft-logd found the disk full");
    if (check_processes(health, &view->member->status) < 0)
        return -1;
    if (!health->durable)
        return UNPROTECTED(health, "it has no restorable epoch yet");
    /* A new daemon that fails at once, as on a full disk, must not pass for protection. */
    if (view->newest_epoch->branch != view->newest_branch)
        return UNPROTECTED(health, "no epoch has become durable since its pkft-logd started");
    if (max_age_ns && health->age_ns > *max_age_ns)
        return UNPROTECTED(health, "its last durable epoch is %s old, and --max-age is %s",
                           format_duration(health->age_ns).text, format_duration(*max_age_ns).text);
    return 0;
}

/* Over the newest epochs whose start is known: their parent's cut, or the start of the run. */
static void measure_cost(struct health *health)
{
    const struct log_epoch *epoch = health->durable;
    uint64_t stall_ns = 0, bytes = 0, span_ns = 0;
    for (unsigned i = 0; epoch && i < COST_EPOCHS; i++) {
        const struct log_epoch *parent = log_find_epoch(health->member->log, epoch->parent);
        bool follows_parent = parent && parent->branch == epoch->branch;
        if (!follows_parent && i > 0)
            break;
        stall_ns += epoch->cut.stall_ns;
        bytes += epoch->logged_bytes;
        span_ns +=
            epoch->cut.run_ns - min_u64(epoch->cut.run_ns, follows_parent ? parent->cut.run_ns : 0);
        epoch = follows_parent ? parent : NULL;
    }
    span_ns = max_u64(span_ns, stall_ns);
    health->stall_share = span_ns ? (double)stall_ns / (double)span_ns : 0;
    health->bytes_per_second = span_ns ? (double)bytes * SECOND / (double)span_ns : 0;
}

static struct health judge(const struct run_view *run, const struct member_view *member,
                           const uint64_t *max_age_ns)
{
    struct health health = {.run = run,
                            .member = member,
                            .durable = member ? member->restore_epoch : NULL,
                            .has_finished = (member ? member->member->status.state
                                                    : run->run->state) == MEMBER_FINISHED};
    if (health.durable) {
        health.age_ns = age_ns(health.durable->wall_ns);
        measure_cost(&health);
    }
    health.is_protected = check_member(&health, max_age_ns) == 0;
    return health;
}

static bool is_current(const struct view *view, const struct catalog_run *run)
{
    for (size_t i = 0; i < view->run_count && run->state != MEMBER_RUNNING; i++) {
        const struct catalog_run *other = view->runs[i].run;
        if (strcmp(other->name, run->name) == 0 &&
            (other->state == MEMBER_RUNNING || other->ordinal > run->ordinal))
            return false;
    }
    return true;
}

int health_judge(const struct view *view, const uint64_t *max_age_ns, healths *all)
{
    for (size_t i = 0; i < view->run_count; i++) {
        const struct run_view *run = &view->runs[i];
        size_t members = run->run->member_count;
        size_t verdicts = is_current(view, run->run) ? max_u64(members, 1) : 0;
        for (size_t m = 0; m < verdicts; m++)
            if (ARRAY_PUSH(all, judge(run, members ? &run->members[m] : NULL, max_age_ns)) < 0)
                return -ENOMEM;
    }
    return 0;
}

bool health_is_good(const healths *all)
{
    bool any_protected = false;
    for (size_t i = 0; i < all->count; i++) {
        if (!all->items[i].is_protected && !all->items[i].has_finished)
            return false;
        any_protected |= all->items[i].is_protected;
    }
    return any_protected;
}
