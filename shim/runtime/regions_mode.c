/* How CUDA calls are followed in regions mode. Nothing is taped and the driver allocates; work only
 * adds to its stream's write set, and a region is dropped before its memory goes. */
#include <errno.h>

#include "shim/epoch/audit.h"
#include "shim/epoch/link.h"
#include "shim/memory/ipc.h"
#include "shim/regions/placement.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/outage.h"
#include "shim/runtime/pauses.h"
#include "shim/runtime/regions.h"
#include "shim/runtime/session.h"

/* A standby takes over no sooner than the owner notices that its GPU has faulted. */
#define PROBE_PERIOD_NS (5 * MILLISECOND)
#define AUDIT_PERIOD_NS MILLISECOND
/* The audit gets a slice with each commit, and one more whenever none has come for this long. */
#define IDLE_AUDIT_NS (250 * MILLISECOND)

struct regions_state regions;

static void drop_regions_in(struct range range)
{
    struct region_table *table = &regions.handle.table;
    struct region *region = table_find_overlap(table, range);
    if (!region)
        return;
    for (; region; region = table_find_overlap(table, range))
        keep_protection_if_stored(table_note_freed(table, region));
    contexts_await_lease_end();
}

/* pkft takes its own memory before the program can fill the GPU. */
static bool allocate_applies(struct call *call)
{
    context_of_stream(call->stream);
    return false;
}

static void drop_allocation(uint64_t address)
{
    const struct extents *extents = &regions.handle.table.extents;
    size_t next = extents_search(extents, address);
    if (next == extents->list.count)
        return;
    driver_enter(runtime.contexts[extents->list.items[next].context].handle);
    struct range allocation = placement_allocation_at(address);
    driver_leave();
    if (allocation.start == address)
        drop_regions_in(allocation);
}

static bool before_free(struct call *call)
{
    drop_allocation(call->memory.address);
    return true;
}

static bool before_ipc_close(struct call *call)
{
    if (!ipc_close_call.applies(call)) {
        drop_allocation(call->ipc.address);
        return true;
    }
    drop_regions_in(ipc_find_opened(call->ipc.address));
    return ipc_close_call.before(call);
}

static bool before_unmap(struct call *call)
{
    drop_regions_in(
        (struct range){call->access.address, call->access.address + call->access.bytes});
    return true;
}

static void after_unmap(struct call *call)
{
    unmap_call.after(call);
}

static bool has_memory(const struct region *region)
{
    CUcontext context =
        runtime.contexts[table_extent_of(&regions.handle.table, region)->context].handle;
    if (!context)
        return false;
    driver_enter(context);
    bool is_allocated = placement_allocation_at(region->address).end != 0;
    driver_leave();
    return is_allocated;
}

/* For calls that free memory without naming it. The executor is still paused. */
static void drop_vanished_regions(void)
{
    struct region_table *table = &regions.handle.table;
    for (size_t i = 0; i < table->list.count; i++)
        if (!table->list.items[i].is_freed && !has_memory(&table->list.items[i]))
            keep_protection_if_stored(table_note_freed(table, &table->list.items[i]));
}

static bool before_unload(struct call *call)
{
    contexts_await_lease_end();
    return !unload_call.applies(call) || unload_call.before(call);
}

static void after_unload(struct call *call)
{
    if (succeeded(call))
        drop_vanished_regions();
}

static bool end_applies(struct call *call)
{
    return context_end_call.applies(call);
}

/* The staging buffer, and the registration of the ring, may go with the context. */
static void prepare_end(struct call *call)
{
    (void)call;
    struct patience patience = patience_for(STUCK_NS);
    while (is_recording() && !runtime.is_exiting && epochs_has_tasks(&runtime.epochs))
        if (!runtime_pause(&patience))
            lose_protection(-ETIMEDOUT, "a context has ended before its last step was sent");
}

static void after_end(struct call *call)
{
    context_end_call.after(call);
    drop_vanished_regions();
}

/* It may wait for ever for a persistent kernel, so it must not keep a commit from draining. */
static bool before_sync(struct call *call)
{
    (void)call;
    regions.context_syncs++;
    epochs_pause(&runtime.epochs);
    epochs_resume(&runtime.epochs);
    return true;
}

static void after_sync(struct call *call)
{
    (void)call;
    regions.context_syncs--;
}

/* The calls that differ from replay's by more than the tape. */
static const struct {
    const struct call_kind *usual;
    struct call_kind own;
} substitutes[] = {
    {&allocate_call, {.applies = allocate_applies}},
    {&free_call, {.flags = CALL_WAITS | CALL_ALWAYS, .before = before_free}},
    {&ipc_close_call, {.flags = CALL_WAITS | CALL_ALWAYS, .before = before_ipc_close}},
    {&unmap_call,
     {.flags = CALL_WAITS | CALL_ALWAYS, .before = before_unmap, .after = after_unmap}},
    {&unload_call,
     {.flags = CALL_WAITS | CALL_ALWAYS, .before = before_unload, .after = after_unload}},
    {&context_end_call,
     {.flags = CALL_WAITS | CALL_ALWAYS,
      .applies = end_applies,
      .prepare = prepare_end,
      .after = after_end}},
    {&context_sync_call, {.before = before_sync, .after = after_sync}},
};

static const struct call_kind *const left_to_driver[] = {
    &answer_call, &poll_call, &sync_call, &reserve_call, &unreserve_call, &pool_create_call,
};

static bool admit(struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(left_to_driver); i++)
        if (call->kind == left_to_driver[i])
            return false;
    for (size_t i = 0; i < COUNT_OF(substitutes); i++)
        if (call->kind == substitutes[i].usual)
            call->kind = &substitutes[i].own;
    call->flags = call->kind->flags & ~(CALL_TAPED | CALL_WORK | CALL_SYNCS);
    return true;
}

/* Pinning waits for running kernels, so it is best done before the first. */
static void pin_ring_early(void)
{
    struct error error;
    if (!runtime.epochs.ring_context && runtime.daemon.header && !runtime.captures.count &&
        !regions.writers.list.count)
        keep_protection(epochs_register_ring(&runtime.epochs, runtime.daemon.sink.pages, &error),
                        &error);
}

/* Before the driver has the work, so that no commit meets a write that it has not heard of. */
static bool before_work(struct call *call, struct work work)
{
    pin_ring_early();
    struct writer_stream *writer = writers_get(&regions.writers, call->context->slot, call->stream);
    if (!writer) {
        keep_protection_if_stored(-ENOMEM);
        return true;
    }
    writer->submissions++;
    for (size_t i = 0; i < work.steps->count; i++) {
        const struct step *step = &work.steps->items[i];
        if (step->is_disabled)
            continue;
        step_add_writes(step, &writer->writes);
        runtime.launches += step_is_kernel(step);
        if (step->kind == STEP_COPY)
            keep_protection_if_stored(regions_undiscard(copy_span(&step->copy, &step->copy.to)));
    }
    return true;
}

static void after_work(struct call *call, struct work work)
{
    (void)work;
    struct error error;
    call->flags &= ~CALL_SYNCS;
    if (!is_protected())
        return;
    writers_get(&regions.writers, call->context->slot, call->stream)->submissions--;
    if (succeeded(call))
        keep_protection(streams_note_work(&call->context->streams, call->stream, &error), &error);
}

bool regions_collect_writes(void)
{
    bool are_idle = contexts_poll(NULL) == 0, is_writing = false;
    for (unsigned slot = 0; slot < MAX_CONTEXTS; slot++) {
        const struct context *context = &runtime.contexts[slot];
        bool has_work = context->handle && !are_idle;
        if (has_work)
            driver_enter(context->handle);
        int status = writers_collect(&regions.writers, slot, has_work ? &context->streams : NULL,
                                     &runtime.epochs.written);
        if (has_work)
            driver_leave();
        keep_protection_if_stored(status);
        is_writing |= status > 0;
    }
    runtime.epochs.is_concurrent = is_writing;
    return are_idle && !is_writing;
}

/* Whatever it is, it may write a mutable region unseen, now or later. */
static void meet_unrestorable(const char *who, const char *what)
{
    (void)who;
    (void)what;
    runtime.epochs.is_aliased = true;
}

/* Without its GPU this process is of no use to the member, so a standby may have it. */
static void meet_loss(int code, const char *reason)
{
    regions.loss_code = error_set(&regions.loss, code, "protection has ended: %s", reason);
    if (code == -ENODEV && runtime.daemon.header)
        link_hang_up(runtime.daemon.header);
}

static void describe_branch(struct log_branch_info *info)
{
    info->mode = LOG_MODE_REGIONS;
    info->ranks = regions.handle.rank.count;
    info->history = regions.handle.agreement.history;
}

/* An error that needs a new process surfaces at any call. */
static int probe_gpus(struct error *error)
{
    int status = 0;
    FOR_EACH_TRACKER (tracker, &runtime.epochs) {
        driver_enter(tracker->context);
        CUresult result = driver.cuStreamQuery(tracker->executor.stream);
        driver_leave();
        if (result != CUDA_ERROR_NOT_READY && status == 0)
            status = driver_check(result, "the GPU", error);
    }
    return status;
}

static uint64_t take_turn(void)
{
    struct epochs *epochs = &runtime.epochs;
    struct error error;
    if (!regions.handle.is_committing)
        pauses_dismiss();
    /* The executor may find no room beside a resumable kernel. */
    if (regions.handle.standing != STANDING_LIVE || epochs->pauses || !is_protected() ||
        !keep_protection(probe_gpus(&error), &error) || regions.context_syncs || flights_first())
        return PROBE_PERIOD_NS;

    if (clock_now_ns() - regions.audited_ns >= IDLE_AUDIT_NS) {
        regions.audited_ns = clock_now_ns();
        audit_post_slice(epochs);
    }
    keep_protection(audit_advance(epochs, &error), &error);
    return audit_has_slice(epochs) ? AUDIT_PERIOD_NS : PROBE_PERIOD_NS;
}

const struct mode_hooks regions_mode = {
    .admit = admit,
    .before_work = before_work,
    .after_work = after_work,
    .meet_unrestorable = meet_unrestorable,
    .meet_loss = meet_loss,
    .describe_branch = describe_branch,
    .take_turn = take_turn,
};

static int attend_idly(struct sink *sink, uint64_t *durable_commits, struct error *error)
{
    (void)sink;
    (void)error;
    *durable_commits = 0;
    return 0;
}

void regions_mode_idle(void)
{
    static struct ring empty;
    static struct sink idle = {.pages = {&empty, ROUND_PAGES}, .attend = attend_idly};
    epochs_begin_anew(&runtime.epochs, &idle);
    outage_forget();
}

/* A child that is forked before cuInit may open a run of its own. It has neither the parent's
 * channel nor its threads. */
static void leave_run_to_parent(void)
{
    if (session_is_forked())
        return;
    regions.handle = (struct pkft){0};
    regions.presence = (struct presence){0};
    runtime.is_logging = false;
    daemon_init(&runtime.daemon);
    regions_mode_idle();
}

void regions_mode_enter(void)
{
    pthread_atfork(NULL, NULL, leave_run_to_parent);
    runtime.mode = &regions_mode;
    runtime.epochs.extents = &regions.handle.table.extents;
    regions_mode_idle();
}
