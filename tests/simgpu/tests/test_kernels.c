/* Modules, launches, occupancy and the order of blocks. */
#include "tests/simgpu/tests/fixture.h"

#include <stdio.h>
#include <unistd.h>

TestSuite(kernels, .timeout = 30);

static unsigned advance_counter(void)
{
    CUdeviceptr word = zeroed_device_words(1);
    OK(launch(kernel("advance"), 1, 1, NULL, word, 0, 0));
    return device_word(word, 0);
}

Test(kernels, module_variables_start_initialised_and_can_be_written, .init = gpu_open)
{
    CUdeviceptr step;
    size_t bytes;
    cr_assert_eq(advance_counter(), 42);
    OK(cuModuleGetGlobal(&step, &bytes, test_module, "step"));
    cr_assert_eq(bytes, 4);
    OK(cuMemsetD32(step, 8, 1));
    cr_assert_eq(advance_counter(), 50);
    GIVES(NOT_FOUND, cuModuleGetGlobal(&step, &bytes, test_module, "absent"));
}

Test(kernels, a_fatbin_runs_as_its_ptx_and_machine_code_alone_cannot, .init = gpu_open)
{
    struct buffer image = {0};
    cr_assert_eq(buffer_read_file(&image, built_path("tests/simgpu/tests/kernels.fatbin")), 0);
    OK(cuModuleLoadFatBinary(&test_module, image.bytes));
    buffer_release(&image);
    cr_assert_eq(advance_counter(), 42);
    GIVES(NO_BINARY_FOR_GPU,
          cuModuleLoad(&test_module, built_path("tests/simgpu/tests/kernels.cubin")));
}

Test(kernels, bad_modules_are_refused_with_a_log, .init = gpu_open)
{
    char log[256] = "";
    CUjit_option names[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    CUmodule module;
    GIVES(INVALID_PTX,
          cuModuleLoadDataEx(&module, ".version 8.0\n.target sm_90\n.address_size 64\n", 2, names,
                             values));
    cr_assert(strstr(log, "sm_90") && (size_t)values[1] == strlen(log));
    GIVES(UNSUPPORTED_PTX_VERSION,
          cuModuleLoadData(&module, ".version 9.1\n.target sm_80\n.address_size 64\n"));
    GIVES(INVALID_PTX, cuModuleLoadData(&module, "no PTX at all"));
    GIVES(FILE_NOT_FOUND, cuModuleLoad(&module, built_path("absent.ptx")));
}

Test(kernels, a_function_dies_with_its_module, .init = gpu_open)
{
    CUfunction fill = kernel("fill");
    OK(cuModuleUnload(test_module));
    GIVES(INVALID_HANDLE, launch(fill, 1, 1, NULL, 0, 0, 0));
}

Test(kernels, arguments_in_extra_are_copied_at_the_launch, .init = gpu_open)
{
    struct {
        CUdeviceptr first, second;
        unsigned number;
    } arguments = {zeroed_device_words(1), 0, 5};
    size_t offset, bytes;
    CUfunction fill = kernel("fill");
    OK(cuFuncGetParamInfo(fill, 2, &offset, &bytes));
    cr_assert(offset == 16 && bytes == 4);
    GIVES(INVALID_VALUE, cuFuncGetParamInfo(fill, 3, &offset, &bytes));

    bytes = 20;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &bytes, CU_LAUNCH_PARAM_END};
    struct hold hold = hold_prepare();
    hold_start(&hold, NULL);
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, NULL, NULL, 0};
    OK(cuLaunchKernelEx(&config, fill, NULL, extra));
    arguments.number = 6;
    hold_release(&hold);
    cr_assert_eq(device_word(arguments.first, 0), 5);
}

static CUresult launch_with_shared(CUfunction function, unsigned blocks, unsigned shared_bytes,
                                   CUstream stream, const volatile void *first,
                                   const volatile void *second)
{
    void *arguments[] = {&first, &second, &(unsigned){1}};
    return cuLaunchKernel(function, blocks, 1, 1, 1, 1, 1, shared_bytes, stream, arguments, NULL);
}

Test(kernels, shapes_and_shared_memory_have_limits, .init = gpu_open)
{
    CUfunction fill = kernel("fill");
    volatile unsigned *word = zeroed_host_words(1);
    int blocks;
    GIVES(INVALID_VALUE, launch(fill, 0, 1, NULL, 0, 0, 0));
    GIVES(INVALID_VALUE, launch(fill, 1, 1025, NULL, 0, 0, 0));
    GIVES(INVALID_VALUE, launch_with_shared(fill, 1, 64 * KIB, NULL, word, NULL));
    OK(cuFuncSetAttribute(fill, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 * KIB));
    OK(launch_with_shared(fill, 1, 64 * KIB, NULL, word, NULL));
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, fill, 32, 64 * KIB));
    cr_assert_eq(blocks, 2);
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, fill, 256, 0));
    cr_assert_eq(blocks, 8);
    int threads;
    OK(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, fill, NULL, 0, 600));
    cr_assert(threads == 512 && blocks == 16);
    OK(cuCtxSynchronize());
}

static unsigned resident_limit(CUfunction function, int threads)
{
    int blocks, multiprocessors;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, 0));
    OK(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    return (unsigned)(blocks * multiprocessors);
}

static void fill_gpu(const struct hold *hold, unsigned extra_blocks)
{
    unsigned limit = resident_limit(hold->function, 1024);
    OK(launch(hold->function, limit + extra_blocks, 1024, new_stream(0), (CUdeviceptr)hold->release,
              (CUdeviceptr)hold->started, 0));
    for (unsigned block = 0; block < limit; block++)
        await_word(&hold->started[block], 1);
}

Test(kernels, blocks_beyond_the_occupancy_wait_for_room, .init = gpu_open)
{
    struct hold hold = hold_prepare();
    volatile unsigned *last = &hold.started[resident_limit(hold.function, 1024)];
    fill_gpu(&hold, 1);
    let_time_pass();
    cr_assert_eq(*last, 0);
    hold_release(&hold);
    OK(cuCtxSynchronize());
    cr_assert_eq(*last, 1);
}

Test(kernels, a_higher_priority_is_admitted_first, .init = gpu_open)
{
    CUfunction append = kernel("append");
    CUdeviceptr log = zeroed_device_words(1024);
    CUstream urgent;
    int greatest;
    OK(cuCtxGetStreamPriorityRange(NULL, &greatest));
    OK(cuStreamCreateWithPriority(&urgent, 0, greatest));
    struct hold hold = hold_prepare();
    fill_gpu(&hold, 0);
    OK(launch(append, 1000, 1, new_stream(0), log, 0, 0));
    OK(launch(append, 1, 1, urgent, log, 0, 5000));
    let_time_pass();
    hold_release(&hold);
    OK(cuCtxSynchronize());
    unsigned place = 1;
    while (device_word(log, place) != 5000)
        place++;
    cr_assert_lt(place, 800);
}

static CUresult launch_meeting(CUfunction meet, unsigned blocks, volatile unsigned *counts)
{
    void *arguments[] = {&counts, &counts, &(unsigned){0}};
    return cuLaunchCooperativeKernel(meet, blocks, 1, 1, 1024, 1, 1, 0, new_stream(0), arguments);
}

Test(kernels, one_small_block_keeps_a_full_cooperative_grid_out, .init = gpu_open)
{
    CUfunction meet = kernel("meet");
    unsigned limit = resident_limit(meet, 1024);
    volatile unsigned *counts = zeroed_host_words(limit);
    GIVES(COOPERATIVE_LAUNCH_TOO_LARGE, launch_meeting(meet, limit + 1, counts));

    struct hold hold = hold_prepare();
    hold_start(&hold, new_stream(0));
    OK(launch_meeting(meet, limit, counts));
    let_time_pass();
    cr_assert_eq(counts[0], 0);
    hold_release(&hold);
    OK(cuCtxSynchronize());
    cr_assert(counts[0] == limit && counts[limit - 1] == limit);
}

static void print_block_order(void)
{
    gpu_open();
    CUdeviceptr log = zeroed_device_words(33);
    OK(launch(kernel("append"), 32, 1, NULL, log, 0, 0));
    for (size_t i = 1; i <= 32; i++)
        dprintf(STDOUT_FILENO, "%u ", device_word(log, i));
}

Test(kernels, the_seed_decides_the_order_of_blocks)
{
    const char *seeds[] = {"1", "1", "2"};
    struct buffer orders[COUNT_OF(seeds)];
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        setenv("SIMGPU_SEED", seeds[i], 1);
        cr_assert_eq(run_in_child(print_block_order, &orders[i]), 0);
    }
    cr_assert_str_eq(orders[0].bytes, orders[1].bytes);
    cr_assert_str_neq(orders[0].bytes, orders[2].bytes);
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        buffer_release(&orders[i]);
}

Test(kernels, one_device_cannot_reach_anothers_memory)
{
    setenv("SIMGPU_DEVICES", "2", 1);
    gpu_open();
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 1));
    CUdeviceptr foreign = zeroed_device_words(1);
    OK(cuCtxPopCurrent(NULL));
    OK(launch(kernel("fill"), 1, 1, NULL, foreign, 0, 0));
    GIVES(ILLEGAL_ADDRESS, cuCtxSynchronize());
}
