/* The interpreter's callbacks. */
#include "tests/simgpu/scheduler/bus.h"

#include <unistd.h>

#include "common/buffer.h"
#include "common/util.h"
#include "tests/simgpu/base/settings.h"
#include "tests/simgpu/memory/held.h"
#include "tests/simgpu/memory/space.h"

static struct interp_device buses[MAX_DEVICES];

/* Only the part of the backing that has its garbage already. */
static void narrow_to_touched(const struct region *region, uint64_t address,
                              struct interp_window *window)
{
    struct backing *backing = region->backing;
    uint64_t origin = region->range.start - region_backing_offset(region, region->range.start);
    struct range touched = backing_touch_around(backing, address - origin);
    window->start = max_u64(region->range.start, origin + touched.start);
    window->bytes =
        min_u64(range_end(&region->range), origin + range_end(&touched)) - window->start;
    window->host = region_byte(region, window->start);
    window->written = &backing->written[(window->start - origin) / PAGE_BYTES];
}

static bool find_window(void *context, uint64_t address, struct interp_window *window)
{
    unsigned device_bit = 1U << ((struct interp_device *)context - buses);
    const struct region *region = space_find(address, 1);
    if (!region || !(region->readers & device_bit))
        return false;
    *window = (struct interp_window){.start = region->range.start,
                                     .bytes = region->range.bytes,
                                     .is_host = region_is_on_host(region),
                                     .read_only = !(region->writers & device_bit)};
    if (!window->is_host)
        narrow_to_touched(region, address, window);
    return true;
}

static uint8_t *host_byte(uint64_t address)
{
    return region_byte(space_find(address, 1), address);
}

static void host_load(const struct interp_actor *actor, uint64_t address, void *bytes,
                      size_t length)
{
    (void)actor;
    held_load(host_byte(address), bytes, length);
}

static void host_store(const struct interp_actor *actor, uint64_t address, const void *bytes,
                       size_t length)
{
    held_store(actor->owner, host_byte(address), bytes, length);
}

static void fence(const struct interp_actor *actor, enum interp_scope scope)
{
    if (scope == INTERP_SCOPE_SYSTEM)
        held_fence_system(actor->owner);
    else if (scope == INTERP_SCOPE_GPU)
        held_fence_device(actor->owner);
}

/* Not through stdio: a thread of the program may hold its lock while it waits for the GPU. */
static void print(const struct interp_actor *actor, const char *text, size_t length, bool is_error)
{
    (void)actor;
    write_all(is_error ? STDERR_FILENO : STDOUT_FILENO, text, length);
}

const struct interp_device *bus_of(int device)
{
    return &buses[device];
}

void bus_refresh(void)
{
    for (size_t i = 0; i < settings.devices; i++)
        buses[i] = (struct interp_device){.context = &buses[i],
                                          .generation = space_generation(),
                                          .find_window = find_window,
                                          .host_load = host_load,
                                          .host_store = host_store,
                                          .fence = fence,
                                          .print = print};
}
