/* GPT-2's forward pass over a batch of rows, each one token of some session, with a paged KV cache
 * and LoRA. A row's result does not depend on the other rows, not even in its last bit. The sizes
 * and `struct row` are repeated in model.py. */

enum {
    LAYERS = 6,
    WIDTH = 768,
    HEAD_WIDTH = 64,
    BLOCK_TOKENS = 16,
    MAX_BLOCKS = 64,
    ADAPTER_RANK = 8,
    WARP = 32,
    PROJECT_THREADS = 32,
    PROJECT_COLUMNS = 8, /* for each thread */
    PROJECT_ROWS = 4     /* for each block */
};

enum ending {
    STORE,
    STORE_GELU,
    ADD
};

struct row {
    int token, position;
    int adapter; /* its slot, or -1 */
    int blocks[MAX_BLOCKS];
};

struct adapter_layer {
    float down[ADAPTER_RANK][WIDTH];
    float up[ADAPTER_RANK][3 * WIDTH];
};

/* All of a token's keys and values lie together, so a step writes one range for each row. */
struct slot {
    struct {
        float key[WIDTH], value[WIDTH];
    } layers[LAYERS];
};

static __device__ float warp_sum(float value)
{
    for (int distance = WARP / 2; distance; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

static __device__ long slot_index(const row &of, int position)
{
    return (long)of.blocks[position / BLOCK_TOKENS] * BLOCK_TOKENS + position % BLOCK_TOKENS;
}

static __device__ float exponential(float x)
{
    return exp2f(x * 1.44269504F);
}

static __device__ float gelu(float x)
{
    return x / (1 + exponential(-1.59576912F * (x + 0.044715F * x * x * x)));
}

/* A block for each row. `words` has a column for each token. */
extern "C" __global__ void embed(float *out, const row *rows, const float *words, int columns,
                                 const float *positions)
{
    const row &mine = rows[blockIdx.x];
    for (unsigned i = threadIdx.x; i < WIDTH; i += blockDim.x)
        out[blockIdx.x * WIDTH + i] =
            words[i * columns + mine.token] + positions[mine.position * WIDTH + i];
}

/* A warp for each row. */
extern "C" __global__ void normalize(float *out, const float *in, const float *gain,
                                     const float *bias)
{
    unsigned start = blockIdx.x * WIDTH;
    float sum = 0, squares = 0;
    for (unsigned i = threadIdx.x; i < WIDTH; i += WARP)
        sum += in[start + i];
    float mean = warp_sum(sum) / WIDTH;
    for (unsigned i = threadIdx.x; i < WIDTH; i += WARP)
        squares += (in[start + i] - mean) * (in[start + i] - mean);
    float scale = rsqrtf(warp_sum(squares) / WIDTH + 1e-5F);
    for (unsigned i = threadIdx.x; i < WIDTH; i += WARP)
        out[start + i] = (in[start + i] - mean) * scale * gain[i] + bias[i];
}

struct projection {
    float *out;
    const float *in, *weights, *bias;
    long inputs, outputs;
    int ending;
};

static __device__ void finish(const projection &job, long line, long column, float sum)
{
    float *out = &job.out[line * job.outputs + column];
    float value = job.bias ? sum + job.bias[column] : sum;
    *out = job.ending == ADD ? *out + value : job.ending == STORE_GELU ? gelu(value) : value;
}

/* Each weight is read once for all the rows. */
template <int ROWS> static __device__ void project_tile(const projection &job)
{
    long first_row = (long)blockIdx.y * PROJECT_ROWS;
    long first_column = (long)blockIdx.x * PROJECT_THREADS * PROJECT_COLUMNS + threadIdx.x;
    const float *weights = job.weights + first_column, *in = job.in + first_row * job.inputs;
    float sums[ROWS][PROJECT_COLUMNS] = {};
#pragma unroll 8
    for (int k = 0; k < (int)job.inputs; k++, weights += job.outputs)
        for (long r = 0; r < ROWS; r++)
            for (long c = 0; c < PROJECT_COLUMNS; c++)
                sums[r][c] += in[r * job.inputs + k] * weights[c * PROJECT_THREADS];
#pragma unroll
    for (long r = 0; r < ROWS; r++)
#pragma unroll
        for (long c = 0; c < PROJECT_COLUMNS; c++)
            finish(job, first_row + r, first_column + c * PROJECT_THREADS, sums[r][c]);
}

/* out = in x weights + bias, in tiles of 4 rows and 256 columns. `bias` may be null. */
extern "C" __global__ void project(float *out, const float *in, const float *weights,
                                   const float *bias, int rows, int inputs, int outputs, int ending)
{
    projection job = {out, in, weights, bias, inputs, outputs, ending};
    switch (rows - (int)blockIdx.y * PROJECT_ROWS) {
    case 1:
        project_tile<1>(job);
        break;
    case 2:
        project_tile<2>(job);
        break;
    case 3:
        project_tile<3>(job);
        break;
    default:
        project_tile<PROJECT_ROWS>(job);
    }
}

/* Adds the adapter's part to a row's query, key and value. A block has a warp for each rank. */
extern "C" __global__ void adapt(float *mixed, const float *in, const row *rows,
                                 const adapter_layer *adapters, int layer)
{
    __shared__ float narrow[ADAPTER_RANK];
    if (rows[blockIdx.x].adapter < 0)
        return;
    const adapter_layer &adapter = adapters[rows[blockIdx.x].adapter * LAYERS + layer];
    unsigned rank = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    float sum = 0;
    for (unsigned i = lane; i < WIDTH; i += WARP)
        sum += adapter.down[rank][i] * in[blockIdx.x * WIDTH + i];
    sum = warp_sum(sum);
    if (lane == 0)
        narrow[rank] = sum;
    __syncthreads();
    for (unsigned i = threadIdx.x; i < 3 * WIDTH; i += blockDim.x) {
        float change = 0;
        for (int r = 0; r < ADAPTER_RANK; r++)
            change += narrow[r] * adapter.up[r][i];
        mixed[blockIdx.x * 3 * WIDTH + i] += change;
    }
}

/* A block for each row. */
extern "C" __global__ void remember(slot *cache, const float *mixed, const row *rows, int layer)
{
    const row &mine = rows[blockIdx.x];
    auto &entry = cache[slot_index(mine, mine.position)].layers[layer];
    for (unsigned i = threadIdx.x; i < WIDTH; i += blockDim.x) {
        entry.key[i] = mixed[(blockIdx.x * 3 + 1) * WIDTH + i];
        entry.value[i] = mixed[(blockIdx.x * 3 + 2) * WIDTH + i];
    }
}

/* A warp for each row (x) and head (y), with two of the head's 64 values in each lane. */
extern "C" __global__ void attend(float *out, const float *mixed, const slot *cache,
                                  const row *rows, int layer)
{
    const row &mine = rows[blockIdx.x];
    unsigned low = blockIdx.y * HEAD_WIDTH + threadIdx.x, high = low + WARP;
    const float *query = &mixed[(long)blockIdx.x * 3 * WIDTH];
    float best = -1e30F, total = 0, low_sum = 0, high_sum = 0;
    for (int position = 0; position <= mine.position; position++) {
        const auto &entry = cache[slot_index(mine, position)].layers[layer];
        float score = warp_sum(query[low] * entry.key[low] + query[high] * entry.key[high]) / 8;
        float new_best = fmaxf(best, score);
        float fade = exponential(best - new_best), share = exponential(score - new_best);
        total = total * fade + share;
        low_sum = low_sum * fade + share * entry.value[low];
        high_sum = high_sum * fade + share * entry.value[high];
        best = new_best;
    }
    out[blockIdx.x * WIDTH + low] = low_sum / total;
    out[blockIdx.x * WIDTH + high] = high_sum / total;
}
