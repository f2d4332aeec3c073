/* A transformer decoder that makes all of its tokens in one cooperative launch, with a KV cache and
 * greedy sampling. It knows nothing of pkft. Matrices are stored by columns, so a thread computes
 * one output and a warp's loads are coalesced. */
#include <cooperative_groups.h>

#include "examples/persistent/kernels.h"

namespace cg = cooperative_groups;

/* The vector that the block is multiplying, or a head's attention weights. */
extern __shared__ float staged[];

static __device__ int grid_thread()
{
    return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
}

static __device__ int grid_threads()
{
    return static_cast<int>(gridDim.x * blockDim.x);
}

static __device__ void stage(const float *vector, int length)
{
    for (int i = static_cast<int>(threadIdx.x); i < length; i += DECODER_THREADS)
        staged[i] = vector[i];
    __syncthreads();
}

/* The factor of RMS normalisation, for the staged vector. */
static __device__ float normaliser(int length)
{
    float sum = 0;
    for (int i = static_cast<int>(threadIdx.x % 32); i < length; i += 32)
        sum += staged[i] * staged[i];
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_xor_sync(~0U, sum, distance);
    return rsqrtf(sum / static_cast<float>(length) + 1e-5F);
}

static __device__ float project(const float *matrix, int inputs, int outputs, int output)
{
    float sum = 0;
    for (int i = 0; i < inputs; i++)
        sum += staged[i] * matrix[i * outputs + output];
    return sum;
}

/* A block takes a head. `cache` has a key and a value for each position. */
static __device__ void attend(const decoder_model &model, const float *cache, int positions)
{
    int width = model.width, own = static_cast<int>(threadIdx.x);
    for (int head = static_cast<int>(blockIdx.x) * DECODER_HEAD; head < width;
         head += static_cast<int>(gridDim.x) * DECODER_HEAD) {
        for (int position = own; position < positions; position += DECODER_THREADS) {
            float score = 0;
            for (int i = head; i < head + DECODER_HEAD; i++)
                score += model.query[i] * cache[position * 2 * width + i];
            staged[position] = score * rsqrtf(DECODER_HEAD);
        }
        __syncthreads();
        float highest = staged[0], total = 0, mixed = 0;
        for (int position = 1; position < positions; position++)
            highest = fmaxf(highest, staged[position]);
        for (int position = 0; position < positions; position++) {
            float weight = __expf(staged[position] - highest);
            total += weight;
            mixed += weight * cache[(position * 2 + 1) * width + head + own];
        }
        model.hidden[head + own] = mixed / total;
        __syncthreads();
    }
}

static __device__ void add_projection(const decoder_model &model, const float *matrix, int inputs)
{
    stage(model.hidden, inputs);
    for (int i = grid_thread(); i < model.width; i += grid_threads())
        model.residual[i] += project(matrix, inputs, model.width, i);
}

static __device__ void run_layer(const cg::grid_group &grid, const decoder_model &model, int layer,
                                 int position)
{
    int width = model.width, square = width * width;
    const float *weights = model.layers + static_cast<size_t>(layer) * DECODER_MATRICES * square;
    float *cache = model.cache + static_cast<size_t>(layer) * model.token_count * 2 * width;

    stage(model.residual, width);
    float scale = normaliser(width);
    for (int i = grid_thread(); i < 3 * width; i += grid_threads()) {
        float *output = i < width ? &model.query[i] : &cache[position * 2 * width + i - width];
        *output = scale * project(weights, width, 3 * width, i);
    }
    grid.sync();
    attend(model, cache, position + 1);
    grid.sync();
    add_projection(model, weights + 3 * square, width);
    grid.sync();

    stage(model.residual, width);
    scale = normaliser(width);
    for (int i = grid_thread(); i < 2 * width; i += grid_threads())
        model.hidden[i] = fmaxf(scale * project(weights + 4 * square, width, 2 * width, i), 0);
    grid.sync();
    add_projection(model, weights + 6 * square, 2 * width);
    grid.sync();
}

static __device__ int likeliest(const float *logits, int count)
{
    int best = static_cast<int>(threadIdx.x % 32);
    for (int i = best + 32; i < count; i += 32)
        best = logits[i] > logits[best] ? i : best;
    for (int distance = 16; distance; distance /= 2) {
        int other = __shfl_xor_sync(~0U, best, distance);
        bool is_better =
            logits[other] > logits[best] || (logits[other] == logits[best] && other < best);
        best = is_better ? other : best;
    }
    return best;
}

/* The vocabulary is as large as the model is wide. */
extern "C" __global__ __launch_bounds__(DECODER_THREADS) void decode(decoder_model model)
{
    cg::grid_group grid = cg::this_grid();
    int token = 1, width = model.width;
    for (int position = 0; position < model.token_count; position++) {
        for (int i = grid_thread(); i < width; i += grid_threads())
            model.residual[i] =
                model.embedding[token * width + i] + model.positions[position * width + i];
        grid.sync();
        for (int layer = 0; layer < DECODER_LAYERS; layer++)
            run_layer(grid, model, layer, position);

        stage(model.residual, width);
        for (int i = grid_thread(); i < width; i += grid_threads())
            model.query[i] = project(model.embedding, width, width, i);
        grid.sync();
        token = likeliest(model.query, width);
        if (grid_thread() == 0)
            model.tokens[position] = token;
    }
}
