/* Probes of mapped memory that another process, context or GPU is to reach. */
#include "tests/gpu/probes/mapping.h"

PROBE(sharing, ipc_handle, FEARED, "cuIpcGetMemHandle fails on mapped memory")
{
    CUipcMemHandle handle;
    gpu_open();
    CUresult result = cuIpcGetMemHandle(&handle, new_mapping(0));
    conclude(result != CUDA_SUCCESS, "it gave %s", result_name(result));
}

PROBE(sharing, file_descriptor, RELIED_ON,
      "a mapping whose handle was released can be exported as a descriptor and imported (7)")
{
    CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemGenericAllocationHandle own, imported;
    int fd;
    gpu_open();
    CUdeviceptr address = new_mapping(0), alias = reserve(0, GRANULE_BYTES);
    CHECK(cuMemRetainAllocationHandle(&own, (void *)address));
    CHECK(cuMemExportToShareableHandle(&fd, own, type, 0));
    CHECK(cuMemRelease(own));
    CHECK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)fd, type));
    CHECK(cuMemMap(alias, GRANULE_BYTES, 0, imported, 0));
    CHECK(allow(alias, GRANULE_BYTES, 0));
    launch(gpu.store, NULL, address, 7);
    uint64_t seen = read_word(alias);
    conclude(seen == 7, "the import saw %" PRIu64, seen);
}

struct owner {
    CUcontext context;
    CUdeviceptr mapping;
};

/* The first GPU owns a mapping that starts with 7, and a context on `peer` is current. */
static struct owner open_beside_owner(CUdevice peer)
{
    int count;
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&count));
    if (peer >= count)
        skip("it needs two GPUs");
    gpu_open();
    struct owner owner = {gpu.context, new_mapping(0)};
    launch(gpu.store, NULL, owner.mapping, 7);
    CHECK(cuCtxSynchronize());
    gpu_open_device(peer);
    return owner;
}

static _Noreturn void conclude_peer_copy(CUdevice peer)
{
    struct owner owner = open_beside_owner(peer);
    CUdeviceptr own = new_mapping(peer);
    CHECK(cuMemcpyPeer(own, gpu.context, owner.mapping, owner.context, WORD_BYTES));
    uint64_t seen = read_word(own);
    conclude(seen == 7, "%" PRIu64 " arrived", seen);
}

PROBE(sharing, copy_between_contexts, RELIED_ON,
      "cuMemcpyPeer copies mapped memory between contexts of one GPU (7)")
{
    conclude_peer_copy(0);
}

PROBE(sharing, copy_between_gpus, RELIED_ON,
      "cuMemcpyPeer copies mapped memory between GPUs that have no access to each other's (7)")
{
    conclude_peer_copy(1);
}

static CUdeviceptr open_as_peer(void)
{
    int can_access;
    struct owner owner = open_beside_owner(1);
    CHECK(cuDeviceCanAccessPeer(&can_access, 1, 0));
    if (!can_access)
        skip("the first two GPUs are not peers");
    CHECK(cuCtxEnablePeerAccess(owner.context, 0));
    return owner.mapping;
}

PROBE(sharing, peer_access, FEARED, "cuCtxEnablePeerAccess does not cover mapped memory")
{
    bool is_open = has_access(open_as_peer(), 1);
    conclude(!is_open, "the peer has %s", is_open ? "access" : "no access");
}

PROBE(sharing, access_by_hand, RELIED_ON, "cuMemSetAccess opens it to a peer's kernels (7)")
{
    CUdeviceptr mapping = open_as_peer();
    CHECK(allow(mapping, GRANULE_BYTES, 1));
    launch(loaded_kernel(gpu.module, "copy"), NULL, gpu.word, mapping);
    uint64_t seen = read_word(gpu.word);
    conclude(seen == 7, "one read %" PRIu64, seen);
}
