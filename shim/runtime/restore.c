/* The process that first makes a taped call takes the request. Its daemon holds the member's lock
 * from then on, but writes nothing before the pages have been verified. */
#include "shim/runtime/restore.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/message.h"
#include "common/resume.h"
#include "common/units.h"
#include "shim/driver/wait.h"
#include "shim/objects/threads.h"
#include "shim/runtime/divergence.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/refill.h"
#include "shim/runtime/session.h"
#include "shim/runtime/state.h"

#define LEAST_PATIENCE_NS (10 * SECOND)

static struct {
    bool is_requested, is_going_live;
    struct resume_request request;
    struct log *log;
    const struct log_epoch *epoch;
    struct player player;
    uint64_t seen_matched, seen_ns; /* the last time that a waiting thread saw progress */
} restore;

void restore_fail(int code, const char *format, ...)
{
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);

    message("cannot restore: %s; the log is unchanged", reason.text);
    resume_report(&restore.request, (struct resume_progress){RESUME_FAILED, exit_code_for(code)});
    _exit((int)exit_code_for(code));
}

void restore_notice_request(void)
{
    struct error error;
    int status = resume_import(&restore.request, &error);
    restore.is_requested =
        status == 0 && resume_read_progress(&restore.request).stage == RESUME_NOT_STARTED;
    if (status != -ENOENT)
        keep_protection(status, &error);
}

bool restore_is_requested(void)
{
    return restore.is_requested;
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
    return error_set(error, -ENOTSUP,
                     "the log was written by a newer pkft; restore it with that one");
}

static int open_log(struct error *error)
{
    struct channel_request request;
    session_describe(&request);
    request.resume_epoch = restore.request.epoch;
    memcpy(request.resume_member, restore.request.member, sizeof request.resume_member);

    return daemon_start(&runtime.daemon, &request, error)
        ?: log_open(request.resume_member, &restore.log, error)
        ?: log_choose_epoch(restore.log, request.resume_epoch, &restore.epoch, error)
        ?: check_versions(&restore.epoch->branch->info, error)
        ?: log_read_tape(restore.log, restore.epoch, &restore.player.tape, error)
        ?: player_open(&restore.player, error);
}

static void start_replay(void)
{
    restore.is_requested = resume_read_progress(&restore.request).stage == RESUME_NOT_STARTED;
    if (!restore.is_requested)
        return;

    struct error error;
    int status = open_log(&error);
    if (status == 0 && (restore.player.calls != restore.epoch->cut.calls || !restore.player.calls))
        status = error_set(&error, -EBADMSG,
                           "the tape has %" PRIu64 " calls, and the epoch says %" PRIu64,
                           restore.player.calls, restore.epoch->cut.calls);
    if (status < 0)
        restore_fail(status, "%s", error.text);

    runtime.epochs.key = restore.epoch->branch->info.key;
    __atomic_store_n(&runtime.phase, PHASE_REPLAYING, __ATOMIC_RELAXED);
    resume_report(&restore.request, (struct resume_progress){.stage = RESUME_REPLAYING});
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
    if (restore.player.matched < restore.player.calls &&
        now - max_u64(restore.seen_ns, since_ns) > restore_patience_ns())
        diverge_by_waiting(call);
}

void restore_await_others(const struct call *call)
{
    restore_check_progress(call, 0);
    runtime_await(100 * MILLISECOND);
}

void restore_await_turn(const struct call *call)
{
    if (restore.is_requested && is_recording())
        start_replay();
    while (is_replaying() && !player_has_turn(&restore.player, thread_identity()))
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

void restore_go_live_if_done(void)
{
    if (restore.player.matched < restore.player.calls || restore.is_going_live)
        return;
    restore.is_going_live = true;

    struct error error;
    uint64_t replayed_ns = session_age_ns();
    int status =
        come_to_rest(&error) ?: refill(restore.log, restore.epoch, &restore.player, &error);
    if (status < 0)
        restore_fail(status, "%s", error.text);

    message("restored epoch %" PRIu64 ": replayed %" PRIu64 " calls and skipped %" PRIu64
            " kernels in %s, applied and verified %s in %s",
            restore.epoch->number, restore.player.calls, restore.epoch->cut.launches,
            format_duration(replayed_ns).text, format_size(restore.epoch->protected_bytes).text,
            format_duration(session_age_ns() - replayed_ns).text);
    runtime.launches = restore.epoch->cut.launches;
    player_close(&restore.player);
    log_close(restore.log);
    restore.is_requested = false;
    __atomic_store_n(&runtime.phase, PHASE_RECORDING, __ATOMIC_RELAXED);
    resume_report(&restore.request, (struct resume_progress){.stage = RESUME_LIVE});
    session_go_live();
    gate_release();
}
