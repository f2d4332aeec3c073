/* What the benchmarks' kernels and their launches agree on. */
#ifndef PKFT_TESTS_BENCH_DEVICE_SHAPES_H
#define PKFT_TESTS_BENCH_DEVICE_SHAPES_H

enum {
    THREADS = 256,
    READ_CHUNKS = 8, /* of 16 bytes, for each thread */
    GEMM_TILE = 64
};

#endif
