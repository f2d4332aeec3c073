/* pkft-inspect: says what a log directory holds and whether it is sound. It never writes there. */
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/util.h"
#include "restore/inspect/pick.h"
#include "restore/inspect/report.h"
#include "restore/inspect/verbs.h"
#include "restore/text.h"

#define VERB_NAMES "list, status, show, verify, diff, dump or map"
#define TAKES(option) (1U << ASK_##option)

enum {
    EXIT_NOT_PROTECTED = 1 /* what a container's health check expects */
};

static const char help[] =
    "Usage: pkft-inspect [list|status|show|verify|diff|dump|map] [OPTION...] [DIR]\n"
    "\n"
    "Reads the runs in DIR (default: PKFT_DIR, or ./pkft-log), whether they are running,\n"
    "unfinished or finished. It never writes to them.\n"
    "\n"
    "Commands:\n"
    "  list              one line for each run (the default)\n"
    "  status            whether each job is protected now, and what that costs\n"
    "  show              one run: its members, regions, kernels, branches and epochs\n"
    "  verify            check every checksum and digest of each run\n"
    "  diff              the pages that differ between two epochs\n"
    "  dump              the bytes of an extent or a region at any epoch\n"
    "  map               which pages changed when, as a heat map\n"
    "\n"
    "Options:\n"
    "  --json            print JSON, with nothing left out\n"
    "  --dir DIR         the same as DIR\n"
    "  --name NAME       only this run: its name, or NAME.N as list prints it\n"
    "                    (default: PKFT_NAME)\n"
    "  --max-age TIME    status: end with 1 unless protected by an epoch this young\n"
    "  --prometheus      status: print Prometheus's text format\n"
    "  --quick           verify: check only headers, commits and tables, not pages\n"
    "  --epoch EPOCH     show: also list its extents; dump: read it (default: the one\n"
    "                    that a restore would take)\n"
    "  --step STEP       the same, by the program's step in regions mode\n"
    "  --member MEMBER   diff, dump, map: which member, if the run has several\n"
    "  --from EPOCH      diff, map: the first epoch (default: the last one's parent; the\n"
    "                    oldest)\n"
    "  --to EPOCH        diff, map: the last epoch (default: the newest)\n"
    "  --extent ID       diff, dump, map: only this extent\n"
    "  --region NAME     the same, by its name in regions mode\n"
    "  --offset SIZE     dump: start here\n"
    "  --length SIZE     dump: take this much\n"
    "  --output FILE     dump: write here, not to standard output\n"
    "  --format FORMAT   dump: hex, raw, npy or safetensors (default: by FILE's suffix)\n"
    "  --dtype DTYPE     dump: float32, bf16, int8... (default: by the region's tag)\n"
    "  --shape SHAPE     dump: such as 512,2,128 or -1x128 (default: by the tag)\n"
    "  --html FILE       map: write one self-contained page, with sizes and stalls too\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  pkft-inspect status --max-age 5min\n"
    "  pkft-inspect show --name train --epoch 12 /scratch/logs\n"
    "  pkft-inspect verify --json\n"
    "  pkft-inspect diff --from 11 --to 12\n"
    "  pkft-inspect dump --extent 9 --dtype float32 --shape 512,2,128 --output kv.npy\n"
    "  pkft-inspect map --html map.html\n"
    "\n"
    "Ends with 0, or 1 not protected (with --max-age), 64 usage, 65 damaged log, 66 no\n"
    "such run, epoch or extent, 69 log of a newer format, 74 I/O error.\n";

struct inspection {
    const struct verb *verb;
    struct request request;
    const struct report_format *format;
    struct run_filter filter;
    struct runs runs;
    struct view view;
    int exit_status;
};

struct verb {
    const char *name;
    int (*act)(struct inspection *inspection, struct error *error);
    member_verb *act_on_member;
    unsigned options;
};

static int list(struct inspection *inspection, struct error *error)
{
    struct view *view = &inspection->view;
    if (view->run_count == 0 && !inspection->request.json) {
        runs_explain_none(&inspection->runs, &inspection->filter, error);
        tell("%s", error->text);
    }
    for (size_t i = 0; i < view->run_count; i++)
        if (view_problem(&view->runs[i], error) < 0)
            tell("%s", error->text);
    return inspection->format->list(view);
}

/* A scrape goes on when no run has begun, and a probe has one code for every kind of "no". */
static int report_status(struct inspection *inspection, struct error *error)
{
    const struct request *request = &inspection->request;
    bool is_probe = request->texts[ASK_MAX_AGE], is_good;
    if (inspection->view.run_count == 0) {
        int none = runs_explain_none(&inspection->runs, &inspection->filter, error);
        if (!is_probe && !request->texts[ASK_PROMETHEUS])
            return none;
        tell("%s", error->text);
    }
    int status = status_print(&inspection->view, request, &is_good);
    inspection->exit_status = is_probe && !is_good ? EXIT_NOT_PROTECTED : 0;
    return status;
}

static int need_one_run(const struct inspection *inspection, struct error *error)
{
    if (inspection->view.run_count == 0)
        return runs_explain_none(&inspection->runs, &inspection->filter, error);
    if (inspection->view.run_count > 1)
        return runs_refuse_several(&inspection->runs, &inspection->filter, "--name", error);
    return 0;
}

static int show(struct inspection *inspection, struct error *error)
{
    struct run_view *run = &inspection->view.runs[0];
    int status = need_one_run(inspection, error);
    if (status == 0)
        status = pick_details(run, &inspection->request, error);
    if (status == 0)
        status = inspection->format->show(run);
    return status < 0 ? status : view_problem(run, error);
}

static int verify(struct inspection *inspection, struct error *error)
{
    struct view *view = &inspection->view;
    if (view->run_count == 0)
        return runs_explain_none(&inspection->runs, &inspection->filter, error);

    view_verify(view, inspection->request.texts[ASK_QUICK]);
    int status = inspection->format->verify(view);
    for (size_t i = 0; status == 0 && i < view->run_count; i++)
        status = view_problem(&view->runs[i], error);
    return status;
}

static int on_member(struct inspection *inspection, struct error *error)
{
    const struct member_view *member = NULL;
    int status = need_one_run(inspection, error);
    if (status == 0)
        status = pick_member(&inspection->view.runs[0], &inspection->request, &member, error);
    return status < 0 ? status
                      : inspection->verb->act_on_member(member, &inspection->request, error);
}

#define PLACE (TAKES(MEMBER) | TAKES(EXTENT) | TAKES(REGION))
#define ENCODING (TAKES(FORMAT) | TAKES(DTYPE) | TAKES(SHAPE) | TAKES(OUTPUT))

/* The first is the default. */
static const struct verb verbs[] = {
    {"list", list, NULL, 0},
    {"status", report_status, NULL, TAKES(MAX_AGE) | TAKES(PROMETHEUS)},
    {"show", show, NULL, TAKES(STEP)},
    {"verify", verify, NULL, TAKES(QUICK)},
    {"diff", on_member, diff_member, PLACE | TAKES(FROM) | TAKES(TO)},
    {"dump", on_member, dump_member,
     PLACE | ENCODING | TAKES(STEP) | TAKES(OFFSET) | TAKES(LENGTH)},
    {"map", on_member, map_member, PLACE | TAKES(FROM) | TAKES(TO) | TAKES(HTML)},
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
                         struct run_filter *filter, struct error *error)
{
    const char *first = line->operands[0];
    const struct verb *named = find_verb(first);
    *verb = named ? named : &verbs[0];

    if (first && !named && line->operand_count > 1)
        return USAGE_ERROR(error, "\"%s\" is not " VERB_NAMES, first);
    if (first && !named && access(first, F_OK) < 0)
        return USAGE_ERROR(error, "\"%s\" is not " VERB_NAMES ", nor a directory", first);
    return command_line_filter(line, line->operands[named != NULL], filter, error);
}

static int inspect(const struct command_line *line, int *exit_status, struct error *error)
{
    struct inspection inspection = {.format = line->json ? &report_json : &report_text};
    int status = read_operands(line, &inspection.verb, &inspection.filter, error);
    if (status == 0)
        status = request_read(&inspection.request, line, inspection.verb->name,
                              inspection.verb->options, error);
    if (status == 0)
        status = runs_read(&inspection.runs, &inspection.filter, error);
    if (status == 0)
        status = view_open(&inspection.view, &inspection.runs);
    if (status == 0)
        status = inspection.verb->act(&inspection, error);
    view_close(&inspection.view);
    runs_release(&inspection.runs);
    *exit_status = inspection.exit_status;
    return status == -ENOMEM ? error_no_memory(error) : status;
}

/* An open log holds its files, so that compaction takes nothing from under it. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int main(int argc, char **argv)
{
    static const struct tool tool = {.name = "pkft-inspect",
                                     .help = help,
                                     .options = OPTION_EPOCH | OPTION_JSON,
                                     .own_options = inspect_options,
                                     .own_option_count = ASK_COUNT,
                                     .max_operands = 2,
                                     .act = inspect};
    allow_many_files();
    return tool_main(&tool, argc, argv);
}
