/* pkft-inspect: says what a log directory holds and whether it is sound. It never writes there. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "restore/command_line.h"
#include "restore/inspect/report.h"
#include "restore/text.h"

static const char help[] =
    "Usage: pkft-inspect [list|show|verify] [--json] [--name NAME] [--epoch EPOCH] [DIR]\n"
    "\n"
    "Reads the runs in DIR (default: PKFT_DIR, or ./pkft-log), whether they are running,\n"
    "unfinished or finished. It never writes to them.\n"
    "\n"
    "  list            one line for each run (the default)\n"
    "  show            one run: its members, kernels, branches and epochs\n"
    "  verify          check every checksum and digest of each run\n"
    "\n"
    "  --json          print JSON, with nothing left out\n"
    "  --name NAME     only this run: its name, or NAME.N as list prints it\n"
    "                  (default: PKFT_NAME)\n"
    "  --epoch EPOCH   with show: also list this epoch's extents\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  pkft-inspect\n"
    "  pkft-inspect show --name train --epoch 12 /scratch/logs\n"
    "  pkft-inspect verify --json\n"
    "\n"
    "Ends with 0, or 64 usage, 65 damaged log, 66 no such run or epoch, 69 log of a\n"
    "newer format, 74 I/O error.\n";

struct inspection {
    const struct command_line *line;
    const struct report_format *format;
    struct run_filter filter;
    struct runs runs;
    struct view view;
};

static int list(struct inspection *inspection, struct error *error)
{
    struct view *view = &inspection->view;
    if (view->run_count == 0 && !inspection->line->json) {
        runs_explain_none(&inspection->runs, &inspection->filter, error);
        tell("%s", error->text);
    }
    for (size_t i = 0; i < view->run_count; i++)
        if (view_problem(&view->runs[i], error) < 0)
            tell("%s", error->text);
    return inspection->format->list(view);
}

static int show(struct inspection *inspection, struct error *error)
{
    if (inspection->view.run_count == 0)
        return runs_explain_none(&inspection->runs, &inspection->filter, error);
    if (inspection->view.run_count > 1)
        return runs_refuse_several(&inspection->runs, &inspection->filter, "--name", error);

    struct run_view *run = &inspection->view.runs[0];
    uint64_t epoch = inspection->line->epoch;
    int status = epoch ? view_read_extents(run, epoch, error) : 0;
    if (status == 0)
        status = inspection->format->show(run);
    return status < 0 ? status : view_problem(run, error);
}

static int verify(struct inspection *inspection, struct error *error)
{
    struct view *view = &inspection->view;
    if (view->run_count == 0)
        return runs_explain_none(&inspection->runs, &inspection->filter, error);

    view_verify(view);
    int status = inspection->format->verify(view);
    for (size_t i = 0; status == 0 && i < view->run_count; i++)
        status = view_problem(&view->runs[i], error);
    return status;
}

/* The first is the default. */
static const struct verb {
    const char *name;
    int (*act)(struct inspection *inspection, struct error *error);
    bool takes_epoch;
} verbs[] = {
    {"list", list, false},
    {"show", show, true},
    {"verify", verify, false},
};

static const struct verb *find_verb(const char *word)
{
    for (size_t i = 0; word && i < COUNT_OF(verbs); i++)
        if (strcmp(word, verbs[i].name) == 0)
            return &verbs[i];
    return NULL;
}

/* A misspelt verb must not pass for a directory with no runs. */
static int read_operands(const struct command_line *line, const struct verb **verb,
                         const char **dir, struct error *error)
{
    const char *first = line->operands[0];
    const struct verb *named = find_verb(first);
    const char *given_dir = line->operands[named != NULL];
    *verb = named ? named : &verbs[0];
    *dir = given_dir ? given_dir : line->settings.dir;

    if (first && !named && line->operand_count > 1)
        return USAGE_ERROR(error, "\"%s\" is not list, show or verify", first);
    if (first && !named && access(first, F_OK) < 0)
        return USAGE_ERROR(error, "\"%s\" is not list, show, verify or a directory", first);
    if (line->epoch && !(*verb)->takes_epoch)
        return USAGE_ERROR(error, "--epoch goes with show, not with %s", (*verb)->name);
    return 0;
}

static int inspect(const struct command_line *line, int *exit_status, struct error *error)
{
    struct inspection inspection = {
        .line = line,
        .format = line->json ? &report_json : &report_text,
        .filter = {.name = line->name ? line->name : line->settings.name, .name_may_be_id = true},
    };
    const struct verb *verb;
    int status = read_operands(line, &verb, &inspection.filter.dir, error);
    if (status == 0)
        status = runs_read(&inspection.runs, &inspection.filter, error);
    if (status == 0)
        status = view_open(&inspection.view, &inspection.runs);
    if (status == 0)
        status = verb->act(&inspection, error);
    view_close(&inspection.view);
    runs_release(&inspection.runs);
    *exit_status = 0;
    return status;
}

int main(int argc, char **argv)
{
    static const struct tool tool = {.name = "pkft-inspect",
                                     .help = help,
                                     .options = OPTION_NAME | OPTION_EPOCH | OPTION_JSON,
                                     .max_operands = 2,
                                     .act = inspect};
    return tool_main(&tool, argc, argv);
}
