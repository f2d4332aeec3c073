/* Ranks start at the same time and have no common ancestor that pkft knows, so they take turns at a
 * lock in the directory. The first makes the run, and the others find it. */
#include "logger/join.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "logger/catalog.h"
#include "logger/enrol.h"
#include "logger/folder.h"
#include "logger/launch.h"
#include "logger/member.h"
#include "logger/owner.h"
#include "logger/process.h"
#include "logger/reader.h"

#define POLL_NS (2 * MILLISECOND)
#define IDLE_NS (250 * MILLISECOND)
#define LIVE_OWNER_LIMIT_NS SECOND
#define DRAIN_LIMIT_NS (2 * SECOND)
#define TURN_LIMIT_NS (50 * SECOND)

/* Returns a descriptor that holds the directory's lock. */
static int take_turn(const struct join *join)
{
    char path[PATH_MAX];
    int status = enrol_make_folders(join->storage, join->request->dir, join->error)
                     ?: path_format(path, join->error, "%s/.join", join->request->dir);
    if (status < 0)
        return status;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
    if (fd < 0)
        return path_error(join->error, -errno, "open", path);

    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    for (uint64_t deadline = clock_now_ns() + TURN_LIMIT_NS; fcntl(fd, F_OFD_SETLK, &lock) < 0;
         clock_sleep_ns(POLL_NS)) {
        status = errno == EAGAIN || errno == EACCES ? -EBUSY : -errno;
        if (status != -EBUSY || clock_now_ns() >= deadline) {
            close(fd);
            return path_error(join->error, status, "lock", path);
        }
    }
    return fd;
}

/* The launcher's words are left out, since they differ between hosts and with the rank count. */
static int name_run(const struct join *join, char name[RUN_NAME_BYTES])
{
    const struct channel_request *request = join->request;
    if (*request->name) {
        snprintf(name, RUN_NAME_BYTES, "%.*s", RUN_NAME_BYTES - 1, request->name);
        return catalog_check_name(request->name, join->error);
    }
    char **command = process_read_strings((pid_t)request->pid, "cmdline");
    if (!command)
        return error_set(join->error, -errno, "cannot read the program's command; set PKFT_NAME");
    catalog_default_name(command, request->start_directory, join->origin->run.environment, name);
    free(command);
    return 0;
}

static const struct catalog_run *find_run(const struct catalog *catalog, const char *name,
                                          const char *folder)
{
    for (size_t i = catalog->run_count; i-- > 0;) {
        const struct catalog_run *run = &catalog->runs[i];
        if (*folder ? strcmp(run->folder, folder) == 0 : strcmp(run->name, name) == 0)
            return run;
    }
    return NULL;
}

static bool is_awaited(const struct catalog_run *run, uint64_t rank)
{
    char member_folder[PATH_MAX];
    struct agreement agreement;
    struct log *log = NULL;
    bool awaits = path_format(member_folder, NULL, "%s/" RANK_MEMBER, run->folder, rank) == 0 &&
                  log_open(member_folder, &log, NULL) == 0 && launch_awaits(log, &agreement);
    log_close(log);
    return awaits;
}

/* The others may finish before a rank has started, or before one that had finished is back. */
static bool is_over(const struct catalog_run *run, uint64_t rank, uint64_t ranks)
{
    return catalog_members_have_finished(run) && run->member_count >= ranks &&
           !is_awaited(run, rank);
}

/* Sets `*run` to NULL if a new one is needed. */
static int judge_run(const struct join *join, const struct catalog_run **run)
{
    const struct channel_request *request = join->request;
    struct log_branch_info info;
    catalog_describe_run(*run, &info);
    uint64_t ranks = info.mode ? info.ranks : request->ranks;
    bool is_usable = info.mode != LOG_MODE_REPLAY;
    if (request->join == JOIN_AS_STANDBY && !is_usable)
        return error_set(join->error, -EINVAL, "%s is not in regions mode", (*run)->folder);
    if (request->join == JOIN_AS_OWNER && (!is_usable || is_over(*run, request->rank, ranks)))
        *run = NULL;
    else if (ranks != request->ranks)
        return error_set(join->error, -EINVAL,
                         "the unfinished run %s has %" PRIu64 " ranks, and this job has %" PRIu64
                         "; start it with as many, or under another name",
                         (*run)->folder, ranks, request->ranks);
    return 0;
}

static int enter_run(const struct join *join, const char *name, const struct catalog_run *run,
                     char member_folder[PATH_MAX])
{
    const struct channel_request *request = join->request;
    char member[32];
    snprintf(member, sizeof member, RANK_MEMBER, request->rank);
    for (size_t i = 0; run && i < run->member_count; i++)
        if (strcmp(run->members[i].name, member) == 0)
            return path_format(member_folder, join->error, "%s", run->members[i].folder);
    if (request->join == JOIN_AS_STANDBY)
        return error_set(join->error, -ESRCH, "the run has no member %s to follow", member);

    struct enrolment enrolment = {.dir = request->dir,
                                  .run_name = name,
                                  .run = &join->origin->run,
                                  .member_name = member,
                                  .ranked = true,
                                  .is_new_run = true,
                                  .run_folder = run ? run->folder : NULL};
    struct identity identity = {.rank = request->rank + 1, .pid = request->pid};
    return enrol_member(join->storage, &enrolment, member_folder, join->error)
               ?: member_write_identity(join->storage, member_folder, &identity, join->error);
}

static int find_member(const struct join *join, char member_folder[PATH_MAX])
{
    char name[RUN_NAME_BYTES];
    struct catalog catalog = {0};
    int status = name_run(join, name) ?: catalog_read(join->request->dir, &catalog, join->error);
    const struct catalog_run *run =
        status == 0 ? find_run(&catalog, name, join->request->resume_run) : NULL;
    if (run)
        status = judge_run(join, &run);
    status = status ?: enter_run(join, name, run, member_folder);
    catalog_release(&catalog);
    return status;
}

static bool has_left(const struct join *join)
{
    /* Pairs with the shim's release as it hangs up. */
    return watch_has_ended(join->watch) || load_acquire(&join->header->hung_up);
}

static void announce(const struct join *join, enum daemon_state state)
{
    /* Publishes the member's folder; pairs with the shim's acquire. */
    store_release(&join->header->state, state);
}

/* The daemon of a program that has just died, or lost its GPU, is still draining. */
static int lock_as_owner(const struct join *join, const char *member_folder)
{
    for (uint64_t start = clock_now_ns();; clock_sleep_ns(POLL_NS)) {
        struct member_status status = {0};
        catalog_member_status(member_folder, &status, NULL);
        int lock =
            member_lock(join->storage, member_folder, (pid_t)join->request->pid, join->error);
        uint64_t limit_ns = status.program_alive ? LIVE_OWNER_LIMIT_NS : TURN_LIMIT_NS;
        if (lock != -EBUSY || has_left(join) || clock_now_ns() - start >= limit_ns)
            return lock;
    }
}

/* A daemon on this host whose program has died. */
struct orphan {
    pid_t pid;
    uint64_t since_ns, generation;
};

/* One that is stopped or stuck would keep the lock for ever. Its generation is noted at first
 * sight, since a later one may be another standby's. */
static int evict_if_stuck(const struct join *join, const char *member_folder,
                          const struct member_status *status, struct orphan *orphan)
{
    if (status->program_alive || !process_runs(status->daemon_pid, "pkft-logd"))
        return 0;
    if (orphan->pid == status->daemon_pid)
        return clock_now_ns() - orphan->since_ns < DRAIN_LIMIT_NS
                   ? 0
                   : owner_evict(member_folder, orphan->generation, join->error);

    struct listing listing;
    if (folder_list(member_folder, &listing, NULL) == 0)
        *orphan = (struct orphan){status->daemon_pid, clock_now_ns(),
                                  listing_last_segment(&listing).generation};
    listing_release(&listing);
    return 0;
}

/* A standby that is not ready yet leaves the member to one that is. */
static int lock_as_standby(const struct join *join, const char *member_folder)
{
    struct orphan orphan = {0};
    for (; !has_left(join); clock_sleep_ns(POLL_NS)) {
        struct member_status status;
        int lock = catalog_member_status(member_folder, &status, join->error);
        if (lock < 0)
            return lock;
        if (status.state == MEMBER_FINISHED)
            return error_set(join->error, -ESHUTDOWN, "the owner has finished");
        /* Pairs with the standby's release. */
        if (!load_acquire(&join->header->is_ready))
            continue;
        if (status.state == MEMBER_RUNNING)
            lock = evict_if_stuck(join, member_folder, &status, &orphan) ?: -EBUSY;
        else
            lock =
                member_lock(join->storage, member_folder, (pid_t)join->request->pid, join->error);
        if (lock != -EBUSY)
            return lock;
    }
    return error_set(join->error, -ECANCELED, "the standby has ended");
}

int join_member(const struct join *join, char member_folder[PATH_MAX])
{
    int turn = take_turn(join);
    if (turn < 0)
        return turn;
    int status = find_member(join, member_folder);
    close(turn);
    if (status < 0)
        return status;

    memcpy(join->header->member_folder, member_folder, PATH_MAX);
    announce(join, DAEMON_JOINED);
    int lock = join->request->join == JOIN_AS_STANDBY ? lock_as_standby(join, member_folder)
                                                      : lock_as_owner(join, member_folder);
    if (lock >= 0)
        announce(join, DAEMON_OWNING);
    return lock;
}

bool join_await_parent(const struct join *join, uint64_t *parent_epoch)
{
    struct channel_header *header = join->header;
    for (;;) {
        uint32_t rings = doorbell_count(&header->to_daemon);
        bool is_last_look = has_left(join);
        /* The shim has set the parent before its first message, which this acquires. */
        if (ring_available(channel_messages(header).ring, 0)) {
            *parent_epoch = header->chosen_parent;
            return true;
        }
        if (is_last_look)
            return false;
        doorbell_wait(&header->to_daemon, rings, IDLE_NS);
    }
}
