/* Makes the calls of CUDA and of pkft.h that a test asks for. It reads one order a line from the
 * FIFO $PUPPET.in, and answers each in $PUPPET.out with a status and some text. */
#include <cuda.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/util.h"
#include "shim/pkft.h"

extern const char kernels_ptx[];

static struct pkft *handle;
static FILE *answers;
static char *words[8];
static uint64_t numbers[8];
static CUcontext context;
static CUmodule module;
static CUstream streams[3], stream;
static volatile uint32_t *mailbox;

#define CHECK(call) check(call, #call)
static void check(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s gave error %d\n", call, result);
    _exit(1);
}

static int use_device(void)
{
    static const char *const kernels[] = {"tracked", "opaque", "persistent"};
    CUfunction kernel;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, (CUdevice)numbers[1]));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, kernels_ptx));
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        CHECK(cuModuleGetFunction(&kernel, module, kernels[i]));
        CHECK(cuFuncLoad(kernel));
    }
    for (size_t i = 1; i < COUNT_OF(streams); i++)
        CHECK(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    CHECK(cuMemHostAlloc((void **)&mailbox, 8, CU_MEMHOSTALLOC_DEVICEMAP));
    return 0;
}

static int use_stream(void)
{
    stream = streams[numbers[1]];
    return 0;
}

/* In two mappings. */
static void map(CUdeviceptr *address, size_t bytes)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemAddressReserve(address, 2 * bytes, 0, 0, 0));
    for (size_t half = 0; half < 2; half++) {
        CUmemGenericAllocationHandle memory;
        CHECK(cuMemCreate(&memory, bytes / 2, &properties, 0));
        CHECK(cuMemMap(*address + half * bytes / 2, bytes / 2, 0, memory, 0));
        CHECK(cuMemRelease(memory));
    }
    CHECK(cuMemSetAccess(*address, bytes, &access, 1));
}

static int allocate(void)
{
    CUdeviceptr address;
    if (strcmp(words[2], "managed") == 0)
        CHECK(cuMemAllocManaged(&address, numbers[1], CU_MEM_ATTACH_GLOBAL));
    else if (strcmp(words[2], "pooled") == 0)
        CHECK(cuMemAllocAsync(&address, numbers[1], stream) ?: cuStreamSynchronize(stream));
    else if (strcmp(words[2], "mapped") == 0)
        map(&address, numbers[1]);
    else if (strcmp(words[2], "pinned") == 0)
        CHECK(cuMemAllocHost((void **)&address, numbers[1]));
    else
        CHECK(cuMemAlloc(&address, numbers[1]));
    fprintf(answers, "%llu", address);
    return 0;
}

static int release_memory(void)
{
    return (int)(numbers[2] ? cuMemUnmap(numbers[1], numbers[2]) : cuMemFree(numbers[1]));
}

static int reset(void)
{
    return cuDevicePrimaryCtxReset(0);
}

static int fill(void)
{
    return cuMemsetD8Async(numbers[1], (unsigned char)numbers[3], numbers[2], stream);
}

/* For managed memory. */
static int fill_from_host(void)
{
    memset((void *)numbers[1], (int)numbers[3], numbers[2]);
    return 0;
}

static CUresult launch(const char *name, CUstream in, uint64_t address, uint64_t bytes,
                       uint64_t word)
{
    CUfunction kernel;
    return cuModuleGetFunction(&kernel, module, name)
               ?: cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, in,
                                 (void *[]){&address, &bytes, &word}, NULL);
}

static int run_kernel(void)
{
    return launch(words[0], stream, numbers[1], numbers[2], numbers[3]);
}

static int run_graph(void)
{
    CUgraph graph;
    CUgraphExec executable;
    return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)
        ?: launch("tracked", stream, numbers[1], numbers[2], numbers[3])
        ?: cuStreamEndCapture(stream, &graph)
        ?: cuGraphInstantiate(&executable, graph, 0)
        ?: cuGraphLaunch(executable, stream);
}

static int start_persistent(void)
{
    CUdeviceptr on_device;
    mailbox[0] = mailbox[1] = 1;
    return cuMemHostGetDevicePointer(&on_device, (void *)mailbox, 0)
               ?: launch("persistent", stream, numbers[1], 1, on_device);
}

static int order_persistent(void)
{
    mailbox[0] = (uint32_t)numbers[1];
    while (numbers[1] && mailbox[1] != numbers[1])
        usleep(200);
    return 0;
}

static void *wait_for_context(void *unused)
{
    CHECK(cuCtxSetCurrent(context) ?: cuCtxSynchronize());
    return unused;
}

static int synchronise_in_background(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, wait_for_context, NULL) ?: pthread_detach(thread);
}

static int synchronise(void)
{
    return cuStreamSynchronize(stream);
}

static void sleep_a_while(void *unused)
{
    (void)unused;
    usleep(100000);
}

static int delay_stream(void)
{
    return cuLaunchHostFunc(stream, sleep_a_while, NULL);
}

static int digest(void)
{
    void *bytes = malloc(numbers[2]);
    CHECK(cuMemcpyDtoHAsync(bytes, numbers[1], numbers[2], stream) ?: cuStreamSynchronize(stream));
    fprintf(answers, "%" PRIx64, checksum(bytes, numbers[2], 0));
    free(bytes);
    return 0;
}

static int open_run(void)
{
    struct pkft_options options = {.size = sizeof options, .flags = numbers[1]};
    return pkft_open(&options, &handle);
}

static int close_run(void)
{
    return pkft_close(handle, numbers[1]);
}

static int protect(void)
{
    struct pkft_region region = {sizeof region, words[1],   words[5],  numbers[2],
                                 numbers[3],    numbers[4], numbers[6]};
    return pkft_protect(handle, &region);
}

static int unprotect(void)
{
    return pkft_unprotect(handle, words[1]);
}

static int touch(void)
{
    return pkft_touch(handle, numbers[1], numbers[2]);
}

static int discard(void)
{
    return pkft_discard(handle, numbers[1], numbers[2]);
}

static int commit(void)
{
    return pkft_commit(handle, stream, numbers[1], words[2], strlen(words[2]));
}

static int wait_for_step(void)
{
    return pkft_wait(handle, numbers[1], numbers[2]);
}

static int resume(void)
{
    void *blob;
    size_t bytes;
    int status = pkft_resume(handle, &numbers[1], &blob, &bytes);
    if (status == 0)
        fprintf(answers, "%" PRIu64 " %.*s", numbers[1], (int)bytes, blob ? (char *)blob : "");
    free(blob);
    return status;
}

static int read_saved(void)
{
    return pkft_read(handle, numbers[1], words[2], numbers[3], numbers[4], numbers[5]);
}

static int release_steps(void)
{
    return pkft_release(handle, numbers[1]);
}

static int print_step(void *unused, const struct pkft_step *step)
{
    (void)unused;
    fprintf(answers, "%" PRIu64 "%s ", step->step, step->on_every_rank ? "" : "?");
    return 0;
}

static int list_steps(void)
{
    return pkft_steps(handle, print_step, NULL);
}

static int print_region(void *unused, const struct pkft_region *region)
{
    (void)unused;
    fprintf(answers, "%s:%s:%" PRIu64 ":%" PRIu64 " ", region->name, region->tag, region->length,
            region->kind);
    return 0;
}

static int list_regions(void)
{
    return pkft_regions(handle, numbers[1], print_region, NULL);
}

/* Each writes a page of its own in a stream of its own, and commits whatever step is next. */
static void *work_and_commit(void *page)
{
    static uint64_t last_step;
    CUstream own;
    CHECK(cuCtxSetCurrent(context) ?: cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    for (uint64_t turn = 0; turn < numbers[2]; turn++) {
        uint64_t address = numbers[1] + (uintptr_t)page * PAGE_BYTES;
        CHECK(launch(turn % 2 ? "tracked" : "opaque", own, address, PAGE_BYTES, turn));
        uint64_t step = __atomic_add_fetch(&last_step, 1, __ATOMIC_RELAXED);
        int status = pkft_touch(handle, address, PAGE_BYTES);
        status = status ?: pkft_commit(handle, own, step, NULL, 0);
        /* Another thread may have been first with a later step. */
        if ((status && !strstr(pkft_error(), "does not come after")) ||
            pkft_wait(handle, step, 300000) || cuStreamSynchronize(own))
            check(CUDA_ERROR_UNKNOWN, pkft_error());
    }
    CHECK(cuStreamDestroy(own));
    return NULL;
}

static int run_threads(void)
{
    pthread_t threads[4];
    for (uintptr_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, work_and_commit, (void *)i);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static int tell_pid(void)
{
    fprintf(answers, "%d", getpid());
    return 0;
}

static const struct {
    const char *name;
    int (*obey)(void);
} orders[] = {
    {"device", use_device},
    {"stream", use_stream},
    {"allocate", allocate},
    {"free", release_memory},
    {"reset", reset},
    {"fill", fill},
    {"fill_from_host", fill_from_host},
    {"tracked", run_kernel},
    {"opaque", run_kernel},
    {"graph", run_graph},
    {"persistent", start_persistent},
    {"order", order_persistent},
    {"synchronise", synchronise},
    {"synchronise_in_background", synchronise_in_background},
    {"delay", delay_stream},
    {"digest", digest},
    {"threads", run_threads},
    {"pid", tell_pid},
    {"open", open_run},
    {"close", close_run},
    {"protect", protect},
    {"unprotect", unprotect},
    {"touch", touch},
    {"discard", discard},
    {"commit", commit},
    {"wait", wait_for_step},
    {"resume", resume},
    {"read", read_saved},
    {"release", release_steps},
    {"steps", list_steps},
    {"regions", list_regions},
};

static int obey(char *line)
{
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = strsep(&line, " \n") ?: "";
        numbers[i] = strtoull(words[i], NULL, 10);
    }
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (strcmp(orders[i].name, words[0]) == 0)
            return orders[i].obey();
    abort();
}

static FILE *open_fifo(const char *suffix, const char *mode)
{
    char line[4096];
    snprintf(line, sizeof line, "%s.%s", getenv("PUPPET") ?: "", suffix);
    FILE *file = fopen(line, mode);
    if (!file)
        abort();
    return file;
}

int main(void)
{
    char line[4096];
    FILE *input = open_fifo("in", "re");
    answers = open_fifo("out", "we");
    while (fgets(line, sizeof line, input) && strcmp(line, "exit\n") != 0) {
        int status = obey(line);
        fprintf(answers, "%s\t%d\n", status < 0 ? pkft_error() : "", status);
        fflush(answers);
    }
    return 0;
}
