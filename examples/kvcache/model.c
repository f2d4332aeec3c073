/* Puts the toy model on the device and launches its kernels, through the Driver API. */
#include "model.h"

#include <math.h>
#include <stdlib.h>

extern const char kernels_ptx[];

enum {
    CACHE_FLOATS = MAX_TOKENS * ENTRY_WIDTH
};

static CUresult load_kernels(struct model *model)
{
    CUmodule module;
    TRY(cuModuleLoadData(&module, kernels_ptx));
    TRY(cuModuleGetFunction(&model->embed, module, "embed"));
    TRY(cuModuleGetFunction(&model->normalize, module, "normalize"));
    TRY(cuModuleGetFunction(&model->project, module, "project"));
    TRY(cuModuleGetFunction(&model->project_relu, module, "project_relu"));
    TRY(cuModuleGetFunction(&model->project_add, module, "project_add"));
    TRY(cuModuleGetFunction(&model->attend, module, "attend"));
    return cuModuleGetFunction(&model->choose, module, "choose");
}

static CUresult create_zeros(CUdeviceptr *buffer, size_t words)
{
    TRY(cuMemAlloc(buffer, words * sizeof(uint32_t)));
    return cuMemsetD32(*buffer, 0, words);
}

/* Uniform values with the given variance. POSIX fixes the sequence that erand48 gives. */
static CUresult create_random(CUdeviceptr *buffer, size_t count, double variance,
                              unsigned short seed[3])
{
    TRY(cuMemAlloc(buffer, count * sizeof(float)));
    float *values = malloc(count * sizeof *values);
    if (!values)
        return CUDA_ERROR_OUT_OF_MEMORY;
    double range = sqrt(12 * variance);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)((erand48(seed) - 0.5) * range);
    CUresult result = cuMemcpyHtoD(*buffer, values, count * sizeof *values);
    free(values);
    return result;
}

/* Scaled so that its output is as large as its input. */
static CUresult create_matrix(CUdeviceptr *matrix, unsigned rows, unsigned columns,
                              unsigned short seed[3])
{
    return create_random(matrix, (size_t)rows * columns, 1.0 / rows, seed);
}

static CUresult create_layer(struct layer *layer, unsigned short seed[3])
{
    TRY(create_matrix(&layer->to_query, WIDTH, WIDTH, seed));
    TRY(create_matrix(&layer->to_entry, WIDTH, ENTRY_WIDTH, seed));
    TRY(create_matrix(&layer->from_attention, WIDTH, WIDTH, seed));
    TRY(create_matrix(&layer->to_hidden, WIDTH, HIDDEN_WIDTH, seed));
    TRY(create_matrix(&layer->from_hidden, HIDDEN_WIDTH, WIDTH, seed));
    return create_zeros(&layer->cache, CACHE_FLOATS);
}

static CUresult create_activations(struct model *model)
{
    TRY(create_zeros(&model->state, WIDTH));
    TRY(create_zeros(&model->normalized, WIDTH));
    TRY(create_zeros(&model->query, WIDTH));
    TRY(create_zeros(&model->attention, WIDTH));
    TRY(create_zeros(&model->hidden, HIDDEN_WIDTH));
    TRY(create_zeros(&model->logits, VOCABULARY));
    return create_zeros(&model->latest, sizeof(struct choice) / sizeof(uint32_t));
}

CUresult model_load(struct model *model)
{
    unsigned short seed[3] = {1, 2, 3};
    *model = (struct model){0};
    TRY(load_kernels(model));
    TRY(create_random(&model->words, VOCABULARY * WIDTH, 1, seed));
    TRY(create_random(&model->positions, MAX_TOKENS * WIDTH, 1, seed));
    TRY(create_matrix(&model->to_logits, WIDTH, VOCABULARY, seed));
    for (unsigned i = 0; i < LAYERS; i++)
        TRY(create_layer(&model->layers[i], seed));
    return create_activations(model);
}

/* One thread for each of a kernel's outputs, in blocks as wide as a head. */
static CUresult launch(CUfunction kernel, unsigned outputs, void **arguments)
{
    unsigned block = outputs < HEAD_WIDTH ? outputs : HEAD_WIDTH;
    return cuLaunchKernel(kernel, outputs / block, 1, 1, block, 1, 1, 0, NULL, arguments, NULL);
}

static CUresult multiply(CUfunction kernel, CUdeviceptr output, CUdeviceptr input,
                         CUdeviceptr matrix, unsigned rows, unsigned columns)
{
    return launch(kernel, columns, (void *[]){&output, &input, &matrix, &rows});
}

static CUresult normalize(struct model *model)
{
    return launch(model->normalize, WIDTH, (void *[]){&model->normalized, &model->state});
}

/* Appends this token's key and value to the cache, then attends to the whole of it. */
static CUresult run_attention(struct model *model, struct layer *layer)
{
    CUdeviceptr entry = layer->cache + sizeof(float) * ENTRY_WIDTH * model->length;
    unsigned entries = model->length + 1;
    TRY(normalize(model));
    TRY(multiply(model->project, model->query, model->normalized, layer->to_query, WIDTH, WIDTH));
    TRY(multiply(model->project, entry, model->normalized, layer->to_entry, WIDTH, ENTRY_WIDTH));
    TRY(launch(model->attend, WIDTH,
               (void *[]){&model->attention, &model->query, &layer->cache, &entries}));
    return multiply(model->project_add, model->state, model->attention, layer->from_attention,
                    WIDTH, WIDTH);
}

static CUresult run_feed_forward(struct model *model, const struct layer *layer)
{
    TRY(normalize(model));
    TRY(multiply(model->project_relu, model->hidden, model->normalized, layer->to_hidden, WIDTH,
                 HIDDEN_WIDTH));
    return multiply(model->project_add, model->state, model->hidden, layer->from_hidden,
                    HIDDEN_WIDTH, WIDTH);
}

CUresult model_step(struct model *model, struct choice *choice)
{
    TRY(launch(model->embed, WIDTH,
               (void *[]){&model->state, &model->latest, &model->words, &model->positions,
                          &model->length}));
    for (unsigned i = 0; i < LAYERS; i++) {
        TRY(run_attention(model, &model->layers[i]));
        TRY(run_feed_forward(model, &model->layers[i]));
    }
    TRY(normalize(model));
    TRY(multiply(model->project, model->logits, model->normalized, model->to_logits, WIDTH,
                 VOCABULARY));
    TRY(launch(model->choose, 1, (void *[]){&model->latest, &model->logits}));
    model->length++;
    return cuMemcpyDtoH(choice, model->latest, sizeof *choice);
}

/* 64-bit FNV-1a. */
CUresult model_cache_checksum(const struct model *model, uint64_t *checksum)
{
    static unsigned char bytes[CACHE_FLOATS * sizeof(float)];
    *checksum = UINT64_C(0xcbf29ce484222325);
    for (unsigned i = 0; i < LAYERS; i++) {
        TRY(cuMemcpyDtoH(bytes, model->layers[i].cache, sizeof bytes));
        for (size_t at = 0; at < sizeof bytes; at++)
            *checksum = (*checksum ^ bytes[at]) * UINT64_C(0x100000001b3);
    }
    return CUDA_SUCCESS;
}
