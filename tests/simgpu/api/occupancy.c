/* Answers questions about how many of a function's blocks fit. */
#include "tests/simgpu/api/module.h"

static int blocks_per_sm(const struct function *function, unsigned threads, size_t shared_bytes)
{
    if (threads > occupancy_max_threads(function->kernel) ||
        shared_bytes > (size_t)function_preference(function, PREFERENCE_MAX_DYNAMIC_SHARED_BYTES))
        return 0;
    struct resources block = occupancy_of_block(function->kernel, threads, shared_bytes);
    return (int)occupancy_room(NULL, &block);
}

CUresult api_occupancy(int *blocks, CUfunction handle, int threads, size_t shared_bytes,
                       unsigned flags)
{
    struct function *function;
    TRY(function_resolve(handle, NULL, &function));
    TRY(valid_if(threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE));
    return ANSWER(blocks, blocks_per_sm(function, (unsigned)threads, shared_bytes));
}

CUresult api_occupancy_plain(int *blocks, CUfunction handle, int threads, size_t shared_bytes)
{
    return api_occupancy(blocks, handle, threads, shared_bytes, CU_OCCUPANCY_DEFAULT);
}

CUresult api_best_block_size(int *grid_blocks, int *block_threads, CUfunction handle,
                             CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes, int limit,
                             unsigned flags)
{
    struct function *function;
    TRY(function_resolve(handle, NULL, &function));
    TRY(valid_if(grid_blocks && block_threads && limit >= 0 &&
                 flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE));
    *grid_blocks = *block_threads = 0;
    int threads = limit > 0 && limit < BLOCK_THREADS ? limit : BLOCK_THREADS;
    for (; threads > 0; threads = (threads - 1) / INTERP_WARP_LANES * INTERP_WARP_LANES) {
        size_t bytes = shared_bytes_for ? shared_bytes_for(threads) : shared_bytes;
        int blocks = SM_COUNT * blocks_per_sm(function, (unsigned)threads, bytes);
        if (blocks * threads > *grid_blocks * *block_threads) {
            *grid_blocks = blocks;
            *block_threads = threads;
        }
    }
    return CUDA_SUCCESS;
}

CUresult api_best_block_size_plain(int *grid_blocks, int *block_threads, CUfunction handle,
                                   CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes,
                                   int limit)
{
    return api_best_block_size(grid_blocks, block_threads, handle, shared_bytes_for, shared_bytes,
                               limit, CU_OCCUPANCY_DEFAULT);
}

CUresult api_available_shared_bytes(size_t *bytes, CUfunction handle, int blocks, int threads)
{
    struct function *function;
    TRY(function_resolve(handle, NULL, &function));
    TRY(valid_if(blocks > 0 && threads > 0 &&
                 blocks_per_sm(function, (unsigned)threads, 0) >= blocks));
    size_t fitting = 0, too_many = BLOCK_OPT_IN_SHARED_BYTES + 1;
    while (too_many - fitting > 1) {
        size_t middle = (fitting + too_many) / 2;
        *(blocks_per_sm(function, (unsigned)threads, middle) >= blocks ? &fitting : &too_many) =
            middle;
    }
    return ANSWER(bytes, fitting);
}

/* The devices have no clusters. */
CUresult api_cluster_occupancy(int *answer, CUfunction handle, const CUlaunchConfig *config)
{
    struct function *function;
    TRY(function_resolve(handle, NULL, &function));
    TRY(valid_if(config));
    TRY(ANSWER(answer, 0));
    return CUDA_ERROR_NOT_SUPPORTED;
}
