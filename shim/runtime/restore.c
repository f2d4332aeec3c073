/* At its first taped call a process looks for the member that it was, and follows that tape on
 * trial. Only its first work takes the member, so a probe takes none. Its daemon holds the member's
 * lock from then on, but writes nothing before the pages have been verified. */
#include "shim/runtime/restore.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/message.h"
#include "common/progress.h"
#include "common/resume.h"
#include "common/units.h"
#include "logger/folder.h"
#include "logger/identity.h"
#include "shim/driver/wait.h"
#include "shim/objects/threads.h"
#include "shim/runtime/divergence.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/refill.h"
#include "shim/runtime/resumable_launches.h"
#include "shim/runtime/session.h"
#include "shim/runtime/state.h"

#define LEAST_PATIENCE_NS (10 * SECOND)

enum part {
    PART_NONE, /* there is no request, or the process has gone live */
    PART_UNKNOWN,
    PART_AFRESH, /* it has no epoch to restore */
    PART_ON_TRIAL,
    PART_STRAYED, /* it left the tape while on trial */
    PART_TAKEN,
};

static struct {
    enum part part;
    uint64_t flags; /* enum resume_flag */
    bool is_going_live;
    struct progress progress;
    struct resume resume;
    struct identity identity;
    uint64_t offer;
    struct channel_request request; /* for the daemon */
    struct error difference;        /* with PART_STRAYED */
    struct log *log;
    const struct log_epoch *epoch;
    struct player player;
    uint64_t seen_matched, seen_ns; /* the last time that a waiting thread saw progress */
} restore;

static void report(enum resume_stage stage, uint32_t exit_code)
{
    resume_report(&restore.resume,
                  &(struct resume_event){restore.offer, stage, exit_code, restore.identity});
}

/* " NAME", where the run has other members too. */
static const char *member_phrase(void)
{
    static char phrase[NAME_MAX + 2];
    if (restore.resume.request->offer_count > 1)
        snprintf(phrase, sizeof phrase, " %s", restore.resume.offers[restore.offer].member);
    return phrase;
}

void restore_fail(int code, const char *format, ...)
{
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);

    progress_end(&restore.progress);
    message("cannot restore%s: %s; the log is unchanged", member_phrase(), reason.text);
    report(RESUME_FAILED, exit_code_for(code));
    _exit((int)exit_code_for(code));
}

void restore_notice_request(void)
{
    struct error error;
    int status = resume_read(&restore.resume, &error);
    restore.part = status == 0 ? PART_UNKNOWN : PART_NONE;
    restore.flags = status == 0 ? restore.resume.request->flags : 0;
    if (status != -ENOENT)
        keep_protection(status, &error);
}

static int describe_offer(struct channel_request *request, struct error *error)
{
    const char *run = restore.resume.request->run;
    session_describe(request);
    request->identity = restore.identity;
    memcpy(request->resume_run, run, sizeof request->resume_run);
    if (restore.offer == RESUME_NEW_MEMBER)
        return 0;
    const struct resume_offer *offer = &restore.resume.offers[restore.offer];
    request->resume_epoch = offer->epoch;
    return path_format(request->resume_member, error, "%s/%s", run, offer->member);
}

/* Gives whether there is an epoch to restore. */
static bool find_offer(void)
{
    struct error error;
    int status =
        identity_find_offer(&restore.resume, getpid(), &restore.identity, &restore.offer, &error)
            ?: describe_offer(&restore.request, &error);
    return keep_protection(status, &error) && restore.request.resume_epoch;
}

void restore_meet_no_gpu(const char *reason)
{
    if (restore.part == PART_UNKNOWN && is_recording() && find_offer())
        restore_fail(-ENODEV, "no GPU can be used here: %s", reason);
}

bool restore_join(struct channel_request *request)
{
    if (restore.part != PART_AFRESH)
        return false;
    restore.part = PART_NONE;
    *request = restore.request;
    /* If a like process was first to the member, this one becomes a new one. */
    if (resume_take(&restore.resume, restore.offer, &restore.identity, NULL) < 0)
        request->resume_member[0] = '\0';
    return true;
}

bool restore_is_relaxed(void)
{
    return restore.flags & RESUME_RELAXED;
}

static bool is_rehearsal(void)
{
    return restore.flags & RESUME_REHEARSE;
}

struct player *restore_player(void)
{
    return &restore.player;
}

static int check_versions(const struct log_branch_info *info, struct error *error)
{
    if (info->mode == LOG_MODE_REPLAY && info->tape_version == TAPE_VERSION &&
        info->fingerprint_version == FINGERPRINT_VERSION)
        return 0;
    if (info->mode == LOG_MODE_REGIONS)
        return error_set(error, -ENOTSUP,
                         "the log is of regions mode, but the program has used the GPU without "
                         "pkft_open; call that first, or set PKFT_MODE=regions");
    return error_set(error, -ENOTSUP,
                     "the log was written by a newer pkft; restore it with that one");
}

/* A rehearsal's run may have moved on since the tool looked, and dropped that epoch. */
static uint64_t wanted_epoch(void)
{
    return is_rehearsal() && !(restore.flags & RESUME_GIVEN_EPOCH) ? 0
                                                                   : restore.request.resume_epoch;
}

static int open_log(struct error *error)
{
    return log_open(restore.request.resume_member, &restore.log, error)
        ?: log_choose_epoch(restore.log, wanted_epoch(), &restore.epoch, error)
        ?: check_versions(&restore.epoch->branch->info, error)
        ?: log_read_tape(restore.log, restore.epoch, &restore.player.tape, error)
        ?: resumable_open_tape(restore.epoch, &restore.player.tape, error)
        ?: player_open(&restore.player, error);
}

static void start_trial(void)
{
    restore.part = find_offer() ? PART_ON_TRIAL : PART_AFRESH;
    if (restore.part == PART_AFRESH && is_rehearsal())
        __atomic_store_n(&runtime.phase, PHASE_UNPROTECTED, __ATOMIC_RELAXED);
    if (restore.part != PART_ON_TRIAL)
        return;

    struct error error;
    int status = open_log(&error);
    if (status == 0 && (restore.player.calls != restore.epoch->cut.calls || !restore.player.calls))
        status = error_set(&error, -EBADMSG,
                           "the tape has %" PRIu64 " calls, and the epoch says %" PRIu64,
                           restore.player.calls, restore.epoch->cut.calls);
    if (status < 0)
        restore_fail(status, "%s", error.text);

    /* The program may close any descriptor. Only a rehearsal's log can be compacted meanwhile. */
    if (!is_rehearsal())
        log_release_files(restore.log);
    runtime.epochs.key = restore.epoch->branch->info.key;
    __atomic_store_n(&runtime.phase, PHASE_REPLAYING, __ATOMIC_RELAXED);
    report(RESUME_TRYING, 0);
}

static int attend_nobody(struct sink *sink, uint64_t *durable_commits, struct error *error)
{
    (void)sink;
    (void)error;
    *durable_commits = 0;
    return 0;
}

/* A rehearsal takes no cut, so it has no daemon, and its ring stays empty. */
static int connect_sink(struct error *error)
{
    static struct ring ring;
    static struct sink nowhere = {.pages = {&ring, CHANNEL_PAGE_SLOTS}, .attend = attend_nobody};
    if (!is_rehearsal())
        return daemon_start(&runtime.daemon, &restore.request, error);
    runtime.epochs.sink = &nowhere;
    return 0;
}

static void end_trial(void)
{
    if (restore.part == PART_STRAYED)
        diverge_with(restore.difference.text);
    if (restore.part != PART_ON_TRIAL)
        return;

    struct error error;
    if (resume_take(&restore.resume, restore.offer, &restore.identity, &error) < 0)
        restore_fail(-ENOTSUP, "%s", error.text);
    int status = connect_sink(&error);
    if (status < 0)
        restore_fail(status, "%s", error.text);
    restore.part = PART_TAKEN;
    progress_begin(&restore.progress, "replaying", "calls", restore.player.calls);
}

/* The tape stays open, since another thread may be in the middle of a call. */
static void stray(void)
{
    restore.part = PART_STRAYED;
    __atomic_store_n(&runtime.phase, PHASE_RECORDING, __ATOMIC_RELAXED);
    runtime_notify();
}

void restore_meet_difference(struct call *call, const char *what)
{
    if (restore.part != PART_ON_TRIAL)
        diverge(call, what);
    divergence_describe(call, what, &restore.difference);
    call->taped = NULL;
    stray();
}

/* A replay does no more host work than the recorded run did. */
uint64_t restore_patience_ns(void)
{
    return max_u64(LEAST_PATIENCE_NS, 4 * restore.epoch->cut.run_ns);
}

void restore_check_progress(const struct call *call, uint64_t since_ns)
{
    uint64_t now = clock_now_ns();
    if (restore.seen_matched != restore.player.matched || !restore.seen_ns) {
        restore.seen_matched = restore.player.matched;
        restore.seen_ns = now;
    }
    if (restore.player.matched == restore.player.calls ||
        now - max_u64(restore.seen_ns, since_ns) <= restore_patience_ns())
        return;
    if (restore.part != PART_ON_TRIAL)
        diverge_by_waiting(call);
    error_set(&restore.difference, 0, "it has waited %s for a call that no thread has made",
              format_duration(restore_patience_ns()).text);
    stray();
}

void restore_await_others(const struct call *call)
{
    if (restore.part == PART_STRAYED)
        diverge_with(restore.difference.text);
    restore_check_progress(call, 0);
    runtime_await(100 * MILLISECOND);
}

void restore_await_turn(struct call *call)
{
    /* It can only fail, and the process may yet fork children that are members of their own. */
    if (!session_has_driver() && !(call->flags & CALL_WORK)) {
        call->flags &= ~CALL_TAPED;
        return;
    }
    if (restore.part == PART_UNKNOWN && is_recording())
        start_trial();
    if (call->flags & CALL_WORK)
        end_trial();
    while (is_replaying() && !player_has_turn(&restore.player, thread_identity()) &&
           !(call->kind->needs_no_turn && call->kind->needs_no_turn()))
        restore_await_others(call);
}

static int come_to_rest(struct error *error)
{
    struct patience patience = patience_for(STUCK_NS);
    bool is_at_rest = gate_hold(STUCK_NS);
    while (is_at_rest && late_has_unchecked_uploads())
        is_at_rest = patience_pause(&patience);
    return is_at_rest
               ? 0
               : error_set(error, -ETIMEDOUT,
                           "the program's threads and callbacks did not come to rest at the cut");
}

void restore_count_page(void)
{
    /* An extent's last page may be a partial one. */
    progress_add(&restore.progress,
                 min_u64(PAGE_BYTES, restore.progress.total - restore.progress.done));
}

static void put_pages_back(void)
{
    struct error error;
    uint64_t replayed_ns = session_age_ns();
    progress_end(&restore.progress);
    progress_begin(&restore.progress, "restoring", NULL, restore.epoch->protected_bytes);
    int status =
        come_to_rest(&error) ?: refill(restore.log, restore.epoch, &restore.player, &error);
    if (status < 0)
        restore_fail(status, "%s", error.text);

    progress_end(&restore.progress);
    message("%s%s epoch %" PRIu64 ": replayed %" PRIu64 " calls and skipped %" PRIu64
            " kernels in %s, applied and verified %s in %s",
            is_rehearsal() ? "rehearsed" : "restored", member_phrase(), restore.epoch->number,
            restore.player.calls, restore.epoch->cut.launches, format_duration(replayed_ns).text,
            format_size(restore.epoch->protected_bytes).text,
            format_duration(session_age_ns() - replayed_ns).text);
    if (restore_is_relaxed())
        divergence_report_relaxed();
}

void restore_go_live_if_done(void)
{
    if (restore.is_going_live)
        return;
    progress_add(&restore.progress, restore.player.matched - restore.progress.done);
    if (restore.player.matched < restore.player.calls)
        return;
    restore.is_going_live = true;
    end_trial();
    put_pages_back();
    if (is_rehearsal())
        resume_end_rehearsal(&restore.resume, restore.offer, &restore.identity);

    struct error error;
    int status = resumable_continue(&error);
    if (status < 0)
        restore_fail(status, "%s", error.text);
    runtime.launches = restore.epoch->cut.launches;
    runtime.replayed_tape_bytes = restore.epoch->total_tape_bytes;
    player_close(&restore.player);
    log_close(restore.log);
    restore.part = PART_NONE;
    __atomic_store_n(&runtime.phase, PHASE_RECORDING, __ATOMIC_RELAXED);
    report(RESUME_LIVE, 0);
    session_go_live();
    gate_release();
}
