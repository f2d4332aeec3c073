/* Probes of the driver's own allocations, which the arena must imitate, and of mapped memory, which
 * it is made of. */
#include <unistd.h>

#include "tests/gpu/probes/mapping.h"

PROBE(memory, host_cannot_touch, FEARED, "the host cannot read a device address")
{
    int ends[2];
    gpu_open();
    ENSURE(pipe(ends) == 0);
    bool is_readable = write(ends[1], (void *)gpu.word, 1) == 1;
    conclude(!is_readable, "it is %s", is_readable ? "readable" : "not readable");
}

PROBE(memory, garbage, FEARED, "fresh memory is not zero")
{
    CUdeviceptr address;
    gpu_open();
    CHECK(cuMemAlloc(&address, PAGE_BYTES));
    CHECK(cuMemsetD8(address, 0xa5, PAGE_BYTES));
    CHECK(cuMemFree(address));
    CHECK(cuMemAlloc(&address, PAGE_BYTES));
    uint64_t word = read_word(address);
    conclude(word != 0, "it starts with %#" PRIx64, word);
}

PROBE(memory, small_allocations, FEARED, "small allocations do not start on a page")
{
    unsigned unaligned = 0, count = 16;
    gpu_open();
    for (unsigned i = 0; i < count; i++)
        unaligned += new_words(1) % PAGE_BYTES != 0;
    conclude(unaligned > 0, "%u of %u did not", unaligned, count);
}

PROBE(memory, addresses_return, FEARED, "a freed address comes back")
{
    unsigned most = 1024; /* its place in the page may be left to chance */
    gpu_open();
    CUdeviceptr first = new_words(1), latest = first;
    for (unsigned count = 1; count <= most; count++) {
        CHECK(cuMemFree(latest));
        latest = new_words(1);
        if (latest == first)
            conclude(true, "allocation %u got it", count);
    }
    conclude(false, "none of %u allocations got it", most);
}

PROBE(memory, pitch, RELIED_ON, "a pitch is the width rounded up to the texture alignment")
{
    static const size_t widths[] = {4, 700, 4096, 5000};
    gpu_open();
    uint64_t alignment = (uint64_t)attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        CUdeviceptr address;
        size_t pitch;
        CHECK(cuMemAllocPitch(&address, &pitch, widths[i], 9, 4));
        if (pitch != round_up(widths[i], alignment))
            conclude(false, "width %zu got pitch %zu", widths[i], pitch);
    }
    conclude(true, "each was rounded up to %" PRIu64, alignment);
}

static void reserve_exactly(CUdeviceptr wanted, size_t bytes)
{
    CUdeviceptr given = reserve(wanted, bytes);
    if (given != wanted)
        conclude(false, "it gave %#llx for %#llx", given, wanted);
}

static void use_granule(CUdeviceptr address)
{
    map(address, GRANULE_BYTES, 0);
    CHECK(allow(address, GRANULE_BYTES, 0));
    launch(gpu.store, NULL, address, address);
    ENSURE(read_word(address) == address);
}

PROBE(mapped, fixed_addresses, RELIED_ON,
      "512 GiB windows, card tables and the program's ranges are granted where pkft asks")
{
    static const unsigned contexts[] = {0, 1, MAX_CONTEXTS - 1};
    gpu_open();
    for (size_t i = 0; i < COUNT_OF(contexts); i++) {
        CUdeviceptr window = ARENA_START + contexts[i] * ARENA_WINDOW_BYTES;
        reserve_exactly(window, ARENA_WINDOW_BYTES);
        use_granule(window);
        use_granule(window + ARENA_WINDOW_BYTES - GRANULE_BYTES);
        reserve_exactly(CARDS_START + (uint64_t)contexts[i] * CARD_COUNT, CARD_COUNT);
    }
    reserve_exactly(RESERVATIONS_START, GRANULE_BYTES);
    reserve_exactly(RESERVATIONS_START + GRANULE_BYTES, 64 * GIB);
    reserve_exactly(RESERVATIONS_END - GIB, GIB);
    conclude(true, "each was granted, and kernels wrote at both ends of the windows");
}

PROBE(mapped, range_is_unused, RELIED_ON,
      "the driver puts nothing of its own from 0x200000000000 to 0x4fffffffffff")
{
    void *pinned;
    CUdeviceptr pooled;
    gpu_open();
    CHECK(cuMemAllocHost(&pinned, PAGE_BYTES));
    CHECK(cuMemAllocAsync(&pooled, MIB, NULL));
    CUdeviceptr addresses[] = {gpu.word,          new_words(8 * MIB),         pooled,
                               (uintptr_t)pinned, on_device(new_host_page()), reserve(0, 64 * GIB)};
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        if (ARENA_START <= addresses[i] && addresses[i] < RESERVATIONS_END)
            conclude(false, "it chose %#llx", addresses[i]);
    conclude(true, "it allocates near %#llx, and its pool near %#llx", gpu.word, pooled);
}

PROBE(mapped, address_is_a_hint, FEARED, "asking for addresses in use succeeds, somewhere else")
{
    CUdeviceptr given;
    gpu_open();
    CUdeviceptr taken = reserve(0, GRANULE_BYTES);
    conclude_result(cuMemAddressReserve(&given, GRANULE_BYTES, 0, taken, 0), CUDA_SUCCESS);
}

PROBE(mapped, granularity, RELIED_ON, "memory can be mapped in steps of 2 MiB")
{
    size_t bytes;
    gpu_open();
    CUmemAllocationProp properties = arena_properties(0);
    CHECK(cuMemGetAllocationGranularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    conclude(GRANULE_BYTES % bytes == 0, "the granularity is %zu", bytes);
}

PROBE(mapped, too_large, RELIED_ON, "cuMemCreate says when memory is lacking")
{
    size_t total;
    CUmemGenericAllocationHandle memory;
    gpu_open();
    CUmemAllocationProp properties = arena_properties(0);
    CHECK(cuDeviceTotalMem(&total, 0));
    conclude_result(cuMemCreate(&memory, round_up(2 * total, GRANULE_BYTES), &properties, 0),
                    CUDA_ERROR_OUT_OF_MEMORY);
}

PROBE(mapped, no_access, FEARED, "a new mapping has no access")
{
    gpu_open();
    CUdeviceptr address = reserve(0, GRANULE_BYTES);
    map(address, GRANULE_BYTES, 0);
    bool is_open = has_access(address, 0);
    conclude(!is_open, "it has %s", is_open ? "some" : "none");
}

PROBE(mapped, partial_unmap, FEARED, "half of a mapping cannot be unmapped")
{
    gpu_open();
    CUdeviceptr address = reserve(0, 2 * GRANULE_BYTES);
    map(address, 2 * GRANULE_BYTES, 0);
    CUresult result = cuMemUnmap(address, GRANULE_BYTES);
    conclude(result != CUDA_SUCCESS, "it gave %s", result_name(result));
}

PROBE(mapped, outlives_context, FEARED, "a mapping outlives its context")
{
    uint64_t word = 0;
    gpu_open();
    CUdeviceptr address = new_mapping(0);
    launch(gpu.store, NULL, address, 7);
    CHECK(cuCtxSynchronize());
    CHECK(cuCtxDestroy(gpu.context));
    gpu_open();
    CUresult result = cuMemcpyDtoH(&word, address, sizeof word);
    conclude(word == 7, "reading it from the next one gave %s", result_name(result));
}

PROBE(mapped, unmap_without_context, RELIED_ON,
      "with no context left, a window can be unmapped and freed, and later be had again")
{
    gpu_open();
    reserve_exactly(ARENA_START, ARENA_WINDOW_BYTES);
    use_granule(ARENA_START);
    CHECK(cuCtxDestroy(gpu.context));
    CHECK(cuMemUnmap(ARENA_START, GRANULE_BYTES));
    CHECK(cuMemAddressFree(ARENA_START, ARENA_WINDOW_BYTES));
    gpu_open();
    reserve_exactly(ARENA_START, ARENA_WINDOW_BYTES);
    use_granule(ARENA_START);
    conclude(true, "the next context used the same window");
}

PROBE(mapped, unmap_under_work, FEARED_FAULT, "a queued kernel faults on what was just unmapped")
{
    gpu_open();
    CUstream stream = new_stream();
    CUdeviceptr address = new_mapping(0);
    hold_start(stream, AMPLE_NS);
    launch(gpu.store, stream, address, 1);
    CHECK(cuMemUnmap(address, GRANULE_BYTES));
    release_holds();
    conclude_result(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

PROBE(mapped, ranges, FEARED,
      "the address range is the mapping (2 MiB), and the range attribute the reservation (8 MiB)")
{
    size_t chunk, range;
    CUdeviceptr base;
    gpu_open();
    CUdeviceptr address = reserve(0, 4 * GRANULE_BYTES);
    use_granule(address);
    CHECK(cuMemGetAddressRange(&base, &chunk, address + 1));
    CHECK(cuPointerGetAttribute(&range, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address + 1));
    conclude(chunk == GRANULE_BYTES && range == 4 * GRANULE_BYTES, "they have %zu and %zu bytes",
             chunk, range);
}

static uint64_t pointer_attribute(CUpointer_attribute name, CUdeviceptr address)
{
    uint64_t value = 0;
    CUresult result = cuPointerGetAttribute(&value, name, address);
    if (result != CUDA_SUCCESS)
        conclude(false, "attribute %d gave %s", name, result_name(result));
    return value;
}

PROBE(mapped, pointer_attributes, RELIED_ON,
      "pointer attributes succeed, and those that pkft leaves alone are as for an allocation")
{
    static const CUpointer_attribute corrected[] = {
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_BUFFER_ID,
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
    static const CUpointer_attribute left[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_MAPPED};
    gpu_open();
    CUdeviceptr address = new_mapping(0);
    for (size_t i = 0; i < COUNT_OF(corrected); i++)
        pointer_attribute(corrected[i], address);
    for (size_t i = 0; i < COUNT_OF(left); i++)
        if (pointer_attribute(left[i], address) != pointer_attribute(left[i], gpu.word))
            conclude(false, "attribute %d differs", left[i]);
    bool is_itself = pointer_attribute(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address) == address;
    conclude(is_itself, "%s", is_itself ? "they agree" : "the device pointer is another");
}

PROBE(mapped, sync_memops, RELIED_ON,
      "SYNC_MEMOPS can be set, or is not supported and can be set for the context")
{
    unsigned yes = 1;
    gpu_open();
    CUresult result = cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, new_mapping(0));
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        CHECK(cuCtxSetFlags(CU_CTX_SYNC_MEMOPS));
    conclude(result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_SUPPORTED, "setting it gave %s",
             result_name(result));
}
