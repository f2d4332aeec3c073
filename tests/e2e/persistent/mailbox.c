/* mailbox REQUESTS [BLOCKS]: feeds one running kernel, and commits after each answer. It kills
 * itself once the step that TEST_KILL_AT names is durable. */
#include "tests/e2e/persistent/mailbox.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "examples/persistent/gpu.h"
#include "shim/pkft.h"

extern const char kernels_ptx[];

static void must(int status)
{
    if (status == 0)
        return;
    fprintf(stderr, "%s\n", pkft_error());
    exit(1);
}

static void *protect(struct pkft *run, const char *name, size_t bytes, enum pkft_kind kind)
{
    void *memory = gpu_upload(NULL, bytes);
    must(pkft_protect(run, &(struct pkft_region){.size = sizeof(struct pkft_region),
                                                 .name = name,
                                                 .address = (uintptr_t)memory,
                                                 .length = bytes,
                                                 .kind = kind}));
    return memory;
}

static unsigned resume(struct pkft *run)
{
    uint64_t step = PKFT_NEWEST;
    void *blob = NULL;
    size_t blob_bytes;
    int status = pkft_resume(run, &step, &blob, &blob_bytes);
    free(blob);
    must(status == -ENOENT ? 0 : status);
    return status == 0 ? (unsigned)step : 0;
}

static void ask(struct mailbox *box, unsigned number)
{
    box->asked.value = number * 7919;
    __atomic_store_n(&box->asked.number, number, __ATOMIC_RELEASE);
    while (__atomic_load_n(&box->answered.number, __ATOMIC_ACQUIRE) != number)
        usleep(200);
    printf("%u %u\n", number, box->answered.value);
    fflush(stdout);
}

/* On a busy machine a pause may be abandoned. */
static void commit(struct pkft *run, CUstream stream, unsigned step)
{
    int status;
    while ((status = pkft_commit(run, stream, step, NULL, 0)) == -EAGAIN)
        continue;
    must(status);
    const char *last = getenv("TEST_KILL_AT");
    if (!last || step != strtoul(last, NULL, 10))
        return;
    must(pkft_wait(run, step, 300000));
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    struct pkft *run;
    must(pkft_open(&(struct pkft_options){.size = sizeof(struct pkft_options),
                                          .name = "mailbox",
                                          .flags = PKFT_INSIDE_KERNELS},
                   &run));
    gpu_open();
    CUfunction kernel = gpu_load(kernels_ptx, "serve");
    unsigned most = gpu_resident_blocks(kernel, MAILBOX_THREADS);
    unsigned requests = (unsigned)strtoul(argv[1], NULL, 10),
             blocks = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : most;

    /* So that the regions move between runs even where the driver repeats its addresses. */
    gpu_upload(NULL, (size_t)(getpid() % 64 + 1) << 12);
    size_t bytes = sizeof(unsigned) * most * MAILBOX_THREADS;
    void *current = protect(run, "current", sizeof(struct request), PKFT_MUTABLE);
    void *from = protect(run, "from", bytes, PKFT_MUTABLE),
         *to = protect(run, "to", bytes, PKFT_DECLARED);
    protect(run, "weights", bytes, PKFT_IMMUTABLE);
    unsigned done = resume(run);

    struct mailbox *box;
    CUdeviceptr box_on_device;
    CUstream stream;
    CHECK(cuMemHostAlloc((void **)&box, sizeof *box, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&box_on_device, box, 0));
    *box = (struct mailbox){{done, 0}, {done, 0}};
    CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    CHECK(cuLaunchCooperativeKernel(kernel, blocks, 1, 1, MAILBOX_THREADS, 1, 1, 0, stream,
                                    (void *[]){&box_on_device, &current, &from, &to}));
    while (done++ < requests) {
        ask(box, done);
        commit(run, stream, done);
    }
    __atomic_store_n(&box->asked.number, MAILBOX_QUIT, __ATOMIC_RELEASE);
    commit(run, stream, done);
    CHECK(cuStreamSynchronize(stream));
    must(pkft_close(run, PKFT_FINISHED));
    return 0;
}
