/* ranks: a job in regions mode whose every step needs a sum over all ranks, so it reaches its
 * result only if all of them resume at the same step, with the right bytes. */
#include <cuda.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

#include "ring.h"
#include "shim/pkft.h" /* installed as <pkft.h> */

enum {
    CELLS = 2048,
    THREADS = 256,
    DEFAULT_STEPS = 100
};

extern const char kernels_ptx[];

struct options {
    uint64_t steps, crash_step, crash_rank;
    const char *folder;
};

struct job {
    struct ring ring;
    struct pkft *pkft;
    CUfunction stir;
    CUdeviceptr cells, sum;
    uint64_t step;
    uint64_t everyone; /* the last step's sum over all ranks; this is the blob */
};

static void check_cuda(CUresult result)
{
    const char *name = "an unknown error";
    if (result == CUDA_SUCCESS)
        return;
    cuGetErrorName(result, &name);
    fprintf(stderr, "ranks: CUDA failed with %s\n", name);
    exit(EXIT_FAILURE);
}

static void check_pkft(int status)
{
    if (status == 0)
        return;
    fprintf(stderr, "ranks: %s\n", pkft_error());
    exit(EXIT_FAILURE);
}

static void check_ring(bool succeeded)
{
    if (!succeeded)
        exit(EXIT_FAILURE);
}

static void start_gpu(struct job *job)
{
    int count;
    CUdevice device;
    CUcontext context;
    CUmodule module;
    check_cuda(cuInit(0));
    check_cuda(cuDeviceGetCount(&count));
    check_cuda(cuDeviceGet(&device, (int)job->ring.rank % count));
    check_cuda(cuDevicePrimaryCtxRetain(&context, device));
    check_cuda(cuCtxSetCurrent(context));
    check_cuda(cuModuleLoadData(&module, kernels_ptx));
    check_cuda(cuModuleGetFunction(&job->stir, module, "stir"));
    check_cuda(cuMemAlloc(&job->cells, CELLS * sizeof(uint64_t)));
    check_cuda(cuMemAlloc(&job->sum, sizeof(uint64_t)));
}

static void resume_or_begin(struct job *job)
{
    struct pkft_region cells = {.size = sizeof cells,
                                .name = "cells",
                                .tag = "uint64[2048]",
                                .address = job->cells,
                                .length = CELLS * sizeof(uint64_t),
                                .kind = PKFT_MUTABLE};
    check_pkft(pkft_protect(job->pkft, &cells));

    void *blob;
    size_t blob_bytes;
    uint64_t step = PKFT_NEWEST;
    int status = pkft_resume(job->pkft, &step, &blob, &blob_bytes);
    if (status == -ENOENT) {
        check_cuda(cuMemsetD32(job->cells, job->ring.rank, cells.length / 4));
        return;
    }
    check_pkft(status);
    if (blob_bytes != sizeof job->everyone) {
        fprintf(stderr, "ranks: this run is another program's; choose another PKFT_NAME\n");
        exit(EXIT_FAILURE);
    }
    memcpy(&job->everyone, blob, blob_bytes);
    free(blob);
    job->step = step;
}

static void take_step(struct job *job)
{
    void *arguments[] = {&job->cells, &job->everyone, &job->sum};
    check_cuda(cuMemsetD32(job->sum, 0, 2));
    check_cuda(cuLaunchKernel(job->stir, CELLS / THREADS, 1, 1, THREADS, 1, 1, 0, 0, arguments, 0));
    check_cuda(cuMemcpyDtoH(&job->everyone, job->sum, sizeof job->everyone));
    job->step++;
    check_ring(ring_sum(&job->ring, job->step, &job->everyone));
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end;
}

static bool parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {{"steps", required_argument, NULL, 0},
                                          {"crash-step", required_argument, NULL, 0},
                                          {"crash-rank", required_argument, NULL, 0},
                                          {0}};
    uint64_t *numbers[] = {&options->steps, &options->crash_step, &options->crash_rank};
    for (int result, index; (result = getopt_long(argc, argv, "", known, &index)) != -1;)
        if (result != 0 || !parse_number(optarg, numbers[index]))
            return false;
    options->folder = argv[optind];
    return optind == argc - 1;
}

int main(int argc, char **argv)
{
    struct options options = {.steps = DEFAULT_STEPS};
    if (!parse_options(argc, argv, &options)) {
        fprintf(stderr,
                "usage: ranks [--steps N] [--crash-step S [--crash-rank R]] FOLDER\n"
                "Take N steps (default %d) together with the other ranks, which meet in FOLDER.\n"
                "Rank R (default 0) kills itself when the others are about to commit step S.\n",
                DEFAULT_STEPS);
        return EX_USAGE;
    }

    struct job job = {0};
    ring_find_place(&job.ring);
    check_pkft(pkft_open(NULL, &job.pkft));
    start_gpu(&job);
    resume_or_begin(&job);
    printf("rank %u of %u starts after step %" PRIu64 "\n", job.ring.rank, job.ring.size, job.step);
    fflush(stdout);

    check_ring(ring_connect(&job.ring, options.folder));
    while (job.step < options.steps) {
        take_step(&job);
        if (job.step == options.crash_step && job.ring.rank == options.crash_rank)
            raise(SIGKILL);
        check_pkft(pkft_commit(job.pkft, NULL, job.step, &job.everyone, sizeof job.everyone));
    }
    printf("rank %u ends at step %" PRIu64 " with %016" PRIx64 "\n", job.ring.rank, job.step,
           job.everyone);
    fflush(stdout);
    check_pkft(pkft_close(job.pkft, PKFT_FINISHED));
    return EXIT_SUCCESS;
}
