/* overlaps NAME: in its nth round, a second thread makes a whole call just before the first
 * thread's call takes its nth lock. Without TEST_INTERLEAVE the two only run side by side, since a
 * replay has an order of its own. With TEST_HOLD it does not end. */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "examples/persistent/gpu.h"

#define EXPORTED __attribute__((visibility("default")))

enum {
    BLOCKS = 2,
    THREADS = 32,
    WORDS = BLOCKS * THREADS,
    BYTES = WORDS * sizeof(unsigned),
    ROUNDS = 8
};

extern const char kernels_ptx[];

static CUcontext context;
static CUstream stream;
static CUfunction stir;
static unsigned *words[2], *downloaded;
static CUdeviceptr spare[2];
static sem_t to_second, to_first;

static __thread unsigned locks_held, locks_until_second;

static void run_second(void)
{
    locks_until_second = 0;
    sem_post(&to_second);
    sem_wait(&to_first);
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static __thread __typeof__(pthread_mutex_lock) *real;
    real = real ?: dlsym(RTLD_NEXT, __func__);
    if (!locks_held++ && locks_until_second && !--locks_until_second)
        run_second();
    return real(mutex);
}

/* These two only keep the count of locks right. */
EXPORTED int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    static __thread __typeof__(pthread_mutex_trylock) *real;
    real = real ?: dlsym(RTLD_NEXT, __func__);
    int status = real(mutex);
    locks_held += status == 0;
    return status;
}

EXPORTED int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *abstime)
{
    static __thread __typeof__(pthread_mutex_timedlock) *real;
    real = real ?: dlsym(RTLD_NEXT, __func__);
    int status = real(mutex, abstime);
    locks_held += status == 0;
    return status;
}

EXPORTED int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static __thread __typeof__(pthread_mutex_unlock) *real;
    real = real ?: dlsym(RTLD_NEXT, __func__);
    locks_held--;
    return real(mutex);
}

/* The arguments go in one buffer, which pkft must take apart. */
static void launch(unsigned which)
{
    struct {
        void *words;
        unsigned rounds;
    } arguments = {words[which], 1};
    size_t bytes = sizeof arguments.words + sizeof arguments.rounds;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &bytes, CU_LAUNCH_PARAM_END};
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {BLOCKS, 1, 1, THREADS, 1, 1, 0, stream, &cooperative, 1};
    CHECK(cuLaunchKernelEx(&config, stir, NULL, extra));
}

static void download(unsigned which)
{
    CHECK(cuMemcpyDtoHAsync(downloaded, (CUdeviceptr)words[which], BYTES, stream));
}

static void allocate(unsigned which)
{
    CHECK(cuMemAllocAsync(&spare[which], BYTES, stream));
}

static void release(unsigned which)
{
    CHECK(cuMemFreeAsync(spare[which], stream));
    spare[which] = 0;
}

static const struct overlap {
    const char *name;
    void (*calls[2])(unsigned which);
} overlaps[] = {
    {"launches", {launch, launch}},
    {"download_in_launch", {launch, download}},
    {"launch_in_allocation", {allocate, launch}},
    {"launch_in_free", {release, launch}},
};

static void *serve(void *chosen)
{
    CHECK(cuCtxSetCurrent(context));
    for (unsigned round = 0; round < ROUNDS; round++) {
        sem_wait(&to_second);
        ((const struct overlap *)chosen)->calls[1](1);
        sem_post(&to_first);
    }
    return NULL;
}

static void run_round(const struct overlap *overlap, unsigned round)
{
    for (unsigned i = 0; i < 2; i++)
        CHECK(cuMemsetD32Async((CUdeviceptr)words[i], 2 * round + i, WORDS, stream));
    if (overlap->calls[0] == release)
        allocate(0);
    if (getenv("TEST_INTERLEAVE")) {
        locks_until_second = round + 1;
        overlap->calls[0](0);
        if (locks_until_second)
            run_second();
        else
            fprintf(stderr, "overlapped\n");
    } else {
        sem_post(&to_second);
        overlap->calls[0](0);
        sem_wait(&to_first);
    }
    CHECK(cuStreamSynchronize(stream));
    /* The first word depends on the order of the launches. */
    for (unsigned i = 0; i < 2; i++)
        printf("%016" PRIx64 " ", gpu_hash(words[i] + 1, BYTES - sizeof(unsigned)));
    printf("%u\n", downloaded[1]);
}

static void run(const struct overlap *overlap)
{
    gpu_open();
    CHECK(cuCtxGetCurrent(&context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    CHECK(cuMemAllocHost((void **)&downloaded, BYTES));
    memset(downloaded, 0, BYTES);
    stir = gpu_load(kernels_ptx, "stir");
    for (unsigned i = 0; i < 2; i++)
        words[i] = gpu_upload(NULL, BYTES);
    launch(0); /* the first loads the twin, for which all other calls must have returned */

    pthread_t thread;
    sem_init(&to_first, 0, 0);
    sem_init(&to_second, 0, 0);
    CHECK(pthread_create(&thread, NULL, serve, (void *)overlap) == 0 ? CUDA_SUCCESS
                                                                     : CUDA_ERROR_OPERATING_SYSTEM);
    for (unsigned round = 0; round < ROUNDS; round++)
        run_round(overlap, round);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof overlaps / sizeof *overlaps; i++) {
        if (strcmp(argv[1], overlaps[i].name) != 0)
            continue;
        run(&overlaps[i]);
        fflush(stdout);
        while (getenv("TEST_HOLD"))
            pause();
        return 0;
    }
    fprintf(stderr, "usage: overlaps NAME\n");
    return 64;
}
