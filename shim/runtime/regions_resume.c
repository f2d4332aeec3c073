/* The calls that read the member's log. The handle is claimed, so they can let go of the lock while
 * they wait for storage. */
#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/message.h"
#include "common/units.h"
#include "shim/regions/refill.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/regions.h"
#include "shim/runtime/resumable_launches.h"

#define READ_CHUNK_BYTES (8 * MIB)

static struct pkft *const handle = &regions.handle;

/* To the program, -ENOENT means a first start and -ESTALE that it has been fenced. From the log's
 * reader they mean that something has gone. */
static int as_missing(int status)
{
    return status == -ENOENT || (status == -ESTALE && is_protected()) ? -ESRCH : status;
}

int regions_refresh_log(struct error *error)
{
    return UNLOCKED(handle->log ? log_refresh(&handle->log, handle->held_epoch, error)
                                : log_open(handle->member_folder, &handle->log, error));
}

static int find_newest(const struct log_epoch **epoch, struct error *error)
{
    const struct agreement *agreement = &handle->agreement;
    bool has_begun = handle->standing == STANDING_LIVE;
    if (!has_begun && regions_tool_flags() & RESUME_GIVEN_EPOCH &&
        handle->offer != RESUME_NEW_MEMBER)
        return as_missing(log_choose_epoch(handle->log, handle->resume.offers[handle->offer].epoch,
                                           epoch, error));
    if (has_begun || !agreement->history)
        return UNLOCKED(steps_find_common(handle->log, handle->rank.count, epoch, error));
    if (agreement->step == PKFT_NEWEST)
        return error_set(error, -ENOENT, "there is no step that every rank has");
    return steps_find(handle->log, agreement->step, epoch, error);
}

static int find_epoch(uint64_t step, const struct log_epoch **epoch, struct error *error)
{
    int status = as_missing(regions_refresh_log(error))
                     ?: step == PKFT_NEWEST ? find_newest(epoch, error)
                                            : steps_find(handle->log, step, epoch, error);
    assert(status < 0 || (status == 0 && *epoch));
    return status;
}

int regions_steps(struct step_list *steps, struct error *error)
{
    return as_missing(regions_refresh_log(error))
               ?: UNLOCKED(steps_list(handle->log, handle->rank.count, steps, error));
}

int regions_saved(uint64_t step, struct log_region **saved, size_t *count, struct error *error)
{
    const struct log_epoch *epoch = NULL;
    int status = find_epoch(step, &epoch, error)
                     ?: as_missing(log_read_regions(handle->log, epoch, saved, error));
    *count = status == 0 ? epoch->region_count : 0;
    return status;
}

/* A failure of the log's, or a refusal, leaves the program free to try another step. */
static int judge_gpu(int status, struct error *error)
{
    return status == -ENODEV ? regions_judge(status, error) : status;
}

static int refill(const struct log_epoch *epoch, struct error *error)
{
    struct log_extent *extents = NULL;
    int status = log_read_extents(handle->log, epoch, &extents, error)
                     ?: resumable_adopt_threads(extents, epoch->extent_count, error);
    free(extents);
    return status
               ?: judge_gpu(regions_refill(&handle->table, handle->log, epoch, &handle->held_epoch,
                                           error),
                            error);
}

/* A follower can see a commit that then fails to become durable, and whose number is used again. */
int regions_apply(const struct log_epoch *epoch, struct error *error)
{
    uint64_t held = handle->held_epoch;
    if (epoch->number == held && epoch->wall_ns == handle->held_wall_ns)
        return table_check_memory(&handle->table, error);
    int status = regions_await_driver(error) ?: refill(epoch, error);
    handle->held_wall_ns = epoch->wall_ns;
    return status == -EBADMSG && held ? refill(epoch, error) : status;
}

static int poll_idle(void *unused, struct error *error)
{
    (void)unused;
    int status = contexts_poll(error);
    if (status == -EAGAIN || (status == 0 && !regions_collect_writes()))
        return -EINPROGRESS;
    return regions_judge(status, error);
}

/* A resume replaces or verifies every page, and without one the first commit takes them all. */
static void forget_writes(void)
{
    write_set_clear(&runtime.epochs.written);
    handle->touched.list.count = 0;
}

/* Work that is queued may still load weights or clear a cache. All that waits for kernels, or takes
 * long, is done here, which for a standby is before the owner dies. */
static int prepare(struct error *error)
{
    if (handle->standing == STANDING_LIVE)
        return error_set(error, -EINVAL, "pkft_resume must come before the first commit, and once");
    int status =
        regions_rejoin_if_lost(error)
            ?: regions_await(poll_idle, NULL, STUCK_NS, "the program's work to end", error);
    if (status < 0)
        return status;
    forget_writes();
    table_specialise(&handle->table);
    if (!runtime.daemon.header)
        return 0;
    return regions_judge(epochs_register_ring(&runtime.epochs, runtime.daemon.sink.pages, error),
                         error);
}

static void go_live(const struct log_epoch *epoch)
{
    handle->discarded.list.count = 0;
    handle->next_step = handle->durable_step = epoch->cut.step + 1;
    regions_begin_branch(epoch->number);
}

static int resume(uint64_t *step, struct buffer *blob, struct error *error)
{
    const struct log_epoch *epoch = NULL;
    int status = as_missing(prepare(error))
        ?: (handle->standing == STANDING_STANDBY ? as_missing(standby_follow(error)) : 0)
        ?: find_epoch(*step, &epoch, error)
        ?: as_missing(regions_apply(epoch, error) ?: log_read_blob(handle->log, epoch, blob, error));
    if (handle->log && log_loss(handle->log))
        message("%s", log_loss(handle->log));
    if (status != 0)
        return status;

    *step = epoch->cut.step;
    if (handle->standing == STANDING_REHEARSAL) {
        message("rehearsed step %" PRIu64 " (epoch %" PRIu64 "): applied and verified %s", *step,
                epoch->number, format_size(epoch->protected_bytes).text);
        regions_end_rehearsal();
    }
    go_live(epoch);
    return 0;
}

int regions_resume(uint64_t *step, struct buffer *blob, struct error *error)
{
    int status = resume(step, blob, error);
    handle->held_epoch = 0;
    if (status < 0 && handle->standing != STANDING_LIVE)
        resumable_adopt_threads(NULL, 0, NULL);
    bool is_rehearsal = handle->standing == STANDING_REHEARSAL;
    if (status < 0 && is_rehearsal)
        message("cannot rehearse: %s", error->text);
    if (status < 0 && (is_rehearsal || status != -ENOENT) && handle->standing != STANDING_LIVE)
        regions_report(RESUME_FAILED, status);
    return status;
}

static int find_saved_range(const struct log_epoch *epoch, const char *name,
                            struct log_range *range, struct error *error)
{
    struct log_region *saved = NULL;
    int status = log_read_regions(handle->log, epoch, &saved, error);
    size_t i = 0;
    while (status == 0 && i < epoch->region_count && strcmp(saved[i].name, name) != 0)
        i++;
    if (status == 0 && (i == epoch->region_count || !saved[i].extent))
        status =
            error_set(error, -ESRCH, "step %" PRIu64 " has no %sregion \"%s\"", epoch->cut.step,
                      i < epoch->region_count ? "copy of the immutable " : "", name);
    else if (status == 0 && range->offset + range->length > saved[i].length)
        status = error_set(error, -EINVAL, "region \"%s\" was saved with only %" PRIu64 " bytes",
                           name, saved[i].length);
    range->extent = status == 0 ? saved[i].extent : 0;
    free(saved);
    return status;
}

static int upload(struct range target, const void *bytes, struct error *error)
{
    struct context *context = NULL;
    int status = regions_await_driver(error) ?: regions_find_context(target, &context, error);
    if (status != 0)
        return status;
    if (regions_undiscard(target) < 0 || ranges_add(&runtime.epochs.written.ranges, target) < 0)
        return error_no_memory(error);

    CUstream stream = runtime.epochs.trackers[context->slot].executor.stream;
    driver_enter(context->handle);
    status =
        DRIVER(error, cuMemcpyHtoDAsync_v2, target.start, bytes, target.end - target.start, stream)
            ?: wait_for_stream(stream, error);
    driver_leave();
    return judge_gpu(status, error);
}

int regions_read(uint64_t step, const char *name, struct range part, uint64_t destination,
                 struct error *error)
{
    const struct log_epoch *epoch = NULL;
    struct context *context;
    struct log_range range = {.offset = part.start, .length = part.end - part.start};
    int status = find_epoch(step, &epoch, error) ?: find_saved_range(epoch, name, &range, error);
    if (status != 0 || range.length == 0)
        return status;
    handle->read_epoch = epoch->number;
    handle->read_step = epoch->cut.step;
    handle->read_key = epoch->branch->info.key;
    /* As for cuMemcpyHtoD, a memset that is still queued must not land on what is read. */
    status = regions_find_context((struct range){destination, destination + range.length}, &context,
                                  error)
                 ?: regions_await_stream(CU_STREAM_LEGACY, error);
    void *bytes = status == 0 ? malloc(min_u64(range.length, READ_CHUNK_BYTES)) : NULL;
    if (!bytes)
        return status ?: error_no_memory(error);

    for (; range.offset < part.end && status == 0;
         range.offset += range.length, destination += range.length) {
        range.length = min_u64(part.end - range.offset, READ_CHUNK_BYTES);
        status =
            as_missing(UNLOCKED(log_read_range(handle->log, epoch, range, bytes, error)))
                ?: upload((struct range){destination, destination + range.length}, bytes, error);
    }
    free(bytes);
    return status;
}
