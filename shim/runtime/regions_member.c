/* Opening and closing: becoming a member, beginning a branch, and giving the member up. The daemon
 * starts at once, to hold the lock, but the log changes only with a resume or the first commit. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/folder.h"
#include "shim/epoch/link.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/faults.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/regions.h"
#include "shim/runtime/session.h"

static struct pkft *const handle = &regions.handle;

uint64_t regions_tool_flags(void)
{
    return handle->resume.request ? handle->resume.request->flags : 0;
}

void regions_report(enum resume_stage stage, int status)
{
    struct resume_event event = {handle->offer,
                                 stage,
                                 status < 0 ? exit_code_for(status) : 0,
                                 {.rank = handle->rank.number + 1, .pid = (uint64_t)getpid()}};
    if (handle->resume.request)
        resume_report(&handle->resume, &event);
}

void regions_end_rehearsal(void)
{
    struct identity self = {.rank = handle->rank.number + 1, .pid = (uint64_t)getpid()};
    resume_end_rehearsal(&handle->resume, handle->offer, &self);
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat first, second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* The program's own options may name another run than the tool's. */
static bool is_meant(const char *run, const struct pkft_options *options)
{
    char dir[PATH_MAX];
    const char *name = basename(run), *dot = strrchr(name, '.');
    if (!dot || path_format(dir, NULL, "%.*s", (int)(name - run), run) < 0)
        return false;
    return (!options->dir || is_same_file(options->dir, dir)) &&
           (!options->name || (strlen(options->name) == (size_t)(dot - name) &&
                               strncmp(options->name, name, (size_t)(dot - name)) == 0));
}

/* Only the first run that a process opens is the tool's. */
static void notice_tool(const struct pkft_options *options, const char *member)
{
    static bool has_served_tool;
    struct resume *resume = &handle->resume;
    if (has_served_tool || resume_read(resume, NULL) < 0 ||
        !is_meant(resume->request->run, options)) {
        resume_release(resume);
        return;
    }
    has_served_tool = true;
    handle->offer = RESUME_NEW_MEMBER;
    for (uint64_t i = 0; i < resume->request->offer_count; i++)
        if (strcmp(resume->offers[i].member, member) == 0)
            handle->offer = i;
}

static int describe_join(const struct pkft_options *options, struct channel_request *request,
                         struct error *error)
{
    const char *name = options->name ?: runtime.settings.name;
    session_describe(request);
    request->join = regions_tool_flags() & RESUME_FOLLOW ? JOIN_AS_STANDBY : JOIN_AS_OWNER;
    request->rank = handle->rank.number;
    request->ranks = handle->rank.count;
    runtime.cuts_in_kernels = options->flags & PKFT_INSIDE_KERNELS;
    request->keep = options->flags & PKFT_KEEP_UNTIL_RELEASED ? 0 : request->keep;
    /* The daemon refuses a name that is too long, even once it has been cut short here. */
    snprintf(request->name, sizeof request->name, "%s", name);

    if (handle->resume.request) {
        const char *run = handle->resume.request->run;
        memcpy(request->resume_run, run, sizeof request->resume_run);
        return path_format(request->dir, error, "%.*s", (int)(basename(run) - 1 - run), run);
    }
    /* A setting is relative to where the program started, and an option to where it is. */
    const char *dir = options->dir ?: runtime.settings.dir;
    char present[PATH_MAX] = "";
    const char *base = !options->dir ? request->start_directory : getcwd(present, PATH_MAX) ?: "";
    if (*dir == '/')
        return path_format(request->dir, error, "%s", dir);
    if (!*dir || !*base)
        return error_set(error, -EINVAL, "the directory \"%s\" has no absolute path; give one",
                         dir);
    return path_format(request->dir, error, "%s/%s", base, dir);
}

int regions_become_owner(struct error *error)
{
    handle->standing = STANDING_OWNER;
    int status = regions_refresh_log(error);
    if (status < 0 || handle->rank.count == 1 || handle->agreement.history)
        return status;
    return UNLOCKED(launch_join(&regions.presence, handle->member_folder, handle->log,
                                handle->rank.count, &handle->agreement, error));
}

/* The daemon bounds its own wait for the lock. */
static int await_lock(struct error *error)
{
    struct channel_header *header = runtime.daemon.header;
    for (struct patience patience = patience_for(STUCK_NS);;) {
        int status = link_health(header, error);
        if (status < 0 || load_acquire(&header->state) == DAEMON_OWNING)
            return status;
        if (!runtime_pause(&patience))
            return error_set(error, -ETIMEDOUT, "pkft-logd has not taken the member's lock");
    }
}

static int start_daemon(const struct channel_request *request, struct error *error)
{
    int status = daemon_start(&runtime.daemon, request, error);
    standby_end_if_needless(status);
    if (status < 0)
        return status;
    memcpy(handle->member_folder, runtime.daemon.header->member_folder, PATH_MAX);
    if (request->join == JOIN_AS_OWNER)
        return await_lock(error) ?: regions_become_owner(error);
    handle->standing = STANDING_STANDBY;
    return 0;
}

static int join(const struct pkft_options *options, struct error *error)
{
    char member[32];
    snprintf(member, sizeof member, RANK_MEMBER, handle->rank.number);
    notice_tool(options, member);
    if (regions_tool_flags() & RESUME_REHEARSE) {
        handle->standing = STANDING_REHEARSAL;
        return path_format(handle->member_folder, error, "%s/%s", handle->resume.request->run,
                           member);
    }

    struct channel_request request;
    return describe_join(options, &request, error) ?: start_daemon(&request, error);
}

/* Unpinning would wait for running kernels, so beside those the ring stays pinned and mapped. */
static void drop_daemon(void)
{
    struct daemon *daemon = &runtime.daemon;
    bool may_unpin = is_protected() && !runtime.epochs.pauses && !runtime.captures.count &&
                     regions_collect_writes();
    if (may_unpin)
        epochs_unregister_ring(&runtime.epochs);
    if (daemon->header != daemon->adopted)
        link_close(daemon->header);
    if (!runtime.epochs.ring_context)
        link_close(daemon->adopted);
    runtime.epochs.ring_context = NULL;
    daemon_close(daemon);
    daemon_init(daemon);
}

int regions_rejoin_if_lost(struct error *error)
{
    struct channel_header *header = runtime.daemon.header;
    int status = header ? link_health(header, error) : 0;
    standby_end_if_needless(status);
    if (status != -EPIPE)
        return status;

    struct channel_request request = runtime.daemon.request;
    const char *member = handle->member_folder;
    snprintf(request.resume_run, PATH_MAX, "%.*s", (int)(basename(member) - 1 - member), member);
    drop_daemon();
    status = start_daemon(&request, error);
    if (status < 0)
        lose_protection(status == -EBUSY ? -ESTALE : status, "%s", error->text);
    return regions_check_protection(error);
}

static void let_go(void)
{
    struct region_table *table = &handle->table;
    handle->standing = STANDING_CLOSED;
    while (table->list.count)
        keep_protection_if_stored(table_remove(table, &table->list.items[table->list.count - 1]));
    regions_await_lease_end();
    if (runtime.daemon.header)
        link_hang_up(runtime.daemon.header);
    if (is_protected()) {
        drop_daemon();
        regions_mode_idle();
    }

    log_close(handle->log);
    resume_release(&handle->resume);
    free(table->list.items);
    free(table->extents.list.items);
    ranges_release(&handle->touched);
    ranges_release(&handle->discarded);
    *handle = (struct pkft){.is_claimed = true};
}

int regions_open(const struct pkft_options *options, struct error *error)
{
    if (handle->standing != STANDING_CLOSED)
        return error_set(error, -EALREADY, "this process has a run open; call pkft_close first");
    handle->table.epochs = &runtime.epochs;
    int status = regions_check_protection(error) ?: rank_read(&handle->rank, error) ?: join(options, error);
    regions_report(status == 0 ? RESUME_TAKEN : RESUME_FAILED, status);
    if (status < 0)
        let_go();
    return status;
}

void regions_begin_branch(uint64_t parent_epoch)
{
    handle->standing = STANDING_LIVE;
    handle->table.is_logged = false;
    runtime.daemon.header->chosen_parent = parent_epoch;
    epochs_begin_anew(&runtime.epochs, &runtime.daemon.sink);
    session_go_live();
    regions_report(RESUME_LIVE, 0);
}

/* After that, the member's lock is free and its mark is durable. */
static int await_daemon_end(struct error *error)
{
    struct channel_header *header = runtime.daemon.header;
    struct patience patience = patience_for(STUCK_NS);
    int status;
    link_hang_up(header);
    while ((status = link_health(header, error)) == 0)
        if (!runtime_pause(&patience))
            return error_set(error, -ETIMEDOUT, "pkft-logd has not ended");
    return load_acquire(&header->state) == DAEMON_FAILED && status != -ECANCELED ? status : 0;
}

static int poll_sent(void *unused, struct error *error)
{
    (void)unused;
    int status = regions_judge(epochs_advance(&runtime.epochs, error), error);
    return status ?: daemon_has_sent_all(&runtime.daemon) ? 0 : -EINPROGRESS;
}

/* The pump must not replace a daemon that ends because it was told to. */
static int leave_member(bool is_finished, struct error *error)
{
    int status = regions_check_protection(error);
    if (status == 0 && is_finished && handle->standing == STANDING_OWNER &&
        (status = regions_rejoin_if_lost(error)) == 0)
        regions_begin_branch(0);
    if (status == 0 && handle->standing == STANDING_LIVE)
        status = (runtime.epochs.commits ? regions_wait(handle->next_step - 1, STUCK_NS, error) : 0)
                     ?: regions_await(poll_sent, NULL, STUCK_NS, "pkft-logd", error);
    if (is_finished && handle->standing == STANDING_LIVE && status != -ENODEV && status != -ESTALE)
        daemon_mark_finished(&runtime.daemon);
    if (status < 0) {
        lose_protection(status, "%s", error->text);
        return status;
    }
    handle->standing = STANDING_CLOSED;
    regions_mode_idle();
    return await_daemon_end(error);
}

int regions_close(uint64_t flags, struct error *error)
{
    bool is_finished = flags & PKFT_FINISHED && UNLOCKED(faults_allow_finish());
    int status = runtime.daemon.header ? leave_member(is_finished, error) : 0;
    let_go();
    return status;
}
