/* Creates runs and members without a lock: a run appears whole by one rename, a member by one
 * mkdir, and whoever loses a race looks again. */
#include "logger/enrol.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"
#include "logger/folder.h"
#include "logger/member.h"
#include "logger/run_name.h"

enum {
    MAX_ATTEMPTS = 100000
};

struct run_search {
    const struct enrolment *enrolment;
    uint64_t highest_ordinal;
    char own_folder[PATH_MAX]; /* of the run with the same leader, or "" */
};

/* Whoever made one that exists may not have synced its name. No process of this user can have made
 * one in a folder that it may not write. */
static int make_one_folder(struct storage *storage, const char *path, const char *parent,
                           struct error *error)
{
    if (access(path, F_OK) == 0)
        return access(parent, R_OK | W_OK) == 0 ? storage_sync_path(storage, parent, error) : 0;
    int status = storage->make_folder(storage, path);
    if (status < 0 && status != -EEXIST)
        return path_error(error, status, "create", path);
    return storage_sync_path(storage, parent, error);
}

int enrol_make_folders(struct storage *storage, const char *dir, struct error *error)
{
    char parent[PATH_MAX] = "/", path[PATH_MAX];
    int status = 0;
    for (const char *end = dir; status == 0 && *end;) {
        end = strchrnul(end + 1, '/');
        status = path_format(path, error, "%.*s", (int)(end - dir), dir);
        if (status == 0)
            status = make_one_folder(storage, path, parent, error);
        memcpy(parent, path, sizeof parent);
    }
    return status;
}

static int run_path(char path[PATH_MAX], const struct enrolment *enrolment, uint64_t ordinal,
                    struct error *error)
{
    return path_format(path, error, "%s/%s.%" PRIu64, enrolment->dir, enrolment->run_name, ordinal);
}

static int consider_run(void *context, const char *folder_name, struct error *error)
{
    struct run_search *search = context;
    char name[RUN_NAME_BYTES], folder[PATH_MAX];
    uint64_t ordinal;
    if (!run_folder_parse(folder_name, name, &ordinal))
        return 0;
    if (strcmp(name, search->enrolment->run_name) == 0)
        search->highest_ordinal = max_u64(search->highest_ordinal, ordinal);
    else if (!search->enrolment->name_is_derived)
        return 0;

    struct run_record record;
    int status = path_format(folder, error, "%s/%s", search->enrolment->dir, folder_name);
    if (status == 0 && run_record_read(folder, &record, NULL) == 0) {
        if (strcmp(record.leader, search->enrolment->run->leader) == 0)
            memcpy(search->own_folder, folder, sizeof folder);
        run_record_release(&record);
    }
    return status;
}

static int fill_and_rename(struct storage *storage, const struct enrolment *enrolment,
                           const char *draft, const char *run_folder, struct error *error)
{
    int status = run_record_write(storage, draft, enrolment->run, error);
    if (status == 0)
        status = storage_sync_path(storage, draft, error);
    if (status < 0)
        return status;
    status = storage->rename(storage, draft, run_folder);
    return status < 0 ? path_error(error, status, "create", run_folder) : 0;
}

/* -EEXIST if another process took the name first. */
static int create_run(struct storage *storage, const struct enrolment *enrolment,
                      const char *run_folder, struct error *error)
{
    char draft[PATH_MAX], record[PATH_MAX];
    int status =
        path_format(draft, error, "%s/.new-%d-%" PRIx64, enrolment->dir, getpid(), clock_wall_ns());
    if (status == 0)
        status = path_format(record, error, "%s/" RUN_RECORD_FILE, draft);
    if (status < 0)
        return status;
    status = storage->make_folder(storage, draft);
    if (status < 0)
        return path_error(error, status, "create a run in", enrolment->dir);

    status = fill_and_rename(storage, enrolment, draft, run_folder, error);
    if (status < 0) {
        storage->remove(storage, record);
        storage->remove(storage, draft);
    }
    return status;
}

static int join_or_create_run(struct storage *storage, const struct enrolment *enrolment,
                              char run_folder[PATH_MAX], struct error *error)
{
    struct run_search search = {.enrolment = enrolment};
    int status = folder_visit(enrolment->dir, consider_run, &search, error);
    if (status < 0)
        return status;
    if (*search.own_folder && !enrolment->is_new_run)
        return path_format(run_folder, error, "%s", search.own_folder);
    status = run_path(run_folder, enrolment, search.highest_ordinal + 1, error);
    return status < 0 ? status : create_run(storage, enrolment, run_folder, error);
}

static int create_member(struct storage *storage, const struct enrolment *enrolment,
                         const char *run_folder, unsigned ordinal, char member_folder[PATH_MAX],
                         struct error *error)
{
    const char *name = enrolment->member_name;
    int status = enrolment->ranked && ordinal == 1
                     ? path_format(member_folder, error, "%s/%s", run_folder, name)
                     : path_format(member_folder, error, "%s/%s-%u", run_folder, name, ordinal);
    if (status < 0)
        return status;
    status = storage->make_folder(storage, member_folder);
    return status < 0 ? path_error(error, status, "create", member_folder) : 0;
}

static int find_run(struct storage *storage, const struct enrolment *enrolment,
                    char run_folder[PATH_MAX], struct error *error)
{
    if (enrolment->run_folder)
        return path_format(run_folder, error, "%s", enrolment->run_folder);
    int status = catalog_check_name(enrolment->run_name, error);
    if (status == 0)
        status = enrol_make_folders(storage, enrolment->dir, error);
    if (status < 0)
        return status;

    status = -EEXIST;
    for (unsigned attempt = 1; status == -EEXIST && attempt <= MAX_ATTEMPTS; attempt++)
        status = join_or_create_run(storage, enrolment, run_folder, error);
    return status < 0 ? status : storage_sync_path(storage, enrolment->dir, error);
}

int enrol_member(struct storage *storage, const struct enrolment *enrolment,
                 char member_folder[PATH_MAX], struct error *error)
{
    char run_folder[PATH_MAX];
    int status = find_run(storage, enrolment, run_folder, error);
    if (status < 0)
        return status;

    status = -EEXIST;
    for (unsigned ordinal = 1; status == -EEXIST && ordinal <= MAX_ATTEMPTS; ordinal++)
        status = create_member(storage, enrolment, run_folder, ordinal, member_folder, error);
    return status < 0 ? status : storage_sync_path(storage, run_folder, error);
}

struct census {
    char run_folder[PATH_MAX];
    struct family *family;
};

static int count_member(void *context, const char *name, struct error *error)
{
    struct census *census = context;
    char folder[PATH_MAX];
    struct identity identity;
    int status = path_format(folder, error, "%s/%s", census->run_folder, name);
    if (status == 0 && catalog_member_identity(folder, &identity, NULL) == 0 && identity.pid)
        family_count_member(census->family, &identity);
    return status;
}

int enrol_count_members(const char *member_folder, struct family *family, struct error *error)
{
    struct census census = {.family = family};
    member_run_folder(member_folder, census.run_folder);
    return folder_visit(census.run_folder, count_member, &census, error);
}
