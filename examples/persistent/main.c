/* Three programs that each do all of their work in a single launch, and wait for it in a download.
 * They make no call to pkft. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "examples/persistent/gpu.h"
#include "examples/persistent/kernels.h"

extern const char solver_ptx[], decoder_ptx[], queue_ptx[];

/* From -scale to scale, and the same in every run. */
static float *upload_noise(size_t count, float scale, uint32_t seed)
{
    float *values = gpu_host_bytes(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = scale * ((float)(seed >> 8) / (1 << 23) - 1);
    }
    float *uploaded = gpu_upload(values, count * sizeof *values);
    free(values);
    return uploaded;
}

static float *zeros(size_t count)
{
    return gpu_upload(NULL, count * sizeof(float));
}

static void run_solver(size_t side, size_t iterations)
{
    CUfunction kernel = gpu_load(solver_ptx, "solve");
    unsigned blocks = gpu_resident_blocks(kernel, SOLVER_THREADS);
    size_t size = side * side;
    struct solver_problem problem = {.side = (int)side, .iterations = (int)iterations};
    problem.x = zeros(size);
    problem.r = upload_noise(size, 1, 1);
    problem.p = upload_noise(size, 1, 1);
    problem.q = zeros(size);
    problem.partials = zeros(2 * (size_t)blocks);
    CHECK(cuLaunchCooperativeKernel(kernel, blocks, 1, 1, SOLVER_THREADS, 1, 1, 0, NULL,
                                    (void *[]){&problem}));

    float residual;
    gpu_download(&residual, problem.partials, sizeof residual);
    printf("squared residual %g, solution %016" PRIx64 "\n", residual,
           gpu_hash(problem.x, size * sizeof(float)));
}

static void run_decoder(size_t width, size_t count)
{
    CUfunction kernel = gpu_load(decoder_ptx, "decode");
    size_t cached = DECODER_LAYERS * count * 2 * width;
    struct decoder_model model = {.width = (int)width, .token_count = (int)count};
    model.embedding = upload_noise(width * width, 1, 1);
    model.positions = upload_noise(count * width, 1, 2);
    model.layers = upload_noise(width * width * DECODER_LAYERS * DECODER_MATRICES, 0.1F, 3);
    model.cache = zeros(cached);
    model.residual = zeros(width);
    model.query = zeros(width);
    model.hidden = zeros(2 * width);
    model.tokens = gpu_upload(NULL, count * sizeof(int));
    size_t staged = count > 2 * width ? count : 2 * width;
    CHECK(cuLaunchCooperativeKernel(kernel, gpu_multiprocessors(), 1, 1, DECODER_THREADS, 1, 1,
                                    (unsigned)(staged * sizeof(float)), NULL, (void *[]){&model}));

    int *tokens = gpu_host_bytes(count * sizeof *tokens);
    gpu_download(tokens, model.tokens, count * sizeof *tokens);
    printf("tokens");
    for (size_t i = 0; i < count; i++)
        printf(" %d", tokens[i]);
    printf("\ncache %016" PRIx64 "\n", gpu_hash(model.cache, cached * sizeof(float)));
    free(tokens);
}

/* Each vertex leads to some in the next layer, so the search has a level for each layer. */
static unsigned *upload_graph(size_t breadth, size_t layers)
{
    size_t count = breadth * layers * QUEUE_DEGREE;
    unsigned *edges = gpu_host_bytes(count * sizeof *edges);
    uint32_t seed = 1;
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        edges[i] =
            (unsigned)((i / QUEUE_DEGREE / breadth + 1) % layers * breadth + (seed >> 8) % breadth);
    }
    unsigned *uploaded = gpu_upload(edges, count * sizeof *edges);
    free(edges);
    return uploaded;
}

static void run_queue(size_t breadth, size_t layers)
{
    CUfunction kernel = gpu_load(queue_ptx, "search");
    size_t vertices = breadth * layers, bytes = vertices * sizeof(unsigned);
    struct queue_search graph = {.edges = upload_graph(breadth, layers)};
    graph.distances = gpu_upload(NULL, bytes);
    graph.queues[0] = gpu_upload(NULL, bytes);
    graph.queues[1] = gpu_upload(NULL, bytes);
    graph.levels = gpu_upload(NULL, (vertices + 2) * sizeof *graph.levels);
    graph.counters = gpu_upload(NULL, sizeof *graph.counters);
    CHECK(cuMemsetD32((CUdeviceptr)(graph.distances + 1), ~0U, vertices - 1));
    CHECK(cuMemsetD32((CUdeviceptr)graph.levels, 1, 1));
    CHECK(cuLaunchKernel(kernel, 2 * gpu_multiprocessors(), 1, 1, QUEUE_THREADS, 1, 1, 0, NULL,
                         (void *[]){&graph}, NULL));

    struct queue_counters counters;
    gpu_download(&counters, graph.counters, sizeof counters);
    printf("discovered %u vertices, distances %016" PRIx64 "\n", counters.discovered,
           gpu_hash(graph.distances, bytes));
}

static const struct example {
    const char *name;
    void (*run)(size_t size, size_t steps);
    size_t size, steps, size_unit, most_size, most_steps;
} examples[] = {
    {"solver", run_solver, 256, 400, 1, 16384, 1000000},
    {"decoder", run_decoder, 512, 200, DECODER_HEAD, 4096, 8192},
    {"queue", run_queue, 1024, 2000, 2, 16384, 16384},
};

static size_t number(const char *text, size_t most)
{
    char *end;
    unsigned long long value = strtoull(text, &end, 10);
    return *end || value > most ? 0 : value;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof examples / sizeof *examples && (argc == 2 || argc == 4); i++) {
        const struct example *example = &examples[i];
        size_t size = argc == 4 ? number(argv[2], example->most_size) : example->size;
        size_t steps = argc == 4 ? number(argv[3], example->most_steps) : example->steps;
        if (strcmp(argv[1], example->name) != 0 || !size || size % example->size_unit || !steps)
            continue;
        gpu_open();
        example->run(size, steps);
        return 0;
    }
    fprintf(stderr,
            "usage: persistent solver [SIDE ITERATIONS]   up to 16384 and 1000000\n"
            "       persistent decoder [WIDTH TOKENS]     a multiple of 128 up to 4096, and up to "
            "8192\n"
            "       persistent queue [BREADTH LAYERS]     an even number, and each up to 16384\n");
    return 64;
}
