/* The arena, on the software GPU. */
#include <criterion/criterion.h>
#include <errno.h>

#include "shim/memory/arena.h"
#include "tests/unit/shim/rig.h"

static struct arena arena;

static void open_arena(void)
{
    open_software_gpu();
    arena_init(&arena, 0);
}

TestSuite(arena, .init = open_arena, .timeout = 120);

static uint64_t allocate(uint64_t bytes)
{
    uint64_t address = 0;
    struct error error;
    cr_assert_eq(arena_allocate(&arena, bytes, &address, &error), 0, "%s", error.text);
    cr_assert_eq(driver.cuMemsetD8_v2(address, 1, bytes) | driver.cuCtxSynchronize(), CUDA_SUCCESS);
    return address;
}

static size_t free_bytes(void)
{
    size_t available, total;
    driver.cuMemGetInfo_v2(&available, &total);
    return available;
}

Test(arena, addresses_are_fixed_and_reused)
{
    cr_assert_eq(allocate(1), ARENA_START);
    cr_assert_eq(allocate(4097), ARENA_START + 4096);
    cr_assert_eq(allocate(MIB + 1), ARENA_START + 16 * GIB);
    arena_free(&arena, ARENA_START, 1);
    cr_assert_eq(allocate(4096), ARENA_START);
}

Test(arena, a_granule_goes_back_with_its_last_allocation)
{
    size_t before = free_bytes();
    uint64_t first = allocate(MIB), second = allocate(100), third = allocate(MIB);
    cr_assert_eq(third, ARENA_START + GRANULE_BYTES);
    arena_free(&arena, first, MIB);
    cr_assert_eq(free_bytes(), before - 2 * GRANULE_BYTES);
    arena_free(&arena, second, 100);
    cr_assert_eq(free_bytes(), before - GRANULE_BYTES);
    arena_release(&arena);
    cr_assert_eq(free_bytes(), before);
}

Test(arena, a_replay_gets_the_address_that_it_names)
{
    uint64_t wanted = ARENA_START + 3 * ARENA_WINDOW_BYTES + 20 * GIB, address = wanted;
    cr_assert_eq(arena_allocate(&arena, 3 * MIB, &address, NULL), 0);
    cr_assert_eq(address, wanted);
    cr_assert_eq(arena_allocate(&arena, 3 * MIB, &address, NULL), -EAGAIN);
    address = ARENA_START;
    cr_assert_eq(arena_allocate(&arena, 1, &address, NULL), -EILSEQ);
}

Test(arena, a_full_gpu_loses_nothing)
{
    uint64_t address = 0;
    cr_assert_eq(arena_allocate(&arena, GIB, &address, NULL), -ENOMEM);
    cr_assert_eq(allocate(3 * MIB), ARENA_START + 16 * GIB);
}

Test(arena, a_window_that_something_else_holds_is_refused)
{
    CUdeviceptr taken;
    uint64_t address = 0;
    cr_assert_eq(driver.cuMemAddressReserve(&taken, GRANULE_BYTES, 0, ARENA_START + GIB, 0),
                 CUDA_SUCCESS);
    cr_assert_eq(arena_allocate(&arena, 1, &address, NULL), -ENOTSUP);
}
