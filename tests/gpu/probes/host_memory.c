/* Probes of host memory that the GPU reads and writes, and of when a copy really happens. */
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "tests/gpu/probes/rig.h"

/* About the size of the daemon's ring. */
#define SHARED_BYTES (33 * MIB)

static uint64_t *map_shared(int fd)
{
    ENSURE(fd >= 0 && ftruncate(fd, SHARED_BYTES) == 0);
    void *memory = mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ENSURE(memory != MAP_FAILED);
    return memory;
}

static CUresult register_shared(void *memory)
{
    return cuMemHostRegister(memory, SHARED_BYTES,
                             CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
}

PROBE(host, memfd, RELIED_ON,
      "a memfd can be registered, and its other mappings see a kernel's stores (7)")
{
    int fd = memfd_create("probe", MFD_CLOEXEC);
    uint64_t *registered = map_shared(fd), *other = map_shared(fd);
    gpu_open();
    CHECK(register_shared(registered));
    launch(gpu.store, NULL, on_device(registered) + SHARED_BYTES - WORD_BYTES, 7);
    CHECK(cuCtxSynchronize());
    uint64_t seen = other[SHARED_BYTES / WORD_BYTES - 1];
    conclude(seen == 7, "another mapping saw %" PRIu64, seen);
}

PROBE(host, register_again, RELIED_ON,
      "memory can be registered again once its context has been destroyed")
{
    uint64_t *memory = map_shared(memfd_create("probe", MFD_CLOEXEC));
    gpu_open();
    CHECK(register_shared(memory));
    CHECK(cuCtxDestroy(gpu.context));
    gpu_open();
    conclude_result(register_shared(memory), CUDA_SUCCESS);
}

PROBE(host, file_on_disk, FEARED, "a file on disk cannot be registered")
{
    char name[] = "probe-XXXXXX";
    struct statfs system;
    ENSURE(statfs(".", &system) == 0);
    if (system.f_type == TMPFS_MAGIC)
        skip("the working folder is not on disk");
    gpu_open();
    CUresult result = register_shared(map_shared(mkstemp(name)));
    unlink(name);
    conclude(result != CUDA_SUCCESS, "it gave %s", result_name(result));
}

PROBE(host, device_address, FEARED, "registered memory has another address on the device")
{
    gpu_open();
    void *page = new_host_page();
    bool differs = on_device(page) != (uintptr_t)page;
    conclude(differs, "it has %s", differs ? "another" : "the same");
}

PROBE(host, atomics, FEARED, "the host and the GPU share no atomic operations")
{
    CHECK(cuInit(0));
    bool has_atomics = attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED);
    conclude(!has_atomics, "the device reports %s", has_atomics ? "native ones" : "none");
}

PROBE(host, store_reaches_kernel, RELIED_ON, "a running kernel sees a plain store of the host's")
{
    gpu_open();
    struct mailbox *box = hold_start(new_stream(), AMPLE_NS);
    uint64_t asked_ns = clock_now_ns();
    store_release(&box->release, 1);
    CHECK(cuCtxSynchronize());
    uint64_t taken_ns = clock_now_ns() - asked_ns;
    conclude(taken_ns < AMPLE_NS / 2, "it left after %.2f ms", (double)taken_ns / MILLISECOND);
}

static bool is_whole(const struct mailbox *box, uint64_t round)
{
    for (size_t i = MESSAGE_WORDS; i-- > 0;)
        if (load_acquire(&box->message[i]) < round)
            return false;
    return true;
}

static unsigned count_torn_messages(const char *sender)
{
    gpu_open();
    struct mailbox *box = hold_prepare();
    launch(loaded_kernel(gpu.module, sender), new_stream(), on_device(box), AMPLE_NS);

    unsigned torn = 0;
    for (uint64_t round = 1; round <= MESSAGE_ROUNDS; round++) {
        uint64_t deadline_ns = clock_now_ns() + AMPLE_NS;
        while (load_acquire(&box->ring.published) < round)
            ENSURE(clock_now_ns() < deadline_ns);
        torn += !is_whole(box, round);
        ring_consume(&box->ring, round);
    }
    return torn;
}

PROBE(host, fenced_stores, RELIED_ON, "what a running kernel publishes to a ring arrives whole")
{
    unsigned torn = count_torn_messages("send_fenced");
    conclude(torn == 0, "%u of %d messages were torn", torn, MESSAGE_ROUNDS);
}

PROBE(host, unfenced_stores, FEARED, "without a system-scope fence, stores arrive in any order")
{
    unsigned torn = count_torn_messages("send_unfenced");
    conclude(torn > 0, "%u of %d messages were torn", torn, MESSAGE_ROUNDS);
}

/* Uploads 1 behind a running kernel, and changes the source to 2 once the call has returned. */
static _Noreturn void conclude_upload(uint64_t *source, uint64_t hold_ns, uint64_t assumed)
{
    CUstream stream = new_stream();
    hold_start(stream, hold_ns);
    store_release(source, 1);
    CHECK(cuMemcpyHtoDAsync(gpu.word, source, WORD_BYTES, stream));
    store_release(source, 2);
    release_holds();
    uint64_t seen = read_word(gpu.word);
    conclude(seen == assumed, "it was read %s the call returned", seen == 1 ? "before" : "after");
}

PROBE(copies, pinned_upload, FEARED, "pinned memory is read only when the copy executes")
{
    gpu_open();
    conclude_upload(new_host_page(), AMPLE_NS, 2);
}

PROBE(copies, pageable_upload, RELIED_ON, "pageable memory is read before the call returns")
{
    uint64_t source;
    gpu_open();
    conclude_upload(&source, BRIEF_NS, 1);
}

PROBE(copies, upload_lingers, FEARED, "cuMemcpyHtoD returns before the device has the data")
{
    static char source[64 * KIB];
    unsigned early = 0, tries = 50;
    gpu_open();
    CUdeviceptr target = new_words(sizeof source / WORD_BYTES);
    for (unsigned i = 0; i < tries; i++) {
        CHECK(cuMemcpyHtoD(target, source, sizeof source));
        early += cuStreamQuery(CU_STREAM_LEGACY) == CUDA_ERROR_NOT_READY;
    }
    conclude(early > 0, "the stream was still busy after %u of %u uploads", early, tries);
}

PROBE(copies, device_writes_linger, FEARED, "cuMemset and cuMemcpyDtoD return before they have run")
{
    gpu_open();
    CUdeviceptr other = new_words(1);
    CHECK(cuMemcpyDtoD(other, gpu.word, WORD_BYTES));
    struct mailbox *box = hold_start(CU_STREAM_LEGACY, AMPLE_NS);
    CHECK(cuMemsetD8(gpu.word, 1, WORD_BYTES));
    CHECK(cuMemcpyDtoD(other, gpu.word, WORD_BYTES));
    bool has_waited = hold_has_ended(box);
    conclude(!has_waited, "%s", has_waited ? "one of them waited" : "both returned early");
}
