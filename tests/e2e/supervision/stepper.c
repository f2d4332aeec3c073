/* A program that is cheap to kill: `stepper STEPS` launches one small kernel a step, checks the GPU
 * against the same arithmetic on the host, and prints the step. It knows nothing of pkft. What it
 * does besides comes from the environment, so that its command line stays the same:
 *
 *   PERMIT=N       after step N it reads a later N from stdin, and holds if there is none
 *   CRASH_AT=N     SIGSEGV after step N
 *   CRASH_EVERY=N  the same, once in its directory, after each Nth step
 *   BLIND_AT=N     once, after launch N, it waits for an error with a call that only asks
 *   ON_ERROR=HOW   exit0, _exit0, abort, hang; release or destroy (its context, then exit0);
 *                  else exit(1)
 *   ON_TERM=1      SIGTERM makes it say so and exit with 0
 *   NOISE=N        it also uploads N, and passes it to a kernel, in memory that it never reads */
#include <cuda.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"

extern const char kernels_ptx[];

enum {
    PAGES = 4,
    PAGE_WORDS = 1024,
    WORDS = PAGES * PAGE_WORDS,
    STIRRED_WORDS = 32,
    STEPS_BETWEEN_FULL_CHECKS = 16,
    EXIT_WRONG_BYTES = 42
};

static uint32_t model[WORDS];
static CUdeviceptr state, scratch;
static CUcontext context;
static CUfunction stir;
static volatile sig_atomic_t is_asked_to_stop;

static uint32_t setting(const char *name)
{
    return (uint32_t)strtoul(getenv(name) ?: "0", NULL, 10);
}

static bool is_first_time(const char *what, uint32_t step)
{
    char name[64];
    snprintf(name, sizeof name, "%s-%u", what, step);
    int fd = open(name, O_CREAT | O_EXCL | O_WRONLY, 0600);
    return fd >= 0 && close(fd) == 0;
}

static _Noreturn void hold(void)
{
    fprintf(stderr, "holding %d\n", getpid());
    while (!is_asked_to_stop)
        clock_sleep_ns(10 * MILLISECOND);
    fprintf(stderr, "shutting down\n");
    exit(0);
}

static void check(CUresult result)
{
    const char *how = getenv("ON_ERROR") ?: "";
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "caught error %d\n", result);
    if (strcmp(how, "_exit0") == 0)
        _exit(0);
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "hang") == 0)
        hold();
    if (strcmp(how, "release") == 0)
        cuDevicePrimaryCtxRelease(0);
    if (strcmp(how, "destroy") == 0)
        cuCtxDestroy(context);
    exit(!*how);
}

static void launch(CUdeviceptr words, uint32_t salt)
{
    uint32_t count = STIRRED_WORDS;
    void *arguments[] = {&words, &count, &salt};
    check(cuLaunchKernel(stir, 1, 1, 1, STIRRED_WORDS, 1, 1, 0, NULL, arguments, NULL));
}

static void compare(uint32_t first, uint32_t count, uint32_t step)
{
    static uint32_t seen[WORDS];
    check(cuMemcpyDtoH(seen, state + first * sizeof *seen, count * sizeof *seen));
    if (memcmp(seen, model + first, count * sizeof *seen) == 0)
        return;
    fprintf(stderr, "wrong bytes at step %u\n", step);
    _exit(EXIT_WRONG_BYTES);
}

static void open_gpu(void)
{
    CUmodule module;
    char bus[32];
    check(cuInit(0));
    check(cuDeviceGetPCIBusId(bus, sizeof bus, 0));
    fprintf(stderr, "bus %s\n", bus);
    check(strcmp(getenv("ON_ERROR") ?: "", "destroy") == 0 ? cuCtxCreate(&context, NULL, 0, 0)
                                                           : cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, kernels_ptx));
    check(cuModuleGetFunction(&stir, module, "stir"));
    check(cuMemAlloc(&state, sizeof model));
    for (uint32_t i = 0; i < WORDS; i++)
        model[i] = i * 2654435761U;
    check(cuMemcpyHtoD(state, model, sizeof model));
}

/* The second upload follows a download into its buffer, so it is read in stream order. */
static void make_noise(uint32_t noise)
{
    uint32_t *pinned;
    check(cuMemAlloc(&scratch, STIRRED_WORDS * sizeof noise));
    check(cuMemAllocHost((void **)&pinned, 2 * sizeof noise));
    check(cuMemcpyHtoD(scratch, &noise, sizeof noise));
    check(cuMemcpyDtoHAsync(pinned, scratch, sizeof noise, NULL));
    pinned[1] = noise;
    check(cuMemcpyHtoDAsync(scratch, pinned + 1, sizeof noise, NULL));
    launch(scratch, noise);
}

static void await_error(void)
{
    for (size_t limit;; clock_sleep_ns(MILLISECOND))
        check(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE));
}

/* Each step can be undone, so no later one hides a wrong word from the next full check. */
static void take_step(uint32_t step, bool is_last)
{
    uint32_t first = step * 2654435761U % (WORDS - STIRRED_WORDS);
    launch(state + first * sizeof *model, step);
    if (step == setting("BLIND_AT") && is_first_time("blind", step))
        await_error();
    for (uint32_t i = 0; i < STIRRED_WORDS; i++)
        model[first + i] = model[first + i] * 1664525 + step + i;
    if (is_last || step % STEPS_BETWEEN_FULL_CHECKS == 0)
        compare(0, WORDS, step);
    else
        compare(first, STIRRED_WORDS, step);
    printf("step %u\n", step);
}

static void crash_if_asked(uint32_t step)
{
    uint32_t every = setting("CRASH_EVERY");
    if (step != setting("CRASH_AT") &&
        !(every && step % every == 0 && is_first_time("crash", step)))
        return;
    (void)signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

static uint32_t await_permit(void)
{
    char line[32];
    if (!fgets(line, sizeof line, stdin))
        hold();
    return (uint32_t)strtoul(line, NULL, 10);
}

static void note_request(int number)
{
    (void)number;
    is_asked_to_stop = 1;
}

int main(int argc, char **argv)
{
    uint32_t steps = argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
    uint32_t permit = setting("PERMIT") ?: UINT32_MAX;
    setlinebuf(stdout);
    if (setting("ON_TERM"))
        (void)signal(SIGTERM, note_request);
    fprintf(stderr, "pid %d\n", getpid());
    open_gpu();
    if (setting("NOISE"))
        make_noise(setting("NOISE"));
    for (uint32_t step = 1; step <= steps; step++) {
        take_step(step, step == steps);
        crash_if_asked(step);
        while (step >= permit)
            permit = await_permit();
    }
    return 0;
}
