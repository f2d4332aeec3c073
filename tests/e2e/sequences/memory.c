/* Allocates, frees and checks a lane's memory. */
#include <stdlib.h>
#include <string.h>

#include "tests/e2e/sequences/sequence.h"

#define GRANULE (2 * MIB)
#define HOST_BYTES (6 * (size_t)PAGE_BYTES)

static void *must(void *memory)
{
    if (!memory)
        fail("out of memory");
    return memory;
}

void memory_scribble(struct lane *lane, struct memory *memory)
{
    uint64_t word = one_in(&lane->dice, 6) ? 0 : below(&lane->dice, UINT64_MAX);
    for (size_t at = 0; at < memory->bytes; at += sizeof word, word *= 0x9e3779b97f4a7c15)
        memcpy(memory->model + at, &word, sizeof word);
    memcpy((void *)memory->address, memory->model, memory->bytes);
}

static void open_host(struct lane *lane, struct memory *memory, enum memory_kind kind)
{
    void *host = NULL;
    if (kind == MEMORY_PINNED)
        CHECK(cuMemAllocHost(&host, HOST_BYTES));
    else
        host = must(aligned_alloc(PAGE_BYTES, HOST_BYTES));
    if (kind == MEMORY_REGISTERED)
        CHECK(cuMemHostRegister(host, HOST_BYTES, 0));
    *memory = (struct memory){kind, (uintptr_t)host, HOST_BYTES, .model = must(malloc(HOST_BYTES))};
    memory_scribble(lane, memory);
}

static void close_host(struct memory *memory)
{
    void *host = (void *)memory->address;
    if (memory->kind == MEMORY_REGISTERED)
        CHECK(cuMemHostUnregister(host));
    if (memory->kind == MEMORY_PINNED)
        CHECK(cuMemFreeHost(host));
    else
        free(host);
    free(memory->model);
}

static void map(struct memory *memory)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemAddressReserve(&memory->address, GRANULE, 0, 0, 0));
    CHECK(cuMemMap(memory->address, GRANULE, 0, memory->physical, 0));
    CHECK(cuMemSetAccess(memory->address, GRANULE, &access, 1));
}

static void unmap(CUdeviceptr address)
{
    CHECK(cuMemUnmap(address, GRANULE));
    CHECK(cuMemAddressFree(address, GRANULE));
}

/* A few sizes are common, so that freed addresses fit again. */
static size_t choose_size(struct dice *dice)
{
    if (program.has[WITH_LARGE_BUFFERS] && one_in(dice, 6))
        return 128 * KIB + below(dice, MIB);
    if (one_in(dice, 2))
        return (1 + below(dice, 3)) * 2 * PAGE_BYTES;
    return POINTER_REACH + below(dice, 10 * PAGE_BYTES);
}

static void allocate(struct lane *lane, struct memory *memory)
{
    *memory = (struct memory){.kind = MEMORY_PLAIN, .bytes = choose_size(&lane->dice)};
    unsigned way = below(&lane->dice, 8);
    if (way == 0) {
        size_t pitch, rows = 2 + below(&lane->dice, 8);
        CHECK(cuMemAllocPitch(&memory->address, &pitch, divide_up(memory->bytes, rows), rows, 4));
    } else if (way == 1 && program.has[WITH_MAPPINGS]) {
        CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
        memory->kind = MEMORY_MAPPED;
        CHECK(cuMemCreate(&memory->physical, GRANULE, &properties, 0));
        map(memory);
    } else if (way >= 4 && program.has[WITH_POOLS]) {
        memory->kind = MEMORY_STREAM_ORDERED;
        CHECK(way == 4 ? cuMemAllocFromPoolAsync(&memory->address, memory->bytes, program.pool,
                                                 stream_of(lane))
                       : cuMemAllocAsync(&memory->address, memory->bytes, stream_of(lane)));
    } else {
        CHECK(cuMemAlloc(&memory->address, memory->bytes));
    }

    memory->model = must(malloc(memory->bytes));
    perform(&(struct action){.kind = ACTION_FILL,
                             .lane = lane,
                             .to = {memory},
                             .width = memory->bytes,
                             .height = 1,
                             .depth = 1,
                             .value = one_in(&lane->dice, 2) ? 0 : below(&lane->dice, 256),
                             .value_bytes = 1});
}

static void release(struct lane *lane, struct memory *memory)
{
    if (memory->kind == MEMORY_STREAM_ORDERED && !one_in(&lane->dice, 8)) {
        CHECK(cuMemFreeAsync(memory->address, stream_of(lane)));
    } else if (memory->kind == MEMORY_MAPPED) {
        streams_settle(lane);
        unmap(memory->address);
        CHECK(cuMemRelease(memory->physical));
    } else {
        /* Only for plain memory does cuMemFree wait by itself. */
        if (memory->kind != MEMORY_PLAIN)
            streams_settle(lane);
        CHECK(cuMemFree(memory->address));
    }
    free(memory->model);
}

void memory_open(struct lane *lane)
{
    open_host(lane, &lane->pinned[0], MEMORY_PINNED);
    open_host(lane, &lane->pinned[1], MEMORY_REGISTERED);
    open_host(lane, &lane->pageable, MEMORY_PAGEABLE);
    CHECK(cuMemAlloc(&lane->pointer_table, POINTER_SLOTS * sizeof(CUdeviceptr)));
    for (unsigned i = 0; i < BUFFERS; i++)
        allocate(lane, &lane->buffers[i]);
}

void memory_close(struct lane *lane)
{
    for (unsigned i = 0; i < BUFFERS; i++)
        release(lane, &lane->buffers[i]);
    streams_settle(lane);
    CHECK(cuMemFree(lane->pointer_table));
    close_host(&lane->pinned[0]);
    close_host(&lane->pinned[1]);
    close_host(&lane->pageable);
}

static void forget_address(struct lane *lane, const struct memory *memory)
{
    graph_drop(lane);
    for (unsigned i = 0; i < POINTER_SLOTS; i++)
        if (lane->pointers[i].memory == memory)
            lane->pointers[i].memory = NULL;
}

void memory_replace(struct lane *lane)
{
    bool is_host = one_in(&lane->dice, 8);
    struct memory *memory = is_host ? &lane->pinned[below(&lane->dice, 2)]
                                    : &lane->buffers[below(&lane->dice, BUFFERS)];
    forget_address(lane, memory);
    if (is_host) {
        streams_settle(lane);
        close_host(memory);
        open_host(lane, memory, memory->kind);
    } else {
        release(lane, memory);
        allocate(lane, memory);
    }
}

/* Mapped memory goes to another address with its contents. For a moment it has two, or none. */
void memory_move(struct lane *lane)
{
    for (struct memory *memory = lane->buffers; memory < lane->buffers + BUFFERS; memory++) {
        if (memory->kind != MEMORY_MAPPED)
            continue;
        forget_address(lane, memory);
        streams_settle(lane);
        CUdeviceptr old = memory->address;
        bool overlaps = one_in(&lane->dice, 3);
        if (!overlaps)
            unmap(old);
        map(memory);
        if (overlaps)
            unmap(old);
    }
}

static void compare(struct lane *lane, const struct memory *memory, const uint8_t *found)
{
    size_t at = 0;
    if (memcmp(found, memory->model, memory->bytes) == 0) {
        lane->digest = checksum(found, memory->bytes, lane->digest);
        return;
    }
    while (at < memory->bytes - 1 && found[at] == memory->model[at])
        at++;
    fail("lane %u: byte %zu of the memory of kind %d at %#llx is %#x, and should be %#x",
         lane->number, at, memory->kind, memory->address, found[at], memory->model[at]);
}

void memory_check_host(struct lane *lane)
{
    const struct memory *all[] = {&lane->pinned[0], &lane->pinned[1], &lane->pageable};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        compare(lane, all[i], (const uint8_t *)all[i]->address);
    if (lane->seen != lane->expected)
        fail("lane %u: a callback has not run, or has read the wrong bytes", lane->number);
    lane->digest = checksum_word(lane->seen, lane->digest);
}

void memory_check_device(struct lane *lane, struct memory *memory)
{
    uint8_t *found = must(malloc(memory->bytes));
    CHECK(cuMemcpyDtoHAsync(found, address_of(lane, (struct place){.memory = memory}),
                            memory->bytes, stream_of(lane)));
    CHECK(cuStreamSynchronize(stream_of(lane)));
    compare(lane, memory, found);
    free(found);
}
