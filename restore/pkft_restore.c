/* pkft-restore: continues an unfinished run, by default with its recorded command. */
#include "common/util.h"
#include "restore/command_line.h"
#include "restore/folder.h"
#include "restore/supervise.h"

static const char help[] =
    "Usage: pkft-restore [OPTION...] [DIR] [-- COMMAND [ARGUMENT...]]\n"
    "\n"
    "Continues the unfinished run in DIR (default: PKFT_DIR, or ./pkft-log). It starts\n"
    "the recorded command in the recorded working directory, or COMMAND in this one.\n"
    "The program's GPU work up to the epoch is skipped, and its memory is put back.\n"
    "\n"
    "  --dir DIR       the same as DIR\n"
    "  --name NAME     which run: its name, or NAME.N as pkft-inspect lists it\n"
    "                  (default: PKFT_NAME, or the only unfinished run)\n"
    "  --epoch EPOCH   where to continue from (default: the newest restorable epoch);\n"
    "                  not for a run with several unfinished members\n"
    "  --relaxed       let arguments and uploads differ, and count those that do\n"
    "  --rehearse      stop at the cut and write nothing; the run may still be running\n"
    "  --follow        start a standby that takes over when the run's owner dies\n"
    "                  (regions mode)\n"
    "  --grace TIME    how long SIGTERM waits for a last cut (default 10s)\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  pkft-restore\n"
    "  pkft-restore --name train --epoch 12 /scratch/logs\n"
    "  pkft-restore --rehearse -- /new/place/python generate.py\n"
    "  CUDA_VISIBLE_DEVICES=1 pkft-restore --follow --name server\n"
    "\n"
    "Ends with the program's status, or 64 usage, 65 damaged log, 66 nothing to restore,\n"
    "69 cannot be restored here, 74 I/O error, 75 log in use, 76 diverged, 126 or 127\n"
    "not started. A restore that fails can be run again.\n";

enum own {
    REHEARSE,
    FOLLOW
};

static const struct own_option own_options[] = {
    [REHEARSE] = {"rehearse", false}, [FOLLOW] = {"follow", false}};

static uint64_t flags_of(const struct command_line *line)
{
    return (line->relaxed ? RESUME_RELAXED : 0) | (line->own[REHEARSE] ? RESUME_REHEARSE : 0) |
           (line->own[FOLLOW] ? RESUME_FOLLOW : 0) | (line->epoch ? RESUME_GIVEN_EPOCH : 0);
}

static int check_choice(const struct choice *choice, uint64_t flags, struct error *error)
{
    if (flags & RESUME_FOLLOW && !choice->is_of_regions)
        return error_set(
            error, -ENOTSUP,
            "--follow needs a run in regions mode that has begun to log, and %s is "
            "none; a replay starts only after the crash, which pkft-run does by itself",
            run_id(choice->run));
    if (flags & RESUME_REHEARSE && !choice_has_epoch(choice))
        return error_set(error, -ENOENT,
                         "run %s has no unfinished member with an epoch to rehearse",
                         run_id(choice->run));
    return 0;
}

static int restore(const struct command_line *line, int *exit_status, struct error *error)
{
    struct plan plan = {
        .command = line->command, .flags = flags_of(line), .grace_ns = line->grace_ns};
    if (plan.flags & RESUME_FOLLOW && plan.flags != RESUME_FOLLOW)
        return USAGE_ERROR(error, "--follow goes with none of --epoch, --relaxed and --rehearse");

    struct run_filter filter;
    struct wish wish = {.epoch = line->epoch,
                        .may_be_running = plan.flags & (RESUME_REHEARSE | RESUME_FOLLOW),
                        .may_be_empty = plan.flags & RESUME_FOLLOW};
    struct choice choice = {0};
    struct ending ending = {0};
    int status = command_line_filter(line, line->operands[0], &filter, error) ?: choose(&filter, &wish, &choice, error) ?: check_choice(&choice, plan.flags, error);
    if (status == 0) {
        folder_tell_durability(choice.runs.dir);
        status = supervise_resume(&plan, &choice, &ending, error);
    }
    *exit_status = ending.exit_status;
    choice_release(&choice);
    return status;
}

int main(int argc, char **argv)
{
    static const struct tool tool = {.name = "pkft-restore",
                                     .help = help,
                                     .options = OPTION_EPOCH | OPTION_RELAXED | OPTION_GRACE,
                                     .own_options = own_options,
                                     .own_option_count = COUNT_OF(own_options),
                                     .max_operands = 1,
                                     .takes_command = true,
                                     .act = restore};
    return tool_main(&tool, argc, argv);
}
