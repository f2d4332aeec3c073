/* Initialisation, look-up, devices, contexts, errors, fork and exit. */
#include "tests/simgpu/tests/fixture.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(driver, .timeout = 30);

Test(driver, calls_need_initialisation_and_then_a_context)
{
    CUdeviceptr address;
    int version;
    OK(cuDriverGetVersion(&version));
    cr_assert_eq(version, CUDA_VERSION);
    GIVES(NOT_INITIALIZED, cuMemAlloc(&address, 4));
    OK(cuInit(0));
    GIVES(INVALID_CONTEXT, cuMemAlloc(&address, 4));
    GIVES(INVALID_CONTEXT, cuCtxSynchronize());
    GIVES(INVALID_CONTEXT, cuStreamQuery(NULL));
}

Test(driver, there_may_be_no_device)
{
    int count;
    setenv("SIMGPU_DEVICES", "0", 1);
    GIVES(NO_DEVICE, cuInit(0));
    GIVES(NOT_INITIALIZED, cuDeviceGetCount(&count));
}

Test(driver, the_device_says_that_it_is_simulated)
{
    char name[64];
    size_t bytes;
    int major;
    CUuuid first, second;
    setenv("SIMGPU_DEVICES", "2", 1);
    OK(cuInit(0));
    OK(cuDeviceGetName(name, sizeof name, 1));
    cr_assert_str_eq(name, "pkft simulated GPU");
    OK(cuDeviceTotalMem(&bytes, 0));
    cr_assert_eq(bytes, 8 * GIB);
    OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    cr_assert_eq(major, 8);
    OK(cuDeviceGetUuid(&first, 0));
    OK(cuDeviceGetUuid(&second, 1));
    cr_assert_neq(memcmp(&first, &second, sizeof first), 0);
    GIVES(INVALID_DEVICE, cuDeviceGetName(name, sizeof name, 2));
}

static void *look_up(const char *name, int version, cuuint64_t flags)
{
    void *address;
    OK(cuGetProcAddress(name, &address, version, flags, NULL));
    return address;
}

Test(driver, look_up_goes_by_name_version_and_flag)
{
    static const struct {
        const char *name;
        int version, flags;
        const char *symbol;
    } cases[] = {
        {"cuCtxSynchronize", 12090, 0, "cuCtxSynchronize"},
        {"cuCtxSynchronize", 13000, 2, "cuCtxSynchronize_v2"},
        {"cuCtxCreate", 11030, 0, "cuCtxCreate_v2"},
        {"cuCtxCreate", 12000, 0, "cuCtxCreate_v3"},
        {"cuCtxCreate", 13000, 0, "cuCtxCreate_v4"},
        {"cuMemcpyHtoD", 7000, 1, "cuMemcpyHtoD_v2"},
        {"cuMemcpyHtoD", 7000, 2, "cuMemcpyHtoD_v2_ptds"},
        {"cuMemcpyHtoD", 3020, 2, "cuMemcpyHtoD_v2"},
        {"cuGraphLaunch", 10000, 2, "cuGraphLaunch_ptsz"},
        {"cuGetProcAddress", 11030, 0, "cuGetProcAddress"},
        {"cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        void *exported = dlsym(RTLD_DEFAULT, cases[i].symbol);
        cr_assert(exported && look_up(cases[i].name, cases[i].version, cases[i].flags) == exported,
                  "%s", cases[i].symbol);
    }
}

Test(driver, a_failed_look_up_says_why)
{
    void *address = &address;
    CUdriverProcAddressQueryResult status;
    OK(cuGetProcAddress("", &address, 0, 0, &status));
    cr_assert(!address && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    OK(cuGetProcAddress("cuGraphLaunch", &address, 9000, 0, &status));
    cr_assert(!address && status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    GIVES(INVALID_VALUE, cuGetProcAddress("cuInit", &address, 99000, 0, &status));
}

/* A name that is offered in an old ABI only would be called with the wrong arguments. */
Test(driver, each_abi_in_the_toolkit_has_a_function_of_its_own)
{
    char path[4096], name[128], digits[16];
    struct buffer header = {0};
    snprintf(path, sizeof path, "%s/include/cudaTypedefs.h", getenv("CUDA_ROOT"));
    cr_assert_eq(buffer_read_file(&header, path), 0, "cannot read %s", path);
    unsigned checked = 0;
    for (const char *at = header.bytes; (at = strstr(at, "*PFN_")); at++) {
        int end = 0;
        sscanf(at, "*PFN_%127[a-zA-Z0-9]_v%15[0-9])%n", name, digits, &end);
        int version = end ? (int)strtol(digits, NULL, 10) : 0;
        if (!end || !look_up(name, version, 0))
            continue;
        cr_assert_neq(look_up(name, version, 0), look_up(name, version - 1, 0), "%s", name);
        checked++;
    }
    cr_assert_gt(checked, 150);
    buffer_release(&header);
}

Test(driver, private_tables_are_refused)
{
    const void *table;
    GIVES(NOT_SUPPORTED, cuGetExportTable(&table, &(CUuuid){{1}}));
}

Test(driver, errors_have_names)
{
    const char *text;
    OK(cuGetErrorName(CUDA_ERROR_ILLEGAL_ADDRESS, &text));
    cr_assert_str_eq(text, "CUDA_ERROR_ILLEGAL_ADDRESS");
    GIVES(INVALID_VALUE, cuGetErrorString((CUresult)998, &text));
    cr_assert_null(text);
}

Test(driver, contexts_form_a_stack, .init = gpu_open)
{
    CUcontext second, seen;
    OK(cuCtxCreate(&second, NULL, 0, 0));
    OK(cuCtxPopCurrent(&seen));
    cr_assert_eq(seen, second);
    OK(cuCtxPushCurrent(second));
    OK(cuCtxDestroy(second));
    OK(cuCtxGetCurrent(&seen));
    cr_assert_eq(seen, test_context);
    GIVES(INVALID_CONTEXT, cuCtxSetCurrent(second));
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
Test(driver, the_last_detach_destroys_a_context, .init = gpu_open)
{
    CUcontext second, seen;
    OK(cuCtxCreate(&second, NULL, 0, 0));
    GIVES(INVALID_CONTEXT, cuCtxDetach(test_context));
    OK(cuCtxAttach(&seen, 0));
    cr_assert_eq(seen, second);
    OK(cuCtxDetach(second));
    OK(cuCtxSetCurrent(second));
    OK(cuCtxDetach(second));
    GIVES(INVALID_CONTEXT, cuCtxSetCurrent(second));
}
#pragma GCC diagnostic pop

static void post(void *semaphore)
{
    sem_post(semaphore);
}

Test(driver, a_user_object_lives_as_long_as_its_graphs, .init = gpu_open)
{
    sem_t destroyed;
    CUuserObject object;
    CUgraph graph;
    CUgraphExec executable;
    sem_init(&destroyed, 0, 0);
    OK(cuUserObjectCreate(&object, &destroyed, post, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphReleaseUserObject(graph, object, 1));
    OK(cuGraphDestroy(graph));
    OK(cuUserObjectRetain(object, 2));
    OK(cuUserObjectRelease(object, 2));
    OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphExecDestroy(executable));
    GIVES(INVALID_VALUE, cuUserObjectRetain(object, 1));
    cr_assert_eq(sem_wait(&destroyed), 0);
}

Test(driver, an_absent_function_is_found_and_refuses, .init = gpu_open)
{
    void *address;
    OK(cuGetProcAddress("cuGreenCtxDestroy", &address, CUDA_VERSION, 0, NULL));
    cr_assert_not_null(address);
    GIVES(NOT_SUPPORTED, cuGreenCtxDestroy(address));
}

Test(driver, the_last_release_of_the_primary_context_frees_what_it_owns)
{
    CUcontext primary, again;
    CUdeviceptr address;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    OK(cuCtxSetCurrent(primary));
    CUstream stream = new_stream(0);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuMemAlloc(&address, 4));
    OK(cuDevicePrimaryCtxRelease(0));
    GIVES(CONTEXT_IS_DESTROYED, cuCtxSynchronize());

    OK(cuDevicePrimaryCtxRetain(&again, 0));
    cr_assert_eq(again, primary);
    GIVES(INVALID_VALUE, cuMemFree(address));
    GIVES(INVALID_HANDLE, cuStreamQuery(stream));
}

Test(driver, a_handle_must_be_alive_and_of_its_kind, .init = gpu_open)
{
    CUstream stream = new_stream(0);
    GIVES(INVALID_HANDLE, cuEventQuery((CUevent)stream));
    GIVES(INVALID_HANDLE, launch((CUfunction)test_module, 1, 1, NULL, 0, 0, 0));
    OK(cuStreamDestroy(stream));
    GIVES(INVALID_HANDLE, cuStreamQuery(stream));
    cr_assert_eq(new_stream(0), stream, "handles come back");
}

static void fault_and_go_on(void)
{
    CUdeviceptr address;
    CUcontext context;
    setenv("SIMGPU_SEED", "1234", 1);
    gpu_open();
    OK(launch(kernel("fill"), 1, 1, NULL, 0x1000, 0, 0));
    GIVES(ILLEGAL_ADDRESS, cuCtxSynchronize());
    GIVES(ILLEGAL_ADDRESS, cuMemAlloc(&address, 4));
    OK(cuCtxDestroy(test_context));
    GIVES(ILLEGAL_ADDRESS, cuCtxCreate(&context, NULL, 0, 0));
}

Test(driver, a_fault_is_sticky_and_is_reported_with_the_seed)
{
    struct buffer output;
    cr_assert_eq(run_in_child(fault_and_go_on, &output), 0, "%s", output.bytes);
    cr_assert(strstr(output.bytes, "fill") && strstr(output.bytes, "simulated GPU, seed 1234"));
    buffer_release(&output);
}

static void use_inherited_driver(void)
{
    GIVES(NOT_INITIALIZED, cuCtxSynchronize());
    GIVES(NOT_INITIALIZED, cuInit(0));
}

Test(driver, a_forked_child_gets_error_3, .init = gpu_open)
{
    struct buffer output;
    cr_assert_eq(run_in_child(use_inherited_driver, &output), 0, "%s", output.bytes);
    OK(cuCtxSynchronize());
    buffer_release(&output);
}

static void call_late(void)
{
    GIVES(DEINITIALIZED, cuCtxSynchronize());
    _exit(42);
}

static void exit_with_a_kernel_running(void)
{
    atexit(call_late);
    gpu_open();
    struct hold hold = hold_prepare();
    hold_start(&hold, NULL);
    exit(0);
}

Test(driver, calls_at_exit_find_it_deinitialised)
{
    struct buffer output;
    cr_assert_eq(WEXITSTATUS(run_in_child(exit_with_a_kernel_running, &output)), 42);
    buffer_release(&output);
}

static void print_what_varies(void)
{
    CUdeviceptr address;
    setenv("SIMGPU_SEED", "1", 1);
    gpu_open();
    OK(cuMemAlloc(&address, 4));
    dprintf(STDOUT_FILENO, "%llx %p %x", address, (void *)test_module, device_word(address, 0));
}

Test(driver, addresses_handles_and_garbage_differ_even_with_one_seed)
{
    struct buffer first, second;
    cr_assert_eq(run_in_child(print_what_varies, &first), 0);
    cr_assert_eq(run_in_child(print_what_varies, &second), 0);
    char *a = first.bytes, *b = second.bytes;
    for (int i = 0; i < 3; i++)
        cr_assert_neq(strtoull(a, &a, 16), strtoull(b, &b, 16), "field %d", i);
    buffer_release(&first);
    buffer_release(&second);
}

static void signal_self_while_blocked(void)
{
    gpu_open();
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGTERM);
    let_time_pass();
    _exit(sigwaitinfo(&set, NULL) == SIGTERM ? 0 : 1);
}

Test(driver, its_threads_take_no_signals)
{
    struct buffer output;
    cr_assert_eq(run_in_child(signal_self_while_blocked, &output), 0);
    buffer_release(&output);
}
