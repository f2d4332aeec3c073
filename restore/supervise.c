/* Starts a new or resumed program, and decides what its end means for the run. */
#include "restore/supervise.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "logger/process.h"
#include "restore/child.h"
#include "restore/environment.h"
#include "restore/folder.h"
#include "restore/text.h"
#include "restore/verdict.h"

/* The program's status stands whatever happens to its log, so trouble here is only told. */
static void conclude(const struct catalog_run *run, const struct child_end *end, bool finished)
{
    struct error error;
    if (run->state == MEMBER_RUNNING)
        tell("the command has ended, but run %s is still in use; pkft-inspect show names the "
             "process",
             run_id(run));
    else if (finished && catalog_finish_run(run, &error) < 0)
        tell("cannot mark run %s as finished, so it may be resumed again: %s", run_id(run),
             error.text);
    else if (end->signal && run->state == MEMBER_UNFINISHED)
        tell("the program was ended by signal %d (%s); run %s is unfinished", end->signal,
             strsignal(end->signal), run_id(run));
}

/* Waits for the daemons, and concludes the matching run that `leader` began, if there is one. */
static void conclude_led_by(const struct run_filter *filter, const char *leader,
                            const struct child_end *end, bool finished)
{
    struct runs runs = {0};
    struct error error = {"out of memory"};
    int status = runs_read_settled(&runs, filter, &error);
    if (status < 0)
        tell("cannot see how the run has ended: %s", error.text);
    for (size_t i = 0; status == 0 && i < runs.matches.count; i++)
        if (strcmp(runs.matches.items[i]->leader, leader) == 0)
            conclude(runs.matches.items[i], end, finished);
    runs_release(&runs);
}

int supervise_new(const char *absolute_dir, const char *name, char *const *command,
                  int *exit_status, struct error *error)
{
    struct child_end end = {0};
    char *self = process_name_uniquely(getpid());
    int status = self ? environment_protect(absolute_dir, name, error) : error_no_memory(error);
    if (status == 0)
        status = child_run(command, &end, error);
    if (self && status == 0) {
        conclude_led_by(&(struct run_filter){.dir = absolute_dir, .name = name}, self, &end,
                        end.status == 0);
        *exit_status = end.status;
    }
    free(self);
    return status;
}

/* Recorded settings need trust as much as a command does: some of CUDA's name libraries to load. */
static int adopt_record(const struct choice *choice, bool with_command, struct error *error)
{
    const struct catalog_run *run = choice->run;
    struct error distrust;
    if (folder_check_private(choice->runs.dir, run->folder, &distrust) < 0) {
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

static void announce_members(const struct choice *choice)
{
    if (choice->run->member_count == 1 && choice->offers->epoch) {
        tell("resuming run %s from epoch %" PRIu64 ", taken %s ago", run_id(choice->run),
             choice->offers->epoch, format_age(*choice->epoch_wall_ns).text);
        return;
    }
    tell("resuming run %s:", run_id(choice->run));
    for (size_t i = 0; i < choice->run->member_count; i++)
        announce_member(choice, i);
}

static int announce(const struct choice *choice, bool with_command)
{
    announce_members(choice);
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

static int offer_members(const struct choice *choice, char *const *command, struct error *error)
{
    const struct catalog_run *run = choice->run;
    struct resume_request request = {
        .tool = (uint64_t)getpid(),
        .other_command = command && !is_same_command(command, run->command),
        .offer_count = run->member_count,
    };
    snprintf(request.run, sizeof request.run, "%s", run->folder);
    return environment_request_resume(&request, choice->offers, error);
}

static int conclude_resume(const struct choice *choice, const struct child_end *end,
                           int *exit_status, struct error *error)
{
    const struct catalog_run *run = choice->run;
    struct resume resume = {0};
    int status = resume_read(&resume, error);
    if (status == 0)
        status = verdict_on_resume(&resume, end, exit_status, error);
    resume_release(&resume);
    char id[PATH_MAX];
    snprintf(id, sizeof id, "%s/", run_id(run));
    conclude_led_by(&(struct run_filter){choice->runs.dir, id, .name_may_be_id = true}, run->leader,
                    end, status == 0 && *exit_status == 0);
    return status;
}

int supervise_resume(const struct choice *choice, char *const *command, int *exit_status,
                     struct error *error)
{
    struct child_end end = {0};
    int status = environment_protect(choice->runs.dir, choice->run->name, error);
    if (status == 0)
        status = adopt_record(choice, !command, error);
    if (status == 0)
        status = offer_members(choice, command, error);
    if (status == 0)
        status = announce(choice, !command);
    if (status == 0)
        status = child_run(command ? command : choice->run->command, &end, error);
    return status < 0 ? status : conclude_resume(choice, &end, exit_status, error);
}
