/* In a replay the launch that was running at the cut is the tape's last call. It waits for all
 * others, so that the program goes live inside it, with its arguments at hand. */
#include "shim/runtime/resumable_launches.h"

#include <errno.h>
#include <string.h>

#include "common/checksum.h"
#include "common/message.h"
#include "shim/driver/wait.h"
#include "shim/objects/threads.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/pauses.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/resumable_tape.h"

/* In the area's first page. */
struct saved_header {
    uint64_t anchors;
    struct saved_launch launch;
};

/* Of the launch that this thread is making. */
static __thread struct attempt {
    struct kernel_launch launch;
    struct saved_launch identity;
    const char *obstacle; /* NULL, or why it has no resumable twin */
    bool is_wanted, is_airborne;
} attempt;

/* What a restore has brought back, until its kernel runs again. */
static struct {
    const struct log_epoch *epoch; /* in a replay whose cut is inside a kernel */
    struct attempt attempt;        /* of that kernel */
    struct extent threads;         /* its id is 0 if there are none */
    struct saved_header header;    /* in regions mode; zeros until a launch has read it */
} restored;

/* The launch that is likeliest to be what keeps the GPU busy. */
static struct {
    char name[256], obstacle[256];
    uint64_t since_ns, launches, commits;
    bool is_persistent;
} suspect;

static bool moves_memory(void)
{
    return runtime.mode != &replay_mode;
}

static bool has_safepoints(const struct kernel *kernel)
{
    return kernel->resumption && (kernel->resumption->text || kernel->resumption->obstacle);
}

/* What is launched behind a persistent kernel does not take its place. */
static void set_suspect(const char *name, const char *obstacle, bool is_persistent,
                        uint64_t launches)
{
    if (!is_persistent && suspect.is_persistent && suspect.commits == runtime.epochs.commits)
        return;
    *stpncpy(suspect.name, name, sizeof suspect.name - 1) = '\0';
    *stpncpy(suspect.obstacle, obstacle ?: "", sizeof suspect.obstacle - 1) = '\0';
    suspect.since_ns = clock_now_ns();
    suspect.launches = launches;
    suspect.commits = runtime.epochs.commits;
    suspect.is_persistent = is_persistent;
}

/* In regions mode no cut is skipped, so there is no later occasion to say why. */
static void note_suspect(const struct kernel_launch *launch, const char *obstacle)
{
    struct kernel *kernel = launch->kernel;
    bool is_persistent = launch->is_cooperative || has_safepoints(kernel);
    set_suspect(kernel->name, obstacle, is_persistent, runtime.launches + 1);
    if (!moves_memory() || !is_persistent || !obstacle || restored.threads.id ||
        kernel->is_reported_unresumable)
        return;
    kernel->is_reported_unresumable = true;
    message("%s is not resumable, because it %s; a commit waits for its end", kernel->name,
            obstacle);
}

void resumable_note_graph(void)
{
    if (is_recording() && !moves_memory())
        set_suspect("a kernel in a graph", "has no launch of its own", false, runtime.launches);
}

const char *resumable_explain(bool *is_long)
{
    static struct error reason;
    const char *plain = "the program's kernels do not end";
    *is_long = false;
    if (!suspect.since_ns || (!suspect.is_persistent && suspect.launches != runtime.launches))
        return plain;
    if (flights_first())
        error_set(&reason, 0, "%s, and %s cannot be cut, because %s", plain, suspect.name,
                  pauses_obstacle() ?: "it reaches no safepoint");
    else if (*suspect.obstacle)
        error_set(&reason, 0, "%s, and %s is not resumable, because it %s", plain, suspect.name,
                  suspect.obstacle);
    else
        return plain;
    *is_long = clock_now_ns() - max_u64(suspect.since_ns, runtime.governor.last_epoch_ns) >=
               LONG_KERNEL_NS;
    return reason.text;
}

static const char *launch_obstacle(void)
{
    return runtime.settings.track == TRACK_SCAN ? "has no twin under PKFT_TRACK=scan"
                                                : resumable_launch_obstacle(&attempt.launch);
}

/* The call's context is current. */
static const char *equip(struct context *context)
{
    return launch_obstacle() ?: flights_equip(context, &attempt.launch)
        ?: resumable_identify(&attempt.launch, moves_memory(), context->compute_capability, &attempt.identity);
}

static bool is_launch_at_cut(void)
{
    const struct taped *next = player_next_call(restore_player(), thread_identity());
    return restored.epoch && next && next->sequence == restore_player()->calls;
}

/* A launch that differs from the tape's ends the restore afterwards, with a better message. */
static void prepare_in_replay(struct call *call)
{
    if (!is_launch_at_cut())
        return;
    while (restore_player()->matched + 1 < restore_player()->calls)
        restore_await_others(call);
    driver_enter(call->context->handle);
    attempt.obstacle = equip(call->context);
    note_suspect(&attempt.launch, attempt.obstacle);
    driver_leave();
    restored.attempt = attempt;
}

void resumable_prepare(struct call *call, struct kernel *kernel)
{
    attempt = (struct attempt){.launch = {kernel, call->launch.geometry, call->launch.arguments,
                                          call->stream, call->launch.is_cooperative,
                                          call->launch.config}};
    if (!kernel || !is_protected() || (moves_memory() && !runtime.cuts_in_kernels))
        return;
    if (is_replaying()) {
        prepare_in_replay(call);
        return;
    }

    const char *obstacle = launch_obstacle();
    if (!obstacle && (moves_memory() || !call->launch.step.unrestorable)) {
        driver_enter(call->context->handle);
        obstacle = equip(call->context);
        driver_leave();
        attempt.is_wanted = !obstacle;
    }
    attempt.obstacle = obstacle;
    note_suspect(&attempt.launch, obstacle);
}

static const struct tracker *own_tracker(void)
{
    return &runtime.epochs.trackers[restored.threads.context];
}

static int read_header(struct saved_header *header, struct error *error)
{
    CUstream stream = own_tracker()->executor.stream;
    return DRIVER(error, cuMemcpyDtoHAsync_v2, header, restored.threads.address, sizeof *header,
                  stream)
               ?: wait_for_stream(stream, error);
}

static int find_anchors(const struct kernel_launch *launch, uint64_t *anchors, struct error *error)
{
    CUstream stream = own_tracker()->executor.stream;
    struct pause_launch check = {.posts = flights.grid.mailbox_on_device, .mode = PAUSE_MODE_CHECK};
    int status = driver_check(resumable_launch(launch, check, stream), "cuLaunchKernelEx", error)
                     ?: wait_for_stream(stream, error);
    *anchors = load_acquire(&flights.grid.mailbox->posts.anchors);
    return status;
}

static const char *find_difference(const struct saved_launch *saved, const struct attempt *now)
{
    if (saved->twin != now->identity.twin)
        return "was saved by another twin, from other code or another version of pkft";
    if (saved->shape != now->identity.shape ||
        resumable_area_bytes(&now->launch) != restored.threads.length)
        return "was saved with other dimensions, or on another kind of GPU";
    return saved->arguments != now->identity.arguments ? "was saved with other arguments" : NULL;
}

static int check(const struct attempt *now, const struct saved_header *header, struct error *error)
{
    uint64_t anchors = 0;
    const char *difference = now->obstacle ?: find_difference(&header->launch, now);
    int status = difference ? 0 : find_anchors(&now->launch, &anchors, error);
    if (status == 0 && !difference && anchors != header->anchors)
        difference = "keeps an offset or an address that has changed, and that cannot be relocated";
    if (!difference)
        return status;
    return error_set(error, -ENOTSUP, "the epoch lies inside %s, which %s",
                     now->launch.kernel->name, difference);
}

/* In regions mode: 1 if this launch is to go on from the saved threads, 0 if it has nothing to do
 * with them, or a negative errno. */
static int claim_threads(struct error *error)
{
    const char *name = attempt.launch.kernel->name;
    int status = restored.header.launch.name ? 0 : read_header(&restored.header, error);
    if (status < 0 || restored.header.launch.name != checksum(name, strlen(name), 0))
        return status;
    return check(&attempt, &restored.header, error) ?: 1;
}

static const char *take_off(const struct attempt *ready, bool resumes)
{
    pauses_request_by_count();
    const char *obstacle =
        flights_launch(&ready->launch, ready->identity, resumes ? &restored.threads : NULL);
    if (resumes && !obstacle)
        restored.threads.id = 0;
    if (!obstacle && !ready->launch.kernel->is_noted_resumable)
        daemon_send_note(&runtime.daemon, NOTE_KERNEL_RESUMABLE, ready->launch.kernel->name);
    ready->launch.kernel->is_noted_resumable |= !obstacle;
    return obstacle;
}

/* Gives 0 unless the launch must fail. Starting anew over memory that the kernel has half changed
 * would be a wrong restore. */
static int start(struct error *error)
{
    int claim = restored.threads.id ? claim_threads(error) : 0;
    if (claim < 0 || !attempt.is_wanted || (restored.threads.id && !claim))
        return claim;
    const char *obstacle = take_off(&attempt, claim);
    attempt.is_airborne = !obstacle;
    if (obstacle)
        note_suspect(&attempt.launch, obstacle);
    return obstacle && claim
               ? error_set(error, -ENOTSUP, "%s %s", attempt.launch.kernel->name, obstacle)
               : 0;
}

bool resumable_take_over(struct call *call)
{
    if (!attempt.launch.kernel || !is_recording() || !(attempt.is_wanted || restored.threads.id))
        return false;
    struct error error;
    driver_enter(call->context->handle);
    int status = start(&error);
    driver_leave();
    if (status < 0) {
        message("cannot resume: %s; its launch fails", error.text);
        call->result = CUDA_ERROR_ILLEGAL_STATE;
    } else if (attempt.is_airborne) {
        call->result = CUDA_SUCCESS;
        call->launch.step.kind = STEP_TRACKED_KERNEL;
    }
    return status < 0 || attempt.is_airborne;
}

void resumable_finish(const struct call *call)
{
    if (attempt.is_airborne && !call->lane)
        flights_note_launched(runtime.calls + 1, runtime.launches);
    attempt.is_airborne = false;
}

bool resumable_needs_lock(const struct call *call)
{
    const struct kernel *kernel = attempt.launch.kernel;
    return flights.list.count || call->launch.is_cooperative || (kernel && has_safepoints(kernel));
}

int resumable_open_tape(const struct log_epoch *epoch, struct buffer *tape, struct error *error)
{
    restored.epoch = epoch->cut.flags & CUT_IN_KERNEL ? epoch : NULL;
    return resumable_rewind_tape(tape, restored.epoch ? epoch->cut.calls : UINT64_MAX) < 0
               ? error_no_memory(error)
               : 0;
}

static int adopt(const struct log_extent *logged, struct error *error)
{
    if (moves_memory() && !runtime.cuts_in_kernels)
        return error_set(error, -EILSEQ,
                         "the step lies inside a kernel; give pkft_open PKFT_INSIDE_KERNELS");
    const struct context *context = context_after(NULL);
    if (!context || (is_replaying() && !restored.attempt.launch.kernel))
        return error_set(error, -EILSEQ,
                         "the epoch lies inside a kernel that the program has not launched");
    CUstream stream = runtime.epochs.trackers[context->slot].executor.stream;
    driver_enter(context->handle);
    bool has_room = flights_reserve(logged->length, stream);
    driver_leave();
    restored.threads = (struct extent){.id = logged->id,
                                       .address = flights.area,
                                       .length = logged->length,
                                       .size = logged->length,
                                       .kind = EXTENT_THREADS,
                                       .context = context->slot};
    if (!has_room || extents_add(runtime.epochs.extents, &restored.threads) < 0)
        return error_set(error, -ENOMEM, "there is no memory for the saved threads of a kernel");
    return 0;
}

/* A standby keeps the extent from one step to the next. */
int resumable_adopt_threads(const struct log_extent *extents, size_t count, struct error *error)
{
    const struct log_extent *logged = NULL;
    for (size_t i = 0; i < count; i++)
        logged = extents[i].kind == EXTENT_THREADS ? &extents[i] : logged;
    if (logged && logged->id == restored.threads.id)
        return 0;
    flights_drop_threads(&restored.threads);
    restored.threads.id = 0;
    restored.header = (struct saved_header){0};
    return logged ? adopt(logged, error) : 0;
}

uint64_t resumable_threads_address(void)
{
    return restored.threads.address;
}

int resumable_check_threads(struct error *error)
{
    if (!restored.threads.id)
        return restored.epoch ? error_set(error, -EBADMSG,
                                          "the epoch lies inside a kernel, but lacks its threads")
                              : 0;
    struct saved_header header;
    driver_enter(own_tracker()->context);
    int status = read_header(&header, error) ?: check(&restored.attempt, &header, error);
    driver_leave();
    return status;
}

int resumable_continue(struct error *error)
{
    if (!restored.epoch)
        return 0;
    const struct kernel_launch *launch = &restored.attempt.launch;
    uint64_t launches = restored.epoch->cut.launches;
    restored.epoch = NULL;
    recorder_write(&runtime.recorder,
                   &(struct tape_entry){.type = TAPE_REWIND, .size = runtime.calls}, NULL);

    driver_enter(flights.context->handle);
    int status = epochs_register_ring(&runtime.epochs, runtime.epochs.sink->pages, error);
    const char *obstacle = status == 0 ? take_off(&restored.attempt, true) : NULL;
    if (obstacle)
        status = error_set(error, -ENOTSUP, "the epoch lies inside %s, which %s",
                           launch->kernel->name, obstacle);
    status = status ?: streams_note_work(&flights.context->streams, launch->stream, error);
    driver_leave();
    flights_note_launched(runtime.calls, launches);
    runtime.epochs.written.cards = runtime.has_new_work = true;
    return status;
}
