/* Takes a request from the channel, becomes the owner of the member that it asks for, and tells the
 * shim how that went. */
#include "logger/daemon.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/clock.h"
#include "logger/drain.h"
#include "logger/enrol.h"
#include "logger/folder.h"
#include "logger/join.h"
#include "logger/member.h"
#include "logger/origin.h"
#include "logger/process.h"

struct daemon {
    struct channel_header *header;
    int watched_fd;
    struct stat channel_file;
    struct channel_request request; /* a private copy, which cannot change once it is checked */
    struct storage *storage;
    struct origin origin;
    char member_folder[PATH_MAX];
    int lock;
    bool has_new_member;
    struct writer *writer;
    struct upkeep upkeep;
    struct error error;
};

bool daemon_map_channel(int fd, struct channel *channel)
{
    struct stat file;
    uint64_t magic = 0;
    if (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) ||
        (uint64_t)file.st_size < channel_bytes() ||
        pread(fd, &magic, sizeof magic, 0) != sizeof magic || magic != CHANNEL_MAGIC)
        return false;
    channel->file = file;
    channel->watched_fd = watch_reopen_channel(fd);
    channel->header = mmap(NULL, channel_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return channel->header != MAP_FAILED;
}

static bool is_absolute_path(const char path[PATH_MAX])
{
    return path[0] == '/' && memchr(path, '\0', PATH_MAX);
}

static int check_request(const struct channel_request *request, struct error *error)
{
    if (request->pid == 0 || request->pid > INT32_MAX)
        return error_set(error, -EPROTO, "pkft-logd was asked to protect process %" PRIu64,
                         request->pid);
    bool paths_are_valid = *request->resume_member ? is_absolute_path(request->resume_member)
                           : *request->resume_run  ? is_absolute_path(request->resume_run)
                                                   : is_absolute_path(request->dir) &&
                                                        is_absolute_path(request->start_directory);
    if (!paths_are_valid || !memchr(request->name, '\0', sizeof request->name) ||
        !memchr(request->start_directory, '\0', PATH_MAX))
        return error_set(error, -EPROTO,
                         "pkft-logd was given a path that is not absolute, or a name with no end");
    return 0;
}

static int identify_in_first_start(struct daemon *daemon, struct identity *identity)
{
    struct family family = {0};
    int status =
        family_read(&family, (pid_t)daemon->request.pid, daemon->origin.leader, &daemon->error);
    if (status == 0)
        status = enrol_count_members(daemon->member_folder, &family, &daemon->error);
    *identity = family.self;
    family_release(&family);
    return status;
}

static int create_member(struct daemon *daemon)
{
    const struct channel_request *request = &daemon->request;
    const struct origin *origin = &daemon->origin;
    char derived[RUN_NAME_BYTES];
    catalog_default_name(origin->run.command, origin->run.working_directory,
                         origin->run.environment, derived);
    struct enrolment enrolment = {.dir = request->dir,
                                  .run_name = *request->name ? request->name : derived,
                                  .run = &origin->run,
                                  .member_name = origin->member_name,
                                  .ranked = origin->ranked,
                                  .name_is_derived = !*request->name,
                                  .run_folder = *request->resume_run ? request->resume_run : NULL};
    struct identity identity = request->identity;
    int status = enrol_member(daemon->storage, &enrolment, daemon->member_folder, &daemon->error);
    daemon->has_new_member = status == 0;
    if (status == 0 && !enrolment.run_folder)
        status = identify_in_first_start(daemon, &identity);
    return status < 0 ? status
                      : member_write_identity(daemon->storage, daemon->member_folder, &identity,
                                              &daemon->error);
}

/* Checked before the lock is taken, which would leave its file in a folder that is no member. */
static int find_member(struct daemon *daemon)
{
    memcpy(daemon->member_folder, daemon->request.resume_member, PATH_MAX);
    segment_names names = {0};
    int status = folder_list_segments(daemon->member_folder, &names, &daemon->error);
    free(names.items);
    struct identity identity = {0};
    if (status == 0 && names.count == 0)
        status = catalog_member_identity(daemon->member_folder, &identity, &daemon->error);
    if (status == 0 && names.count == 0 && !identity.pid)
        return error_set(&daemon->error, -ENOENT, "%s holds no log", daemon->member_folder);
    return status;
}

static int lock_member(struct daemon *daemon)
{
    int status = *daemon->request.resume_member ? find_member(daemon) : create_member(daemon);
    if (status < 0)
        return status;
    daemon->lock = member_lock(daemon->storage, daemon->member_folder, (pid_t)daemon->request.pid,
                               &daemon->error);
    struct member_status holder;
    if (daemon->lock == -EBUSY && daemon->request.carries_on &&
        catalog_member_status(daemon->member_folder, &holder, NULL) == 0 &&
        holder.state == MEMBER_RUNNING && holder.program_pid != (pid_t)daemon->request.pid)
        return error_set(&daemon->error, -ESTALE, "process %d has taken %s over",
                         holder.program_pid, daemon->member_folder);
    return daemon->lock < 0 ? daemon->lock : 0;
}

static int join_run(struct daemon *daemon, const struct watch *watch)
{
    struct join join = {daemon->header, &daemon->request, &daemon->origin,
                        watch,          daemon->storage,  &daemon->error};
    daemon->lock = join_member(&join, daemon->member_folder);
    if (daemon->lock < 0)
        return daemon->lock;
    if (join_await_parent(&join, &daemon->request.resume_epoch))
        return 0;
    return error_set(&daemon->error, -ECANCELED, "the program has left before its first step");
}

static int open_writer(struct daemon *daemon)
{
    const struct channel_request *request = &daemon->request;
    char *program = process_name_uniquely((pid_t)request->pid);
    if (!program)
        return error_no_memory(&daemon->error);
    struct writer_options options = {.storage = daemon->storage,
                                     .member_folder = daemon->member_folder,
                                     .parent_epoch = request->resume_epoch,
                                     .segment_bytes = WRITER_SEGMENT_BYTES,
                                     .keep = request->keep,
                                     .carries_on = request->carries_on,
                                     .owner = checksum(program, strlen(program), 0)};
    free(program);
    return writer_open(&options, &daemon->writer, &daemon->error);
}

/* It would pass for a process that has yet to be restored. */
static void discard_new_member(struct daemon *daemon)
{
    if (daemon->has_new_member)
        member_discard(daemon->storage, daemon->member_folder);
}

static void describe_branch(struct daemon *daemon)
{
    struct channel_header *header = daemon->header;
    const struct writer_summary *branch = writer_summary(daemon->writer);
    memcpy(header->member_folder, daemon->member_folder, PATH_MAX);
    header->parent_epoch = branch->parent_epoch;
    header->first_epoch = branch->first_epoch;
    header->generation = branch->generation;
}

static int own_member(struct daemon *daemon, const struct watch *watch)
{
    const struct channel_request *request = &daemon->request;
    int status =
        origin_find((pid_t)request->pid, request->start_directory, &daemon->origin, &daemon->error);
    if (status == 0)
        status = request->join && !*request->resume_member ? join_run(daemon, watch)
                                                           : lock_member(daemon);
    if (status == 0)
        status = open_writer(daemon);
    if (status < 0)
        discard_new_member(daemon);
    return status;
}

static int hold_alive_mutex(struct daemon *daemon)
{
    /* The shim may be testing it just now, but never keeps it. */
    struct timespec deadline = clock_timespec(clock_wall_ns() + 10 * SECOND);
    int failure = pthread_mutex_timedlock(&daemon->header->daemon_alive, &deadline);
    if (failure)
        return error_set(&daemon->error, -EPROTO, "pkft-logd cannot take over the channel: %s",
                         strerror(failure));
    return 0;
}

static void announce(struct channel_header *header, enum daemon_state state)
{
    /* Publishes the failure, if there is one; pairs with the shim's acquire. */
    store_release(&header->state, state);
}

/* An exec is no crash, unless it comes in a replay, before the member's new branch has begun. */
static bool has_finished(const struct daemon *daemon, const struct watch *watch)
{
    bool has_begun = ring_available(channel_messages(daemon->header).ring, 0) > 0;
    /* Pairs with the shim's release as the program exits. */
    return load_acquire(&daemon->header->finished) ||
           (has_begun && !daemon->request.join && watch_saw_exec(watch));
}

/* A supervisor will see whether the rest of the command succeeds. */
static int mark_finished(struct daemon *daemon)
{
    int status = writer_check_ownership(daemon->writer, &daemon->error);
    if (status == 0 && daemon->origin.is_supervised && !daemon->request.join)
        status = member_hold_run_open(daemon->storage, daemon->member_folder, &daemon->error);
    return status < 0
               ? status
               : member_mark_finished(daemon->storage, daemon->member_folder, &daemon->error);
}

static int serve(struct daemon *daemon)
{
    static struct watch watch;
    struct channel_header *header = daemon->header;
    int status = hold_alive_mutex(daemon);
    if (status == 0)
        status = check_request(&daemon->request, &daemon->error);
    if (status == 0)
        status = watch_start(&watch, (pid_t)daemon->request.pid, daemon->watched_fd,
                             &header->to_daemon, &daemon->error);
    if (status == 0)
        status = watch_check_sharing(&watch, &daemon->channel_file, &daemon->error);
    if (status == 0)
        status = own_member(daemon, &watch);
    if (status < 0)
        return status;

    describe_branch(daemon);
    announce(header, DAEMON_SERVING);
    daemon->upkeep = (struct upkeep){.header = header, .writer = daemon->writer};
    status = drain_channel(&daemon->upkeep, &watch, &daemon->error);
    if (status < 0 || !has_finished(daemon, &watch))
        return status;
    /* No heir is waiting, and none will come to remove what a cancelled pass leaves. */
    upkeep_release(&daemon->upkeep);
    return mark_finished(daemon);
}

int daemon_serve(const struct channel *channel)
{
    struct channel_header *header = channel->header;
    struct storage *uring = storage_open_uring();
    struct daemon daemon = {.header = header,
                            .watched_fd = channel->watched_fd,
                            .channel_file = channel->file,
                            .request = header->request,
                            .storage = uring ? uring : storage_pwrite(),
                            .lock = -1};
    int status = serve(&daemon);

    /* The lock goes before a failure is announced, so that whoever hears of it can take over. A
     * compaction is fenced by then, and nobody need wait for it. */
    upkeep_stop(&daemon.upkeep);
    if (daemon.writer)
        writer_resign(daemon.writer);
    if (daemon.lock >= 0)
        close(daemon.lock);
    if (status < 0) {
        header->failure_code = status;
        header->failure = daemon.error;
        announce(header, DAEMON_FAILED);
    }
    upkeep_release(&daemon.upkeep);
    writer_close(daemon.writer);
    run_record_release(&daemon.origin.run);
    daemon.storage->release(daemon.storage);
    return status;
}
