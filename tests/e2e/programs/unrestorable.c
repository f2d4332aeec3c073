/* Scenarios that do something that a replay cannot restore, and must run on unchanged. */
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/e2e/programs/scenario.h"

#define HANDLE_FILE "handle"

static void use_managed_memory(const struct gpu *gpu)
{
    CUdeviceptr managed;
    CHECK(cuMemAllocManaged(&managed, 400, CU_MEM_ATTACH_GLOBAL));
    CHECK(cuMemsetD32(managed, 3, 100));
    launch(gpu->stir, NULL, managed, 100, 1);
    print_words("managed", managed, 100);
}

static void use_pinned_memory(const struct gpu *gpu)
{
    uint32_t *pinned;
    CUdeviceptr on_device;
    CHECK(cuMemHostAlloc((void **)&pinned, 4, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&on_device, pinned, 0));
    *pinned = 5;
    if (is_variant("pinned-upload"))
        CHECK(cuMemcpyHtoD(new_words(2), &on_device, sizeof on_device));
    else
        launch(gpu->stir, NULL, on_device, 1, 1);
    CHECK(cuCtxSynchronize());
    printf("pinned %u\n", *pinned);
}

/* The host holds a download back until it has read the buffer. */
static void wait_for_host(const struct gpu *gpu)
{
    volatile uint32_t *pinned;
    CUdeviceptr flag;
    CUstream stream = new_stream();
    CHECK(cuMemHostAlloc((void **)&pinned, 8, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&flag, (void *)pinned, 0));
    pinned[0] = pinned[1] = 0;
    CHECK(cuStreamWaitValue32(stream, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    CHECK(cuMemcpyDtoHAsync((void *)&pinned[1], gpu->state, 4, stream));
    usleep(30000);
    printf("held back %u\n", pinned[1]);
    pinned[0] = 1;
    CHECK(cuStreamSynchronize(stream));
}

static void CUDA_CB say_passed(void *unused)
{
    (void)unused;
    puts("passed");
}

static void order_callback_by_word(const struct gpu *gpu)
{
    CUstream writing = new_stream(), waiting = new_stream();
    CHECK(cuStreamWriteValue32(writing, gpu->state, 42, 0));
    CHECK(cuStreamWaitValue32(waiting, gpu->state, 42, CU_STREAM_WAIT_VALUE_EQ));
    CHECK(cuLaunchHostFunc(waiting, say_passed, NULL));
    CHECK(cuCtxSynchronize());
}

static void record_event_after_download(const struct gpu *gpu)
{
    CUstream stream = new_stream();
    CUevent event;
    CUgraph graph;
    CUgraphExec executable;
    void *pinned;
    CHECK(cuMemAllocHost(&pinned, 4));
    CHECK(cuEventCreate(&event, 0));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemcpyDtoHAsync(pinned, gpu->state, 4, stream));
    CHECK(cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_EXTERNAL));
    launch(gpu->stir, stream, gpu->state, STATE_WORDS, 1);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&executable, graph, 0));
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuStreamSynchronize(stream));
}

static void use_array(const struct gpu *gpu)
{
    CUarray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {
        16, 4, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CHECK(cuArray3DCreate(&array, &shape));
    CUDA_MEMCPY2D box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = gpu->state,
                         .srcPitch = 64,
                         .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                         .dstArray = array,
                         .WidthInBytes = 64,
                         .Height = 4};
    CUsurfObject surface;
    if (is_variant("array"))
        CHECK(cuMemcpy2D(&box));
    else
        CHECK(cuSurfObjectCreate(&surface, &(CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_ARRAY,
                                                                 .res.array.hArray = array}));
}

/* Another process changes the state through an IPC handle. */
static void share(const struct gpu *gpu)
{
    CUipcMemHandle handle;
    CHECK(cuIpcGetMemHandle(&handle, gpu->state));
    FILE *file = fopen(HANDLE_FILE, "w");
    if (!file || fwrite(&handle, sizeof handle, 1, file) != 1 || fclose(file) != 0)
        abort();

    pid_t child;
    int status;
    if (posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *[]){"scenario", "importer", NULL},
                    environ) != 0 ||
        waitpid(child, &status, 0) != child || status != 0)
        abort();
}

void run_importer(void)
{
    CUipcMemHandle handle;
    FILE *file = fopen(HANDLE_FILE, "r");
    if (!file || fread(&handle, sizeof handle, 1, file) != 1 || fclose(file) != 0)
        abort();

    CUcontext context;
    CUmodule module = NULL;
    CUdeviceptr shared, base;
    size_t size;
    unsetenv("TEST_HOLD");
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuIpcOpenMemHandle(&shared, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CHECK(cuMemGetAddressRange(&base, &size, shared + 8));
    printf("imported %zu bytes, from their start: %d\n", size, base == shared);
    launch(load_kernel(kernels_ptx, "shake", &module), NULL, shared, STATE_WORDS, 9);
    CHECK(cuCtxSynchronize());
    CHECK(cuIpcCloseMemHandle(shared));
}

/* How NCCL shares its buffers. */
static void export_mapping(const struct gpu *gpu)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes =
                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu->device}};
    CUmemGenericAllocationHandle memory;
    int fd;
    CHECK(cuMemCreate(&memory, 2 << 20, &properties, 0));
    CHECK(cuMemExportToShareableHandle(&fd, memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    close(fd);
}

void run_unrestorable(void)
{
    struct gpu gpu = gpu_open(0);
    CUdeviceptr earlier = new_words(100);
    CUmodule module = NULL;
    take_steps(&gpu);
    fprintf(stderr, "before\n");
    if (is_variant("managed"))
        use_managed_memory(&gpu);
    else if (is_variant("pinned") || is_variant("pinned-upload"))
        use_pinned_memory(&gpu);
    else if (is_variant("pinned-wait"))
        wait_for_host(&gpu);
    else if (is_variant("word-wait"))
        order_callback_by_word(&gpu);
    else if (is_variant("graph-event"))
        record_event_after_download(&gpu);
    else if (is_variant("malloc"))
        launch(load_kernel(heap_ptx, "use_heap", &module), NULL, gpu.state, STATE_WORDS, 1);
    else if (is_variant("array") || is_variant("surface"))
        use_array(&gpu);
    else if (is_variant("ipc"))
        share(&gpu);
    else
        export_mapping(&gpu);
    fprintf(stderr, "after\n");

    /* What the arena gave before must still work, and be freed. */
    CHECK(cuMemFree(earlier));
    print_words("new", new_words(100), 100);
    take_steps(&gpu);
}

/* Takes most of a 128 MiB GPU twice: before protection ends, and after. */
void run_late_free(void)
{
    enum {
        LARGE_BYTES = 70 << 20
    };
    struct gpu gpu = gpu_open(0);
    CUstream stream = new_stream();
    CUdeviceptr large;
    CHECK(cuMemAllocAsync(&large, LARGE_BYTES, stream));
    use_managed_memory(&gpu);
    CHECK(cuMemFreeAsync(large, stream));
    CHECK(cuMemAllocAsync(&large, LARGE_BYTES, stream));
    take_steps(&gpu);
}

static void exchange(int peer, void *bytes, size_t length)
{
    if (write(peer, bytes, length) != (ssize_t)length ||
        read(peer, bytes, length) != (ssize_t)length)
        abort();
}

static void ignore(int number)
{
    (void)number;
}

/* As a sampling profiler does. */
static void start_timer(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
}

static uint64_t read_peer_often(int peer, bool opens)
{
    CHECK(cuInit(0));
    struct gpu gpu = gpu_open(0);
    CUipcMemHandle handle;
    uint64_t digest = 0;
    CHECK(cuIpcGetMemHandle(&handle, gpu.state));
    exchange(peer, &handle, sizeof handle);
    if (is_variant("timer"))
        start_timer();

    for (unsigned round = 0; round < 50 && opens; round++) {
        CUdeviceptr shared;
        if (!is_variant("timer"))
            exchange(peer, &round, sizeof round);
        CHECK(cuIpcOpenMemHandle(&shared, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        digest += device_digest(shared, 16);
        CHECK(cuIpcCloseMemHandle(shared));
    }
    exchange(peer, &(char){0}, 1);
    return digest;
}

/* Two processes open each other's memory at the same moment, as the ranks of an all-reduce do. With
 * the variant "timer" only the parent opens, and signals keep interrupting it. */
void run_mutual(void)
{
    int ends[2], status;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
        abort();
    pid_t child = fork();
    close(ends[!child]);
    uint64_t digest = read_peer_often(ends[!!child], child || !is_variant("timer"));
    if (child == 0)
        _exit(0);
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
    printf("shared %016llx\n", (unsigned long long)digest);
}
