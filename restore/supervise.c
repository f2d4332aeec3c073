/* Starts a new or resumed program, and decides what its end means for the run. */
#include "restore/supervise.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/buffer.h"
#include "restore/child.h"
#include "restore/environment.h"
#include "restore/folder.h"
#include "restore/text.h"

static int mark_finished(const struct catalog_run *run, struct error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < run->member_count; i++)
        if (run->members[i].status.state != MEMBER_FINISHED)
            status = catalog_mark_finished(run->members[i].folder, error);
    return status;
}

/* The program's status stands whatever happens to its log, so trouble here is only told. */
static void conclude(const struct catalog_run *run, const struct child_end *end, bool finished)
{
    struct error error;
    if (run->state == MEMBER_RUNNING)
        tell("the command has ended, but run %s is still in use; pkft-inspect show names the "
             "process",
             run_id(run));
    else if (finished && mark_finished(run, &error) < 0)
        tell("cannot mark run %s as finished, so it may be resumed again: %s", run_id(run),
             error.text);
    else if (end->signal && run->state == MEMBER_UNFINISHED)
        tell("the program was ended by signal %d (%s); run %s is unfinished", end->signal,
             strsignal(end->signal), run_id(run));
}

/* Waits for the daemons, and concludes the run of this name whose ordinal lies in the range. If
 * another program has started one meanwhile, there is no telling which is ours; each is then left
 * as its own shim marked it. */
static void conclude_among(const struct run_filter *filter, uint64_t first, uint64_t last,
                           const struct child_end *end, bool finished)
{
    struct runs runs = {0};
    struct error error = {"out of memory"};
    if (runs_read_settled(&runs, filter, &error) < 0) {
        tell("cannot see how the run has ended: %s", error.text);
        runs_release(&runs);
        return;
    }

    const struct catalog_run *ours = NULL;
    size_t count = 0;
    for (size_t i = 0; i < runs.matches.count; i++) {
        if (runs.matches.items[i]->ordinal < first || runs.matches.items[i]->ordinal > last)
            continue;
        ours = runs.matches.items[i];
        count++;
    }
    if (count == 1)
        conclude(ours, end, finished);
    runs_release(&runs);
}

static uint64_t next_ordinal(const struct runs *earlier, const char *name)
{
    uint64_t next = 1;
    for (size_t i = 0; i < earlier->catalog.run_count; i++)
        if (strcmp(earlier->catalog.runs[i].name, name) == 0)
            next = earlier->catalog.runs[i].ordinal + 1;
    return next;
}

int supervise_new(const struct runs *earlier, const char *name, char *const *command,
                  int *exit_status, struct error *error)
{
    struct child_end end = {0};
    int status = environment_protect(earlier->dir, name, error);
    if (status == 0)
        status = child_run(command, &end, error);
    if (status < 0)
        return status;

    conclude_among(&(struct run_filter){.dir = earlier->dir, .name = name},
                   next_ordinal(earlier, name), UINT64_MAX, &end, end.status == 0);
    *exit_status = end.status;
    return 0;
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

static int announce(const struct choice *choice, bool with_command)
{
    tell("resuming run %s from epoch %" PRIu64 ", taken %s ago", run_id(choice->run), choice->epoch,
         format_age(choice->epoch_wall_ns).text);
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

static int explain_early_end(enum resume_stage stage, int status, struct error *error)
{
    if (stage == RESUME_NOT_STARTED && status != 0)
        return error_set(error, -ENODEV,
                         "the program ended with status %d before it reached a CUDA driver; check "
                         "its messages, and that this machine has a GPU and a driver. The log is "
                         "unchanged",
                         status);
    return error_set(error, -EILSEQ,
                     "the program ended with status %d %s; check that its code, arguments and "
                     "input are those of the first run. The log is unchanged",
                     status, stage == RESUME_NOT_STARTED ? "without using CUDA" : "before the cut");
}

static int judge_resume(const struct child_end *end, struct resume_progress progress,
                        int *exit_status, struct error *error)
{
    *exit_status = end->status;
    if (progress.stage == RESUME_FAILED) {
        *exit_status = (int)progress.exit_code;
        return 0;
    }
    if (progress.stage == RESUME_LIVE || !end->started || end->signal)
        return 0;
    if (!end->stop_signal)
        return explain_early_end(progress.stage, end->status, error);
    /* It left because it was asked to, which is no divergence, and no success either. */
    if (end->status == 0)
        *exit_status = SHELL_SIGNALLED + end->stop_signal;
    return 0;
}

int supervise_resume(const struct choice *choice, char *const *command, int *exit_status,
                     struct error *error)
{
    const struct catalog_run *run = choice->run;
    struct resume_request request;
    struct child_end end = {0};
    int status = environment_protect(choice->runs.dir, run->name, error);
    if (status == 0)
        status = adopt_record(choice, !command, error);
    if (status == 0)
        status = environment_request_resume(run->members[0].folder, choice->epoch, &request, error);
    if (status == 0)
        status = announce(choice, !command);
    if (status == 0)
        status = child_run(command ? command : run->command, &end, error);
    if (status < 0)
        return status;

    struct resume_progress progress = resume_read_progress(&request);
    conclude_among(&(struct run_filter){.dir = choice->runs.dir, .name = run->name}, run->ordinal,
                   run->ordinal, &end, progress.stage == RESUME_LIVE && end.status == 0);
    return judge_resume(&end, progress, exit_status, error);
}
