/* pkft-ctl: takes an epoch now, or frees disk space. */
#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/util.h"
#include "logger/prune.h"
#include "logger/request.h"
#include "restore/command_line.h"
#include "restore/cuts.h"
#include "restore/folder.h"
#include "restore/runs.h"
#include "restore/text.h"

#define DEFAULT_TIMEOUT_NS (60 * SECOND)

static const char help[] =
    "Usage: pkft-ctl cut|prune [OPTION...] [DIR]\n"
    "\n"
    "Acts on the run in DIR (default: PKFT_DIR, or ./pkft-log).\n"
    "\n"
    "  cut     takes an epoch of a running program now, and waits until it is durable\n"
    "  prune   frees the space of older epochs, whether or not the run is running; the\n"
    "          newest restorable epoch always stays\n"
    "\n"
    "  --dir DIR        the same as DIR\n"
    "  --name NAME      which run: its name, or NAME.N as pkft-inspect lists it\n"
    "                   (default: PKFT_NAME, or the only one that could be meant)\n"
    "  --all            every run that could be meant\n"
    "  --keep N         prune: how many epochs stay of a run that is not running\n"
    "                   (default: the PKFT_KEEP that it ran with)\n"
    "  --timeout TIME   how long to wait for a running program (default 60s)\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  pkft-ctl cut --name train\n"
    "  pkft-ctl prune --all --keep 1 /scratch/logs\n"
    "\n"
    "Ends with 0, or 64 usage, 65 damaged log, 66 no such run or none running,\n"
    "69 the program takes no cuts, 74 I/O error or no answer in time, 75 log in use.\n";

enum own {
    ALL,
    KEEP,
    TIMEOUT
};

static const struct own_option own_options[] = {
    [ALL] = {"all", false}, [KEEP] = {"keep", true}, [TIMEOUT] = {"timeout", true}};

struct order {
    const struct verb *verb;
    uint64_t keep, timeout_ns;
};

static void report_cut(const char *member, uint64_t epoch, const char *problem)
{
    if (problem)
        tell("no epoch of %s: %s", member, problem);
    else
        print_line("%s: epoch %" PRIu64 " is durable", member, epoch);
}

static int cut(const struct catalog_run *run, const struct order *order, struct error *error)
{
    if (run_is_of_regions(run))
        return error_set(error, -ENOTSUP,
                         "run %s is in regions mode, where only the program's pkft_commit cuts",
                         run_id(run));
    int status =
        cuts_take(run, &(struct cut_wait){.limit_ns = order->timeout_ns, .report = report_cut});
    return status < 0 ? error_set(error, status, "run %s was not cut whole", run_id(run)) : 0;
}

static int prune_one(const struct catalog_member *member, const struct order *order,
                     struct error *error)
{
    if (member->status.state == MEMBER_RUNNING) {
        if (order->keep)
            tell("%s is running, so it keeps as many epochs as its PKFT_KEEP says", member->name);
        int status = request_send(member->folder, REQUEST_PRUNE, order->timeout_ns, error);
        if (status != -ESRCH)
            return status;
    }
    return prune_member(storage_pwrite(), member->folder, order->keep, error);
}

static int prune(const struct catalog_run *run, const struct order *order, struct error *error)
{
    uint64_t before = folder_disk_bytes(run->folder);
    int status = 0;
    for (size_t i = 0; status == 0 && i < run->member_count; i++)
        status = prune_one(&run->members[i], order, error);
    uint64_t after = folder_disk_bytes(run->folder);
    if (status == 0)
        print_line("%s: freed %s, %s left", run_id(run),
                   format_size(before - min_u64(before, after)).text, format_size(after).text);
    return status;
}

static const struct verb {
    const char *word;
    bool needs_program;
    int (*act)(const struct catalog_run *run, const struct order *order, struct error *error);
} verbs[] = {{"cut", true, cut}, {"prune", false, prune}};

static int read_order(const struct command_line *line, struct order *order, struct error *error)
{
    const char *keep = line->own[KEEP], *timeout = line->own[TIMEOUT];
    *order = (struct order){.timeout_ns = DEFAULT_TIMEOUT_NS};
    for (size_t i = 0; line->operand_count && i < COUNT_OF(verbs); i++)
        if (strcmp(line->operands[0], verbs[i].word) == 0)
            order->verb = &verbs[i];
    if (!order->verb) {
        USAGE_ERROR(error, "give cut or prune first");
        return -EINVAL;
    }
    if (keep && order->verb->act != prune)
        return USAGE_ERROR(error, "--keep goes with prune");
    if (keep && (parse_count(keep, &order->keep) < 0 || order->keep == 0))
        return USAGE_ERROR(error, "--keep needs a whole number from 1, not \"%s\"", keep);
    if (timeout && parse_duration(timeout, &order->timeout_ns) < 0)
        return USAGE_ERROR(error, "--timeout needs a time, such as 5min, not \"%s\"", timeout);
    return 0;
}

static int keep_running(struct runs *runs, struct error *error)
{
    size_t matched = runs->matches.count;
    runs->matches.count = 0;
    for (size_t i = 0; i < matched; i++)
        if (runs->matches.items[i]->state == MEMBER_RUNNING)
            runs->matches.items[runs->matches.count++] = runs->matches.items[i];
    if (runs->matches.count)
        return 0;
    return error_set(error, -ENOENT,
                     "no such run is running in %s; pkft-inspect list gives each run's state",
                     runs->dir);
}

static int find_runs(const struct command_line *line, const struct verb *verb, struct runs *runs,
                     struct error *error)
{
    struct run_filter filter;
    int status = command_line_filter(line, line->operands[1], &filter, error)
                     ?: runs_read(runs, &filter, error);
    if (status == 0 && runs->matches.count == 0)
        status = runs_explain_none(runs, &filter, error);
    if (status == 0 && verb->needs_program)
        status = keep_running(runs, error);
    if (status == 0 && runs->matches.count > 1 && !line->own[ALL])
        status = runs_refuse_several(runs, &filter, "--name, or give --all", error);
    return status;
}

/* One run's failure does not keep the others from their turn; the last gives the code. */
static int act_on_each(const struct runs *runs, const struct order *order, struct error *error)
{
    int status = 0;
    for (size_t i = 0; i < runs->matches.count; i++) {
        const struct catalog_run *run = runs->matches.items[i];
        struct error problem = run->problem;
        int result = run->problem_code ?: order->verb->act(run, order, &problem);
        if (result < 0 && status < 0)
            tell("%s", error->text);
        if (result < 0)
            status = error_set(error, result, "%s", problem.text);
    }
    return status;
}

static int control(const struct command_line *line, int *exit_status, struct error *error)
{
    struct order order;
    struct runs runs = {0};
    int status = read_order(line, &order, error)
        ?: find_runs(line, order.verb, &runs, error) ?: act_on_each(&runs, &order, error);
    runs_release(&runs);
    *exit_status = 0;
    return status;
}

int main(int argc, char **argv)
{
    static const struct tool tool = {.name = "pkft-ctl",
                                     .help = help,
                                     .own_options = own_options,
                                     .own_option_count = COUNT_OF(own_options),
                                     .max_operands = 2,
                                     .act = control};
    return tool_main(&tool, argc, argv);
}
