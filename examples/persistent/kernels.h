/* The arguments of the three kernels, for both the host and the device. */
#ifndef PKFT_EXAMPLES_PERSISTENT_KERNELS_H
#define PKFT_EXAMPLES_PERSISTENT_KERNELS_H

enum {
    SOLVER_THREADS = 256,

    DECODER_THREADS = 128,
    DECODER_HEAD = DECODER_THREADS, /* a thread for each of its dimensions */
    DECODER_LAYERS = 2,
    DECODER_MATRICES = 8, /* a layer's weights, in squares of the width */

    QUEUE_THREADS = 64,
    QUEUE_DEGREE = 4,
};

struct solver_problem {
    float *x, *r, *p, *q;
    float *partials; /* two for each block; at the end the first is the squared residual */
    int side, iterations;
};

struct decoder_model {
    const float *embedding, *positions, *layers;
    float *cache, *residual, *query, *hidden;
    int *tokens;
    int width, token_count;
};

struct queue_level {
    unsigned length, taken;
};

struct queue_counters {
    unsigned arrivals, discovered;
};

struct queue_search {
    const unsigned *edges;
    unsigned *distances, *queues[2];
    struct queue_level *levels;
    struct queue_counters *counters;
};

#endif
