/* Host memory that the device can reach: allocated by the driver, or registered by the program. */
#include "tests/simgpu/api/memory.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/util.h"

static CUresult adopt(struct region *region, struct context *context, unsigned flags)
{
    if (!region)
        return CUDA_ERROR_OUT_OF_MEMORY;
    region->owner = context;
    region->flags = flags;
    return CUDA_SUCCESS;
}

CUresult api_pinned_allocate(void **host, size_t bytes, unsigned flags)
{
    struct context *context;
    TRY(context_find(NULL, &context));
    TRY(valid_if(flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED));
    TRY(ANSWER(host, NULL));
    if (bytes == 0)
        return CUDA_SUCCESS;
    if (bytes / PAGE_BYTES > (size_t)sysconf(_SC_PHYS_PAGES))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct region *region = space_allocate_pinned(context->device, bytes);
    TRY(adopt(region, context, flags));
    *host = region->host;
    return CUDA_SUCCESS;
}

CUresult api_pinned_allocate_plain(void **host, size_t bytes)
{
    return api_pinned_allocate(host, bytes, 0);
}

CUresult api_pinned_free(void *host)
{
    if (!host)
        return CUDA_SUCCESS;
    struct region *region = space_find((uint64_t)host, 1);
    TRY(valid_if(region && region->kind == REGION_PINNED && region->host == host));
    return region_free(region);
}

/* Linux refuses a long-term pin on pages that it must write back to a disk. `fields` is a line of
 * /proc/self/maps from its permissions on. */
static bool mapping_can_be_pinned(char *fields)
{
    if (fields[0] != 'r' || fields[1] != 'w')
        return false;
    char *path = strchr(fields, '/');
    if (fields[3] != 's' || !path)
        return true;
    path[strcspn(path, "\n")] = '\0';
    struct statfs where;
    return statfs(path, &where) < 0 || where.f_type == TMPFS_MAGIC ||
           where.f_type == HUGETLBFS_MAGIC;
}

static bool can_be_pinned(uint64_t start, uint64_t end)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    while (start < end && getline(&line, &capacity, maps) > 0) {
        char *rest;
        uint64_t low = strtoumax(line, &rest, 16), high = strtoumax(rest + 1, &rest, 16);
        if (low <= start && start < high && mapping_can_be_pinned(rest + 1))
            start = high;
    }
    free(line);
    fclose(maps);
    return start >= end;
}

CUresult api_pinned_register(void *host, size_t bytes, unsigned flags)
{
    struct context *context;
    uint64_t start = (uint64_t)host;
    TRY(context_find(NULL, &context));
    if (flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP))
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(valid_if(start + bytes > start && can_be_pinned(start, start + bytes)));
    TRY(stream_set_drain(&context->streams));
    if (space_find_registered(start, bytes) || space_find(start, bytes))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    return adopt(space_register(context->device, host, bytes), context, flags);
}

CUresult api_pinned_unregister(void *host)
{
    struct region *region = space_find_registered((uint64_t)host, 1);
    if (!region || region->host != host)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    return region_free(region);
}

CUresult api_pinned_device_address(CUdeviceptr *answer, void *host, unsigned flags)
{
    uint64_t address;
    const struct region *region = pointer_find((uint64_t)host, &address);
    TRY(valid_if(flags == 0 && region && region_is_on_host(region)));
    return ANSWER(answer, address);
}

CUresult api_pinned_flags(unsigned *flags, void *host)
{
    uint64_t address;
    const struct region *region = pointer_find((uint64_t)host, &address);
    TRY(valid_if(region && region_is_on_host(region)));
    return ANSWER(flags, region->flags | CU_MEMHOSTALLOC_DEVICEMAP);
}
