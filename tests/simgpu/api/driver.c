/* Initialisation, fork and exit. */
#include "tests/simgpu/api/driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/message.h"
#include "tests/simgpu/api/capture.h"
#include "tests/simgpu/base/report.h"
#include "tests/simgpu/base/trace.h"

/* What a call that needs an initialised driver gets. */
static _Atomic CUresult state = CUDA_ERROR_NOT_INITIALIZED;
static CUresult start_failure;
static _Thread_local bool uses_per_thread_stream;

/* The child has no device thread, and perhaps a lock that nobody will release. */
static void disown_in_child(void)
{
    state = CUDA_ERROR_NOT_INITIALIZED;
}

static void shut_down(void)
{
    if (state != CUDA_SUCCESS)
        return;
    state = CUDA_ERROR_DEINITIALIZED;
    engine_stop();
}

static CUresult try_to_start(void)
{
    struct error error;
    if (settings_read(&error) < 0 || trace_open(&error) < 0) {
        report("%s", error.text);
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (settings.devices == 0)
        return CUDA_ERROR_NO_DEVICE;
    int result = engine_start();
    if (result < 0) {
        report("cannot start a thread: %s", strerror(-result));
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    pthread_atfork(NULL, NULL, disown_in_child);
    atexit(shut_down);
    state = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

static void start(void)
{
    message_set_program("pkft-sim");
    start_failure = try_to_start();
}

CUresult api_init(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TRY(valid_if(flags == 0));
    pthread_once(&once, start);
    return start_failure != CUDA_SUCCESS ? start_failure : state;
}

CUresult api_driver_version(int *version)
{
    return ANSWER(version, CUDA_VERSION);
}

/* The tables are NVIDIA's private interface. */
CUresult api_export_table(const void **table, const CUuuid *id)
{
    TRY(valid_if(table && id));
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult check_health(enum needs needs)
{
    struct context *context;
    CUresult result = context_find(NULL, &context);
    if (result == CUDA_SUCCESS)
        return stream_set_wait_for_lock(&context->streams);
    return needs == NEEDS_CONTEXT ? result : engine_fault();
}

CUresult call_enter(const char *name, enum needs needs, bool is_per_thread)
{
    if (needs == NEEDS_NOTHING)
        return CUDA_SUCCESS;
    TRY(state);
    if (engine_is_callback_thread())
        return CUDA_ERROR_NOT_PERMITTED;

    driver_lock(name);
    uses_per_thread_stream = is_per_thread;
    enum needs level = needs & ~UNSAFE;
    CUresult result = level >= NEEDS_HEALTH ? check_health(level) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS && needs & UNSAFE)
        result = capture_check_unsafe_call();
    if (result != CUDA_SUCCESS)
        driver_unlock();
    return result;
}

CUresult call_leave(enum needs needs, CUresult result)
{
    if (needs != NEEDS_NOTHING)
        driver_unlock();
    return result;
}

bool call_is_per_thread(void)
{
    return uses_per_thread_stream;
}
