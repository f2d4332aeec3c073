/* A block is accessible only from when its stream reaches the allocation until it reaches the free.
 * While its free is still queued, that stream's next allocation of its size gets it again. */
#include "tests/simgpu/api/pool.h"

#include <stdlib.h>

#include "common/util.h"
#include "tests/simgpu/api/capture.h"
#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/api/handles.h"
#include "tests/simgpu/base/report.h"

enum {
    BLOCK_ALIGNMENT = 256
};

struct block {
    struct pool *pool;
    struct region *region;
    bool is_open; /* to the devices */
    unsigned queued_turns;
    uint64_t freeing_stream;
    LIST_ENTRY(block) link;
};

struct pool {
    CUmemoryPool handle;
    CUdevice device;
    uint64_t max_bytes; /* or 0 */
    unsigned readers, writers;
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
    LIST_HEAD(, block) blocks;
};

static struct pool *default_pools[MAX_DEVICES], *chosen_pools[MAX_DEVICES];

static struct pool *new_pool(CUdevice device)
{
    struct pool *pool = must_allocate(sizeof *pool);
    pool->handle = handle_new(HANDLE_POOL, pool, NULL, NULL);
    pool->device = device;
    pool->readers = pool->writers = 1U << device;
    for (int i = CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES;
         i < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; i++)
        pool->attributes[i] = 1;
    return pool;
}

static struct pool *default_pool(CUdevice device)
{
    if (!default_pools[device])
        default_pools[device] = new_pool(device);
    return default_pools[device];
}

static struct pool *current_pool(CUdevice device)
{
    return chosen_pools[device] ? chosen_pools[device] : default_pool(device);
}

static CUresult find_pool(CUmemoryPool handle, struct pool **pool)
{
    *pool = handle_find(handle, HANDLE_POOL);
    return valid_if(*pool);
}

static void free_pool_if_unused(struct pool *pool)
{
    if (!pool->handle && LIST_EMPTY(&pool->blocks))
        free(pool);
}

/* Each count is followed by its high-water mark. */
static void count_bytes(const struct block *block, CUmemPool_attribute count, bool adds)
{
    uint64_t *value = &block->pool->attributes[count], bytes = block->region->range.bytes;
    value[0] = adds ? value[0] + bytes : value[0] - bytes;
    value[1] = max_u64(value[1], value[0]);
}

static void set_open(struct block *block, bool is_open)
{
    block->is_open = is_open;
    space_set_access(block->region, is_open ? block->pool->readers : 0,
                     is_open ? block->pool->writers : 0);
}

static void set_freed(struct block *block, bool is_freed)
{
    block->region->is_freed = is_freed;
    count_bytes(block, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, !is_freed);
}

static void remove_if_unused(struct block *block)
{
    if (!block->region->is_freed || block->queued_turns > 0)
        return;
    count_bytes(block, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, false);
    space_remove(block->region);
    LIST_REMOVE(block, link);
    free_pool_if_unused(block->pool);
    free(block);
}

struct turn {
    struct block *block;
    bool opens;
};

static void take_turn(void *owned)
{
    const struct turn *turn = owned;
    set_open(turn->block, turn->opens);
    turn->block->queued_turns--;
    remove_if_unused(turn->block);
}

static void submit_conclusion(struct stream *stream, void (*conclude)(void *), const void *subject,
                              size_t bytes)
{
    struct work *work = work_new(WORK_MARK);
    work->conclude = conclude;
    work->owned = must_copy(subject, bytes);
    stream_submit(stream, work);
}

static void submit_turn(struct stream *stream, struct block *block, bool opens)
{
    set_freed(block, !opens);
    block->freeing_stream = opens ? 0 : stream->id;
    block->queued_turns++;
    submit_conclusion(stream, take_turn, &(struct turn){block, opens}, sizeof(struct turn));
}

static struct block *find_reusable(const struct pool *pool, const struct stream *stream,
                                   size_t bytes)
{
    struct block *block = LIST_FIRST(&pool->blocks);
    while (block && (block->freeing_stream != stream->id || block->region->range.bytes != bytes))
        block = LIST_NEXT(block, link);
    return block;
}

static struct block *new_block(struct pool *pool, size_t bytes)
{
    if (pool->max_bytes &&
        bytes > pool->max_bytes - pool->attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT])
        return NULL;
    struct region *region = space_allocate(REGION_POOLED, pool->device, bytes, BLOCK_ALIGNMENT);
    if (!region)
        return NULL;
    struct block *block = region->details =
        must_copy(&(struct block){.pool = pool, .region = region}, sizeof *block);
    LIST_INSERT_HEAD(&pool->blocks, block, link);
    count_bytes(block, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, true);
    set_open(block, false);
    return block;
}

/* In a capture it would be a memory node, and there are none. */
static CUresult find_stream(CUstream handle, struct stream **stream)
{
    TRY(stream_find_for_work(handle, stream));
    return (*stream)->branch ? capture_spoil(*stream, CUDA_ERROR_NOT_SUPPORTED)
                             : capture_check_unsafe_call();
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, struct pool *pool,
                         struct stream *stream)
{
    TRY(ANSWER(address, 0));
    if (bytes == 0)
        return CUDA_SUCCESS;
    struct block *block = find_reusable(pool, stream, bytes);
    if (!block)
        block = new_block(pool, bytes);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    submit_turn(stream, block, true);
    *address = block->region->range.start;
    return CUDA_SUCCESS;
}

CUresult api_allocate_async(CUdeviceptr *address, size_t bytes, CUstream handle)
{
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    return allocate(address, bytes, current_pool(context_of(stream)->device), stream);
}

CUresult api_allocate_from_pool(CUdeviceptr *address, size_t bytes, CUmemoryPool handle,
                                CUstream stream_handle)
{
    struct stream *stream;
    struct pool *pool;
    TRY(find_stream(stream_handle, &stream));
    TRY(find_pool(handle, &pool));
    return allocate(address, bytes, pool, stream);
}

struct doomed {
    uint64_t address, id;
};

/* Its context may have gone meanwhile, and taken it along. */
static void remove_doomed(void *owned)
{
    const struct doomed *doomed = owned;
    struct region *region = space_find(doomed->address, 1);
    if (region && region->id == doomed->id)
        space_remove(region);
}

CUresult api_free_async(CUdeviceptr address, CUstream handle)
{
    struct stream *stream;
    TRY(find_stream(handle, &stream));
    if (!address)
        return CUDA_SUCCESS;
    struct region *region = allocation_find(address);
    TRY(valid_if(region));
    if (region->kind == REGION_POOLED) {
        submit_turn(stream, region->details, false);
        return CUDA_SUCCESS;
    }
    if (region->kind != REGION_ALLOCATED)
        return region->kind == REGION_MANAGED ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_INVALID_VALUE;
    region->is_freed = true;
    submit_conclusion(stream, remove_doomed, &(struct doomed){address, region->id},
                      sizeof(struct doomed));
    return CUDA_SUCCESS;
}

CUresult pool_free_at_once(struct region *region)
{
    struct block *block = region->details;
    set_freed(block, true);
    set_open(block, false);
    remove_if_unused(block);
    return CUDA_SUCCESS;
}

CUmemoryPool pool_handle(const struct region *region)
{
    return ((const struct block *)region->details)->pool->handle;
}

CUmemAccess_flags pool_access(const struct region *region, CUdevice device)
{
    const struct pool *pool = ((const struct block *)region->details)->pool;
    return access_of(pool->readers, pool->writers, device);
}

CUresult api_pool_create(CUmemoryPool *handle, const CUmemPoolProps *properties)
{
    TRY(valid_if(handle && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED));
    TRY(location_check(&properties->location));
    if (properties->handleTypes)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct pool *pool = new_pool(properties->location.id);
    pool->max_bytes = properties->maxSize;
    *handle = pool->handle;
    return CUDA_SUCCESS;
}

/* Its blocks stay until they are freed. */
CUresult api_pool_destroy(CUmemoryPool handle)
{
    struct pool *pool;
    TRY(find_pool(handle, &pool));
    TRY(valid_if(pool != default_pools[pool->device]));
    if (pool == chosen_pools[pool->device])
        chosen_pools[pool->device] = NULL;
    handle_destroy(handle);
    pool->handle = NULL;
    free_pool_if_unused(pool);
    return CUDA_SUCCESS;
}

CUresult api_pool_default(CUmemoryPool *handle, CUdevice device)
{
    TRY(device_check(device));
    return ANSWER(handle, default_pool(device)->handle);
}

CUresult api_pool_current(CUmemoryPool *handle, CUdevice device)
{
    TRY(device_check(device));
    return ANSWER(handle, current_pool(device)->handle);
}

CUresult api_pool_choose(CUdevice device, CUmemoryPool handle)
{
    struct pool *pool;
    TRY(find_pool(handle, &pool));
    TRY(valid_if(pool->device == device));
    chosen_pools[device] = pool;
    return CUDA_SUCCESS;
}

static CUresult check_place(const CUmemLocation *location, CUmemAllocationType type)
{
    return type == CU_MEM_ALLOCATION_TYPE_PINNED ? location_check(location)
                                                 : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult api_pool_default_at(CUmemoryPool *handle, CUmemLocation *location,
                             CUmemAllocationType type)
{
    TRY(check_place(location, type));
    return api_pool_default(handle, location->id);
}

CUresult api_pool_current_at(CUmemoryPool *handle, CUmemLocation *location,
                             CUmemAllocationType type)
{
    TRY(check_place(location, type));
    return api_pool_current(handle, location->id);
}

CUresult api_pool_choose_at(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool handle)
{
    TRY(check_place(location, type));
    return api_pool_choose(location->id, handle);
}

/* A pool keeps nothing that it could give back. */
CUresult api_pool_trim(CUmemoryPool handle, size_t kept_bytes)
{
    struct pool *pool;
    (void)kept_bytes;
    return find_pool(handle, &pool);
}

static CUresult find_attribute(CUmemoryPool handle, CUmemPool_attribute attribute, uint64_t **place)
{
    struct pool *pool;
    TRY(find_pool(handle, &pool));
    TRY(valid_if(attribute > 0 && attribute < COUNT_OF(pool->attributes)));
    *place = &pool->attributes[attribute];
    return CUDA_SUCCESS;
}

static bool is_switch(CUmemPool_attribute attribute)
{
    return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

CUresult api_pool_get_attribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    uint64_t *place;
    TRY(find_attribute(handle, attribute, &place));
    return is_switch(attribute) ? ANSWER((int *)value, (int)*place)
                                : ANSWER((uint64_t *)value, *place);
}

CUresult api_pool_set_attribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    uint64_t *place;
    TRY(find_attribute(handle, attribute, &place));
    TRY(valid_if(value));
    uint64_t wanted = is_switch(attribute) ? *(int *)value != 0 : *(uint64_t *)value;
    bool is_mark = attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ||
                   attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH;
    TRY(valid_if(is_mark ? wanted == 0 : attribute <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD));
    *place = is_mark ? place[-1] : wanted;
    return CUDA_SUCCESS;
}

CUresult api_pool_set_access(CUmemoryPool handle, const CUmemAccessDesc *accesses, size_t count)
{
    struct pool *pool;
    TRY(find_pool(handle, &pool));
    TRY(accesses_check(accesses, count));
    unsigned readers = pool->readers, writers = pool->writers;
    accesses_apply(accesses, count, &readers, &writers);
    if (!(writers & 1U << pool->device))
        return CUDA_ERROR_INVALID_DEVICE;
    pool->readers = readers;
    pool->writers = writers;
    for (struct block *block = LIST_FIRST(&pool->blocks); block; block = LIST_NEXT(block, link))
        set_open(block, block->is_open);
    return CUDA_SUCCESS;
}

CUresult api_pool_get_access(CUmemAccess_flags *flags, CUmemoryPool handle, CUmemLocation *location)
{
    struct pool *pool;
    TRY(find_pool(handle, &pool));
    TRY(location_check(location));
    return ANSWER(flags, access_of(pool->readers, pool->writers, location->id));
}
