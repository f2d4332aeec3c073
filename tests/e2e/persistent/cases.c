/* cases NAME [ARGUMENT...]: programs around a persistent kernel. With TEST_HOLD they do not end. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "examples/persistent/gpu.h"
#include "shim/kernels/paused.h"

enum {
    BLOCKS = 4,
    THREADS = 64,
    BYTES = BLOCKS * THREADS * sizeof(unsigned)
};

extern const char kernels_ptx[];

static CUmodule module;
static CUcontext context;

static CUfunction find(const char *name)
{
    CUfunction kernel;
    CHECK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

static CUfunction load_file(const char *path, const char *name)
{
    struct buffer text = {0};
    CHECK(buffer_read_file(&text, path) == 0 ? CUDA_SUCCESS : CUDA_ERROR_FILE_NOT_FOUND);
    CUfunction kernel = gpu_load(text.bytes, name);
    buffer_release(&text);
    return kernel;
}

static CUstream new_stream(unsigned flags)
{
    CUstream stream;
    CHECK(cuStreamCreate(&stream, flags));
    return stream;
}

static void stir(void *words, unsigned rounds, CUstream stream)
{
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {BLOCKS, 1, 1, THREADS, 1, 1, 0, stream, &cooperative, 1};
    CHECK(cuLaunchKernelEx(&config, find("stir"), (void *[]){&words, &rounds}, NULL));
}

static void triple(void *words, CUstream stream)
{
    CHECK(cuLaunchKernel(find("triple"), BLOCKS, 1, 1, THREADS, 1, 1, 0, stream, (void *[]){&words},
                         NULL));
}

static void print(const void *words, size_t bytes)
{
    printf("%016" PRIx64 "\n", gpu_hash(words, bytes));
}

static void *synchronise(void *stream)
{
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuCtxSynchronize());
    return NULL;
}

/* Behind each long kernel wait a kernel, a fill, a download and two threads. */
static void run_queued(char **arguments)
{
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    unsigned *words = gpu_upload(NULL, BYTES), *early, *middle;
    CHECK(cuMemAllocHost((void **)&early, 2 * (size_t)BYTES));
    middle = early + BYTES / sizeof *early;
    (void)arguments;
    triple(words, stream);
    triple(words, stream);
    CHECK(cuMemcpyDtoHAsync(early, (CUdeviceptr)words, BYTES, stream));

    stir(words, 2, stream);
    triple(words, stream);
    CHECK(cuMemcpyDtoHAsync(middle, (CUdeviceptr)words, BYTES, stream));
    unsigned *late = gpu_upload(NULL, BYTES);
    CHECK(cuMemsetD32Async((CUdeviceptr)words, 5, 7, stream));
    stir(words, 2, stream);
    CHECK(cuMemcpyDtoDAsync((CUdeviceptr)late, (CUdeviceptr)words, BYTES, stream));
    triple(late, NULL);

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, synchronise, stream) == 0 ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_OPERATING_SYSTEM);
    print(late, BYTES);
    pthread_join(thread, NULL);
    printf("%u %u\n", early[100], middle[100]);
}

static void use_second_context(void)
{
    CUcontext second;
    CHECK(cuCtxCreate(&second, NULL, 0, 0));
    gpu_upload(NULL, BYTES);
    CHECK(cuCtxPopCurrent(&second));
}

static void launch_in_graph(CUfunction kernel, void **parameters, CUstream stream)
{
    CUDA_KERNEL_NODE_PARAMS launch = {kernel,  BLOCKS, 1, 1,
                                      THREADS, 1,      1, .kernelParams = parameters};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddKernelNode(&node, graph, NULL, 0, &launch));
    CHECK(cuGraphInstantiate(&executable, graph, 0));
    CHECK(cuGraphLaunch(executable, stream));
}

/* KERNEL VALUE [rival | contexts | full | graph]: it runs until the file `release` exists. A rival
 * writes beside it; or the process has a second context; or the grid fills the GPU; or it is in a
 * graph. */
static void run_held(char **arguments)
{
    const char *twist = arguments[2] ?: "";
    CUfunction kernel = find(arguments[0]);
    unsigned blocks = strcmp(twist, "full") == 0 ? gpu_resident_blocks(kernel, THREADS) : BLOCKS;
    size_t bytes = sizeof(unsigned) * blocks * THREADS;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING), side = new_stream(CU_STREAM_NON_BLOCKING);
    unsigned *words = gpu_upload(NULL, bytes), *flag = gpu_upload(NULL, 2 * sizeof *flag);
    unsigned value = (unsigned)strtoul(arguments[1], NULL, 10);
    if (strcmp(twist, "contexts") == 0)
        use_second_context();
    CHECK(cuCtxSynchronize());
    void *parameters[] = {&words, &flag, &value};
    if (strcmp(twist, "graph") == 0)
        launch_in_graph(kernel, parameters, stream);
    else
        CHECK(cuLaunchKernel(kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream, parameters, NULL));
    if (strcmp(twist, "rival") == 0)
        CHECK(cuMemsetD32Async((CUdeviceptr)(flag + 1), 1, 1, side));
    while (access("release", F_OK) != 0)
        usleep(5000);
    CHECK(cuMemsetD32Async((CUdeviceptr)flag, 1, 1, side));
    CHECK(cuCtxSynchronize());
    print(words, bytes);
}

/* FILE GRID-X GRID-Y BLOCK-X BLOCK-Y SHARED-BYTES: its kernel gets 16 bytes for each thread, and
 * then a page. */
static void run_generated(char **arguments)
{
    unsigned sizes[5];
    for (unsigned i = 0; i < 5; i++)
        sizes[i] = (unsigned)strtoul(arguments[i + 1], NULL, 10);
    CUfunction kernel = load_file(arguments[0], "generated");

    size_t bytes = (size_t)sizes[0] * sizes[1] * sizes[2] * sizes[3] * 16;
    void *own = gpu_upload(NULL, bytes), *common = gpu_upload(NULL, 4096);
    CHECK(cuLaunchCooperativeKernel(kernel, sizes[0], sizes[1], 1, sizes[2], sizes[3], 1, sizes[4],
                                    NULL, (void *[]){&own, &common}));
    print(own, bytes);
}

/* FILE ROUNDS: plays the host for a kernel that calls the pause itself, with so little patience
 * that arrivals and abandonments meet. An order needs every block, so blocks that disagree hang. */
static void run_gathering(char **arguments)
{
    CUfunction kernel = load_file(arguments[0], "gathering");
    uint64_t rounds = strtoull(arguments[1], NULL, 10), obeyed = 0;
    void *control = gpu_upload(NULL, sizeof(struct pause_control)),
         *area = gpu_upload(NULL, PAGE_BYTES);
    struct pause_mailbox *box;
    CUdeviceptr box_on_device;
    CHECK(cuMemHostAlloc((void **)&box, sizeof *box, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&box_on_device, box, 0));
    *box = (struct pause_mailbox){
        .patience_ns = 300000, .reply = PAUSE_STEP_LEFT, .command = {.kind = COMMAND_SIGN}};
    CHECK(cuLaunchKernel(kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL,
                         (void *[]){&control, &box_on_device, &area, &rounds}, NULL));

    for (; cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY; usleep(50)) {
        uint64_t reply = load_acquire(&box->reply);
        if ((reply & PAUSE_STEP_LEFT) != 0 || reply < box->order)
            continue;
        store_release(&box->order, reply + 1);
        obeyed++;
    }
    CHECK(cuCtxSynchronize());
    printf("%" PRIu64 " gathered, %" PRIu64 " were given an order\n", box->reply >> PAUSE_STEP_BITS,
           obeyed);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int least_arguments;
        void (*run)(char **arguments);
    } cases[] = {{"queued", 0, run_queued},
                 {"held", 2, run_held},
                 {"generated", 6, run_generated},
                 {"gathering", 2, run_gathering}};

    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0 || argc - 2 < cases[i].least_arguments)
            continue;
        gpu_open();
        CHECK(cuCtxGetCurrent(&context));
        CHECK(cuModuleLoadData(&module, kernels_ptx));
        cases[i].run(argv + 2);
        fflush(stdout);
        while (getenv("TEST_HOLD"))
            pause();
        return 0;
    }
    fprintf(stderr, "usage: cases queued | held ... | generated ... | gathering ...\n");
    return 64;
}
