/* The kernels of one decoding step. Every sum is taken in a fixed order, with no atomics, so that
 * the same device gives the same bits in every run. */
#include "shape.h"

static __device__ unsigned thread_in_grid()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

/* This thread's element of input times matrix. The grid has a thread for each column. */
static __device__ float column_product(const float *input, const float *matrix, unsigned rows)
{
    const unsigned columns = gridDim.x * blockDim.x;
    float sum = 0;
    for (unsigned row = 0; row < rows; row++)
        sum += input[row] * matrix[row * columns + thread_in_grid()];
    return sum;
}

extern "C" __global__ void project(float *output, const float *input, const float *matrix,
                                   unsigned rows)
{
    output[thread_in_grid()] = column_product(input, matrix, rows);
}

extern "C" __global__ void project_relu(float *output, const float *input, const float *matrix,
                                        unsigned rows)
{
    output[thread_in_grid()] = fmaxf(column_product(input, matrix, rows), 0);
}

extern "C" __global__ void project_add(float *output, const float *input, const float *matrix,
                                       unsigned rows)
{
    output[thread_in_grid()] += column_product(input, matrix, rows);
}

extern "C" __global__ void embed(float *state, const choice *latest, const float *words,
                                 const float *positions, unsigned position)
{
    const unsigned i = thread_in_grid();
    state[i] = words[latest->token * WIDTH + i] + positions[position * WIDTH + i];
}

/* Scales the state to a root mean square of one. */
extern "C" __global__ void normalize(float *output, const float *state)
{
    float squares = 0;
    for (unsigned i = 0; i < WIDTH; i++)
        squares += state[i] * state[i];
    output[thread_in_grid()] = state[thread_in_grid()] * rsqrtf(squares / WIDTH);
}

/* Averages all of the cached values, weighted by how well their keys match the query. A block of
 * HEAD_WIDTH threads serves each head. */
extern "C" __global__ void attend(float *output, const float *query, const float *cache,
                                  unsigned entries)
{
    __shared__ float scores[MAX_TOKENS];
    const unsigned head = blockIdx.x * HEAD_WIDTH;

    for (unsigned entry = threadIdx.x; entry < entries; entry += blockDim.x) {
        float match = 0;
        for (unsigned i = head; i < head + HEAD_WIDTH; i++)
            match += query[i] * cache[entry * ENTRY_WIDTH + i];
        scores[entry] = match * rsqrtf(HEAD_WIDTH);
    }
    __syncthreads();

    float highest = scores[0];
    for (unsigned entry = 1; entry < entries; entry++)
        highest = fmaxf(highest, scores[entry]);

    float total = 0, sum = 0;
    for (unsigned entry = 0; entry < entries; entry++) {
        const float share = exp2f(scores[entry] - highest);
        total += share;
        sum += share * cache[entry * ENTRY_WIDTH + WIDTH + thread_in_grid()];
    }
    output[thread_in_grid()] = sum / total;
}

/* Runs as a single thread. */
extern "C" __global__ void choose(choice *latest, const float *logits)
{
    choice best = {0, logits[0]};
    for (unsigned token = 1; token < VOCABULARY; token++)
        if (logits[token] > best.score)
            best = {token, logits[token]};
    *latest = best;
}
