/* pkft-run: runs a command under protection, resumes its unfinished run if there is one, and starts
 * it again when it crashes. */
#include <errno.h>
#include <unistd.h>

#include "common/util.h"
#include "restore/command_line.h"
#include "restore/environment.h"
#include "restore/folder.h"
#include "restore/restarts.h"
#include "restore/text.h"

static const char help[] =
    "Usage: pkft-run [OPTION...] -- COMMAND [ARGUMENT...]\n"
    "\n"
    "Runs a CUDA program and keeps its GPU state safe. If a run of the same name was\n"
    "left unfinished, it is resumed from its newest restorable epoch. After a crash or\n"
    "a sticky CUDA error the program is restarted and restored, on a spare GPU if its\n"
    "own has failed. SIGTERM takes a last cut, and leaves the run to be resumed.\n"
    "\n"
    "  --dir DIR          where runs are kept (default: PKFT_DIR, or ./pkft-log)\n"
    "  --name NAME        the run's name (default: PKFT_NAME, or one made from the\n"
    "                     command, the working directory and any Slurm job)\n"
    "  --restarts K       at most this many (default 10); they also stop after three\n"
    "                     attempts in a row without progress\n"
    "  --on-diverge WHAT  if the program differs from the recorded one: fail (default),\n"
    "                     or fresh, which sets that run aside and starts a new one\n"
    "  --relaxed          let arguments and uploads differ in a replay\n"
    "  --grace TIME       how long to wait for the last cut, and for a program to end\n"
    "                     after a sticky error (default 10s)\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  pkft-run -- python generate.py      start; after a stop, the same line resumes\n"
    "  PKFT_INTERVAL=10s pkft-run --dir /scratch/logs --name train -- ./train\n"
    "  pkft-run --restarts 100 --on-diverge fresh --grace 25s -- ./solve\n"
    "\n"
    "Ends with the program's status, or 64 usage, 65 damaged log, 69 cannot be\n"
    "restored here, 74 I/O error, 75 log in use, 76 diverged, 126 or 127 not started,\n"
    "143 stopped by SIGTERM.\n";

enum {
    DEFAULT_RESTARTS = 10
};

enum own {
    RESTARTS,
    ON_DIVERGE
};

static const struct own_option own_options[] = {
    [RESTARTS] = {"restarts", true}, [ON_DIVERGE] = {"on-diverge", true}};

struct job {
    struct run_filter filter;
    char derived_name[RUN_NAME_BYTES];
    bool starts_afresh; /* after a divergence */
    struct plan plan;
    struct restarts restarts;
    struct ending ending; /* of the last attempt */
};

static int name_run(const struct command_line *line, struct job *job, struct error *error)
{
    job->filter =
        (struct run_filter){.dir = line->settings.dir, .name = line->name ?: line->settings.name};
    if (job->filter.name)
        return catalog_check_name(job->filter.name, error);

    char directory[PATH_MAX];
    if (!getcwd(directory, sizeof directory))
        return error_set(error, -EIO, "cannot find the working directory: %m; give --name");
    catalog_default_name(line->command, directory, environ, job->derived_name);
    job->filter.name = job->derived_name;
    return 0;
}

static int read_job(const struct command_line *line, struct job *job, struct error *error)
{
    const char *restarts = line->own[RESTARTS], *on_diverge = line->own[ON_DIVERGE] ?: "fail";
    if (!line->command)
        return USAGE_ERROR(error, "give the command to run after \"--\"");
    job->restarts.most = DEFAULT_RESTARTS;
    if (restarts && parse_count(restarts, &job->restarts.most) < 0)
        return USAGE_ERROR(error, "--restarts needs a whole number, not \"%s\"", restarts);
    job->starts_afresh = spells_word(on_diverge, "fresh");
    if (!job->starts_afresh && !spells_word(on_diverge, "fail"))
        return USAGE_ERROR(error, "--on-diverge needs fail or fresh, not \"%s\"", on_diverge);
    job->plan = (struct plan){.command = line->command,
                              .flags = line->relaxed ? RESUME_RELAXED : 0,
                              .grace_ns = line->grace_ns};
    return name_run(line, job, error);
}

/* `choice` has offers if there is something to resume. */
static int attempt(struct job *job, const struct choice *choice, bool resumes, struct error *error)
{
    job->ending = (struct ending){0};
    job->plan.may_restart = job->restarts.count < job->restarts.most;
    job->plan.may_start_afresh = job->starts_afresh;
    int status = environment_reset() ?: gpus_export(&job->restarts.gpus);
    if (status < 0)
        return error_no_memory(error);
    return resumes
               ? supervise_resume(&job->plan, choice, &job->ending, error)
               : supervise_new(&job->plan, choice->runs.dir, job->filter.name, &job->ending, error);
}

static int start_afresh(struct job *job, const struct choice *choice, struct error *error)
{
    struct runs runs = {0};
    char aside[PATH_MAX];
    int status = runs_read_settled(&runs, &job->filter, error)
                     ?: folder_set_aside(choice->runs.dir, choice->run, aside, error);
    runs_release(&runs);
    if (status < 0)
        return status;
    tell("run %s has diverged, and is kept as %s; starting a new run, as --on-diverge asks",
         run_id(choice->run), aside);
    return attempt(job, choice, false, error);
}

static int resume_or_begin(struct job *job, const struct choice *choice, bool resumes,
                           struct error *error)
{
    if (!resumes && choice->run)
        tell("%s; starting a new run", error->text);
    int status = attempt(job, choice, resumes, error);
    if (!job->ending.has_diverged || !job->starts_afresh)
        return status;
    if (status < 0)
        tell("%s", error->text);
    job->restarts.furthest = 0;
    return start_afresh(job, choice, error);
}

static bool may_restart(struct job *job, const struct choice *choice)
{
    if (!choice->run || choice->run->state != MEMBER_RUNNING)
        return restarts_begin(&job->restarts, &job->ending, choice->progress);
    tell("not restarting one rank while others of run %s live; ranks resume together",
         run_id(choice->run));
    return false;
}

/* Gives 1 if another is due. */
static int take_turn(struct job *job, bool is_restart, struct error *error)
{
    struct choice choice = {0};
    int status = choose(&job->filter, &(struct wish){.may_be_empty = true}, &choice, error);
    bool resumes = status == 0;
    if (status == -ENOENT)
        status = 0;
    if (status == 0 && !is_restart) {
        job->restarts.furthest = choice.progress;
        folder_tell_durability(choice.runs.dir);
    }
    if (status == 0 && (!is_restart || may_restart(job, &choice)))
        status = resume_or_begin(job, &choice, resumes, error)
                     ?: restarts_are_due(&job->restarts, &job->ending);
    choice_release(&choice);
    return status;
}

static int run(const struct command_line *line, int *exit_status, struct error *error)
{
    struct job job = {0};
    int status = read_job(line, &job, error) ?: take_turn(&job, false, error);
    while (status > 0)
        status = take_turn(&job, true, error);
    *exit_status = job.ending.exit_status;
    return status;
}

int main(int argc, char **argv)
{
    static const struct tool tool = {.name = "pkft-run",
                                     .help = help,
                                     .options = OPTION_RELAXED | OPTION_GRACE,
                                     .own_options = own_options,
                                     .own_option_count = COUNT_OF(own_options),
                                     .takes_command = true,
                                     .act = run};
    return tool_main(&tool, argc, argv);
}
