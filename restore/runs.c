/* Filters the catalog by name, and waits for runs whose programs have just died. */
#include "restore/runs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "logger/identity.h"
#include "restore/folder.h"
#include "restore/text.h"

/* A program that was killed a moment ago counts as alive until the kernel has torn it down. */
#define DYING_NS (2 * SECOND)
#define DRAIN_NS (60 * SECOND)
#define POLL_NS (20 * MILLISECOND)

const char *run_id(const struct catalog_run *run)
{
    return strrchr(run->folder, '/') + 1;
}

/* enum log_mode, or 0 if no member has begun a branch. */
static uint32_t mode_of(const struct catalog_run *run)
{
    struct log_branch_info info;
    catalog_describe_run(run, &info);
    return info.mode;
}

bool run_is_of_regions(const struct catalog_run *run)
{
    return mode_of(run) == LOG_MODE_REGIONS;
}

/* Ranks hold their locks from pkft_open on, which may be long before their first branch. */
bool run_is_shared_by_ranks(const struct catalog_run *run)
{
    return identity_rank(environ) && run->state == MEMBER_RUNNING &&
           mode_of(run) != LOG_MODE_REPLAY;
}

const char *state_name(enum member_state state)
{
    static const char *const names[] = {[MEMBER_UNFINISHED] = "unfinished",
                                        [MEMBER_FINISHED] = "finished",
                                        [MEMBER_RUNNING] = "running"};
    return names[state];
}

static bool spells_id(const char *text, const char *id)
{
    size_t length = strlen(id);
    return strncmp(text, id, length) == 0 && (!text[length] || strcmp(text + length, "/") == 0);
}

static bool passes(const struct run_filter *filter, const struct catalog_run *run)
{
    return !filter->name || strcmp(filter->name, run->name) == 0 ||
           (filter->name_may_be_id && spells_id(filter->name, run_id(run)));
}

int runs_read(struct runs *runs, const struct run_filter *filter, struct error *error)
{
    runs_release(runs);
    int status = folder_make_absolute(filter->dir, runs->dir, error);
    if (status == 0)
        status = catalog_read(runs->dir, &runs->catalog, error);
    if (status == -ENOTDIR)
        return error_set(error, -EINVAL, "%s is not a directory; give the one that holds the runs",
                         runs->dir);
    for (size_t i = 0; status == 0 && i < runs->catalog.run_count; i++)
        if (passes(filter, &runs->catalog.runs[i]))
            status = ARRAY_PUSH(&runs->matches, &runs->catalog.runs[i]);
    return status;
}

void runs_release(struct runs *runs)
{
    catalog_release(&runs->catalog);
    free(runs->matches.items);
    *runs = (struct runs){0};
}

static bool is_worth_waiting_for(const struct member_status *status, uint64_t waited_ns)
{
    return status->state == MEMBER_RUNNING &&
           waited_ns < (status->program_alive ? DYING_NS : DRAIN_NS);
}

static int settle(const struct catalog_member *member, uint64_t start_ns, struct error *error)
{
    struct member_status status = member->status;
    bool told = false;
    for (uint64_t waited; is_worth_waiting_for(&status, waited = clock_now_ns() - start_ns);) {
        if (waited >= DYING_NS && !told) {
            tell("waiting for pkft-logd (pid %d) to finish writing %s", status.daemon_pid,
                 member->folder);
            told = true;
        }
        clock_sleep_ns(POLL_NS);
        int result = catalog_member_status(member->folder, &status, error);
        if (result < 0)
            return result;
    }
    return 0;
}

int runs_read_settled(struct runs *runs, const struct run_filter *filter, struct error *error)
{
    uint64_t start_ns = clock_now_ns();
    bool any_running = false;
    int status = runs_read(runs, filter, error);
    for (size_t i = 0; status == 0 && i < runs->matches.count; i++) {
        const struct catalog_run *run = runs->matches.items[i];
        any_running |= run->state == MEMBER_RUNNING;
        for (size_t m = 0; status == 0 && m < run->member_count; m++)
            status = settle(&run->members[m], start_ns, error);
    }
    return status == 0 && any_running ? runs_read(runs, filter, error) : status;
}

int runs_explain_none(const struct runs *runs, const struct run_filter *filter, struct error *error)
{
    if (runs->catalog.run_count > 0)
        return error_set(error, -ENOENT, "%s has no run named %s; pkft-inspect list names its runs",
                         runs->dir, filter->name);
    if (catalog_is_run_folder(runs->dir))
        return error_set(error, -ENOENT,
                         "%s is one run; give the directory that holds it, and --name %s",
                         runs->dir, strrchr(runs->dir, '/') + 1);
    return error_set(error, -ENOENT,
                     "%s %s; give the directory that was the program's PKFT_DIR (a run's name "
                     "goes after --name), or start a run with pkft-run",
                     runs->dir, access(runs->dir, F_OK) == 0 ? "holds no run" : "does not exist");
}

int runs_refuse_several(const struct runs *runs, const struct run_filter *filter,
                        const char *option, struct error *error)
{
    tell("several runs in %s could be meant:", runs->dir);
    for (size_t i = 0; i < runs->matches.count; i++) {
        const struct catalog_run *run = runs->matches.items[i];
        bool id_is_a_name_too = filter->name && strcmp(filter->name, run_id(run)) == 0;
        struct buffer command = {0};
        text_append_command(&command, run->command);
        tell("  %s%s (%s): %s", run_id(run), id_is_a_name_too ? "/" : "", state_name(run->state),
             command.failed ? "" : command.bytes);
        buffer_release(&command);
    }
    return error_set(error, -EINVAL, "choose one of them with %s", option);
}
