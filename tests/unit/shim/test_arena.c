/* The arena, on the software GPU. This is a plain program, because criterion maps memory of its own
 * at a random address from 0x200000000000 on, which is in a given window once in 128 times. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/memory/arena.h"
#include "shim/memory/layout.h"

static struct arena arena;
static struct error error;

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: not %s; the last error: %s\n", __FILE__, line, condition, error.text);
    exit(EXIT_FAILURE);
}

static void open_software_gpu(void)
{
    char path[PATH_MAX];
    CUcontext context;
    snprintf(path, sizeof path, "%s/lib/pkft/sim/libcuda.so.1", getenv("TEST_BUILDDIR") ?: ".");
    setenv("SIMGPU_MEMORY", "256MiB", 1);
    EXPECT(dlopen(path, RTLD_NOW) && driver_attach());
    EXPECT(driver.cuInit(0) == CUDA_SUCCESS);
    EXPECT(driver.cuCtxCreate_v2(&context, 0, 0) == CUDA_SUCCESS);
}

static uint64_t allocate(uint64_t bytes)
{
    uint64_t address = 0;
    EXPECT(arena_allocate(&arena, bytes, &address, &error) == 0);
    EXPECT(driver.cuMemsetD8_v2(address, 1, bytes) == CUDA_SUCCESS);
    EXPECT(driver.cuCtxSynchronize() == CUDA_SUCCESS);
    return address;
}

static size_t free_bytes(void)
{
    size_t available, total;
    driver.cuMemGetInfo_v2(&available, &total);
    return available;
}

static void addresses_are_fixed_and_reused(void)
{
    EXPECT(allocate(1) == ARENA_START);
    EXPECT(allocate(4097) == ARENA_START + 4096);
    EXPECT(allocate(MIB + 1) == ARENA_START + 16 * GIB);
    arena_free(&arena, ARENA_START, 1);
    EXPECT(allocate(4096) == ARENA_START);
}

static void a_granule_goes_back_with_its_last_allocation(void)
{
    size_t before = free_bytes();
    uint64_t first = allocate(MIB), second = allocate(100), third = allocate(MIB);
    EXPECT(third == ARENA_START + GRANULE_BYTES);
    arena_free(&arena, first, MIB);
    EXPECT(free_bytes() == before - 2 * GRANULE_BYTES);
    arena_free(&arena, second, 100);
    EXPECT(free_bytes() == before - GRANULE_BYTES);
    arena_release(&arena);
    EXPECT(free_bytes() == before);
}

static void a_replay_gets_the_address_that_it_names(void)
{
    uint64_t wanted = ARENA_START + 3 * ARENA_WINDOW_BYTES + 20 * GIB, address = wanted;
    EXPECT(arena_allocate(&arena, 3 * MIB, &address, &error) == 0);
    EXPECT(address == wanted);
    EXPECT(arena_allocate(&arena, 3 * MIB, &address, &error) == -EAGAIN);
    address = ARENA_START;
    EXPECT(arena_allocate(&arena, 1, &address, &error) == -EILSEQ);
}

static void a_full_gpu_loses_nothing(void)
{
    uint64_t address = 0;
    EXPECT(arena_allocate(&arena, GIB, &address, &error) == -ENOMEM);
    EXPECT(allocate(3 * MIB) == ARENA_START + 16 * GIB);
}

static void a_window_that_something_else_holds_is_refused(void)
{
    CUdeviceptr taken;
    uint64_t address = 0;
    EXPECT(driver.cuMemAddressReserve(&taken, GRANULE_BYTES, 0, ARENA_START + GIB, 0) ==
           CUDA_SUCCESS);
    EXPECT(arena_allocate(&arena, 1, &address, &error) == -ENOTSUP);
}

int main(void)
{
    /* A window that was refused is not tried again, so that test is the last. */
    static void (*const tests[])(void) = {
        addresses_are_fixed_and_reused,
        a_granule_goes_back_with_its_last_allocation,
        a_replay_gets_the_address_that_it_names,
        a_full_gpu_loses_nothing,
        a_window_that_something_else_holds_is_refused,
    };
    alarm(120);
    open_software_gpu();
    arena_init(&arena, 0);
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        tests[i]();
        arena_release(&arena);
    }
    return EXIT_SUCCESS;
}
