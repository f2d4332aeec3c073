/* Sets the runtime up on first use, never in a constructor: other libraries' constructors may call
 * CUDA earlier, and a process that never uses CUDA must not be touched. */
#include "shim/runtime/session.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/frozen_environment.h"
#include "shim/runtime/faults.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/pump.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/state.h"

struct runtime runtime;

static char start_directory[PATH_MAX];
static uint64_t start_ns;
static bool is_open, has_driver, is_forked;

/* The program may change its directory long before it uses CUDA. */
__attribute__((constructor)) static void note_start(void)
{
    int saved_errno = errno;
    if (!start_ns && !getcwd(start_directory, sizeof start_directory))
        start_directory[0] = '\0';
    start_ns = start_ns ?: clock_now_ns();
    errno = saved_errno;
}

uint64_t session_age_ns(void)
{
    return clock_now_ns() - start_ns;
}

bool session_is_forked(void)
{
    return is_forked;
}

bool session_has_driver(void)
{
    int count;
    has_driver = has_driver || driver.cuDeviceGetCount(&count) != CUDA_ERROR_NOT_INITIALIZED;
    return has_driver;
}

/* The driver refuses to work in a child that is forked after cuInit, and the shim's threads and
 * locks are not there. One that is forked earlier may use the GPU like any other process. */
static void after_fork(void)
{
    is_forked = has_driver;
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    if (is_forked)
        return;
    if (status == 0 && runtime.is_logging && runtime.mode->finishes_at_exit &&
        faults_allow_finish())
        daemon_mark_finished(&runtime.daemon);
    /* exit() may be called from a signal handler that has interrupted the lock's holder. */
    if (!runtime_lock_within(5 * SECOND))
        return;
    __atomic_store_n(&runtime.phase, PHASE_UNPROTECTED, __ATOMIC_RELAXED);
    pump_finish();
    runtime.is_exiting = true;
    runtime_unlock();
}

static int make_key(struct fingerprint_key *key, struct error *error)
{
    enum {
        MOST_AT_ONCE = 256
    };
    for (size_t at = 0; at < sizeof *key; at += MOST_AT_ONCE)
        if (getentropy((char *)key + at, MOST_AT_ONCE) < 0)
            return error_set(error, -errno, "no random numbers for the fingerprints' key: %m");
    return 0;
}

static void open_session(bool wants_regions)
{
    is_open = true;
    note_start();
    daemon_init(&runtime.daemon);
    runtime.recorder.daemon = &runtime.daemon;
    runtime.variables.extents = runtime.epochs.extents = &runtime.extents;
    runtime.epochs.sink = &runtime.daemon.sink;
    runtime.modules.attribute_changes = 1;
    pthread_atfork(NULL, NULL, after_fork);

    struct error error;
    settings_report_unknown();
    int status = settings_read(&runtime.settings, &error);
    runtime.mode = &replay_mode;
    runtime.epochs.audits_everything = runtime.settings.track == TRACK_AUDIT;
    /* The environment may change under the pointers. */
    runtime.settings.dir = strdup(runtime.settings.dir);
    runtime.settings.name = strdup(runtime.settings.name ?: "");
    if (!runtime.settings.dir || !runtime.settings.name || environment_freeze() < 0)
        status = error_no_memory(&error);
    if (wants_regions || runtime.settings.mode == MODE_REGIONS)
        regions_mode_enter();
    else
        restore_notice_request();
    keep_protection(status ?: make_key(&runtime.epochs.key, &error), &error);
}

void session_open(void)
{
    if (!is_open)
        open_session(false);
}

bool session_open_for_regions(void)
{
    if (!is_open)
        open_session(true);
    return runtime.mode == &regions_mode;
}

void session_describe(struct channel_request *request)
{
    *request = (struct channel_request){
        .magic = CHANNEL_MAGIC, .pid = (uint64_t)getpid(), .keep = runtime.settings.keep_epochs};
    memcpy(request->start_directory, start_directory, sizeof start_directory);
}

static int describe_new_run(struct channel_request *request, struct error *error)
{
    session_describe(request);
    const char *dir = runtime.settings.dir;
    snprintf(request->name, sizeof request->name, "%s", runtime.settings.name);
    int length = *dir == '/'
                     ? snprintf(request->dir, sizeof request->dir, "%s", dir)
                     : snprintf(request->dir, sizeof request->dir, "%s/%s", start_directory, dir);
    if (length >= (int)sizeof request->dir || (*dir != '/' && !*start_directory))
        return error_set(error, -EINVAL,
                         "PKFT_DIR has no usable absolute path; give a shorter, absolute one");
    return 0;
}

void session_start_run(void)
{
    struct channel_request request;
    struct error error;
    int status = restore_join(&request) ? 0 : describe_new_run(&request, &error);
    status = status ?: daemon_start(&runtime.daemon, &request, &error);
    /* The pump finds that the daemon is lost, and tries again. */
    bool lacks_space = status == -ENOSPC || status == -EDQUOT;
    if (lacks_space || keep_protection(status, &error))
        session_go_live();
}

void session_go_live(void)
{
    struct log_branch_info info = {
        .fingerprint_version = FINGERPRINT_VERSION,
        .key = runtime.epochs.key,
    };
    runtime.mode->describe_branch(&info);
    const struct tracker *tracker = epochs_next_tracker(&runtime.epochs, NULL);
    if (tracker) {
        const struct context *context = &runtime.contexts[tracker->slot];
        info.compute_capability = context->compute_capability;
        driver.cuDeviceGetName(info.device_name, sizeof info.device_name - 1, context->device);
    }
    daemon_begin(&runtime.daemon, &info);
    /* In regions mode a process may go from one run to the next. */
    if (runtime.is_logging)
        return;
    governor_start(&runtime.governor, &runtime.settings,
                   (struct moment){clock_now_ns(), runtime.launches});
    runtime.is_logging = runtime.has_untaped_facts = true;
    /* Registered after the driver's own handlers, so that it runs before them. */
    on_exit(at_exit, NULL);
    pump_start();
}

static bool before_init(struct call *call)
{
    (void)call;
    has_driver = true;
    faults_meet_driver();
    return true;
}

static void after_init(struct call *call)
{
    struct error error;
    if (driver_check(call->result, "cuInit", &error) < 0)
        restore_meet_no_gpu(error.text);
}

const struct call_kind init_call = {
    .flags = CALL_ALWAYS | CALL_NO_GATE, .before = before_init, .after = after_init};
