/* Probes of how a process finds the driver, and of what is left of it after a fork or a fault. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/gpu/probes/rig.h"

static void *look_up(const char *name, int version, cuuint64_t flags)
{
    void *found = NULL;
    CHECK(cuGetProcAddress(name, &found, version, flags, NULL));
    ENSURE(found != NULL);
    return found;
}

PROBE(process, look_up_variants, RELIED_ON,
      "before cuInit too, the version and the per-thread flag each pick another function")
{
    bool by_version = look_up("cuCtxSynchronize", 2000, 0) != look_up("cuCtxSynchronize", 13000, 0);
    bool by_flag = look_up("cuLaunchKernel", 13000, CU_GET_PROC_ADDRESS_LEGACY_STREAM) !=
                   look_up("cuLaunchKernel", 13000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    conclude(by_version && by_flag, "the version %s, and the flag %s",
             by_version ? "does" : "does not", by_flag ? "does" : "does not");
}

PROBE(process, one_library, RELIED_ON, "the driver's exports all lie in one loaded object")
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    Dl_info first, second;
    ENSURE(library != NULL);
    ENSURE(dladdr(dlsym(library, "cuInit"), &first));
    ENSURE(dladdr(dlsym(library, "cuGraphLaunch"), &second));
    conclude(first.dli_fbase == second.dli_fbase, "cuInit is in %s", first.dli_fname);
}

PROBE(process, fork, FEARED, "a child that is forked after cuInit gets error 3")
{
    int status;
    CHECK(cuInit(0));
    pid_t child = fork();
    if (child == 0)
        _exit((int)min_u64(cuInit(0), UINT8_MAX));
    ENSURE(child > 0 && waitpid(child, &status, 0) == child);
    conclude(WIFEXITED(status) && WEXITSTATUS(status) == CUDA_ERROR_NOT_INITIALIZED,
             "its cuInit gave %d", WIFEXITED(status) ? WEXITSTATUS(status) : -1);
}

static void call_late(void)
{
    conclude_result(cuCtxSynchronize(), CUDA_ERROR_DEINITIALIZED);
}

PROBE(process, late_exit_handler, FEARED,
      "an exit handler from before cuInit gets CUDA_ERROR_DEINITIALIZED")
{
    ENSURE(atexit(call_late) == 0);
    gpu_open();
}

static void call_early(void)
{
    conclude_result(cuCtxSynchronize(), CUDA_SUCCESS);
}

PROBE(process, early_exit_handler, RELIED_ON,
      "an exit handler from after the first context can still use the GPU")
{
    gpu_open();
    ENSURE(atexit(call_early) == 0);
}

#define SECOND_RUN "PROBE_PINNED_ADDRESS"

PROBE(process, addresses_move, FEARED, "a pinned buffer has another address in the next run")
{
    void *pinned;
    char address[32];
    gpu_open();
    CHECK(cuMemAllocHost(&pinned, PAGE_BYTES));
    snprintf(address, sizeof address, "%p", pinned);

    const char *earlier = getenv(SECOND_RUN);
    if (earlier)
        conclude(strtoull(earlier, NULL, 16) != (uintptr_t)pinned, "%s, then %s", earlier, address);
    CHECK(cuCtxDestroy(gpu.context));
    setenv(SECOND_RUN, address, 1);
    execl("/proc/self/exe", "probe", "process/addresses_move", NULL);
    give_up("execl", "an error");
}

PROBE(errors, out_of_memory, RELIED_ON, "too large an allocation fails, and is not sticky")
{
    size_t total;
    CUdeviceptr address;
    gpu_open();
    CHECK(cuDeviceTotalMem(&total, 0));
    CUresult result = cuMemAlloc(&address, 2 * total);
    CUresult later = cuCtxSynchronize();
    conclude(result == CUDA_ERROR_OUT_OF_MEMORY && later == CUDA_SUCCESS,
             "it gave %s, and the next call %s", result_name(result), result_name(later));
}

PROBE(errors, sticky, FEARED_FAULT, "after a kernel's fault, no memory can be read")
{
    uint64_t word;
    gpu_open();
    launch(gpu.store, NULL, 0, 1);
    CUresult fault = cuCtxSynchronize();
    ENSURE(fault != CUDA_SUCCESS);
    CUresult later = cuMemcpyDtoH(&word, gpu.word, sizeof word);
    conclude(later == fault, "the fault was %s, and a download gave %s", result_name(fault),
             result_name(later));
}

PROBE(errors, overrun, FEARED_FAULT, "a store just past an allocation faults")
{
    gpu_open();
    launch(gpu.store, NULL, gpu.word + WORD_BYTES, 1);
    conclude_result(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

/* A watchdog that fires can take the display with it, so it is asked about and never provoked. */
PROBE(errors, watchdog, FEARED, "a watchdog ends long kernels")
{
    CHECK(cuInit(0));
    bool has_watchdog = attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT);
    conclude(has_watchdog, "the device reports %s", has_watchdog ? "one" : "none");
}
