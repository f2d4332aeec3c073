/* A commit waits for its stream and for the step before, and then cuts with the lock held, so no
 * work is submitted meanwhile. Work in other streams runs on. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/message.h"
#include "shim/epoch/audit.h"
#include "shim/epoch/capture.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/launches.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/pauses.h"
#include "shim/runtime/pump.h"
#include "shim/runtime/regions.h"
#include "shim/runtime/session.h"
#include "shim/runtime/stream_calls.h"

/* How long the first commit without a daemon waits for the next, or to hear that it is fenced. */
#define REPLACEMENT_NS (5 * SECOND)

static struct pkft *const handle = &regions.handle;

struct stream_mark {
    CUcontext context;
    CUstream stream;
    CUevent event; /* behind its work, since other threads may give it more */
};

static CUresult query_mark(struct stream_mark *mark)
{
    if (mark->event)
        return driver.cuEventQuery(mark->event);
    CUresult result = driver.cuStreamQuery(mark->stream);
    if (result != CUDA_ERROR_NOT_READY)
        return result;
    return driver.cuEventCreate(&mark->event, CU_EVENT_DISABLE_TIMING)
               ?: driver.cuEventRecord(mark->event, mark->stream) ?: CUDA_ERROR_NOT_READY;
}

static int poll_mark(void *context, struct error *error)
{
    struct stream_mark *mark = context;
    driver_enter(mark->context);
    CUresult result = query_mark(mark);
    driver_leave();
    if (result == CUDA_ERROR_NOT_READY)
        return -EINPROGRESS;
    return regions_judge(driver_check(result, "the stream's work", error), error);
}

static int await_stream_in(CUcontext context, CUstream stream, struct error *error)
{
    struct stream_mark mark = {context, stream, NULL};
    int status =
        regions_await(poll_mark, &mark, max_u64(runtime.settings.max_interval_ns, STUCK_NS),
                      "the stream's work", error);
    if (mark.event)
        driver.cuEventDestroy_v2(mark.event);
    return status;
}

int regions_await_stream(CUstream stream, struct error *error)
{
    int status = 0;
    CUcontext own;
    if (stream_is_capturing(stream))
        return error_set(error, -EINVAL, "a commit cannot be captured into a graph");
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
        CUresult result = driver.cuStreamGetCtx(stream, &own);
        status = driver_check(result, "the stream", error);
        if (result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_INVALID_VALUE ||
            result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED)
            return -EINVAL;
        return regions_judge(status, error) ?: await_stream_in(own, stream, error);
    }
    FOR_EACH_CONTEXT (context)
        status = status ?: await_stream_in(context->handle, stream, error);
    return status;
}

/* -EINPROGRESS for a short while after the daemon is lost, and then -EAGAIN. */
static int advance(struct error *error)
{
    static uint64_t missed_ns;
    int status = regions_judge(epochs_advance(&runtime.epochs, error), error);
    missed_ns = status == -EAGAIN ? missed_ns ?: clock_now_ns() : 0;
    bool is_awaited = runtime.daemon.failure_code && clock_now_ns() - missed_ns < REPLACEMENT_NS;
    return status == -EAGAIN && is_awaited ? -EINPROGRESS : status;
}

/* A lease that only audits is no obstacle, unless the epochs must start over. */
static int poll_ready(void *unused, struct error *error)
{
    (void)unused;
    struct epochs *epochs = &runtime.epochs;
    int status = advance(error);
    if (status == 0 &&
        (epochs_is_in_flight(epochs) || (epochs_has_lost_sink(epochs) && epochs_is_leased(epochs))))
        return -EINPROGRESS;
    return status;
}

static int send_regions(struct error *error)
{
    struct region_table *table = &handle->table;
    if (table->is_logged)
        return 0;
    struct log_region *described = table_describe(table);
    if (!described)
        return error_no_memory(error);
    daemon_send_regions(&runtime.daemon, described, table->list.count);
    free(described);
    table->is_logged = true;
    return 0;
}

static int punish(const struct capture_result *breach, struct error *error)
{
    struct region_table *table = &handle->table;
    struct epochs *epochs = &runtime.epochs;
    const struct region *region = table_find_overlap(
        table, (struct range){breach->broken_address, breach->broken_address + 1});
    struct error reason;
    error_set(&reason, 0,
              region->kind == PKFT_IMMUTABLE
                  ? "the immutable region \"%s\" was written, in the page at offset %" PRIu64
                  : "the declared region \"%s\" was written without pkft_touch, in the page at "
                    "offset %" PRIu64,
              region->name, breach->broken_address - region->address);
    message("%s; epochs revoked: %" PRIu64 "; the region is now mutable", reason.text,
            breach->spoiled);
    if (breach->spoiled)
        epochs->sink->revoke(epochs->sink, breach->spoiled, reason.text);
    epochs->open.missed_pages++;
    table->is_logged = false;
    return epochs_wait(epochs, epochs_is_drained, error)
               ?: audit_demote(epochs, table_extent_of(table, region), error);
}

/* Each turn but the last takes one region's promise away. */
static int cut(uint64_t step, struct error *error)
{
    struct capture_request request = {
        .must_close = true, .launches = runtime.launches, .run_ns = session_age_ns(), .step = step};
    struct capture_result result = {0};
    int status = table_seal(&handle->table, false, error);
    while (status == 0 && !result.is_committed) {
        status = send_regions(error) ?: capture_epoch(&runtime.epochs, request, &result, error);
        if (status == 0 && result.broken_address)
            status = punish(&result, error);
    }
    /* It may yet become durable, even if the daemon has failed to answer since. */
    if (result.is_committed)
        handle->next_step = step + 1;
    return status;
}

static int check_step(uint64_t step, struct error *error)
{
    if (handle->standing == STANDING_REHEARSAL) {
        message("the program has committed a step without calling pkft_resume");
        regions_report(RESUME_FAILED, -EILSEQ);
        regions_end_rehearsal();
    }
    if (handle->standing == STANDING_STANDBY)
        return error_set(error, -EINVAL, "a standby cannot commit until pkft_resume has returned");
    if (step == PKFT_NEWEST)
        return error_set(error, -EINVAL, "PKFT_NEWEST is no step to commit");
    if (step < handle->next_step)
        return error_set(error, -EINVAL, "step %" PRIu64 " does not come after step %" PRIu64, step,
                         handle->next_step - 1);
    return regions_check_protection(error);
}

/* Later ones are for the next step. */
static int take_touches(struct error *error)
{
    struct epochs *epochs = &runtime.epochs;
    if (writers_add_ranges(&epochs->written.ranges, &handle->touched) < 0 ||
        writers_add_ranges(&epochs->discarded, &handle->discarded) < 0)
        return error_no_memory(error);
    handle->touched.list.count = handle->discarded.list.count = 0;
    return 0;
}

/* A step that has been read stays in the history, or a crash before this one is durable would look
 * like a first start. A resume that failed may have left fingerprints, so all pages are sent. */
static int begin_without_resume(uint64_t step, struct error *error)
{
    if (handle->standing == STANDING_LIVE)
        return 0;
    uint64_t parent = handle->read_step < step ? handle->read_epoch : 0;
    int status = regions_rejoin_if_lost(error)
                     ?: table_start_anew(&handle->table,
                                         parent ? &handle->read_key : &runtime.epochs.key, error);
    if (status == 0)
        regions_begin_branch(parent);
    return status;
}

struct paused_step {
    uint64_t step;
    const void *blob;
    size_t blob_bytes;
};

static int cut_paused(void *context, struct error *error)
{
    const struct paused_step *paused = context;
    int status = regions_check_protection(error) ?: table_check_memory(&handle->table, error);
    if (status < 0)
        return status;
    regions_collect_writes();
    runtime.epochs.is_concurrent &= !flights_is_alone();
    daemon_send_blob(&runtime.daemon, paused->blob, paused->blob_bytes);
    status = cut(paused->step, error);
    return status == -ECANCELED ? status : regions_judge(status, error);
}

static int commit_when_ready(CUstream stream, uint64_t step, const void *blob, size_t blob_bytes,
                             struct error *error)
{
    bool is_inside = flights_first() != NULL;
    int status = (is_inside && flights_hold_up(stream) ? 0 : regions_await_stream(stream, error)) ?: begin_without_resume(step, error)
        ?: regions_await(poll_ready, NULL, max_u64(runtime.settings.max_interval_ns, STUCK_NS),
                         "the step before to become durable", error)
        ?: table_check_memory(&handle->table, error);
    if (status < 0)
        return status;

    if (is_inside || flights_first()) {
        status = pauses_cut_now(cut_paused, &(struct paused_step){step, blob, blob_bytes}, error);
        if (status == -ESRCH) /* the kernel has ended meanwhile */
            return commit_when_ready(stream, step, blob, blob_bytes, error);
        return status == -ECANCELED ? -EAGAIN : status;
    }

    /* Loading code waits for running kernels. */
    if (regions_collect_writes()) {
        launches_load_deferred_twins();
        table_specialise(&handle->table);
    }
    daemon_send_blob(&runtime.daemon, blob, blob_bytes);
    return regions_check_protection(error) ?: regions_judge(cut(step, error), error);
}

int regions_commit(CUstream stream, uint64_t step, const void *blob, size_t blob_bytes,
                   struct error *error)
{
    int status = check_step(step, error) ?: take_touches(error);
    if (status < 0)
        return status;
    handle->is_committing = true;
    status = commit_when_ready(stream ?: CU_STREAM_LEGACY, step, blob, blob_bytes, error);
    handle->is_committing = false;
    if (status < 0)
        return status;

    regions.audited_ns = clock_now_ns();
    audit_post_slice(&runtime.epochs);
    pump_nudge();
    return 0;
}

static bool is_durable(uint64_t step)
{
    struct log_cut newest;
    return daemon_durable_cut(&runtime.daemon, &newest) ? newest.step >= step
                                                        : handle->durable_step > step;
}

static int poll_durable(uint64_t step, struct error *error)
{
    if (handle->standing == STANDING_CLOSED)
        return error_set(error, -EINVAL, "another thread has closed the run");
    int status = regions_check_protection(error) ?: advance(error);
    if (status == -ESTALE || (status < 0 && !is_durable(step)))
        return status;
    if (is_durable(step))
        return 0;
    if (epochs_has_lost_sink(&runtime.epochs) && step < handle->next_step)
        return error_set(
            error, -EAGAIN,
            "step %" PRIu64 " was lost with pkft-logd; the next commit saves everything", step);
    return -EINPROGRESS;
}

int regions_wait(uint64_t step, uint64_t limit_ns, struct error *error)
{
    struct patience patience = patience_for(limit_ns);
    if (step == PKFT_NEWEST && !handle->next_step)
        return error_set(error, -ENOENT, "no step has been committed");
    step = step == PKFT_NEWEST ? handle->next_step - 1 : step;
    int status;
    while ((status = poll_durable(step, error)) == -EINPROGRESS)
        if (!runtime_pause(&patience))
            return error_set(error, -ETIMEDOUT, "step %" PRIu64 " is not durable yet", step);
    return status;
}

int regions_release(uint64_t step, struct error *error)
{
    if (handle->standing != STANDING_LIVE)
        return error_set(error, -EINVAL, "steps can be released only after a resume or a commit");
    /* The daemon keeps the highest that it is sent, so this must not stand for later steps. */
    if (step == PKFT_NEWEST)
        step = handle->next_step ? handle->next_step - 1 : 0;
    daemon_send_release(&runtime.daemon, step);
    return regions_check_protection(error);
}
