/* Issues work from the hardware queues, executes it in slices, and sleeps when all of it waits. */
#include "tests/simgpu/streams/engine.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "common/units.h"
#include "common/util.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"
#include "tests/simgpu/base/trace.h"
#include "tests/simgpu/memory/held.h"

enum {
    PATIENCE_STEPS = 10,
    MAX_REPORTED_WORK = 8
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;
static pthread_cond_t callback_arrived = PTHREAD_COND_INITIALIZER;
static pthread_cond_t state_changed = PTHREAD_COND_INITIALIZER;

static LIST_HEAD(, channel) channels = LIST_HEAD_INITIALIZER(channels);
/* Only the device thread touches `executing`, so it may do so without the lock. */
static struct work_list executing = TAILQ_HEAD_INITIALIZER(executing);
static struct work_list callbacks = TAILQ_HEAD_INITIALIZER(callbacks);
static CUresult fault;
static uint64_t progress_count, slice_count;
static bool is_in_slice;
static bool has_news; /* a queue's head may have become ready */
static atomic_bool is_stopped;
static struct dice dice;

static _Thread_local const char *current_call;
static _Thread_local bool is_callback_thread;

void driver_lock(const char *call)
{
    current_call = call;
    pthread_mutex_lock(&lock);
}

void driver_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* Returns false if the time ran out. */
static bool wait_until(pthread_cond_t *condition, uint64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    return pthread_cond_clockwait(condition, &lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static void wake_device(void)
{
    has_news = true;
    pthread_cond_signal(&work_arrived);
}

void engine_announce(void)
{
    pthread_cond_broadcast(&state_changed);
}

static void finish(struct work *work)
{
    TAILQ_REMOVE(&work->channel->pending, work, in_channel);
    work->channel->pending_count--;
    if (work->kind == WORK_MEMOP)
        work->channel->is_kept[work->queue] = false;
    progress_count++;
    work_finish(work);
    wake_device();
    engine_announce();
}

/* Some transfers start late, so that work which forgot to wait for one overtakes it. */
static uint64_t choose_transfer_start_ns(void)
{
    return dice_throw(&dice, 4) ? 0 : clock_now_ns() + dice_throw(&dice, 300 * MICROSECOND);
}

static void issue(struct work *work)
{
    work->is_issued = true;
    if (work->kind == WORK_CALLBACK) {
        TAILQ_INSERT_TAIL(&callbacks, work, in_queue);
        pthread_cond_signal(&callback_arrived);
    } else if (fault || work->kind == WORK_MARK) {
        finish(work);
    } else if (work->kind == WORK_GRAPH_START) {
        trace("graph %zu", work->node_count);
        finish(work);
    } else {
        TAILQ_INSERT_TAIL(&executing, work, in_queue);
        if (work->kind == WORK_KERNEL)
            scheduler_add(&work->grid);
        else if (work->kind == WORK_MEMOP)
            work->channel->is_kept[work->queue] = true;
        else
            work->transfer.start_ns = choose_transfer_start_ns();
    }
}

static void issue_from(struct channel *channel)
{
    uint64_t first = dice_throw(&dice, settings.queues);
    for (uint64_t i = 0; i < settings.queues; i++) {
        struct work_list *queue = &channel->queues[(first + i) % settings.queues];
        struct work *work = TAILQ_FIRST(queue);
        if (work && !channel->is_kept[work->queue] && work_is_ready(work)) {
            TAILQ_REMOVE(queue, work, in_queue);
            has_news = true;
            issue(work);
        }
    }
}

static void issue_ready_work(void)
{
    while (has_news) {
        has_news = false;
        for (struct channel *each = LIST_FIRST(&channels); each; each = LIST_NEXT(each, link))
            issue_from(each);
    }
}

static struct slice execute_slice(void)
{
    struct slice slice = {.wake_ns = UINT64_MAX};
    space_lock();
    if (!is_stopped) {
        for (struct work *work = TAILQ_FIRST(&executing); work && !slice.fault;
             work = TAILQ_NEXT(work, in_queue)) {
            if (work->kind == WORK_TRANSFER)
                transfer_run(&work->transfer, &slice);
            else if (work->kind == WORK_MEMOP)
                memop_run(&work->memop, &slice);
        }
        if (!slice.fault)
            scheduler_run(&slice);
        if (slice.fault)
            scheduler_abandon();
        slice.wake_ns = min_u64(slice.wake_ns, held_release_due(clock_now_ns()));
    }
    space_unlock();
    return slice;
}

static bool has_executed(const struct work *work)
{
    if (work->kind == WORK_MEMOP)
        return work->memop.is_done;
    return work->kind == WORK_KERNEL ? work->grid.is_done : transfer_is_done(&work->transfer);
}

static void finish_executed_work(void)
{
    for (struct work *work = TAILQ_FIRST(&executing), *next; work; work = next) {
        next = TAILQ_NEXT(work, in_queue);
        if (fault || has_executed(work)) {
            TAILQ_REMOVE(&executing, work, in_queue);
            finish(work);
        }
    }
}

/* The host's stores wake nobody, so pollers are run again and again, less and less often. */
static void rest(uint64_t wake_ns, unsigned idle_slices)
{
    if (idle_slices < 3)
        return;
    uint64_t pause_ns = min_u64((uint64_t)idle_slices * 10 * MICROSECOND, MILLISECOND);
    uint64_t now_ns = clock_now_ns();
    wait_until(&work_arrived, max_u64(min_u64(wake_ns, now_ns + SECOND), now_ns + pause_ns));
}

static void *run_device(void *unused)
{
    unsigned idle_slices = 0;
    pthread_mutex_lock(&lock);
    while (!is_stopped) {
        issue_ready_work();
        if (TAILQ_EMPTY(&executing)) {
            pthread_cond_wait(&work_arrived, &lock);
            continue;
        }
        is_in_slice = true;
        pthread_mutex_unlock(&lock);
        struct slice slice = execute_slice();
        pthread_mutex_lock(&lock);
        is_in_slice = false;
        slice_count++;

        fault = (CUresult)slice.fault;
        finish_executed_work();
        if (slice.progressed) {
            progress_count++;
            idle_slices = 0;
        } else if (!slice.interrupted && !has_news) {
            rest(slice.wake_ns, ++idle_slices);
        }
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

static void *run_callbacks(void *unused)
{
    is_callback_thread = true;
    pthread_mutex_lock(&lock);
    while (!is_stopped) {
        struct work *work = TAILQ_FIRST(&callbacks);
        if (!work) {
            pthread_cond_wait(&callback_arrived, &lock);
            continue;
        }
        TAILQ_REMOVE(&callbacks, work, in_queue);
        CUresult status = fault;
        pthread_mutex_unlock(&lock);
        work->callback(work->owned, (int)status);
        pthread_mutex_lock(&lock);
        finish(work);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

/* The program's signals must reach the program's threads. */
static int start_thread(void *(*run)(void *), const char *name)
{
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_t thread;
    int result = -pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (result == 0) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return result;
}

int engine_start(void)
{
    int result = start_thread(run_device, "simgpu-device");
    return result < 0 ? result : start_thread(run_callbacks, "simgpu-host");
}

void engine_stop(void)
{
    is_stopped = true;
    space_wait_for_device();
}

bool engine_is_callback_thread(void)
{
    return is_callback_thread;
}

void engine_open(struct channel *channel)
{
    for (size_t i = 0; i < MAX_QUEUES; i++)
        TAILQ_INIT(&channel->queues[i]);
    TAILQ_INIT(&channel->pending);
    LIST_INSERT_HEAD(&channels, channel, link);
}

void engine_close(struct channel *channel)
{
    LIST_REMOVE(channel, link);
}

void engine_submit(struct channel *channel, unsigned queue, struct work *work)
{
    work->channel = channel;
    work->queue = queue;
    work->serial = ++channel->last_serial;
    channel->pending_count++;
    TAILQ_INSERT_TAIL(&channel->pending, work, in_channel);
    TAILQ_INSERT_TAIL(&channel->queues[queue], work, in_queue);
    wake_device();
}

CUresult engine_fault(void)
{
    return fault;
}

static void report_pending(const struct channel *channel)
{
    static const char *const kinds[] = {[WORK_MARK] = "an event or wait",
                                        [WORK_GRAPH_START] = "a graph",
                                        [WORK_KERNEL] = "kernel ",
                                        [WORK_TRANSFER] = "a copy or memset",
                                        [WORK_MEMOP] = "a wait for or write of a value",
                                        [WORK_CALLBACK] = "a host function"};
    const struct work *work = TAILQ_FIRST(&channel->pending);
    for (int i = 0; work && i < MAX_REPORTED_WORK; i++, work = TAILQ_NEXT(work, in_channel))
        report("  %s%s %s", kinds[work->kind],
               work->kind == WORK_KERNEL ? work->grid.launch.kernel->name : "",
               work->is_issued ? "polls, sleeps or has no room" : "is queued");
}

static _Noreturn void report_deadlock(void)
{
    report("deadlock: %s has waited %s for a GPU that makes no progress", current_call,
           format_duration(settings.patience_ns).text);
    for (struct channel *each = LIST_FIRST(&channels); each; each = LIST_NEXT(each, link))
        report_pending(each);
    give_up();
}

/* A device thread that gets no CPU, or is in one long slice such as a snapshot, is not stuck. */
static bool waits_in_vain(uint64_t duration_ns)
{
    uint64_t slices_before = slice_count;
    if (wait_until(&state_changed, clock_now_ns() + duration_ns))
        return false;
    return slice_count != slices_before || !(is_in_slice || has_news);
}

/* Patience is counted in steps, so that time spent stopped by a signal uses up only one. */
CUresult engine_wait(bool (*is_over)(const void *subject), const void *subject)
{
    uint64_t step_ns = settings.patience_ns / PATIENCE_STEPS;
    uint64_t seen_count = progress_count;
    for (unsigned steps = 0; !is_over(subject);) {
        if (is_stopped)
            return CUDA_ERROR_DEINITIALIZED;
        if (steps == PATIENCE_STEPS)
            report_deadlock();
        steps += waits_in_vain(step_ns);
        if (seen_count != progress_count)
            steps = 0;
        seen_count = progress_count;
    }
    return fault;
}
