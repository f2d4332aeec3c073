/* pkft-run: runs a command under protection, resuming its unfinished run if there is one. */
#include <errno.h>
#include <unistd.h>

#include "restore/command_line.h"
#include "restore/supervise.h"
#include "restore/text.h"

static const char help[] =
    "Usage: pkft-run [--dir DIR] [--name NAME] -- COMMAND [ARGUMENT...]\n"
    "\n"
    "Runs a CUDA program and keeps its GPU state safe. If a run of the same name was\n"
    "left unfinished, it is resumed from its newest restorable epoch.\n"
    "\n"
    "  --dir DIR     where runs are kept (default: PKFT_DIR, or ./pkft-log)\n"
    "  --name NAME   the run's name (default: PKFT_NAME, or one made from the command,\n"
    "                the working directory and any Slurm job)\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  pkft-run -- python generate.py      start; after a crash, the same line resumes\n"
    "  PKFT_INTERVAL=10s pkft-run --dir /scratch/logs --name train -- ./train\n"
    "\n"
    "Ends with the program's status, or 64 usage, 65 damaged log, 69 cannot be\n"
    "restored here, 74 I/O error, 75 log in use, 76 diverged, 126 or 127 not started.\n";

static int name_run(const struct command_line *line, char derived[RUN_NAME_BYTES],
                    const char **name, struct error *error)
{
    *name = line->name ? line->name : line->settings.name;
    if (*name)
        return catalog_check_name(*name, error);

    char directory[PATH_MAX];
    if (!getcwd(directory, sizeof directory))
        return error_set(error, -EIO, "cannot find the working directory: %m; give --name");
    catalog_default_name(line->command, directory, environ, derived);
    *name = derived;
    return 0;
}

static int run(const struct command_line *line, int *exit_status, struct error *error)
{
    if (!line->command)
        return USAGE_ERROR(error, "give the command to run after \"--\"");

    char derived[RUN_NAME_BYTES];
    struct run_filter filter = {.dir = line->dir ? line->dir : line->settings.dir};
    int status = name_run(line, derived, &filter.name, error);
    if (status < 0)
        return status;

    struct choice choice = {0};
    status = choose(&filter, 0, &choice, error);
    if (status == 0) {
        status = supervise_resume(&choice, line->command, exit_status, error);
    } else if (status == -ENOENT) {
        if (choice.run)
            tell("%s; starting a new run", error->text);
        status = supervise_new(choice.runs.dir, filter.name, line->command, exit_status, error);
    }
    choice_release(&choice);
    return status;
}

int main(int argc, char **argv)
{
    static const struct tool tool = {.name = "pkft-run",
                                     .help = help,
                                     .options = OPTION_DIR | OPTION_NAME,
                                     .takes_command = true,
                                     .act = run};
    return tool_main(&tool, argc, argv);
}
