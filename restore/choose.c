/* Narrows the runs of a name down to one unfinished run, and reads its members' logs for
 * their epochs. */
#include "restore/choose.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "logger/reader.h"
#include "restore/text.h"

/* A log that cannot be read may hold anything, so it does not count as empty. */
static bool member_is_empty(const struct catalog_member *member)
{
    struct log *log = NULL;
    const struct log_epoch *epoch;
    struct error ignored;
    bool empty = log_open(member->folder, &log, &ignored) == 0 &&
                 log_choose_epoch(log, 0, &epoch, &ignored) == -ENOENT;
    log_close(log);
    return empty;
}

static bool has_nothing_to_restore(const struct catalog_run *run)
{
    for (size_t i = 0; i < run->member_count; i++)
        if (!member_is_empty(&run->members[i]))
            return false;
    return true;
}

/* pkft-run starts afresh after a run that left no epoch, which must not stand in the way of its
 * successor for ever. */
static bool is_superseded(const struct catalog *catalog, const struct catalog_run *run)
{
    const struct catalog_run *next = run + 1;
    return next < catalog->runs + catalog->run_count && strcmp(next->name, run->name) == 0 &&
           run->state == MEMBER_UNFINISHED && has_nothing_to_restore(run);
}

static int narrow_to_one(struct runs *runs, const struct run_filter *filter, struct error *error)
{
    size_t matched = runs->matches.count;
    if (matched == 0)
        return runs_explain_none(runs, filter, error);

    const struct catalog_run *last = runs->matches.items[matched - 1];
    runs->matches.count = 0;
    for (size_t i = 0; i < matched; i++) {
        const struct catalog_run *run = runs->matches.items[i];
        if (run->state != MEMBER_FINISHED && (run == last || !is_superseded(&runs->catalog, run)))
            runs->matches.items[runs->matches.count++] = run;
    }

    if (runs->matches.count == 0)
        return error_set(error, -ENOENT,
                         "nothing to restore in %s: run %s has finished%s; pkft-run starts a new "
                         "one",
                         runs->dir, run_id(last),
                         matched > 1 ? ", and no other is left to continue" : "");
    if (runs->matches.count > 1)
        return runs_refuse_several(runs, filter, "pkft-restore --name", error);
    return 0;
}

static int check_not_running(const struct catalog_run *run, struct error *error)
{
    for (size_t i = 0; i < run->member_count; i++) {
        const struct member_status *status = &run->members[i].status;
        if (status->state == MEMBER_RUNNING && status->program_alive)
            return error_set(error, -EBUSY,
                             "run %s is in use: its program (pid %d) is running; let it end, or "
                             "stop it, first",
                             run_id(run), status->program_pid);
        if (status->state == MEMBER_RUNNING)
            return error_set(error, -EBUSY,
                             "run %s is in use: pkft-logd (pid %d) is still writing it; try again "
                             "when it has ended",
                             run_id(run), status->daemon_pid);
    }
    return 0;
}

static int check_restorable(const struct catalog_run *run, bool may_be_empty, struct error *error)
{
    if (run->problem_code < 0)
        return error_set(error, run->problem_code, "%s", run->problem.text);
    if (!may_be_empty && run->member_count != 1 && has_nothing_to_restore(run))
        return error_set(error, -ENOENT, "run %s has no restorable epoch", run_id(run));
    return 0;
}

static void tell_what_is_passed_over(const struct catalog_member *member, const struct log *log,
                                     const struct log_epoch *chosen)
{
    size_t count;
    const struct log_epoch *epochs = log_epochs(log, &count);
    const struct log_epoch *newest = &epochs[count - 1];
    if (newest != chosen && newest->unrestorable)
        tell("the newest epoch, %" PRIu64 ", cannot be restored: %s", newest->number,
             newest->unrestorable);

    const struct log_branch *branches = log_branches(log, &count);
    if (branches[count - 1].torn && member->status.state != MEMBER_RUNNING)
        tell("dropping the log's unreadable tail: %s", branches[count - 1].torn);
}

/* A run of one member has nothing to restore if that has no epoch; among several, it runs afresh.
 */
static int choose_epoch(struct choice *choice, size_t member, uint64_t number, bool may_be_empty,
                        struct error *error)
{
    const struct catalog_run *run = choice->run;
    struct log *log = NULL;
    const struct log_epoch *epoch = NULL;
    int status = log_open(run->members[member].folder, &log, error);
    if (status == 0)
        status = log_choose_epoch(log, number, &epoch, error);
    if (log && log_loss(log))
        tell("%s", log_loss(log));
    if (status == 0)
        choice->progress += 1 + (choice->is_of_regions ? epoch->cut.step : epoch->cut.calls);
    if (status == 0 && (number || run->members[member].status.state != MEMBER_FINISHED)) {
        choice->offers[member].epoch = epoch->number;
        choice->epoch_wall_ns[member] = epoch->wall_ns;
        tell_what_is_passed_over(&run->members[member], log, epoch);
    } else if (status == -ENOENT && (number || (run->member_count == 1 && !may_be_empty))) {
        error_set(error, status, "run %s has no %srestorable epoch: %s", run_id(run),
                  number ? "such " : "", error->text);
    } else if (status == -ENOENT) {
        status = 0;
    }
    log_close(log);
    return status;
}

static bool takes_given_epoch(const struct catalog_run *run, size_t member)
{
    return run->member_count == 1 || run->members[member].status.state != MEMBER_FINISHED;
}

static int check_given_epoch(const struct catalog_run *run, struct error *error)
{
    size_t count = 0;
    for (size_t i = 0; i < run->member_count; i++)
        count += takes_given_epoch(run, i);
    if (count == 1)
        return 0;
    return error_set(error, -EINVAL,
                     "--epoch needs one unfinished member, since each numbers its own epochs, and "
                     "run %s has %zu; without it, each continues from its newest",
                     run_id(run), count);
}

static int check_identities(const struct choice *choice, struct error *error)
{
    size_t unknown = 0;
    for (size_t i = 0; i < choice->run->member_count; i++)
        unknown += choice->offers[i].epoch && !choice->offers[i].identity.pid;
    if (unknown <= 1)
        return 0;
    return error_set(error, -ENOTSUP,
                     "run %s does not say which processes %zu of its members were; to start "
                     "afresh, use another name",
                     run_id(choice->run), unknown);
}

static int make_offers(struct choice *choice, uint64_t epoch, bool may_be_empty,
                       struct error *error)
{
    const struct catalog_run *run = choice->run;
    choice->offers = calloc(run->member_count, sizeof *choice->offers);
    choice->epoch_wall_ns = calloc(run->member_count, sizeof *choice->epoch_wall_ns);
    if (!choice->offers || !choice->epoch_wall_ns)
        return error_no_memory(error);

    int status = 0;
    for (size_t i = 0; status == 0 && i < run->member_count; i++) {
        struct resume_offer *offer = &choice->offers[i];
        snprintf(offer->member, sizeof offer->member, "%s", run->members[i].name);
        status = catalog_member_identity(run->members[i].folder, &offer->identity, error);
        if (status == 0)
            status =
                choose_epoch(choice, i, takes_given_epoch(run, i) ? epoch : 0, may_be_empty, error);
    }
    return status < 0 || choice->is_of_regions ? status : check_identities(choice, error);
}

int choose(const struct run_filter *filter, const struct wish *wish, struct choice *choice,
           struct error *error)
{
    int status =
        (wish->may_be_running ? runs_read : runs_read_settled)(&choice->runs, filter, error);
    if (status == 0)
        status = narrow_to_one(&choice->runs, filter, error);
    if (status < 0)
        return status;

    choice->run = choice->runs.matches.items[0];
    bool is_shared = run_is_shared_by_ranks(choice->run);
    choice->is_of_regions = is_shared || run_is_of_regions(choice->run);
    bool may_be_empty = wish->may_be_empty && choice->is_of_regions;
    status = wish->may_be_running || is_shared ? 0 : check_not_running(choice->run, error);
    if (status == 0)
        status = check_restorable(choice->run, may_be_empty, error);
    if (status == 0 && wish->epoch)
        status = check_given_epoch(choice->run, error);
    return status < 0 ? status : make_offers(choice, wish->epoch, may_be_empty, error);
}

bool choice_has_epoch(const struct choice *choice)
{
    for (size_t i = 0; i < choice->run->member_count; i++)
        if (choice->offers[i].epoch)
            return true;
    return false;
}

void choice_release(struct choice *choice)
{
    runs_release(&choice->runs);
    free(choice->offers);
    free(choice->epoch_wall_ns);
}
