/* Creates, finds and removes regions. */
#include "tests/simgpu/memory/space.h"

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/util.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"
#include "tests/simgpu/memory/held.h"

#define EVERY_DEVICE (~0U)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range_table regions, registrations;
static uint64_t generation, last_id;

void space_lock(void)
{
    pthread_mutex_lock(&lock);
}

void space_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void space_wait_for_device(void)
{
    struct timespec deadline = clock_timespec(clock_wall_ns() + SECOND);
    if (pthread_mutex_timedlock(&lock, &deadline) == 0)
        pthread_mutex_unlock(&lock);
}

static struct region *add(struct region model)
{
    struct region *region = must_copy(&model, sizeof model);
    region->id = ++last_id;
    if (region_is_host_visible(region))
        region->readers = region->writers = EVERY_DEVICE;
    space_lock();
    range_table_insert(&regions, &region->range);
    if (region->kind == REGION_REGISTERED)
        range_table_insert(&registrations, &region->registered);
    space_unlock();
    return region;
}

/* Small allocations share pages on hardware, so only large ones may rely on starting a page. */
static uint64_t choose_page_offset(uint64_t bytes, uint64_t alignment)
{
    return bytes < MIB ? round_down(entropy() % PAGE_BYTES, max_u64(alignment, 16)) : 0;
}

struct region *space_allocate(enum region_kind kind, int device, uint64_t bytes, uint64_t alignment)
{
    uint64_t offset = choose_page_offset(bytes, alignment);
    struct backing *backing = backing_new(device, offset + bytes);
    return backing ? space_place(kind, backing, (struct range){offset, bytes}, alignment) : NULL;
}

struct region *space_place(enum region_kind kind, struct backing *backing, struct range part,
                           uint64_t alignment)
{
    /* One page more, so that an overrun meets no neighbour. */
    struct range reserved;
    if (addresses_reserve(0, backing->bytes + PAGE_BYTES, max_u64(alignment, PAGE_BYTES),
                          &reserved) < 0) {
        backing_release(backing);
        return NULL;
    }
    return add((struct region){.range = {reserved.start + part.start, part.bytes},
                               .kind = kind,
                               .device = backing->device,
                               .readers = 1U << backing->device,
                               .writers = 1U << backing->device,
                               .host = backing->host + part.start,
                               .backing = backing,
                               .reserved = reserved});
}

struct region *space_allocate_managed(int device, uint64_t bytes)
{
    struct backing *backing = backing_new(device, bytes);
    if (!backing)
        return NULL;
    backing_touch(backing, 0, bytes);
    return add((struct region){.range = {(uint64_t)backing->host, bytes},
                               .kind = REGION_MANAGED,
                               .device = device,
                               .host = backing->host,
                               .backing = backing});
}

struct region *space_allocate_pinned(int device, uint64_t bytes)
{
    uint8_t *host = host_pages_map(bytes);
    if (!host)
        return NULL;
    fill_with_garbage(host, round_up(bytes, PAGE_BYTES));
    return add((struct region){
        .range = {(uint64_t)host, bytes}, .kind = REGION_PINNED, .device = device, .host = host});
}

struct region *space_register(int device, void *host, uint64_t bytes)
{
    uint64_t offset = (uint64_t)host % PAGE_BYTES;
    struct range reserved;
    if (addresses_reserve(0, round_up(offset + bytes, PAGE_BYTES) + PAGE_BYTES, PAGE_BYTES,
                          &reserved) < 0)
        return NULL;
    return add((struct region){.range = {reserved.start + offset, bytes},
                               .kind = REGION_REGISTERED,
                               .device = device,
                               .host = host,
                               .reserved = reserved,
                               .registered = {(uint64_t)host, bytes}});
}

struct region *space_map(uint64_t address, uint64_t bytes, struct backing *backing)
{
    backing->references++;
    return add((struct region){.range = {address, bytes},
                               .kind = REGION_MAPPED,
                               .device = backing->device,
                               .host = backing->host,
                               .backing = backing});
}

uint8_t *space_expose(const struct region *region)
{
    space_lock();
    backing_touch(region->backing, 0, region->backing->bytes);
    space_unlock();
    return region->host;
}

void space_set_access(struct region *region, unsigned readers, unsigned writers)
{
    space_lock();
    region->readers = readers;
    region->writers = writers;
    generation++;
    space_unlock();
}

void space_remove(struct region *region)
{
    space_lock();
    if (region_is_on_host(region))
        held_release_all();
    if (region->kind == REGION_REGISTERED)
        range_table_remove(&registrations, &region->registered);
    range_table_remove(&regions, &region->range);
    generation++;
    space_unlock();

    if (region->release_details)
        region->release_details(region->details);
    if (region->backing)
        backing_release(region->backing);
    if (region->reserved.bytes)
        addresses_release(&region->reserved);
    if (region->kind == REGION_PINNED)
        munmap(region->host, region->range.bytes);
    free(region);
}

void space_remove_owned(const void *owner)
{
    for (size_t i = regions.ranges.count; i-- > 0;) {
        struct region *region = (struct region *)regions.ranges.items[i];
        if (region->owner == owner)
            space_remove(region);
    }
}

uint64_t space_generation(void)
{
    return generation;
}

const struct range_table *space_regions(void)
{
    return &regions;
}

struct region *space_find(uint64_t address, uint64_t bytes)
{
    return (struct region *)range_table_find(&regions, address, bytes);
}

struct region *space_find_registered(uint64_t host, uint64_t bytes)
{
    char *member = (char *)range_table_find(&registrations, host, bytes);
    return member ? (struct region *)(member - offsetof(struct region, registered)) : NULL;
}
