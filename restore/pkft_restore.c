/* pkft-restore: continues an unfinished run, by default with its recorded command. */
#include "restore/command_line.h"
#include "restore/supervise.h"

static const char help[] =
    "Usage: pkft-restore [--name NAME] [--epoch EPOCH] [DIR] [-- COMMAND [ARGUMENT...]]\n"
    "\n"
    "Continues the unfinished run in DIR (default: PKFT_DIR, or ./pkft-log). It starts\n"
    "the recorded command in the recorded working directory, or COMMAND in this one.\n"
    "The program's GPU work up to the epoch is skipped, and its memory is put back.\n"
    "\n"
    "  --name NAME     which run: its name, or NAME.N as pkft-inspect lists it\n"
    "                  (default: PKFT_NAME, or the only unfinished run)\n"
    "  --epoch EPOCH   where to continue from (default: the newest restorable epoch);\n"
    "                  not for a run with several unfinished members\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  pkft-restore\n"
    "  pkft-restore --name train --epoch 12 /scratch/logs\n"
    "  pkft-restore -- /new/place/python generate.py\n"
    "\n"
    "Ends with the program's status, or 64 usage, 65 damaged log, 66 nothing to restore,\n"
    "69 cannot be restored here, 74 I/O error, 75 log in use, 76 diverged, 126 or 127\n"
    "not started. A restore that fails can be run again.\n";

static int restore(const struct command_line *line, int *exit_status, struct error *error)
{
    struct run_filter filter = {
        .dir = line->operand_count ? line->operands[0] : line->settings.dir,
        .name = line->name ? line->name : line->settings.name,
        .name_may_be_id = true,
    };
    struct choice choice = {0};
    int status = choose(&filter, line->epoch, &choice, error);
    if (status == 0)
        status = supervise_resume(&choice, line->command, exit_status, error);
    choice_release(&choice);
    return status;
}

int main(int argc, char **argv)
{
    static const struct tool tool = {.name = "pkft-restore",
                                     .help = help,
                                     .options = OPTION_NAME | OPTION_EPOCH,
                                     .max_operands = 1,
                                     .takes_command = true,
                                     .act = restore};
    return tool_main(&tool, argc, argv);
}
