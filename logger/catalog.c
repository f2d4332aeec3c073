/* Lists a log directory: its runs, and their members. */
#include "logger/catalog.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/folder.h"
#include "logger/member.h"
#include "logger/process.h"
#include "logger/reader.h"
#include "logger/run_name.h"
#include "logger/run_record.h"

struct run_listing {
    const char *dir;
    ARRAY(struct catalog_run) runs;
};

struct member_listing {
    const char *run_folder;
    ARRAY(struct catalog_member) members;
};

static bool is_folder(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

static void release_run(struct catalog_run *run)
{
    for (size_t i = 0; i < run->member_count; i++) {
        free(run->members[i].name);
        free(run->members[i].folder);
    }
    free(run->members);
    free(run->settings);
    free(run->working_directory);
    free(run->command);
    free(run->leader);
    free(run->folder);
    free(run->name);
}

static int add_member(void *context, const char *name, struct error *error)
{
    struct member_listing *listing = context;
    char folder[PATH_MAX];
    int status = path_format(folder, error, "%s/%s", listing->run_folder, name);
    if (status < 0 || !is_folder(folder))
        return status;
    if (ARRAY_RESERVE(&listing->members, listing->members.count + 1) < 0)
        return path_error(error, -ENOMEM, "read", folder);

    struct catalog_member *member = &listing->members.items[listing->members.count++];
    *member = (struct catalog_member){.name = strdup(name), .folder = strdup(folder)};
    if (!member->name || !member->folder)
        return path_error(error, -ENOMEM, "read", folder);
    return catalog_member_status(folder, &member->status, error);
}

static enum member_state state_of_run(const struct catalog_run *run)
{
    enum member_state state = run->member_count ? MEMBER_FINISHED : MEMBER_UNFINISHED;
    for (size_t i = 0; i < run->member_count && state != MEMBER_RUNNING; i++)
        if (run->members[i].status.state != MEMBER_FINISHED)
            state = run->members[i].status.state;
    /* Read after the members, since a daemon makes this mark before its member's. */
    return state == MEMBER_FINISHED && run_is_held_open(run->folder) ? MEMBER_UNFINISHED : state;
}

/* One run that cannot be read, perhaps another user's, must not hide the rest. */
static void read_members(struct catalog_run *run)
{
    struct member_listing listing = {.run_folder = run->folder};
    struct error problem;
    int status = folder_visit(run->folder, add_member, &listing, &problem);
    run->members = listing.members.items;
    run->member_count = listing.members.count;
    run->state = state_of_run(run);
    if (status < 0) {
        run->problem_code = status;
        run->problem = problem;
    }
}

static void read_record(struct catalog_run *run)
{
    struct run_record record = {0};
    if (run->problem_code == 0)
        run->problem_code = run_record_read(run->folder, &record, &run->problem);
    run->start_wall_ns = record.start_wall_ns;
    run->record_is_private = record.is_private;
    run->command = record.command ? record.command : strings_split("", 0, "");
    run->settings = record.environment ? record.environment : strings_split("", 0, "");
    run->working_directory = record.working_directory ? record.working_directory : strdup("");
    run->leader = record.leader ? record.leader : strdup("");
}

static bool has_segments(const struct catalog_run *run)
{
    segment_names names = {0};
    for (size_t i = 0; i < run->member_count && names.count == 0; i++)
        folder_list_segments(run->members[i].folder, &names, NULL);
    free(names.items);
    return names.count > 0;
}

/* A folder with no record is a damaged run if it holds segments, and otherwise not ours. */
static bool accept_as_run(struct catalog_run *run)
{
    if (run->problem_code != -ENOENT)
        return true;
    run->problem_code = error_set(&run->problem, -EBADMSG, "%s/%s is damaged: the file is missing",
                                  run->folder, RUN_RECORD_FILE);
    return has_segments(run);
}

static int read_run(struct catalog_run *run, const char *name, const char *folder,
                    struct error *error)
{
    run->name = strdup(name);
    run->folder = strdup(folder);
    if (run->folder) {
        read_members(run);
        read_record(run);
    }
    bool whole = run->name && run->leader && run->command && run->settings &&
                 run->working_directory && run->problem_code != -ENOMEM;
    return whole ? 0 : path_error(error, -ENOMEM, "read", folder);
}

static int add_run(void *context, const char *folder_name, struct error *error)
{
    struct run_listing *listing = context;
    char name[RUN_NAME_BYTES], folder[PATH_MAX];
    uint64_t ordinal;
    if (!run_folder_parse(folder_name, name, &ordinal))
        return 0;
    int status = path_format(folder, error, "%s/%s", listing->dir, folder_name);
    if (status < 0 || !is_folder(folder))
        return status;
    if (ARRAY_RESERVE(&listing->runs, listing->runs.count + 1) < 0)
        return path_error(error, -ENOMEM, "read", folder);

    struct catalog_run *run = &listing->runs.items[listing->runs.count];
    *run = (struct catalog_run){.ordinal = ordinal};
    status = read_run(run, name, folder, error);
    if (status == 0 && accept_as_run(run))
        listing->runs.count++;
    else
        release_run(run);
    return status;
}

static int compare_runs(const void *left, const void *right)
{
    const struct catalog_run *a = left, *b = right;
    int by_name = strverscmp(a->name, b->name);
    return by_name ? by_name : (a->ordinal > b->ordinal) - (a->ordinal < b->ordinal);
}

int catalog_read(const char *dir, struct catalog *catalog, struct error *error)
{
    char absolute[PATH_MAX];
    *catalog = (struct catalog){0};
    if (!realpath(dir, absolute))
        return errno == ENOENT ? 0 : path_error(error, -errno, "read", dir);

    struct run_listing listing = {.dir = absolute};
    int status = folder_visit(absolute, add_run, &listing, error);
    *catalog = (struct catalog){listing.runs.items, listing.runs.count};
    if (status < 0)
        catalog_release(catalog);
    else if (catalog->runs)
        qsort(catalog->runs, catalog->run_count, sizeof *catalog->runs, compare_runs);
    return status;
}

void catalog_release(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->run_count; i++)
        release_run(&catalog->runs[i]);
    free(catalog->runs);
    *catalog = (struct catalog){0};
}

bool catalog_is_run_folder(const char *folder)
{
    char name[RUN_NAME_BYTES], record[PATH_MAX];
    uint64_t ordinal;
    return run_folder_parse(strrchr(folder, '/') + 1, name, &ordinal) &&
           path_format(record, NULL, "%s/" RUN_RECORD_FILE, folder) == 0 &&
           access(record, F_OK) == 0;
}

bool catalog_members_have_finished(const struct catalog_run *run)
{
    for (size_t i = 0; i < run->member_count; i++)
        if (run->members[i].status.state != MEMBER_FINISHED)
            return false;
    return true;
}

void catalog_describe_run(const struct catalog_run *run, struct log_branch_info *info)
{
    *info = (struct log_branch_info){0};
    for (size_t i = 0; i < run->member_count && !info->mode; i++) {
        struct log *log = NULL;
        size_t count = 0;
        const struct log_branch *branches =
            log_open(run->members[i].folder, &log, NULL) == 0 ? log_branches(log, &count) : NULL;
        if (count)
            *info = branches[count - 1].info;
        log_close(log);
    }
}
