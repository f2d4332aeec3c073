/* A cut inside a flight lies right behind its launch. It is exact if all earlier work has ended and
 * no later work has written anything. CUDA's order gives both for the streams that are tied to the
 * flight's: itself, and the legacy stream with the blocking ones. In any other, a later write
 * spoils the flight, and earlier work must be seen to end. */
#include "shim/runtime/resumable_flights.h"

#include <string.h>

#include "common/checksum.h"
#include "shim/driver/wait.h"
#include "shim/objects/threads.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/cuts.h"
#include "shim/runtime/express.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/session.h"

#define CONCURRENT_WRITE "other work that writes memory may be running beside it"

enum {
    MAX_FLIGHTS = 1024
};

struct flights flights;

static __thread bool is_writer;
static __thread uint64_t own_serial; /* of this thread's last flight */

/* Setting up */

static int set_up(struct context *context, struct error *error)
{
    int status = paused_grid_set_up(&flights.grid, error)
                     ?: DRIVER(error, cuEventCreate, &flights.landed, CU_EVENT_DISABLE_TIMING);
    flights.context = status == 0 ? context : NULL;
    return status;
}

/* A paused grid can neither be given the key nor have the ring pinned for it. */
static bool is_ready_to_capture(const struct tracker *tracker)
{
    return !is_recording() || (tracker->has_key && runtime.epochs.ring_context);
}

static void equip_while_idle(struct context *context, const struct kernel_launch *launch)
{
    struct error error;
    struct tracker *tracker = &runtime.epochs.trackers[context->slot];
    epochs_pause(&runtime.epochs);
    if (resumable_needs_loading(launch))
        resumable_load(launch);
    int status = flights.context ? 0 : set_up(context, &error);
    if (status == 0 && !is_ready_to_capture(tracker) && runtime.daemon.header)
        status = tracker_update(tracker, &(struct extents){0}, &runtime.epochs.key, &error)
            ?: wait_for_stream(tracker->executor.stream, &error)
            ?: epochs_register_ring(&runtime.epochs, runtime.daemon.sink.pages, &error);
    epochs_resume(&runtime.epochs);
    keep_protection(status, &error);
}

static bool is_equipped(const struct context *context, const struct kernel_launch *launch)
{
    return flights.context && !resumable_needs_loading(launch) &&
           is_ready_to_capture(&runtime.epochs.trackers[context->slot]);
}

/* The executor may find no room beside the kernel, and no cut is taken before it has finished. */
static void let_epoch_drain(void)
{
    struct patience patience =
        patience_for(runtime.settings.interval_safepoints ? STUCK_NS : JOIN_LIMIT_NS);
    while (is_recording() && !runtime.epochs.pauses && !runtime.captures.count &&
           daemon_is_serving(&runtime.daemon) && epochs_has_tasks(&runtime.epochs) &&
           runtime_pause(&patience))
        continue;
}

const char *flights_equip(struct context *context, const struct kernel_launch *launch)
{
    struct kernel *kernel = launch->kernel;
    if (context_after(context_after(NULL)))
        return "runs in a process with several contexts";
    if (is_recording() && !runtime.is_logging && runtime.mode == &replay_mode)
        session_start_run();
    if (!is_equipped(context, launch) && is_protected() &&
        kernel->retries_at_commit <= runtime.epochs.commits) {
        if (cuts_join(JOIN_LIMIT_NS)) {
            equip_while_idle(context, launch);
            gate_release();
        } else {
            kernel->retries_at_commit = runtime.epochs.commits + 1;
        }
    }
    if (!is_protected() || !is_equipped(context, launch))
        return "was first launched while the GPU was busy";
    if (!flights_first())
        let_epoch_drain();
    return resumable_twin_obstacle(&runtime.modules, launch);
}

/* A smaller area stays allocated: a flight may be using it, and freeing would wait for that. */
bool flights_reserve(uint64_t bytes, CUstream stream)
{
    CUdeviceptr area;
    uint64_t size = max_u64(bytes, 2 * flights.area_bytes);
    if (bytes <= flights.area_bytes)
        return true;
    if (driver.cuMemAlloc_v2(&area, size) != CUDA_SUCCESS ||
        driver.cuMemsetD8Async(area, 0, size, stream) != CUDA_SUCCESS)
        return false;
    flights.area = area;
    flights.area_bytes = size;
    return true;
}

/* Order */

static bool is_blocking(CUstream stream)
{
    unsigned flags = CU_STREAM_NON_BLOCKING;
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD ||
           (stream && driver.cuStreamGetFlags(stream, &flags) == CUDA_SUCCESS &&
            !(flags & CU_STREAM_NON_BLOCKING));
}

static struct stream_key key_of(CUstream stream)
{
    struct stream_key key = {0, stream, stream == CU_STREAM_PER_THREAD ? thread_identity() : 0,
                             is_blocking(stream)};
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        driver.cuStreamGetId(stream, &key.id);
    return key;
}

/* A stream's handle may come back for another, but its id does not. */
static bool is_own(struct stream_key key)
{
    return key.handle == flights.stream.handle && key.thread == flights.stream.thread &&
           key.id == flights.stream.id;
}

static bool is_tied_by_legacy(CUstream stream, bool blocks)
{
    return blocks && flights.stream.is_blocking &&
           (stream == CU_STREAM_LEGACY || flights.stream.handle == CU_STREAM_LEGACY);
}

static bool has_rivals(void)
{
    const struct streams *streams = &flights.context->streams;
    bool is_busy = runtime.captures.count != 0;
    driver_enter(flights.context->handle);
    for (size_t i = 0; i < streams->busy.count && !is_busy; i++) {
        const struct busy_stream *busy = &streams->busy.items[i];
        if ((busy->stream == flights.stream.handle && busy->thread == flights.stream.thread) ||
            is_tied_by_legacy(busy->stream, is_blocking(busy->stream)))
            continue;
        is_busy = (busy->event ? driver.cuEventQuery(busy->event)
                               : driver.cuStreamQuery(busy->stream)) != CUDA_SUCCESS;
    }
    driver_leave();
    return is_busy;
}

static bool writes_memory(const struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        if (step_is_kernel(step) || (step->kind == STEP_COPY && !step_is_download(step)))
            return true;
    }
    return false;
}

bool flights_hold_up(CUstream stream)
{
    struct stream_key key = key_of(stream);
    return is_own(key) || is_tied_by_legacy(key.handle, key.is_blocking);
}

void flights_begin_call(const struct call *call)
{
    flights.frees += call->kind == &free_call;
}

void flights_end_call(const struct call *call)
{
    flights.frees -= call->kind == &free_call;
    struct extent *extent = call->kind == &allocate_call && succeeded(call)
                                ? extents_find(&runtime.extents, call->entry.address)
                                : NULL;
    if (extent)
        extent->call = runtime.calls + 1;
}

void flights_begin_work(const struct call *call, const struct steps *steps)
{
    is_writer = writes_memory(steps);
    flights.writers += is_writer;
    if (!is_writer || !flights_first())
        return;
    bool is_tied = call->context == flights.context && flights_hold_up(call->stream);
    for (struct flight *flight = flights.list.items;
         flight < flights.list.items + flights.list.count; flight++)
        if (!is_tied || !flight->calls)
            flight->spoiled = CONCURRENT_WRITE;
}

/* The transfer will be taped before such a launch, but its bytes may come only after the kernel. */
static void spoil_untaped_flights(void)
{
    for (size_t i = 0; i < flights.list.count; i++)
        if (!flights.list.items[i].calls)
            flights.list.items[i].spoiled = "another thread made a transfer during its launch";
}

void flights_end_work(const struct steps *steps)
{
    flights.writers -= is_writer;
    is_writer = false;
    for (size_t i = 0; flights.list.count && i < steps->count; i++) {
        step_add_writes(&steps->items[i], &flights.later_writes);
        if (step_involves_host(&steps->items[i]))
            spoil_untaped_flights();
    }
}

/* Launching */

static struct extent new_threads(const struct kernel_launch *launch)
{
    uint64_t bytes = resumable_area_bytes(launch);
    uint64_t id =
        checksum_word(clock_wall_ns(), flights.last_serial) % THREADS_ID_BIT | THREADS_ID_BIT;
    return (struct extent){.id = id,
                           .address = flights.area,
                           .length = bytes,
                           .size = bytes,
                           .kind = EXTENT_THREADS,
                           .context = flights.context->slot};
}

/* The leader's word that it has ended does not speak for the other blocks, so an event must. */
static const char *take_stream(CUstream stream)
{
    struct stream_key key = key_of(stream);
    if (!is_own(key) && (flights_first() || driver.cuEventQuery(flights.landed) != CUDA_SUCCESS))
        return "was launched beside another resumable kernel";
    if (flights.list.count == MAX_FLIGHTS)
        return "was launched behind too many other resumable kernels";
    flights.stream = key;
    return NULL;
}

static struct flight *find(uint64_t serial)
{
    for (size_t i = flights.list.count; i-- > 0;)
        if (flights.list.items[i].serial == serial)
            return &flights.list.items[i];
    return NULL;
}

static bool submit(const struct kernel_launch *launch, struct pause_launch pause)
{
    bool is_launched =
        driver.cuMemsetD8Async(pause.signals, 0, offsetof(struct pause_control, command),
                               launch->stream) == CUDA_SUCCESS &&
        resumable_launch(launch, pause, launch->stream) == CUDA_SUCCESS;
    if (is_launched)
        driver.cuEventRecord(flights.landed, launch->stream);
    return is_launched;
}

const char *flights_launch(const struct kernel_launch *launch, struct saved_launch identity,
                           const struct extent *threads)
{
    flights_first();
    const char *obstacle = flights.is_launching ? "was launched beside another resumable kernel"
                                                : take_stream(launch->stream);
    if (obstacle)
        return obstacle;
    if (!threads && !flights_reserve(resumable_area_bytes(launch), launch->stream))
        return "finds no memory on the GPU in which to save its threads";

    /* Launches that go round the lock are not seen in time to spoil a flight. */
    express_close_routes();
    bool is_alone = !express_is_in_use() && flights.writers == is_writer;
    express_collect();
    struct flight flight = {++flights.last_serial,
                            identity,
                            threads ? *threads : new_threads(launch),
                            clock_now_ns(),
                            is_alone ? NULL : CONCURRENT_WRITE,
                            .has_rivals = has_rivals()};
    if (ARRAY_PUSH(&flights.list, flight) < 0)
        return "finds no memory on the host";

    own_serial = flight.serial;
    flights.is_launching = true;
    runtime_unlock();
    bool is_launched =
        submit(launch, (struct pause_launch){flights.grid.control, flights.grid.mailbox_on_device,
                                             flight.threads.address, flight.serial,
                                             threads ? PAUSE_MODE_RESUME : PAUSE_MODE_START});
    runtime_lock();
    flights.is_launching = false;
    if (is_launched)
        return NULL;
    flights.list.count -= find(flight.serial) != NULL;
    return "has a resumable twin that the driver refused to launch";
}

bool flights_is_newer(const struct flight *flight, const struct extent *extent)
{
    return extent->kind == EXTENT_ALLOCATION && (!extent->call || extent->call > flight->calls);
}

static uint64_t digest_extents(const struct flight *flight)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < runtime.extents.list.count; i++) {
        const struct extent *extent = &runtime.extents.list.items[i];
        if (extent->kind != EXTENT_THREADS && !flights_is_newer(flight, extent))
            digest = checksum_word(extent->id, digest);
    }
    return digest;
}

void flights_note_launched(uint64_t calls, uint64_t launches)
{
    struct flight *flight = find(own_serial);
    if (!flight)
        return;
    flight->calls = calls;
    flight->launches = launches;
    flight->extents_digest = digest_extents(flight);
    /* Its extent has gone, but its call will lie behind the cut. */
    if (flights.frees)
        flight->spoiled = "another thread was freeing memory at its launch";
}

/* Ending */

void flights_drop_threads(const struct extent *threads)
{
    struct extent *extent =
        threads->id ? extents_find(runtime.epochs.extents, threads->address) : NULL;
    if (!extent || extent->id != threads->id)
        return;
    keep_protection_if_stored(epochs_forget(&runtime.epochs, extent));
    extents_remove(runtime.epochs.extents, extent);
}

struct flight *flights_first(void)
{
    if (!flights.list.count)
        return NULL;
    struct flight *list = flights.list.items;
    uint64_t ended = load_acquire(&flights.grid.mailbox->posts.ended);
    size_t count = 0;
    for (; count < flights.list.count && list[count].serial <= ended; count++)
        flights_drop_threads(&list[count].threads);
    flights.list.count -= count;
    memmove(list, list + count, flights.list.count * sizeof *list);
    if (!flights.list.count) {
        write_set_clear(&flights.later_writes);
        return NULL;
    }
    if (count)
        list->since_ns = clock_now_ns();
    return list;
}

void flights_land(void)
{
    while (flights.list.count)
        flights_drop_threads(&flights.list.items[--flights.list.count].threads);
    write_set_clear(&flights.later_writes);
}

bool flights_is_alone(void)
{
    struct flight *flight = flights_first();
    return flight && !flights_obstacle(flight);
}

const char *flights_obstacle(struct flight *flight)
{
    if (flight->spoiled)
        return flight->spoiled;
    if (flight->extents_digest != digest_extents(flight))
        return "memory has been freed or mapped since its launch";
    if (context_after(context_after(NULL)))
        return "the process has several contexts";
    /* A call that waits may hold the driver's lock, which even a query would wait for. */
    if (flight->has_rivals && !runtime.epochs.pauses)
        flight->has_rivals = has_rivals();
    return flight->has_rivals ? "earlier work in another stream has not ended" : NULL;
}

void flights_forget_context(const struct context *context)
{
    if (flights.context != context)
        return;
    flights_land();
    flights.context = NULL;
    flights.area_bytes = 0;
    flights.stream = (struct stream_key){0};
}
