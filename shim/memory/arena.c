/* First-fit allocation in a window: small allocations from its start, large ones from 16 GiB on. */
#include "shim/memory/arena.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "shim/memory/layout.h"
#include "shim/memory/mapping.h"

#define SMALL_LIMIT MIB
#define SMALL_HEAP_BYTES (16 * GIB)

static uint32_t windows_taken; /* a bit for each */

static uint32_t window_bit(uint64_t window)
{
    return 1U << ((window - ARENA_START) / ARENA_WINDOW_BYTES);
}

/* Takes the window that holds `wanted`, or with 0 the first free one. */
static int open_window(struct arena *arena, uint64_t wanted, struct error *error)
{
    for (uint64_t window = ARENA_START; is_arena_address(window); window += ARENA_WINDOW_BYTES) {
        uint32_t bit = window_bit(window);
        if (wanted && wanted - window >= ARENA_WINDOW_BYTES)
            continue;
        if (__atomic_fetch_or(&windows_taken, bit, __ATOMIC_SEQ_CST) & bit)
            continue;
        int status = mapping_reserve(window, ARENA_WINDOW_BYTES, error);
        arena->window = status == 0 ? window : 0;
        return status;
    }
    return error_set(error, wanted ? -EAGAIN : -ENOTSUP, "no window of the arena is free");
}

static struct range footprint(uint64_t address, uint64_t bytes)
{
    bool is_small = (address - ARENA_START) % ARENA_WINDOW_BYTES < SMALL_HEAP_BYTES;
    return (struct range){address,
                          address + round_up(bytes, is_small ? PAGE_BYTES : GRANULE_BYTES)};
}

static struct range granules_of(struct range range)
{
    return (struct range){round_down(range.start, GRANULE_BYTES),
                          round_up(range.end, GRANULE_BYTES)};
}

struct range arena_mapping_of(uint64_t address, uint64_t bytes)
{
    return granules_of(footprint(address, bytes));
}

static uint64_t choose_address(const struct arena *arena, uint64_t bytes)
{
    uint64_t large_heap = arena->window + SMALL_HEAP_BYTES;
    uint64_t length = round_up(bytes, PAGE_BYTES);
    /* A small allocation stays inside one granule, so that each depends on a single mapping. */
    for (uint64_t from = arena->window; bytes <= SMALL_LIMIT && from < large_heap;) {
        uint64_t address = ranges_find_gap(&arena->used, from, length);
        from = round_down(address, GRANULE_BYTES) + GRANULE_BYTES;
        if (address + length <= from && address < large_heap)
            return address;
    }
    return ranges_find_gap(&arena->used, large_heap, round_up(bytes, GRANULE_BYTES));
}

static int map(struct arena *arena, struct range range, struct error *error)
{
    uint64_t bytes = range.end - range.start;
    if (ARRAY_RESERVE(&arena->mappings, arena->mappings.count + 1) < 0)
        return error_no_memory(error);
    int status = mapping_create(range.start, bytes, arena->device, error);
    if (status < 0)
        return status;

    for (size_t i = 0; i < arena->peers.count && status == 0; i++)
        status = mapping_set_access(range.start, bytes, arena->peers.items[i],
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE, error);
    if (status < 0)
        mapping_destroy(range.start, bytes);
    else
        arena->mappings.items[arena->mappings.count++] = range;
    return status;
}

static void unmap(struct arena *arena, struct range range)
{
    for (size_t i = 0; i < arena->mappings.count; i++)
        if (arena->mappings.items[i].start == range.start) {
            mapping_destroy(range.start, range.end - range.start);
            arena->mappings.items[i] = arena->mappings.items[--arena->mappings.count];
            return;
        }
}

static int allocate(struct arena *arena, uint64_t bytes, uint64_t *address, struct error *error)
{
    int status = arena->window ? 0 : open_window(arena, *address, error);
    if (status < 0)
        return status;
    if (*address && *address - arena->window >= ARENA_WINDOW_BYTES)
        return error_set(error, -EILSEQ, "%#" PRIx64 " belongs to another context", *address);
    if (bytes > ARENA_WINDOW_BYTES)
        return error_set(error, -ENOMEM, "the allocation is larger than any GPU");

    struct range range = footprint(*address ?: choose_address(arena, bytes), bytes);
    if (range.end > arena->window + ARENA_WINDOW_BYTES)
        return error_set(error, -ENOMEM, "the arena is full");
    if (ranges_overlap(&arena->used, range))
        return error_set(error, -EAGAIN, "%#" PRIx64 " is in use", range.start);
    if (ARRAY_RESERVE(&arena->used.list, arena->used.list.count + 1) < 0)
        return error_no_memory(error);

    if (!ranges_overlap(&arena->used, granules_of(range)))
        status = map(arena, granules_of(range), error);
    if (status < 0)
        return status;
    *address = range.start;
    return ranges_add(&arena->used, range);
}

int arena_allocate(struct arena *arena, uint64_t bytes, uint64_t *address, struct error *error)
{
    pthread_mutex_lock(&arena->lock);
    int status = allocate(arena, bytes, address, error);
    pthread_mutex_unlock(&arena->lock);
    return status;
}

bool arena_may_map(struct arena *arena, uint64_t bytes)
{
    if (bytes > SMALL_LIMIT || pthread_mutex_trylock(&arena->lock) != 0)
        return true;
    bool may_map =
        !arena->window ||
        !ranges_overlap(&arena->used, arena_mapping_of(choose_address(arena, bytes), bytes));
    pthread_mutex_unlock(&arena->lock);
    return may_map;
}

void arena_free(struct arena *arena, uint64_t address, uint64_t bytes)
{
    struct range range = footprint(address, bytes);
    pthread_mutex_lock(&arena->lock);
    if (ranges_remove(&arena->used, range) == 0 &&
        !ranges_overlap(&arena->used, granules_of(range)))
        unmap(arena, granules_of(range));
    pthread_mutex_unlock(&arena->lock);
}

static int set_peer(struct arena *arena, CUdevice peer, bool allowed, struct error *error)
{
    for (size_t i = arena->peers.count; i-- > 0;)
        if (arena->peers.items[i] == peer)
            arena->peers.items[i] = arena->peers.items[--arena->peers.count];
    if (allowed && ARRAY_PUSH(&arena->peers, peer) < 0)
        return error_no_memory(error);

    int status = 0;
    for (size_t i = 0; i < arena->mappings.count && status == 0; i++) {
        struct range range = arena->mappings.items[i];
        status = mapping_set_access(
            range.start, range.end - range.start, peer,
            allowed ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE, error);
    }
    return status;
}

int arena_set_peer(struct arena *arena, CUdevice peer, bool allowed, struct error *error)
{
    pthread_mutex_lock(&arena->lock);
    int status = peer == arena->device ? 0 : set_peer(arena, peer, allowed, error);
    pthread_mutex_unlock(&arena->lock);
    return status;
}

void arena_init(struct arena *arena, CUdevice device)
{
    *arena = (struct arena){.lock = PTHREAD_MUTEX_INITIALIZER, .device = device};
}

void arena_release(struct arena *arena)
{
    while (arena->mappings.count)
        unmap(arena, arena->mappings.items[0]);
    if (arena->window) {
        driver.cuMemAddressFree(arena->window, ARENA_WINDOW_BYTES);
        __atomic_fetch_and(&windows_taken, ~window_bit(arena->window), __ATOMIC_SEQ_CST);
    }
    ranges_release(&arena->used);
    free(arena->mappings.items);
    free(arena->peers.items);
    arena_init(arena, arena->device);
}
