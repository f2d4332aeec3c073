/* What waits for a running kernel, and what becomes of a wait that cannot end. */
#include "tests/simgpu/tests/fixture.h"

#include <pthread.h>
#include <sys/wait.h>

TestSuite(waits, .timeout = 30);

static CUdeviceptr word, mapped;
static void *pinned;
static unsigned ordinary[4];
static CUfunction function;
static CUmodule spare_module;
static CUgraph graph;

static void synchronize(void)
{
    OK(cuCtxSynchronize());
}

static void free_memory(void)
{
    OK(cuMemFree(word));
}

static void free_pinned(void)
{
    OK(cuMemFreeHost(pinned));
}

static void load_module(void)
{
    OK(cuModuleLoad(&spare_module, built_path("tests/simgpu/tests/kernels.ptx")));
}

static void unload_module(void)
{
    OK(cuModuleUnload(spare_module));
}

static void register_memory(void)
{
    OK(cuMemHostRegister(ordinary, sizeof ordinary, 0));
}

static void unregister_memory(void)
{
    OK(cuMemHostUnregister(ordinary));
}

static void change_access(void)
{
    OK(allow(mapped, 2 * MIB, CU_MEM_ACCESS_FLAGS_PROT_READ));
}

static void instantiate(void)
{
    CUgraphExec executable;
    OK(cuGraphInstantiate(&executable, graph, 0));
}

static void destroy_context(void)
{
    OK(cuCtxDestroy(test_context));
}

static void launch_function(void)
{
    OK(launch(function, 1, 1, NULL, word, 0, 0));
}

/* The kernel runs in a stream that nothing else is ordered with. */
static bool waits_for_kernel(void (*action)(void))
{
    struct hold hold = hold_prepare();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    hold_start(&hold, stream);
    return outlasts(&hold, action);
}

/* If the action waited, the deadlock would end the process. */
static void run_beside_kernel(void (*action)(void))
{
    struct hold hold = hold_prepare();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    hold_start(&hold, stream);
    action();
    GIVES(NOT_READY, cuStreamQuery(stream));
    hold_release(&hold);
    synchronize();
}

Test(waits, these_calls_wait_for_any_running_kernel, .init = gpu_open)
{
    word = zeroed_device_words(1);
    pinned = (void *)zeroed_host_words(1);
    OK(cuMemAddressReserve(&mapped, 2 * MIB, 0, 0, 0));
    map_memory(mapped, 2 * MIB);
    OK(cuGraphCreate(&graph, 0));
    void (*const actions[])(void) = {synchronize,   free_memory,     free_pinned,       load_module,
                                     unload_module, register_memory, unregister_memory, instantiate,
                                     change_access, destroy_context};
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        cr_assert(waits_for_kernel(actions[i]), "action %zu", i);
}

static void choose_function(const char *name)
{
    gpu_open();
    word = zeroed_device_words(1);
    OK(cuModuleGetFunction(&function, test_module, name));
}

Test(waits, only_the_first_launch_of_a_function_waits)
{
    choose_function("fill");
    cr_assert(waits_for_kernel(launch_function));
    run_beside_kernel(launch_function);
}

Test(waits, under_eager_loading_a_launch_waits_only_for_a_new_cache_preference)
{
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    choose_function("fill");
    run_beside_kernel(launch_function);
    OK(cuFuncSetCacheConfig(function, CU_FUNC_CACHE_PREFER_L1));
    cr_assert(waits_for_kernel(launch_function));
    run_beside_kernel(launch_function);
}

Test(waits, a_launch_waits_for_the_stack_to_grow)
{
    size_t bytes;
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    choose_function("deep_stack");
    cr_assert(waits_for_kernel(launch_function));
    OK(cuCtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE));
    cr_assert_geq(bytes, 4096);
    run_beside_kernel(launch_function);
}

static struct hold shared_hold;

static void launch_hold(void)
{
    hold_start(&shared_hold, NULL);
}

Test(waits, launch_blocking_makes_a_launch_wait_for_its_kernel)
{
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    gpu_open();
    shared_hold = hold_prepare();
    cr_assert(outlasts(&shared_hold, launch_hold));
}

Test(waits, the_watchdog_ends_a_long_kernel)
{
    setenv("SIMGPU_WATCHDOG", "50ms", 1);
    gpu_open();
    OK(launch(kernel("spin"), 1, 1, NULL, zeroed_device_words(1), 0, 0));
    GIVES(LAUNCH_TIMEOUT, cuCtxSynchronize());
}

static void (*blocking_action)(void);
static const char *patience;

/* The flag is set through the driver, after the other thread has had ample time to block. */
static void *stop_kernel_by_memset(void *unused)
{
    /* In steps, so that a stall of the whole process uses up only one. */
    for (unsigned step = 0; step < 20; step++)
        clock_sleep_ns(10 * MILLISECOND);
    OK(cuCtxSetCurrent(test_context));
    OK(cuMemsetD32(word, 1, 1));
    return unused;
}

static void stop_kernel_during_action(void)
{
    setenv("SIMGPU_PATIENCE", patience, 1);
    choose_function("spin");
    OK(launch(function, 1, 1, new_stream(CU_STREAM_NON_BLOCKING), word, 0, 0));
    pthread_t thread;
    pthread_create(&thread, NULL, stop_kernel_by_memset, NULL);
    blocking_action();
}

Test(waits, a_module_load_holds_the_context_lock_and_the_deadlock_is_reported)
{
    struct buffer output;
    blocking_action = load_module;
    patience = "500ms";
    cr_assert_eq(WEXITSTATUS(run_in_child(stop_kernel_during_action, &output)), 70);
    /* Either thread may be the first to lose patience. */
    cr_assert(strstr(output.bytes, "deadlock: cuModuleLoad") ||
                  strstr(output.bytes, "deadlock: cuMemsetD32"),
              "%s", output.bytes);
    cr_assert(strstr(output.bytes, "kernel spin"), "%s", output.bytes);
    buffer_release(&output);
}

Test(waits, synchronising_holds_no_lock)
{
    struct buffer output;
    blocking_action = synchronize;
    patience = "10s";
    cr_assert_eq(run_in_child(stop_kernel_during_action, &output), 0, "%s", output.bytes);
    buffer_release(&output);
}

static void wait_at_two_barriers(void)
{
    gpu_open();
    OK(launch(kernel("mismatched_barriers"), 1, 64, NULL, 0, 0, 0));
    synchronize();
}

Test(waits, a_deadlock_in_a_block_is_reported)
{
    struct buffer output;
    cr_assert_eq(WEXITSTATUS(run_in_child(wait_at_two_barriers, &output)), 70);
    cr_assert(strstr(output.bytes, "deadlock in kernel mismatched_barriers"), "%s", output.bytes);
    buffer_release(&output);
}

static bool burns_a_core(void)
{
    uint64_t started_ns = clock_now_ns(), before_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    clock_sleep_ns(300 * MILLISECOND);
    uint64_t used_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns;
    return used_ns > (clock_now_ns() - started_ns) / 3;
}

Test(waits, waiting_warps_burn_no_core, .init = gpu_open)
{
    CUfunction spin = kernel("spin");
    struct hold hold = hold_prepare();
    cr_assert_not(burns_a_core(), "when idle");
    hold_start(&hold, new_stream(0));
    cr_assert_not(burns_a_core(), "while a warp sleeps");
    OK(launch(spin, 1, 1, new_stream(0), (CUdeviceptr)hold.release, 0, 0));
    cr_assert_not(burns_a_core(), "while a warp spins");
    hold_release(&hold);
    synchronize();
}
