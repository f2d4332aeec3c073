/* Memory that several devices, or several processes, use. */
#include "tests/simgpu/tests/fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(sharing, .timeout = 30);

static CUcontext far_context;
static CUdeviceptr far_plain, far_mapped, far_pooled;

/* Leaves device 0 current, with one word of each kind on device 1. */
static void open_two_devices(void)
{
    setenv("SIMGPU_DEVICES", "2", 1);
    gpu_open();
    OK(cuCtxCreate(&far_context, NULL, 0, 1));
    far_plain = zeroed_device_words(1);
    OK(cuMemAllocAsync(&far_pooled, 4, NULL));
    CUmemAllocationProp far = on_device;
    CUmemGenericAllocationHandle physical;
    far.location.id = 1;
    OK(cuMemAddressReserve(&far_mapped, 2 * MIB, 0, 0, 0));
    OK(cuMemCreate(&physical, 2 * MIB, &far, 0));
    OK(cuMemMap(far_mapped, 2 * MIB, 0, physical, 0));
    OK(cuMemSetAccess(far_mapped, 2 * MIB,
                      &(CUmemAccessDesc){far.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    OK(cuCtxPopCurrent(NULL));
}

static CUresult write_from_a_kernel(CUdeviceptr word, unsigned value)
{
    OK(launch(kernel("fill"), 1, 1, NULL, word, 0, value));
    return cuCtxSynchronize();
}

Test(sharing, a_peers_memory_needs_peer_access_but_copies_do_not, .init = open_two_devices)
{
    CUdeviceptr near = zeroed_device_words(1);
    OK(cuCtxEnablePeerAccess(far_context, 0));
    GIVES(PEER_ACCESS_ALREADY_ENABLED, cuCtxEnablePeerAccess(far_context, 0));
    OK(write_from_a_kernel(far_plain, 5));
    OK(cuCtxDisablePeerAccess(far_context));
    OK(cuMemcpyPeer(near, test_context, far_plain, far_context, 4));
    cr_assert_eq(device_word(near, 0), 5);
    GIVES(ILLEGAL_ADDRESS, write_from_a_kernel(far_plain, 6));
}

Test(sharing, a_copy_between_devices_ends_before_its_source_is_freed, .init = open_two_devices)
{
    CUdeviceptr near = zeroed_device_words(1);
    struct hold hold = hold_prepare();
    hold_start(&hold, NULL);
    OK(cuMemcpyDtoD(near, far_plain, 4));
    OK(cuCtxPushCurrent(far_context));
    let_time_pass();
    GIVES(NOT_READY, cuStreamQuery(NULL));
    hold_release(&hold);
    OK(cuMemFree(far_plain));
    OK(cuCtxPopCurrent(NULL));
    OK(cuCtxSynchronize());
}

Test(sharing, peer_access_does_not_cover_mapped_memory, .init = open_two_devices)
{
    OK(cuCtxEnablePeerAccess(far_context, 0));
    GIVES(ILLEGAL_ADDRESS, write_from_a_kernel(far_mapped, 5));
}

Test(sharing, a_pool_has_access_of_its_own, .init = open_two_devices)
{
    CUmemoryPool pool;
    OK(cuCtxEnablePeerAccess(far_context, 0));
    OK(cuDeviceGetDefaultMemPool(&pool, 1));
    OK(cuMemPoolSetAccess(
        pool, &(CUmemAccessDesc){on_device.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    OK(write_from_a_kernel(far_pooled, 5));
    OK(cuMemPoolSetAccess(
        pool, &(CUmemAccessDesc){on_device.location, CU_MEM_ACCESS_FLAGS_PROT_NONE}, 1));
    GIVES(ILLEGAL_ADDRESS, write_from_a_kernel(far_pooled, 5));
}

Test(sharing, visible_devices_are_renumbered_up_to_the_first_bad_entry)
{
    setenv("SIMGPU_DEVICES", "4", 1);
    setenv("CUDA_VISIBLE_DEVICES", "2,GPU-706b6674-2073-696d-756c-617465642030,7,1", 1);
    OK(cuInit(0));
    int count;
    CUuuid uuid;
    CUdevice device;
    OK(cuDeviceGetCount(&count));
    cr_assert_eq(count, 2);
    OK(cuDeviceGetUuid(&uuid, 1));
    cr_assert_arr_eq(uuid.bytes, "\x70\x6b\x66\x74\x20\x73\x69\x6d\x75\x6c\x61\x74\x65\x64\x20\x30",
                     16);
    OK(cuDeviceGetByPCIBusId(&device, "0000:03:00.0"));
    cr_assert_eq(device, 0);
}

struct offer {
    CUipcMemHandle memory;
    CUipcEventHandle event;
    int fd;
};

static int ends[2];

static void await_message(void *message, size_t bytes, int end)
{
    if (read(ends[end], message, bytes) != (ssize_t)bytes)
        _exit(1);
}

static CUdeviceptr map_physical(CUmemGenericAllocationHandle physical)
{
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, 2 * MIB, 0, 0, 0));
    OK(cuMemMap(address, 2 * MIB, 0, physical, 0));
    OK(allow(address, 2 * MIB, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    return address;
}

/* Copies the parent's word, once the parent's event says that it is there, to the parent's mapping.
 */
static void take_offer(void)
{
    struct offer offer;
    await_message(&offer, sizeof offer, 1);
    gpu_open();
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getppid(), offer.fd);
    CUmemGenericAllocationHandle physical;
    OK(cuMemImportFromShareableHandle(&physical, (void *)(intptr_t)open(path, O_RDWR),
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    CUdeviceptr mapped = map_physical(physical), word;
    CUevent event;
    CUfunction copy = kernel("copy");
    OK(cuIpcOpenMemHandle(&word, offer.memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuIpcOpenEventHandle(&event, offer.event));
    OK(cuStreamWaitEvent(NULL, event, 0));
    OK(launch(copy, 1, 1, NULL, mapped, word, 0));
    GIVES(NOT_READY, cuEventQuery(event));
    write_all(ends[1], "!", 1);
    OK(cuEventSynchronize(event));
    OK(cuIpcCloseMemHandle(word));
    GIVES(INVALID_VALUE, cuIpcCloseMemHandle(word));
}

Test(sharing, another_process_uses_memory_and_events_by_their_handles)
{
    cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    pid_t child = start_child(take_offer);
    close(ends[1]);
    gpu_open();
    struct hold hold = hold_prepare();
    struct offer offer = {0};
    CUmemAllocationProp shareable = on_device;
    shareable.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemGenericAllocationHandle physical, retained;
    OK(cuMemCreate(&physical, 2 * MIB, &shareable, 0));
    CUdeviceptr mapped = map_physical(physical), word = zeroed_device_words(1);
    OK(cuMemRelease(physical));
    OK(cuMemRetainAllocationHandle(&retained, (void *)mapped));
    cr_assert_eq(retained, physical);
    OK(cuMemExportToShareableHandle(&offer.fd, retained, shareable.requestedHandleTypes, 0));

    CUevent event;
    OK(cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    OK(cuIpcGetEventHandle(&offer.event, event));
    OK(cuIpcGetMemHandle(&offer.memory, word));
    GIVES(INVALID_CONTEXT, cuIpcOpenMemHandle(&(CUdeviceptr){0}, offer.memory, 1));
    hold_start(&hold, NULL);
    OK(cuMemsetD32Async(word, 77, 1, NULL));
    OK(cuEventRecord(event, NULL));
    cr_assert_eq(write_all(ends[0], &offer, sizeof offer), 0);
    await_message(&(char){0}, 1, 0);
    let_time_pass();
    hold_release(&hold);

    int status;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    cr_assert_eq(device_word(mapped, 0), 77);
}
