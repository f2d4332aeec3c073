/* What the programs that are built with nvcc share. */
#ifndef PKFT_TESTS_E2E_RUNTIME_PROGRAMS_CHECK_H
#define PKFT_TESTS_E2E_RUNTIME_PROGRAMS_CHECK_H

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__)

static inline void check(cudaError_t result, const char *call)
{
    if (result == cudaSuccess)
        return;
    fprintf(stderr, "%s gave %s\n", call, cudaGetErrorName(result));
    exit(1);
}

static inline void hold_if_asked(void)
{
    fflush(stdout);
    while (getenv("TEST_HOLD"))
        pause();
}

#endif
