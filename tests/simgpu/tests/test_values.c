/* Streams that wait for and write values. */
#include "tests/simgpu/tests/fixture.h"

#include <sys/wait.h>

TestSuite(values, .timeout = 30);

Test(values, each_comparison_holds_its_stream_until_it_is_true)
{
    static const unsigned cases[][4] = {
        /* flag, value, a word that keeps it waiting, a word that ends the wait */
        {CU_STREAM_WAIT_VALUE_GEQ, 0xfffffffe, 0xfffffffd, 1},
        {CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5},
        {CU_STREAM_WAIT_VALUE_AND, 4, 3, 6},
        {CU_STREAM_WAIT_VALUE_NOR, 0xfffffff0, 15, 14},
    };
    gpu_open();
    volatile unsigned *word = zeroed_host_words(1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        *word = cases[i][2];
        OK(cuStreamWaitValue32(NULL, (CUdeviceptr)word, cases[i][1], cases[i][0]));
        let_time_pass();
        GIVES(NOT_READY, cuStreamQuery(NULL));
        *word = cases[i][3];
        OK(cuStreamSynchronize(NULL));
    }
}

static void wait_for_a_later_write(void)
{
    gpu_open();
    CUdeviceptr word = zeroed_device_words(2);
    OK(cuStreamWaitValue64(new_stream(CU_STREAM_NON_BLOCKING), word, UINT64_C(1) << 40, 0));
    OK(cuStreamWriteValue64(new_stream(CU_STREAM_NON_BLOCKING), word, UINT64_C(1) << 40, 0));
    OK(cuCtxSynchronize());
}

Test(values, a_write_behind_its_wait_in_one_hardware_queue_deadlocks)
{
    struct buffer output;
    cr_assert_eq(run_in_child(wait_for_a_later_write, &output), 0, "%s", output.bytes);
    buffer_release(&output);
    setenv("SIMGPU_PATIENCE", "200ms", 1);
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    cr_assert_eq(WEXITSTATUS(run_in_child(wait_for_a_later_write, &output)), 70);
    cr_assert(strstr(output.bytes, "deadlock"));
    buffer_release(&output);
}
