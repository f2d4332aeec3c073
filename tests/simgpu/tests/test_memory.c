/* Device, managed, pinned, registered and mapped memory. */
#include "tests/simgpu/tests/fixture.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#define CHUNK (2 * MIB)

TestSuite(memory, .init = gpu_open, .timeout = 30);

/* The kernel reads on the host's behalf, so there is no signal to catch. */
static bool host_can_read(CUdeviceptr address)
{
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    bool can_read = write(ends[1], (void *)address, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return can_read;
}

static bool host_has_reserved(CUdeviceptr address)
{
    unsigned char is_resident;
    return mincore((void *)round_down(address, PAGE_BYTES), 1, &is_resident) == 0;
}

static CUdeviceptr reserve(size_t bytes, CUdeviceptr hint)
{
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, bytes, 0, hint, 0));
    return address;
}

Test(memory, the_host_cannot_touch_device_memory)
{
    CUdeviceptr words = zeroed_device_words(4);
    cr_assert(words % 256 == 0 && host_has_reserved(words) && !host_can_read(words));
}

Test(memory, fresh_memory_holds_garbage_for_kernels_and_copies_alike)
{
    CUdeviceptr fresh, seen = zeroed_device_words(2);
    OK(cuMemAlloc(&fresh, 6 * GIB));
    OK(launch(kernel("copy"), 1, 2, NULL, seen, fresh + 5 * GIB, 0));
    cr_assert(device_word(seen, 0) || device_word(seen, 1));
    cr_assert_eq(device_word(seen, 1), device_word(fresh + 5 * GIB, 1));
    cr_assert(device_word(fresh + GIB, 0) || device_word(fresh + GIB, 1));
}

Test(memory, a_kernel_writes_across_untouched_chunks)
{
    CUdeviceptr fresh;
    OK(cuMemAlloc(&fresh, 4 * CHUNK));
    OK(launch(kernel("fill"), 1, 32, NULL, fresh + 2 * CHUNK - 64, 0, 100));
    for (unsigned i = 0; i < 32; i++)
        cr_assert_eq(device_word(fresh + 2 * CHUNK - 64, i), 100 + i);
}

Test(memory, running_out_is_not_sticky)
{
    CUdeviceptr first, second;
    size_t before, after, total;
    OK(cuMemGetInfo(&before, &total));
    OK(cuMemAlloc(&first, 5 * GIB));
    OK(cuMemGetInfo(&after, &total));
    cr_assert_eq(before - after, 5 * GIB);
    GIVES(OUT_OF_MEMORY, cuMemAlloc(&second, 5 * GIB));
    GIVES(OUT_OF_MEMORY, cuMemAlloc(&second, SIZE_MAX));
    GIVES(INVALID_VALUE, cuMemFree(first + 256));
    OK(cuMemFree(first));
    OK(cuMemAlloc(&second, 5 * GIB));
    cr_assert_eq(second, first, "addresses come back");
}

Test(memory, an_overrun_faults)
{
    OK(launch(kernel("fill"), 1, 33, NULL, zeroed_device_words(32), 0, 0));
    GIVES(ILLEGAL_ADDRESS, cuCtxSynchronize());
}

Test(memory, pointers_can_be_asked_about)
{
    CUdeviceptr words = zeroed_device_words(25), start;
    CUcontext context;
    size_t bytes;
    unsigned type;
    OK(cuMemGetAddressRange(&start, &bytes, words + 99));
    cr_assert(start == words && bytes == 100);
    OK(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, words));
    cr_assert_eq(context, test_context);
    OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                             (CUdeviceptr)zeroed_host_words(1)));
    cr_assert_eq(type, CU_MEMORYTYPE_HOST);

    CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    GIVES(INVALID_VALUE, cuPointerGetAttribute(&type, wanted, (CUdeviceptr)&type));
    OK(cuPointerGetAttributes(1, &wanted, (void *[]){&type}, (CUdeviceptr)&type));
    cr_assert_eq(type, 0);
}

Test(memory, both_sides_use_managed_memory)
{
    CUdeviceptr managed;
    OK(cuMemAllocManaged(&managed, 8, CU_MEM_ATTACH_GLOBAL));
    unsigned *words = (unsigned *)managed;
    words[1] = 77;
    OK(launch(kernel("copy"), 1, 1, NULL, managed, managed + 4, 0));
    OK(cuCtxSynchronize());
    cr_assert_eq(words[0], 77);
    OK(cuMemFree(managed));
}

Test(memory, a_registered_memfd_has_a_device_address_of_its_own)
{
    int fd = memfd_create("ring", 0);
    cr_assert_eq(ftruncate(fd, PAGE_BYTES), 0);
    void *host = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CUdeviceptr address;
    OK(cuMemHostRegister(host, PAGE_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
    GIVES(HOST_MEMORY_ALREADY_REGISTERED, cuMemHostRegister((char *)host + 8, 8, 0));
    OK(cuMemHostGetDevicePointer(&address, (char *)host + 8, 0));
    OK(launch(kernel("fill"), 1, 1, NULL, address, 0, 55));
    OK(cuCtxSynchronize());
    unsigned word;
    cr_assert(pread(fd, &word, sizeof word, 8) == sizeof word && word == 55);

    OK(launch(kernel("fill"), 1, 1, NULL, (CUdeviceptr)host, 0, 0));
    GIVES(ILLEGAL_ADDRESS, cuCtxSynchronize());
}

Test(memory, only_what_is_registered_can_be_unregistered)
{
    static unsigned words[4];
    CUdeviceptr address;
    GIVES(HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(words));
    OK(cuMemHostRegister(words, sizeof words, 0));
    OK(cuMemHostUnregister(words));
    GIVES(INVALID_VALUE, cuMemHostGetDevicePointer(&address, words, 0));
}

Test(memory, a_file_on_disk_cannot_be_registered)
{
    const char *path = built_path("tests/simgpu/tests/kernels.ptx");
    struct statfs where;
    cr_assert_eq(statfs(path, &where), 0);
    void *host = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    cr_assert_neq(host, MAP_FAILED);
    cr_assert_eq(cuMemHostRegister(host, 8, 0),
                 where.f_type == TMPFS_MAGIC ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

Test(memory, a_reservation_takes_its_hint_only_if_that_is_free)
{
    /* Above ASan's shadow, and below where criterion maps its own memory at random. */
    CUdeviceptr hint = 0x180000000000;
    cr_assert(!host_has_reserved(hint));
    cr_assert_eq(reserve(1024 * GIB, hint), hint);
    cr_assert(host_has_reserved(hint + 1023 * GIB) && !host_can_read(hint));
    CUdeviceptr elsewhere = reserve(CHUNK, hint);
    cr_assert(elsewhere != hint && elsewhere % CHUNK == 0);
    OK(cuMemAddressFree(hint, 1024 * GIB));
    cr_assert(!host_has_reserved(hint));
}

Test(memory, a_new_mapping_has_no_access)
{
    CUdeviceptr address = reserve(CHUNK, 0);
    map_memory(address, CHUNK);
    GIVES(INVALID_VALUE, cuMemsetD8(address, 0, 1));
    OK(launch(kernel("copy"), 1, 1, NULL, zeroed_device_words(1), address, 0));
    GIVES(ILLEGAL_ADDRESS, cuCtxSynchronize());
}

Test(memory, a_read_only_mapping_cannot_be_written)
{
    CUdeviceptr address = reserve(CHUNK, 0);
    map_memory(address, CHUNK);
    OK(allow(address, CHUNK, CU_MEM_ACCESS_FLAGS_PROT_READ));
    OK(launch(kernel("copy"), 1, 1, NULL, zeroed_device_words(1), address, 0));
    OK(cuCtxSynchronize());
    OK(launch(kernel("fill"), 1, 1, NULL, address, 0, 0));
    GIVES(ILLEGAL_ADDRESS, cuCtxSynchronize());
}

Test(memory, mappings_are_whole_chunks_and_outlive_the_context)
{
    CUmemGenericAllocationHandle physical;
    CUdeviceptr address = reserve(4 * CHUNK, 0), start;
    size_t bytes;
    GIVES(INVALID_VALUE, cuMemCreate(&physical, MIB, &on_device, 0));
    map_memory(address, CHUNK);
    map_memory(address + CHUNK, 2 * CHUNK);
    OK(allow(address, 3 * CHUNK, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    OK(cuMemsetD32(address + CHUNK - 4, 9, 2));

    OK(cuMemGetAddressRange(&start, &bytes, address + 2 * CHUNK));
    cr_assert(start == address + CHUNK && bytes == 2 * CHUNK);
    OK(cuPointerGetAttribute(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address + CHUNK));
    cr_assert_eq(bytes, 4 * CHUNK);
    GIVES(INVALID_VALUE, cuMemUnmap(address, 2 * CHUNK));
    GIVES(INVALID_VALUE, cuMemAddressFree(address, 4 * CHUNK));
    GIVES(INVALID_VALUE, cuMemFree(address));

    OK(cuCtxDestroy(test_context));
    OK(cuCtxCreate(&test_context, NULL, 0, 0));
    cr_assert(device_word(address + CHUNK - 4, 0) == 9 && device_word(address + CHUNK, 0) == 9);
    OK(cuMemUnmap(address, 3 * CHUNK));
    OK(cuMemAddressFree(address, 4 * CHUNK));
}

Test(memory, unmapping_does_not_wait_and_queued_work_faults)
{
    CUdeviceptr address = reserve(CHUNK, 0);
    map_memory(address, CHUNK);
    OK(allow(address, CHUNK, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    CUfunction fill = kernel("fill");
    struct hold hold = hold_prepare();
    OK(launch(fill, 1, 1, NULL, address, 0, 0));
    hold_start(&hold, NULL);
    OK(launch(fill, 1, 1, NULL, address, 0, 0));
    OK(cuMemUnmap(address, CHUNK));
    hold_release(&hold);
    GIVES(ILLEGAL_ADDRESS, cuCtxSynchronize());
}

enum fence {
    NO_FENCE,
    DEVICE_FENCE,
    SYSTEM_FENCE
};

/* In how many of the kernel's 40 rounds the host saw the announcement before all of the data. */
static unsigned count_early_announcements(const char *name, unsigned blocks, enum fence fence)
{
    volatile unsigned *data = zeroed_host_words(1024), *flags = zeroed_host_words(512);
    CUdeviceptr baton;
    OK(cuModuleGetGlobal(&baton, NULL, test_module, "baton"));
    OK(cuMemsetD32(baton, 0, 1));
    OK(launch(kernel(name), blocks, 1024, NULL, (CUdeviceptr)data, (CUdeviceptr)flags, fence));
    unsigned early = 0;
    for (unsigned round = 1; round <= 40; round++) {
        await_word(&flags[0], round);
        bool is_early = false;
        for (size_t i = 0; i < 1024; i++)
            is_early |= data[i] != round;
        early += is_early;
        flags[256] = round;
    }
    OK(cuCtxSynchronize());
    return early;
}

/* Stores are held for 2 ms at most, and a busy host may sleep through that time after time. If they
 * never come early, this goes on until the test's time is up. */
static void await_early_announcement(const char *name, unsigned blocks, enum fence fence)
{
    while (count_early_announcements(name, blocks, fence) == 0)
        continue;
}

Test(memory, only_a_system_fence_orders_stores_to_the_host)
{
    await_early_announcement("announce", 1, NO_FENCE);
    await_early_announcement("announce", 1, DEVICE_FENCE);
    cr_assert_eq(count_early_announcements("announce", 1, SYSTEM_FENCE), 0);
}

Test(memory, a_system_fence_covers_another_blocks_stores_after_its_device_fence)
{
    await_early_announcement("relay", 2, NO_FENCE);
    cr_assert_eq(count_early_announcements("relay", 2, DEVICE_FENCE), 0);
}

Test(memory, the_device_sees_its_held_stores_and_the_host_has_them_at_the_end)
{
    volatile unsigned *host = zeroed_host_words(256);
    CUdeviceptr seen = zeroed_device_words(256);
    for (size_t i = 0; i < 256; i++)
        host[i] = 0x11223344;
    OK(launch(kernel("read_back"), 1, 256, NULL, (CUdeviceptr)host, seen, 0xab));
    OK(cuCtxSynchronize());
    for (size_t i = 0; i < 256; i++)
        cr_assert(host[i] == 0x1122ab44, "word %zu", i);
    cr_assert_eq(device_word(seen, 255), 0x1122ab44);
}

Test(memory, more_stores_than_can_be_held_all_arrive)
{
    volatile unsigned *host = zeroed_host_words(MIB + 1);
    OK(launch(kernel("fill"), 4096, 256, NULL, (CUdeviceptr)(host + 1), 0, 1));
    OK(cuCtxSynchronize());
    size_t right = 0;
    while (right <= MIB && host[right] == right)
        right++;
    cr_assert_eq(right, MIB + 1);
}
